"""What every page has around it: navigation, a title, and messages in place of tracebacks."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st

from core.access import is_read_only
from core.analysis.registry import ANALYSES, spec_named
from core.analysis.spec import Page
from core.errors import InputError, explain
from pages.components.gate import admit

ANALYSIS_PAGES = {name: spec_named(name).page for name in ANALYSES}
PAGES = {
    each.title: each
    for each in (
        Page("Encoderscope", "Look inside text encoders.", "home"),
        Page("Tasks", "What should the encoders be asked about?", "dataset"),
        Page("Encoders", "Which models turn the texts into vectors?", "memory"),
        *ANALYSIS_PAGES.values(),
        Page("Runs", "What has been run, and how do I show it to others?", "history"),
    )
}
_GROUPS = {
    "What do I have?": ("Tasks", "Encoders", "Runs"),
    "Which vectors should I use?": ("Compare", "Density"),
    "What is inside a model?": ("Controls", "Ablate", "Layer flow"),
    "Can I get a better model?": ("Transfer", "Distil"),
    "Is generated text any good?": ("Stories",),
}
# They show no run: only whole data sets, this machine's folders, and ways to change them.
_CLOSED_WHEN_READ_ONLY = ("Tasks", "Encoders")
_STYLE = """
.stMainBlockContainer {padding: 2.5rem 2.5rem 4rem; max-width: 1400px}
.stMainBlockContainer h1 {font-size: 2rem; padding: 0.5rem 0 0}
.stMainBlockContainer h3 {font-size: 1.4rem}
[data-testid="stHeader"] {background: transparent}
.st-key-finding p {font-size: 1.2rem; font-weight: 600; line-height: 1.4}
[data-testid="stSidebarHeader"] {height: 2rem; margin: 0.5rem 0 0}
.st-key-navigation [data-testid="stCaptionContainer"] {margin: 0.4rem 0 0 0.5rem}
.st-key-navigation [data-testid="stCaptionContainer"] p {margin: 0}
.st-key-navigation .stHorizontalBlock {display: grid; grid-template-columns: 1fr 1fr}
.st-key-navigation .stElementContainer {margin: 0}
[data-testid="stSidebar"] hr {margin: 0}
/* Streamlit's own CSV leaves "=1+1" to run as a formula, so tables have a button of ours. */
[data-testid="stElementToolbarButton"]:has([aria-label="Download as CSV"]) {display: none}
/* Plotly's dark grey is hard to read on the middle of a colour scale. */
.heatmap-label text[style*="fill: rgb(68, 68, 68)"] {fill: #000 !important}
/* Numbers on the coloured cells of a grid need the page's full ink, where Streamlit would make them grey. */
.textpoint text:not([style*="fill: rgb(255, 255, 255)"]) {fill-opacity: 1 !important}
.save-image {display: flex; gap: 1rem; height: 2.5rem}
.save-image button {font-size: 0.875rem; color: inherit; background: none; border: 0; padding: 0; cursor: pointer}
.save-image button:hover {color: #2E8FCB}
"""
# The browser draws the images, so the server needs no renderer. A button belongs to the chart just before it.
_SAVE_IMAGE = """
window.saveImage ??= event => {
  const button = event.target.closest?.(".save-image button");
  if (!button) return;
  const {format, name} = button.dataset;
  const plot = [...document.querySelectorAll(".js-plotly-plot")].findLast(
    each => each.compareDocumentPosition(button) & Node.DOCUMENT_POSITION_FOLLOWING);
  const size = {width: plot.clientWidth, height: plot.clientHeight, scale: format === "png" ? 3 : 1};
  // An image cannot load the page's font, so its legend must be laid out in one that the system has.
  const inArial = (key, value) => key === "family" ? "Arial, sans-serif" : value;
  const layout = JSON.parse(JSON.stringify(plot.layout, inArial));
  window.Plotly.downloadImage({data: plot.data, layout}, {format, filename: name, ...size});
};
document.addEventListener("click", window.saveImage);
"""


def plain(text: object) -> str:
    """Make any text safe where Streamlit reads Markdown: it shows as typed, with no link, image or formula."""
    escaped = re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", " ".join(str(text).split()))
    # Emoji codes, icon codes and bare addresses are found after unescaping; a word joiner breaks them up unseen.
    return re.sub(r"(\\[:@]|www)(?=\S)", "\\1\u2060", escaped)


def _is_open(title: str) -> bool:
    return not (is_read_only() and title in _CLOSED_WHEN_READ_ONLY)


def script_of(title: str) -> str:
    """An analysis with no special widget needs no script of its own."""
    script = "app.py" if title == "Encoderscope" else f"pages/{title.replace(' ', '_')}.py"
    return script if (Path(__file__).parents[2] / script).is_file() else "pages/Analysis.py"


def link_to(title: str, label: str | None = None, *, run: str = "", **layout: Any) -> None:
    script, query = script_of(title), {"run": run} if run else {}
    if script == "pages/Analysis.py":
        query["analysis"] = next(name for name, each in ANALYSIS_PAGES.items() if each.title == title)
    if _is_open(title):
        st.page_link(script, label=label or title, icon=f":material/{PAGES[title].icon}:", query_params=query, **layout)


def _navigation() -> None:
    home, *others = (title for title in PAGES if not any(title in each for each in _GROUPS.values()))
    with st.container(key="navigation", gap=None):
        link_to(home)
        for question, titles in (_GROUPS | ({"What else?": tuple(others)} if others else {})).items():
            st.caption(question)
            with st.container(horizontal=True, gap=None):
                for title in titles:
                    link_to(title)


@contextmanager
def explained() -> Iterator[None]:
    """Show a failure in the block as a message, and go on with the rest of the page."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, InputError):
            logging.getLogger(__name__).exception("A page failed")
        message = explain(error)
        if is_read_only():
            from core.runs.privacy import PathShortener

            message = PathShortener().in_message(message)
        st.error(plain(message), icon=":material/error:")


@contextmanager
def page(title: str) -> Iterator[None]:
    """Wrap a page's body. Each page sets itself up, since a deep link can run it without app.py."""
    name = title if title == "Encoderscope" else f"{title} · Encoderscope"
    st.set_page_config(page_title=name, page_icon="🔬", layout="wide", initial_sidebar_state=300)
    st.html(f"<style>{_STYLE}</style>")
    admit()
    with st.sidebar, st.container(gap="xsmall"):
        _navigation()
        st.html(f"<script>{_SAVE_IMAGE}</script>", unsafe_allow_javascript=True)
        if is_read_only():
            st.caption(":material/lock: Read-only: saved runs can be looked at.")
    st.title(title, anchor=False)
    st.caption(PAGES[title].question)
    if not _is_open(title):
        st.info("This dashboard is read-only, and shows saved runs alone.", icon=":material/lock:")
        st.stop()
    with explained():
        yield
