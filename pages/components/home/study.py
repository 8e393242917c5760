"""The button that runs five analyses on one task, their progress, the decisions that they lead to, and their report."""

from contextlib import suppress
from functools import partial

import streamlit as st

from core.access import is_read_only
from core.analysis.options import Option
from core.encoders import DEFAULT_ENCODER
from core.errors import InputError
from core.figures.drawing import finding_of
from core.runs import submit
from core.runs.cluster import dashboard_scheduler
from core.runs.records import Run, State
from core.runs.visible import visible_result, visible_state
from core.storage import read_json, workspace, write_json
from core.tasks import list_tasks
from pages.components import address
from pages.components.frame import ANALYSIS_PAGES, explained, link_to, plain
from pages.components.pickers import carried, carry, encoder_choices, pinned, starting_tasks, task_choices
from pages.components.runs.progress import POLL_SECONDS, progress_bar, why_it_stopped

_STUDY, _LATEST = "study", "study.json"
_HELP = (
    "Compare, density, transfer, controls and layer flow, on at most 4,000 rows a split. Compare sets every layer of "
    "the encoder against those of e5-small-v2. "
    "Transfer tunes a two-layer BERT on the other tasks that you have picked or added, or else on the starter tasks. "
    "The first run downloads the models."
)


def study_panel() -> None:
    if is_read_only():
        return
    address.load()
    with st.container(border=True, gap="xsmall"):
        with explained():
            _launcher()
        names, left_out = _study()
        states = _states(names)
        if any(state.is_active for state in states.values()):
            _watch([name for name, state in states.items() if state.is_active])
        if states:
            _outcome(states, left_out)


def _launcher() -> None:
    row = st.container(horizontal=True, vertical_alignment="bottom")
    with row:
        tasks = task_choices(Option("task", "Task", default=starting_tasks(["film_reviews"])))
        name = address.ask("task", tasks, on_change=partial(carry, "tasks"))
        encoders = encoder_choices(
            Option("encoder", "Encoder", default=[*carried("encoders"), DEFAULT_ENCODER]),
            filter(None, [address.get("encoder")]),
        )
        encoder = address.ask("encoder", encoders, on_change=partial(carry, "encoders"))
        pressed = st.button("Run a first study", type="primary", icon=":material/play_arrow:", on_click=address.update)
    st.caption(
        "It ends in an encoder, a layer, a size and a probe. 5,000 sentences take a few minutes.",
        help=_HELP,
    )
    if pressed:
        from core.study import plan_study

        with st.spinner("Looking up the models"):
            infos = {info.name: info for info in list_tasks()}
            others = [infos[each] for each in starting_tasks([], least=2) if each != name]
            sources = [info for info in others if not (info.is_regression or info.is_multilabel)]
            task = pinned(infos[name])
            study = plan_study(task, list(map(pinned, sources)), encoder)
        names = [submit(spec, scheduler=dashboard_scheduler()) for spec in study.specs]
        write_json(workspace() / _LATEST, {"runs": names, "left_out": study.left_out})
        address.update({_STUDY: " ".join(names)})


def _study() -> tuple[list[str], list[str]]:
    """The runs that the address names, or else the workspace's latest study, and why any analysis was left out."""
    latest = {}
    with suppress(OSError, InputError):
        latest = read_json(workspace() / _LATEST)
    names = address.get(_STUDY).split() or latest.get("runs", [])
    return names, latest.get("left_out", []) if names == latest.get("runs") else []


def _states(names: list[str]) -> dict[str, State]:
    states = {}
    for name in names[: len(ANALYSIS_PAGES)]:
        with suppress(InputError):  # deleted since
            states[name] = visible_state(name)
    return states


@st.fragment(run_every=POLL_SECONDS)
def _watch(names: list[str]) -> None:
    with explained():
        states = {name: visible_state(name) for name in names}
        if not all(state.is_active for state in states.values()):
            st.rerun()
        for name, state in states.items():
            progress_bar(name, state, ANALYSIS_PAGES[Run(name).analysis].title)


def _outcome(states: dict[str, State], left_out: list[str]) -> None:
    finished = [name for name, state in states.items() if Run(name).has_result(state)]
    for name in finished:
        if Run(name).analysis == "compare":
            _decisions(name)
    if finished and not any(state.is_active for state in states.values()):
        _report_button(finished)
    for name, state in states.items():
        if state.is_active:
            continue
        with st.container(horizontal=True):
            link_to(ANALYSIS_PAGES[Run(name).analysis].title, run=name, width=130)
            with st.container(), explained():
                why_it_stopped(state)
                for failure in state.about().failures:
                    st.error(plain(failure), icon=":material/error:")
                if name in finished:
                    st.markdown(plain(_finding(name, str(workspace()), state.submitted)))
    for reason in left_out:
        st.caption(plain(reason))


def _decisions(name: str) -> None:
    from core.compare.tabs import decisions
    from core.figures.view import View
    from pages.components.probe_download import offer_best_probe
    from pages.components.result import draw_blocks

    st.subheader("The decisions", anchor=False)
    with explained(), st.container():
        view = View(visible_result(name))
        draw_blocks(decisions(view))
        offer_best_probe(view)


@st.cache_data(max_entries=16, show_spinner=False)
def _finding(name: str, home: str, submitted: float) -> str:
    return finding_of(visible_result(name))


def _report_button(names: list[str]) -> None:
    from core.report.document import report_bytes

    with st.container(horizontal=True, vertical_alignment="center"):
        st.subheader("The report", anchor=False)
        st.download_button(
            "Download it, with every figure",
            lambda: report_bytes(list(map(visible_result, names))),
            "encoderscope-report.html",
            "text/html",
            icon=":material/description:",
            on_click="ignore",
            help="One HTML file with the findings, figures, tables and methods, and none of your texts.",
        )
