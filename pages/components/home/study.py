"""The button that runs the four main analyses on one task, their progress, and their report."""

from contextlib import suppress

import streamlit as st

from core.access import is_read_only
from core.errors import InputError
from core.figures import figures_of
from core.runs import load_result, submit
from core.runs.cluster import dashboard_scheduler
from core.runs.records import Run, State
from pages.components.encoder_picker import pick_encoders
from pages.components.frame import PAGE_OF, PAGES, explained, plain
from pages.components.runs.progress import POLL_SECONDS, progress_bar, why_it_stopped
from pages.components.task_picker import carried_tasks, pick_tasks

_STUDY, _LEFT_OUT = "study", "study_left_out"
_HELP = (
    "Density, transfer, controls and layer flow, on at most 4,000 rows a split. Long texts are cut at 128 tokens. "
    "Transfer ranks the other tasks that you have picked or added, or else the starter tasks. The first run "
    "downloads the models."
)


def study_panel() -> None:
    if is_read_only():
        return
    with st.container(border=True, gap="xsmall"):
        with explained():
            _launcher()
        states = _states()
        if any(state.is_active for state in states.values()):
            _watch([name for name, state in states.items() if state.is_active])
        if states:
            _outcome(states)


def _launcher() -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        (task,) = pick_tasks("study_task", default=["film_reviews"], multiple=False)
        encoders = pick_encoders("study_encoder", multiple=False, label="Encoder")
        pressed = st.button("Run a first study", type="primary", icon=":material/play_arrow:", disabled=not encoders)
    st.caption(
        "Four analyses and their report. 5,000 sentences take about two minutes; long texts take longer.", help=_HELP
    )
    if pressed:
        from core.study import plan_study

        with st.spinner("Looking up the models"):
            study = plan_study(task, carried_tasks(besides=task.name), encoders[0])
        st.session_state[_LEFT_OUT] = study.left_out
        st.query_params[_STUDY] = " ".join(submit(spec, scheduler=dashboard_scheduler()) for spec in study.specs)


def _states() -> dict[str, State]:
    """The address keeps the study over a refresh, and the session over a visit to another page."""
    names = st.session_state[_STUDY] = st.query_params.get(_STUDY) or st.session_state.get(_STUDY, "")
    states = {}
    for name in names.split()[: len(PAGE_OF)]:
        with suppress(InputError):  # deleted since
            states[name] = Run(name).state()
    return states


@st.fragment(run_every=POLL_SECONDS)
def _watch(names: list[str]) -> None:
    with explained():
        states = {name: Run(name).state() for name in names}
        if not all(state.is_active for state in states.values()):
            st.rerun()
        for name, state in states.items():
            progress_bar(name, state, PAGE_OF[Run(name).analysis])


def _outcome(states: dict[str, State]) -> None:
    finished = [name for name, state in states.items() if state.status == "finished"]
    if finished and not any(state.is_active for state in states.values()):
        _report_button(finished)
    for name, state in states.items():
        if state.is_active:
            continue
        title = PAGE_OF[Run(name).analysis]
        with st.container(horizontal=True):
            icon = f":material/{PAGES[title].icon}:"
            st.page_link(PAGES[title].path, label=title, icon=icon, query_params={"run": name}, width=130)
            with st.container(), explained():
                why_it_stopped(state)
                for failure in state.failures:
                    st.error(plain(failure), icon=":material/error:")
                if name in finished:
                    st.markdown(plain(figures_of(Run(name).analysis).finding(load_result(name).tables)))
    for reason in st.session_state.get(_LEFT_OUT, ()):
        st.caption(plain(reason))


def _report_button(names: list[str]) -> None:
    from core.report.document import report_bytes

    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("The report", anchor=False)
        st.download_button(
            "Download it, with every figure",
            lambda: report_bytes(names),
            "encoderscope-report.html",
            "text/html",
            icon=":material/description:",
            on_click="ignore",
            help="One HTML file with the findings, figures, tables and methods, and none of your texts.",
        )
