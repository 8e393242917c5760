"""What can be done with the ticked runs."""

import streamlit as st

from core.access import is_read_only
from core.figures import figures_of
from core.runs import Result, delete_run, load_result, rename_run, submit
from core.runs.cluster import dashboard_scheduler
from core.runs.privacy import spec_to_show
from core.runs.records import Run, State
from core.runs.upkeep import MAX_TITLE_CHARACTERS, Entry
from core.storage import fingerprint
from core.tasks.reading import counted
from pages.components.confirmation import confirmed
from pages.components.display import size_in_words
from pages.components.frame import PAGE_OF, PAGES, explained, plain
from pages.components.runs.compare import compare
from pages.components.runs.progress import resume_label, why_it_stopped
from pages.components.runs.share import share_buttons


def chosen_runs(names: list[str], entries: dict[str, Entry]) -> None:
    """A name without an entry is an example's."""
    if not names:
        st.caption("Tick a run to open, share or change it. Tick two to compare them, or more to share them together.")
        return
    with st.container(border=True):
        if len(names) == 1:
            _one(names[0], entries.get(names[0]))
        else:
            _several(names, entries)


def _has_result(entry: Entry | None) -> bool:
    return entry is None or bool(entry.state and entry.state.status == "finished")


def _one(name: str, entry: Entry | None) -> None:
    state = entry.state if entry else None
    heading, actions, result = st.container(), st.container(horizontal=True, vertical_alignment="center"), None
    with explained():
        if entry and not state:
            st.error("This run's record is damaged. Resume it to mend it from its finished cells, or delete it.")
        elif _has_result(entry):
            result = load_result(name)
            _describe(result)
        elif state:
            why_it_stopped(state)
    heading.subheader(plain(state.title if state else result.about.title if result else name), anchor=False)
    with actions:
        if (state or not entry) and (title := PAGE_OF.get(name.partition("-")[0])):
            st.page_link(PAGES[title].path, label="Open", icon=":material/open_in_new:", query_params={"run": name})
        if entry and not is_read_only():
            _changes(entry, is_whole=result is not None)
    with explained(), st.expander("Spec", icon=":material/data_object:"):
        st.json(spec_to_show(result.spec if result else Run(name).spec()), expanded=2)


def _describe(result: Result) -> None:
    st.markdown("  \n".join(map(plain, figures_of(result.spec.analysis).finding(result.tables).splitlines())))
    for failure in result.about.failures:
        st.error(plain(failure), icon=":material/error:")
    share_buttons([result.run])


def _changes(entry: Entry, *, is_whole: bool) -> None:
    record, state = entry.record, entry.state
    if not (state and state.is_active):
        _restarts(entry, is_whole=is_whole)
    if state:
        with st.popover("Rename", icon=":material/edit:", key=f"renaming_{record.id}_{fingerprint(state.title)}"):
            _rename(record, state)
    if not (state and state.is_active):
        _delete([entry])


def _restarts(entry: Entry, *, is_whole: bool) -> None:
    record, state = entry.record, entry.state
    resume = again = False
    if state and state.imported:
        resume = st.button("Run here", icon=":material/play_arrow:", help="As a run of its own. It needs the tasks.")
    else:
        if not (state and is_whole) or state.failures:
            label = resume_label(state) if state and (is_whole or state.status != "finished") else "Resume"
            resume = st.button(label, icon=":material/replay:", help="What was finished is not computed again.")
        question = "Compute everything anew? This replaces the run's tables, and the models that only it has."
        again = confirmed("Run again", question, "Compute anew", _in_words([entry]), icon="refresh")
    if resume or again:
        with explained():
            st.query_params["run"] = submit(record.spec(), scheduler=dashboard_scheduler(), again=again)
            st.rerun()


def _rename(record: Run, state: State) -> None:
    with st.form(f"rename_{record.id}", border=False, width=420):
        title = st.text_input("Title", state.title[:MAX_TITLE_CHARACTERS], max_chars=MAX_TITLE_CHARACTERS)
        if st.form_submit_button("Save", type="primary"):
            with explained():
                rename_run(record.id, title)
                st.rerun()


def _in_words(entries: list[Entry]) -> dict[str, str]:
    """Runs can share a title, so each is given with its name."""
    return {each.record.id: f"{each.state.title if each.state else 'Damaged'} ({each.record.id})" for each in entries}


def _delete(entries: list[Entry]) -> None:
    size = size_in_words(sum(entry.bytes for entry in entries))
    question = f"Delete {counted(len(entries), 'run')}, with any model that no other run has? That frees {size}."
    if confirmed("Delete", question, "Delete for good", _in_words(entries)):
        with explained():
            for entry in entries:
                delete_run(entry.record.id)
            st.query_params.pop("run", None)
            st.rerun()


def _several(names: list[str], entries: dict[str, Entry]) -> None:
    st.subheader(f"{len(names):,} runs", anchor=False)
    finished = [name for name in names if _has_result(entries.get(name))]
    own = [entries[name] for name in names if name in entries]
    with st.container(horizontal=True, vertical_alignment="center"):
        if finished:
            share_buttons(finished)
        if (idle := [each for each in own if not (each.state and each.state.is_active)]) and not is_read_only():
            _delete(idle)
    if len(finished) < len(names):
        st.caption(f"Only runs with a result are shared or compared: {len(finished)} of these.")
    if len(finished) == 2:
        with explained():
            compare(*map(load_result, finished))
