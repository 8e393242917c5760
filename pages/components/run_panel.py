"""What every analysis page does around its figures: start a run, watch it, and pick the result to show."""

import json
import shlex
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime

import streamlit as st

from core.access import is_read_only, is_shared
from core.analysis import Spec
from core.errors import InputError
from core.runs import Result, estimate_seconds, examples, load_result, submit
from core.runs.cluster import dashboard_scheduler
from core.runs.privacy import spec_to_show
from core.runs.records import Run, State, find_run, list_runs
from core.storage import workspace
from pages.components.frame import explained, plain
from pages.components.runs.progress import POLL_SECONDS, in_words, progress_bar, resume_label, why_it_stopped
from pages.components.runs.share import share_buttons

# Older ones open from the Runs page.
_RECENT_RUNS = 30


def analysis_page(analysis: str, form: Callable[[], Spec], view: Callable[[Result], None]) -> None:
    """`form` draws its widgets in the sidebar and returns their spec, or raises InputError. `view` draws a result."""
    with st.sidebar:
        st.divider()
        if not is_read_only():
            _launcher(form)
    runs, shipped = list_runs(analysis, _RECENT_RUNS), examples.list_examples(analysis)
    asked = st.query_params.get("run")
    if asked and asked not in runs and asked not in shipped:
        asked = _add_linked_run(analysis, asked, runs)
    if not (names := [*runs, *shipped]):
        st.info("Nothing has been run yet." + " Press **Run** in the sidebar." * (not is_read_only()))
        return
    name = asked or names[0]
    state = runs.get(name)
    if state and state.status != "finished":
        _unfinished(name, state)
        if state.is_active and state.partial:
            with suppress(InputError):  # the run may have ended this moment
                _draw(view, Run(name).partial_result(state.partial), "These are the parts finished so far.")
                return
    finished = [each for each in names if each in shipped or runs[each].status == "finished"]
    if shown := name if name in finished else next(iter(finished), None):
        with explained():
            _finished(view, shown, runs.get(shown), is_stand_in=shown != name)
        _pick_result(shown, runs, shipped)


def start(spec: Spec) -> None:
    """Hand a spec to a worker, and turn the page to it."""
    st.query_params["run"] = submit(spec, scheduler=dashboard_scheduler())
    st.rerun()


def run_button(spec: Spec, label: str = "Run") -> None:
    if is_read_only():
        return
    pressed = st.button(label, type="primary", icon=":material/play_arrow:", width="stretch")
    where = " on one machine; it goes to the cluster" * bool(dashboard_scheduler())
    st.caption(f"Takes roughly {in_words(_estimate(Run.of(spec).id, str(workspace()), spec))}{where}.")
    if pressed:
        start(spec)


def _add_linked_run(analysis: str, asked: str, runs: dict[str, State]) -> str | None:
    with suppress(InputError):
        if (record := find_run(asked)).analysis == analysis:
            runs[record.id] = record.state()
            return record.id
    st.warning("The link names a run that is damaged or not in this workspace, so the latest result is shown.")
    return None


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
    else:
        why_it_stopped(state)
        _offer_to_resume(name, state)


def _offer_to_resume(name: str, state: State) -> None:
    if not (is_read_only() or state.imported) and st.button(resume_label(state), icon=":material/replay:"):
        with explained():
            start(Run(name).spec())


@st.fragment(run_every=POLL_SECONDS)
def _watch(name: str, partial: int) -> None:
    with explained():
        state = Run(name).state()
        if not state.is_active or state.partial != partial:
            _estimate.clear()
            st.rerun()
        progress_bar(name, state)


def _finished(view: Callable[[Result], None], name: str, state: State | None, *, is_stand_in: bool) -> None:
    """An example has no state."""
    result = _load(name, str(workspace()), state.submitted if state else 0)
    for failure in (failures := result.about.failures):
        st.error(plain(failure), icon=":material/error:")
    if state is None:
        own = " Press **Run** in the sidebar for a result of your own." * (not is_read_only())
        note = f"**Example:** {plain(result.about.title)}.{own}"
    elif is_stand_in:
        note = f"Meanwhile, an earlier result: {plain(state.title)}."
    else:
        note = f"**Imported:** {plain(state.title)}." * state.imported
        if failures:
            _offer_to_resume(name, state)
    _draw(view, result, note)
    st.divider()
    if notes := [warning for warning in result.warnings if warning not in failures]:
        with st.expander(f"Warnings about this result ({len(notes)})", icon=":material/warning:"):
            st.markdown("\n".join(f"- {plain(warning)}" for warning in notes))
    _pass_on(result, is_example=state is None)


def _pick_result(name: str, runs: dict[str, State], shipped: dict[str, str]) -> None:
    titles = {
        run: f"{state.title} · {datetime.fromtimestamp(state.submitted):%d %b %H:%M}"
        + (" · imported" * state.imported if state.status == "finished" else f" · {state.status}")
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
def _load(name: str, home: str, submitted: float) -> Result:
    """Shared between sessions, so views must not change its tables."""
    return load_result(name)


@st.fragment
def _draw(view: Callable[[Result], None], result: Result, note: str) -> None:
    if note:
        st.caption(note)
    with explained():
        view(result)


@st.fragment
def _pass_on(result: Result, *, is_example: bool) -> None:
    name = result.run
    with st.expander("Share this result", icon=":material/share:"):
        share_buttons([name])
        st.code(f"{st.context.url or ''}?run={name}", language=None, wrap_lines=True)
        st.caption("This link opens the run. Once it is open, the address bar also keeps the main controls above.")
    with st.expander("Reproduce this result", icon=":material/terminal:"):
        folder = examples.FOLDER / "runs" / name if is_example else Run(name).folder
        file = f"{name}.json" if is_shared() else str(folder / "spec.json")
        st.code(shlex.join(["encoderscope", "run", file, "--json"]), language="bash", wrap_lines=True)
        st.caption("The spec pins the tasks' content, the encoders' revisions, every option and the seed.")
        if result.about.command:
            st.caption(f"It was made by: {plain(result.about.command)}")
        st.download_button(
            "Download the spec",
            lambda: json.dumps(spec_to_show(result.spec), indent=1),
            f"{name}.json",
            "application/json",
            on_click="ignore",
        )
