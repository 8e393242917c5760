"""A card for each analysis: its question, a small figure of the latest result or of the example, and a link."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from pages.components.frame import ANALYSIS_PAGES, link_to
from pages.components.home.thumbnails import has_runs, show_example, show_latest

_STYLE = """<style>
.st-key-cards {display: grid; grid-template-columns: repeat(auto-fill, minmax(max(300px, 30%), 1fr))}
.st-key-cards > div {width: auto; min-width: 0; align-self: stretch}
.st-key-cards [data-testid="stPageLink"] p {font-size: 1.1rem; font-weight: 600}
.st-key-cards [data-testid="stPageLink"] a {padding-left: 0}
.thumbnail {display: block; width: 100%; height: 175px; object-fit: contain}
</style>"""


def lay_out_cards() -> dict[str, DeltaGenerator]:
    """Draw the cards, and return the places for figures of the user's own runs, which take longer."""
    st.html(_STYLE)
    grid, places = st.container(key="cards"), {}
    for analysis, page in ANALYSIS_PAGES.items():
        with grid.container(border=True, height="stretch", gap="xsmall", vertical_alignment="distribute"):
            with st.container(gap="xxsmall"):
                link_to(page.title)
                st.markdown(page.question)
            place = st.container(gap="xxsmall", height=205, border=False)
            with place:
                if has_runs(analysis):
                    places[analysis] = place
                else:
                    show_example(analysis)
    return places


def fill_cards(places: dict[str, DeltaGenerator]) -> None:
    """Draw the latest result of each analysis in its card."""
    for analysis, place in places.items():
        with place:
            show_latest(analysis)


def footnote() -> None:
    """Say what the examples and the starter tasks are."""
    st.caption(
        "The examples are real runs, and each page gives the command that makes its example again. The starter "
        "tasks are model-written and model-labelled: use them to try things out, not for results to publish. Every "
        "interval is a 95% one."
    )
