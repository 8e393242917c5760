"""What every analysis page does around its figures: start a run, watch it, and pick the result to show."""

import shlex
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import streamlit as st

from core.analysis import Spec
from core.errors import InputError
from core.runs import Result, cancel, estimate_seconds, examples, submit
from core.runs.records import Run, State, list_runs
from core.storage import workspace
from pages.components.frame import explained, plain

_POLL_SECONDS = 1
_STOPPED = {
    "cancelled": "The run was cancelled. What it had finished is kept.",
    "interrupted": "The run stopped before its end, perhaps for want of memory. What it had finished is kept.",
}


def analysis_page(analysis: str, form: Callable[[], Spec], view: Callable[[Result], None]) -> None:
    """`form` draws its widgets in the sidebar and returns their spec, or raises InputError. `view` draws a result."""
    with st.sidebar:
        st.divider()
        _launcher(form)
    runs, shipped = list_runs(analysis), examples.list_examples(analysis)
    names = [*runs, *shipped]
    if not names:
        st.info("Nothing has been run yet. The starter tasks are ready in the sidebar: press **Run**.")
        return
    asked = st.query_params.get("run")
    if asked and asked not in names:
        st.warning("The link names a run that is not in this workspace, so the latest result is shown.")
    name = asked if asked in names else names[0]
    state = runs.get(name)
    if state and state.status != "finished":
        _unfinished(name, state)
        if state.is_active and state.partial:
            with suppress(InputError):  # the run may have ended this moment
                _draw(view, Run(name).partial_result(state.partial), "These are the parts finished so far.")
                return
    finished = [each for each in names if each in shipped or runs[each].status == "finished"]
    if shown := name if name in finished else next(iter(finished), None):
        _finished(view, shown, runs, shipped, is_stand_in=shown != name)


def start(spec: Spec) -> None:
    """Hand a spec to a worker, and turn the page to it."""
    st.query_params["run"] = submit(spec)
    st.rerun()


def run_button(spec: Spec, label: str = "Run") -> None:
    pressed = st.button(label, type="primary", icon=":material/play_arrow:", width="stretch")
    st.caption(f"Takes roughly {in_words(_estimate(Run.of(spec).id, str(workspace()), spec))}.")
    if pressed:
        start(spec)


def in_words(seconds: float) -> str:
    if seconds < 90:
        return f"{max(5, 5 * round(seconds / 5))} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 5400 else f"{seconds / 3600:.1f} hours"


@st.fragment
def _launcher(form: Callable[[], Spec]) -> None:
    # Above the pickers: they shrink on losing focus, and would pull a button below them from under the click.
    top = st.container()
    with explained():
        try:
            spec = form()
        except InputError as error:
            top.button("Run", type="primary", icon=":material/play_arrow:", width="stretch", disabled=True)
            top.info(plain(error))
        else:
            with top:
                run_button(spec)


@st.cache_data(ttl=30, max_entries=64, show_spinner=False)
def _estimate(run: str, home: str, _spec: Spec) -> float:
    return estimate_seconds(_spec)


def _unfinished(name: str, state: State) -> None:
    if state.is_active:
        _watch(name, state.partial)
        return
    if state.status == "failed":
        st.error(plain(state.message), icon=":material/error:")
    else:
        st.warning(_STOPPED[state.status], icon=":material/pause:")
    if st.button("Try again" if state.status == "failed" else "Resume", icon=":material/replay:"):
        start(Run(name).spec())


@st.fragment(run_every=_POLL_SECONDS)
def _watch(name: str, partial: int) -> None:
    with explained():
        state = Run(name).state()
        if not state.is_active or state.partial != partial:
            _estimate.clear()
            st.rerun()
        left = "" if state.seconds_left is None else f" · about {in_words(state.seconds_left)} left"
        with st.container(border=True, horizontal=True, vertical_alignment="center"):
            st.progress(state.fraction, f"**{state.fraction:.0%}**{left} · {plain(state.message or 'Starting')}")
            st.button("Cancel", on_click=cancel, args=(name,))


def _finished(
    view: Callable[[Result], None], name: str, runs: dict[str, State], shipped: dict[str, str], *, is_stand_in: bool
) -> None:
    folder = examples.FOLDER / name if name in shipped else Run(name).folder
    with explained():
        result = _load(name, str(folder), runs[name].submitted if name in runs else 0)
        failures = runs[name].failures if name in runs else []
        for failure in failures:
            st.error(plain(failure), icon=":material/error:")
        note = f"Meanwhile, an earlier result: {plain(result.spec.title())}." if is_stand_in else ""
        if name in shipped:
            note = f"**Example:** {plain(shipped[name])}. Press **Run** in the sidebar for a result of your own."
        _draw(view, result, note)
        st.divider()
        if notes := [warning for warning in result.warnings if warning not in failures]:
            with st.expander(f"Warnings about this result ({len(notes)})", icon=":material/warning:"):
                st.markdown("\n".join(f"- {plain(warning)}" for warning in notes))
        _reproduce(name, folder / "spec.json")
    titles = {
        run: f"{state.title} · {datetime.fromtimestamp(state.submitted):%d %b %H:%M}"
        + ("" if state.status == "finished" else f" · {state.status}")
        for run, state in runs.items()
    } | {example: f"Example: {title}" for example, title in shipped.items()}
    if len(titles) > 1:
        # No callback: one also fires when the list changes, and would turn the page away from a run just started.
        runs_shown = list(titles)
        chosen = st.sidebar.selectbox(
            "Result shown", runs_shown, runs_shown.index(name), titles.__getitem__, key=f"shown_run_{name}"
        )
        if chosen != name:
            st.query_params["run"] = chosen
            st.rerun()


@st.cache_resource(max_entries=8, show_spinner=False)
def _load(name: str, folder: str, submitted: float) -> Result:
    """Shared between sessions, so views must not change its tables."""
    return examples.load_example(name) if Path(folder).parent == examples.FOLDER else Run(name).result()


@st.fragment
def _draw(view: Callable[[Result], None], result: Result, note: str) -> None:
    if note:
        st.caption(note)
    with explained():
        view(result)


def _reproduce(name: str, spec: Path) -> None:
    with st.expander("Reproduce this result", icon=":material/terminal:"):
        st.code(shlex.join(["encoderscope", "run", str(spec), "--json"]), language="bash", wrap_lines=True)
        st.caption("The spec pins the tasks' content, the encoders' revisions, every option and the seed.")
        st.download_button("Download the spec", spec.read_bytes(), f"{name}.json", "application/json")
