"""What every page has around it: navigation, a title, and messages in place of tracebacks."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import streamlit as st

from core.access import is_read_only
from core.errors import InputError, explain
from pages.components.gate import admit


class Page(NamedTuple):
    path: str
    icon: str
    question: str


PAGES = {
    "Encoderscope": Page("app.py", "home", "Look inside text encoders."),
    "Tasks": Page("pages/Tasks.py", "dataset", "What should the encoders be asked about?"),
    "Encoders": Page("pages/Encoders.py", "memory", "Which models turn the texts into vectors?"),
    "Density": Page("pages/Density.py", "show_chart", "How few dimensions carry my task, in which encoder and layer?"),
    "Transfer": Page("pages/Transfer.py", "grid_on", "Which other task should I pre-train on?"),
    "Controls": Page("pages/Controls.py", "balance", "Does the encoder know this, or did the probe learn it?"),
    "Layer flow": Page("pages/Layer_flow.py", "account_tree", "Which layers of two models correspond?"),
    "Distil": Page("pages/Distil.py", "compress", "Can I have a smaller model?"),
    "Stories": Page("pages/Stories.py", "auto_stories", "Do my generated stories make sense?"),
    "Runs": Page("pages/Runs.py", "history", "What has been run, and how do I show it to others?"),
}
PAGE_OF = {
    "density": "Density",
    "transfer": "Transfer",
    "controls": "Controls",
    "flow": "Layer flow",
    "distil": "Distil",
    "stories": "Stories",
}
"""The page of each analysis."""
# They show no run: only whole data sets, this machine's folders, and ways to change them.
_CLOSED_WHEN_READ_ONLY = ("Tasks", "Encoders")
_STYLE = """
.stMainBlockContainer {padding: 2.5rem 2.5rem 4rem; max-width: 1400px}
.stMainBlockContainer h1 {font-size: 2rem; padding: 0.5rem 0 0}
.stMainBlockContainer h3 {font-size: 1.4rem}
[data-testid="stHeader"] {background: transparent}
.st-key-finding p {font-size: 1.2rem; font-weight: 600; line-height: 1.4}
[data-testid="stSidebarHeader"] {height: 2rem; margin: 0.5rem 0 0}
[data-testid="stSidebar"] hr {margin: 0}
/* Streamlit's own CSV leaves "=1+1" to run as a formula, so tables have a button of ours. */
[data-testid="stElementToolbarButton"]:has([aria-label="Download as CSV"]) {display: none}
/* Plotly's dark grey is hard to read on the middle of a colour scale. */
.heatmap-label text[style*="fill: rgb(68, 68, 68)"] {fill: #000 !important}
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
  window.Plotly.downloadImage(plot, {format, filename: name, ...size});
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


def link_to(title: str, label: str | None = None) -> None:
    if _is_open(title):
        st.page_link(PAGES[title].path, label=label or title, icon=f":material/{PAGES[title].icon}:")


@contextmanager
def explained() -> Iterator[None]:
    """Show a failure in the block as a message, and go on with the rest of the page."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, InputError):
            logging.getLogger(__name__).exception("A page failed")
        st.error(plain(explain(error)), icon=":material/error:")


@contextmanager
def page(title: str) -> Iterator[None]:
    """Wrap a page's body. Each page sets itself up, since a deep link can run it without app.py."""
    name = title if title == "Encoderscope" else f"{title} · Encoderscope"
    st.set_page_config(page_title=name, page_icon="🔬", layout="wide", initial_sidebar_state=300)
    st.html(f"<style>{_STYLE}</style>")
    admit()
    with st.sidebar, st.container(gap="xsmall"):
        for other in PAGES:
            link_to(other)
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
