"""What every analysis page does around its figures: start a run, watch it, and pick the result to show."""

import json
import shlex
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from functools import partial
from typing import Any

import streamlit as st

from core.access import is_read_only, is_shared
from core.analysis import Spec
from core.analysis.registry import spec_named
from core.errors import InputError
from core.example_files import example_folder
from core.progress import disk_in_words, in_words
from core.runs import Result, estimate_seconds, examples, submit
from core.runs.cluster import dashboard_scheduler
from core.runs.differences import distinct_titles
from core.runs.privacy import spec_to_show
from core.runs.records import Run, State, find_run
from core.runs.visible import visible_partial_result, visible_result, visible_runs, visible_spec, visible_state
from core.storage import workspace
from pages.components import address
from pages.components.form import EDIT, Form, drop_edits
from pages.components.frame import explained, page, plain
from pages.components.pickers import carried, names_in
from pages.components.result import Extras, show_result
from pages.components.runs.progress import EARLIER_RESULT, POLL_SECONDS, progress_bar, resume_label, why_it_stopped
from pages.components.runs.share import share_buttons

# Older ones open from the Runs page.
_RECENT_RUNS = 30
_NEW = EDIT + "new"
_RUN_BUTTON: dict[str, Any] = {"type": "primary", "icon": ":material/play_arrow:", "width": "stretch"}
LayOut = Callable[[Form], None]


def analysis_page(
    analysis: str, lay_out: LayOut = Form.lay_out, extras: Extras | None = None, start: Mapping[str, Any] | None = None
) -> None:
    """`lay_out` draws the form, `extras` add to the result's tabs, and `start` adds to what a new form starts from."""
    kind = spec_named(analysis)
    with page(kind.page.title):
        address.load()
        runs, shipped = visible_runs(analysis, _RECENT_RUNS), examples.list_examples(analysis)
        name, result, spec = address.get("run"), None, None
        if name and name not in runs and name not in shipped:
            name = _add_linked_run(analysis, name, runs) or ""
        if (name := name or next(iter([*runs, *shipped]), "")) != address.get("run"):
            address.update({"run": name or None})
        if not name:
            st.info("Nothing has been run yet." + " Press **Run** in the sidebar." * (not is_read_only()))
        with st.container(), explained():
            state = runs.get(name)
            spec = visible_spec(name) if state else None
            result = name and _result_of(name, state)
            spec = result.spec if result else spec
        with st.sidebar:
            st.divider()
            _pick_result(name, runs, shipped)
            _launcher(kind, spec, lay_out, start or {}, is_own=bool(state and not state.imported))
        if result:
            show_result(result, extras or {})
            if not (state and state.is_active):
                st.divider()
                _pass_on(result, is_example=state is None)


def start(spec: Spec, *, again: bool = False, view: Mapping[str, Any] | None = None) -> None:
    """Hand a spec to a worker, and turn the page to it, with the choices in `view`."""
    address.turn_to(submit(spec.for_another_try(), scheduler=dashboard_scheduler(), again=again))
    address.update(view)
    st.rerun()


def run_button(
    make_spec: Callable[[], Spec], label: str = "Run", *, is_fresh: bool = False, view: Mapping[str, Any] | None = None
) -> None:
    """Where there is no spec to run, it is off and says why."""
    try:
        spec = make_spec()
        seconds, size = _estimate(Run.of(spec).id, str(workspace()), spec)
    except InputError as error:
        st.button(label, disabled=True, **_RUN_BUTTON)
        st.info(plain(error))
        return
    pressed = st.button(label, on_click=address.update, **_RUN_BUTTON)
    where = " on one machine; it goes to the cluster" * bool(dashboard_scheduler())
    about = f"It runs {plain(spec.title())}, with the default settings and not those below. " * is_fresh
    st.caption(f"{about}Takes roughly {in_words(seconds)}{where}.{disk_in_words(size)}")
    if pressed:
        start(spec, view=view)


def _add_linked_run(analysis: str, asked: str, runs: dict[str, State]) -> str | None:
    with suppress(InputError):
        if (record := find_run(asked)).analysis == analysis:
            runs[record.id] = visible_state(record.id)
            return record.id
    st.warning("The link names a run that is damaged or not in this workspace, so the latest result is shown.")
    return None


@st.fragment
def _launcher(kind: type[Spec], shown: Spec | None, lay_out: LayOut, start: Mapping[str, Any], *, is_own: bool) -> None:
    form = Form(kind, None if address.has(_NEW) else shown, start)
    if is_read_only():
        with st.expander("The settings of this result"):
            values = {
                each.title: each.in_words(form.usual(name))
                for name, each in form.options.items()
                if each.group is not None
            }
            st.markdown("  \n".join(f"**{plain(title)}:** {plain(value)}" for title, value in values.items()))
        return
    # Above the pickers: they shrink on losing focus, and would pull a button below them from under the click.
    top = st.container(gap="xsmall")
    with explained():
        try:
            lay_out(form)
        except InputError as error:
            form.problem = error
        is_changed = not form.shown or bool(form.edits or form.problem)
        new, tasks = Form(kind, None, start), names_in(shown and shown.task_refs())
        names = names_in(new.usual(next(iter(new.options))))
        # An example seldom has its tasks here, and a user who has just picked a task wants to see that one.
        is_elsewhere = not is_own or (tasks and carried("tasks") and not set(names) <= set(tasks))
        with top:
            if is_elsewhere and not is_changed:
                what = names[0] if len(names) == 1 else f"{len(names)} tasks"
                run_button(new.spec, f"Run on {plain(what)}", is_fresh=True)
            else:
                run_button(form.spec)
            if shown:
                _say_whose_settings(is_changed)


def _say_whose_settings(is_changed: bool) -> None:
    st.space("xsmall")
    st.markdown("**Settings of a new run**" if is_changed else "**Settings of this result**")
    change: Callable[[], None]
    if is_changed:
        label, icon, change = "Back to this result's", "undo", drop_edits
    else:
        label, icon, change = "Start from the defaults", "add", partial(address.update, {_NEW: 1})
    st.button(label, icon=f":material/{icon}:", type="tertiary", on_click=change)


@st.cache_data(ttl=30, max_entries=64, show_spinner=False)
def _estimate(run: str, home: str, _spec: Spec) -> tuple[float, int]:
    return estimate_seconds(_spec), _spec.disk_bytes()


def _result_of(name: str, state: State | None) -> Result | None:
    """Say how a run stands, and return what there is to draw of it. An example has no state."""
    if state and state.is_active:
        _watch(name, state.partial)
        return _partial_result(name, state)
    if state and state.status != "finished":
        why_it_stopped(state)
        _offer_to_resume(name, state)
        if not Run(name).has_result(state):
            return _partial_result(name, state)
        st.caption(EARLIER_RESULT)
    try:
        result = _load(name, str(workspace()), state.submitted if state else 0)
    except InputError:
        if state and state.status == "finished":
            _offer_to_resume(name, state, "Resume")
        raise
    for failure in result.about.failures:
        st.error(plain(failure), icon=":material/error:")
    if state is None:
        own = " Press **Run** in the sidebar for a result of your own." * (not is_read_only())
        st.caption(f"**Example:** {plain(result.about.title)}.{own}")
    elif state.imported:
        st.caption(f"**Imported:** {plain(state.title)}.")
    elif state.status == "finished" and result.about.failures:
        _offer_to_resume(name, state)
    return result


def _partial_result(name: str, state: State) -> Result | None:
    with suppress(InputError):  # the run may have ended this moment
        if state.partial:
            so_far = visible_partial_result(name, state.partial)
            st.caption("These are the parts finished so far.")
            return so_far
    return None


def _offer_to_resume(name: str, state: State, label: str = "") -> None:
    if not (is_read_only() or state.imported) and st.button(label or resume_label(state), icon=":material/replay:"):
        with explained():
            start(visible_spec(name))


@st.fragment(run_every=POLL_SECONDS)
def _watch(name: str, partial: int) -> None:
    with explained():
        state = visible_state(name)
        if not state.is_active or state.partial != partial:
            _estimate.clear()
            st.rerun()
        progress_bar(name, state)


def _pick_result(name: str, runs: dict[str, State], shipped: dict[str, str]) -> None:
    names = distinct_titles(runs)
    titles = {
        run: f"{names[run]} · {datetime.fromtimestamp(state.submitted):%d %b %H:%M}"
        + (" · imported" * state.imported if state.status == "finished" else f" · {state.status}")
        for run, state in runs.items()
    } | {example: f"Example: {title}" for example, title in shipped.items()}
    # Streamlit finds a choice by its label, so no two may be the same.
    counts = Counter(titles.values())
    titles = {run: title + f" · {run[-6:]}" * (counts[title] > 1) for run, title in titles.items()}
    if len(titles) > 1:
        # No callback: one also fires when the list changes, and would turn the page away from a run just started.
        # The key has the label, or the browser would go on showing "starting" once the run has finished.
        runs_shown, key = list(titles), f"shown_run_{name}_{titles[name]}"
        chosen = st.selectbox("Result shown", runs_shown, runs_shown.index(name), titles.__getitem__, key=key)
        if chosen != name:
            address.turn_to(chosen)
            st.rerun()


@st.cache_resource(max_entries=8, show_spinner=False)
def _load(name: str, home: str, submitted: float) -> Result:
    """Shared between sessions, so views must not change its tables."""
    return visible_result(name)


@st.fragment
def _pass_on(result: Result, *, is_example: bool) -> None:
    name = result.run
    with st.expander("Share this result", icon=":material/share:"):
        share_buttons([name])
        st.caption("The address bar is a link to this run as you see it now, with every choice that you have made.")
    with st.expander("Reproduce this result", icon=":material/terminal:"):
        folder = example_folder(name) if is_example else Run(name).folder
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
