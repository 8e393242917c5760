"""The small figures of the home page."""

import logging

import plotly.graph_objects as go
import streamlit as st

from core.figures.thumbnails import thumbnail
from core.runs import examples, load_result
from core.runs.records import list_runs
from core.storage import workspace
from pages.components.frame import plain

_RECENT_RUNS = 10


def show_thumbnail(analysis: str, height: int) -> None:
    """Of the latest finished run, or else of the example. What cannot be drawn here, its own page explains."""
    finished = {name: state for name, state in list_runs(analysis, _RECENT_RUNS).items() if state.status == "finished"}
    choices = [(name, state.submitted, "Latest", state.title) for name, state in finished.items()][:1]
    choices += [(name, 0, "Example", title) for name, title in examples.list_examples(analysis).items()][:1]
    for name, submitted, kind, title in choices:
        if figure := _figure(name, str(workspace()), submitted, height):
            st.plotly_chart(figure, height=height, config={"displayModeBar": False}, key=f"thumbnail_{analysis}")
            st.caption(f"**{kind}:** {plain(title)}", wrap=False)
            return
    st.caption("No result yet.")


@st.cache_resource(max_entries=32, show_spinner=False)
def _figure(name: str, home: str, submitted: float, height: int) -> go.Figure | None:
    try:
        return thumbnail(load_result(name), height)
    except Exception:
        logging.getLogger(__name__).info("No thumbnail for %s", name, exc_info=True)
        return None
