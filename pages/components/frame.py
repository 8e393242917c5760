"""What every page has around it: navigation, a title, and messages in place of tracebacks."""

import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from core.access import is_read_only
from core.analysis.registry import ANALYSES, spec_named
from core.analysis.spec import Page
from core.errors import InputError, explain
from pages.components.gate import admit

# Drawing a flow solves a small transport problem, and POT would import each of these frameworks that it finds. Every
# page imports this module first. `core` must not set these, since that would cripple POT in a user's own program.
for _framework in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW"):
    os.environ.setdefault(f"POT_BACKEND_DISABLE_{_framework}", "1")

ANALYSIS_PAGES = {name: spec_named(name).page for name in ANALYSES}
PAGES = {
    each.title: each
    for each in (
        Page(
            "Encoderscope",
            "Look inside text encoders: what they know about your texts, where, and how small they can get.",
            "home",
        ),
        Page("Tasks", "What should the encoders be asked about?", "dataset"),
        Page("Encoders", "Which models turn the texts into vectors?", "memory"),
        *ANALYSIS_PAGES.values(),
        Page("Runs", "What has been run, and how do I show it to others?", "history"),
    )
}
# They show no run: only whole data sets, this machine's folders, and ways to change them.
_CLOSED_WHEN_READ_ONLY = ("Tasks", "Encoders")
_STYLE = """
.stMainBlockContainer {padding: 0.6rem 2rem 4rem; max-width: 1500px}
.stMainBlockContainer > .stVerticalBlock {gap: 0.6rem}
.stMainBlockContainer h1 {font-size: 1.5rem; padding: 0; white-space: nowrap}
input {text-overflow: ellipsis}
.stMainBlockContainer h3 {font-size: 1.2rem; padding: 0.6rem 0 0.4rem}
/* The navigation lies under Streamlit's header, which must let clicks through to it. */
[data-testid="stHeader"], [data-testid="stToolbar"] {background: transparent; pointer-events: none !important}
[data-testid="stHeader"] button {pointer-events: auto}
.st-key-navigation {border-bottom: 1px solid rgba(128, 128, 128, 0.25); padding: 0 1.5rem 0.4rem 0; column-gap: 0.15rem}
.stApp:has([data-testid="stExpandSidebarButton"]) .st-key-navigation {padding-left: 2rem}
.st-key-navigation .stElementContainer {margin: 0}
.st-key-navigation [data-testid="stPageLink"] a {padding: 0 0.5rem}
.st-key-navigation > div:has([href$="Explore"], [href$="Runs"]) {margin-left: 1.2rem}
.st-key-heading [data-testid="stMarkdownContainer"], .st-key-heading [data-testid="stCaptionContainer"] {margin: 0}
.st-key-heading p {margin: 0; font-size: 0.95rem}
.st-key-finding p {font-size: 1.2rem; font-weight: 600; line-height: 1.4}
.stMain [data-testid="stButtonGroup"] button:not([aria-label^="Help"]) {min-height: 2.5rem}
[class*="st-key-caption_"] {overflow: visible}
.st-key-cautions p {font-size: 0.9rem}
[data-testid="stSidebarHeader"] {height: 1.6rem; margin: 0.4rem 0 0}
[data-testid="stSidebarUserContent"] {padding-bottom: 2rem}
/* Streamlit's own CSV leaves "=1+1" to run as a formula, so tables have a button of ours. */
[data-testid="stElementToolbarButton"]:has([aria-label="Download as CSV"]) {display: none}
/* Plotly's dark grey is hard to read on the middle of a colour scale. */
.heatmap-label text[style*="fill: rgb(68, 68, 68)"] {fill: #000 !important}
/* Numbers on the coloured cells of a grid need the page's full ink, where Streamlit would make them grey. */
.textpoint text:not([style*="fill: rgb(255, 255, 255)"]) {fill-opacity: 1 !important}
.save-image {display: flex; flex-direction: column; align-items: flex-start; gap: 0.5rem}
.save-image button {font-size: 0.875rem; color: inherit; background: none; border: 0; padding: 6px 0; cursor: pointer}
.save-image button:hover {color: #2E8FCB}
"""
# The browser draws the images, so the server needs no renderer. A button names its chart by the chart's key.
_SAVE_IMAGE = """
window.saveImage ??= event => {
  const button = event.target.closest?.(".save-image button");
  if (!button) return;
  const {format, name, chart} = button.dataset;
  const plot = document.querySelector(`.st-key-${CSS.escape(chart)} .js-plotly-plot`);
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
    """Tell whether this dashboard offers the page with this title."""
    return not (is_read_only() and title in _CLOSED_WHEN_READ_ONLY)


def script_of(title: str) -> str:
    """Return the script of the page with this title. An analysis with no special widget needs none of its own."""
    script = "app.py" if title == "Encoderscope" else f"pages/{title.replace(' ', '_')}.py"
    return script if (Path(__file__).parents[2] / script).is_file() else "pages/Analysis.py"


def link_to(
    title: str, label: str | None = None, *, run: str = "", choices: dict[str, str] | None = None, **layout: Any
) -> None:
    """Draw a link to a page, which opens `run` there with the given `choices` of its view."""
    script, query = script_of(title), {"run": run} if run else {}
    if script == "pages/Analysis.py":
        query["analysis"] = next(name for name, each in ANALYSIS_PAGES.items() if each.title == title)
    if _is_open(title):
        layout = {"icon": f":material/{PAGES[title].icon}:"} | layout
        st.page_link(script, label=label or title, query_params=query | (choices or {}), **layout)


def _navigation() -> None:
    """Draw a link to every page in one row: the home page and the data, then the analyses, then the runs."""
    with st.container(key="navigation", horizontal=True, gap=None):
        for title in PAGES:
            link_to(title, "Home" if title == "Encoderscope" else title, icon=None)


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
def page(title: str) -> Iterator[DeltaGenerator]:
    """Wrap a page's body, and yield the row of its title, which has room for one control.

    Each page sets itself up, since a deep link can run it without app.py.
    """
    name = title if title == "Encoderscope" else f"{title} · Encoderscope"
    st.set_page_config(page_title=name, page_icon="🔬", layout="wide", initial_sidebar_state=300)
    st.html(f"<style>{_STYLE}</style>")
    admit()
    _navigation()
    heading = st.container(key="heading", horizontal=True, vertical_alignment="center")
    heading.title(title, anchor=False, width="content")
    heading.caption(PAGES[title].question + (" This dashboard is read-only." if is_read_only() else ""))
    heading.html(f"<script>{_SAVE_IMAGE}</script>", unsafe_allow_javascript=True, width="content")
    if not _is_open(title):
        st.info("This dashboard is read-only, and shows saved runs alone.", icon=":material/lock:")
        st.stop()
    with explained():
        yield heading
