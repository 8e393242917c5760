"""The table of all runs. The page's address holds the names of the ticked ones."""

from collections import Counter
from datetime import datetime, timedelta

import pandas as pd
import streamlit as st

from core.figures.phrases import listed
from core.runs import examples
from core.runs.differences import distinct_titles
from core.runs.management import Entry
from core.runs.records import Run
from core.runs.visible import visible_state
from core.storage import fingerprint
from core.tasks.reading import counted
from pages.components.display import finding, size_in_words
from pages.components.frame import ANALYSIS_PAGES, explained
from pages.components.runs.progress import POLL_SECONDS, progress_bar

_ROWS_IN_VIEW = 10
_BARS = 4


def summary(entries: list[Entry]) -> None:
    """Draw the number of runs in each state, and a progress bar for the oldest of those under way."""
    if not entries:
        finding("Nothing has been run in this workspace yet. These examples ship with Encoderscope.")
        return
    counts = Counter(_status(entry) for entry in entries)
    states = listed((f"{count:,} {status}" for status, count in counts.most_common()), most=len(counts))
    finding(f"{counted(len(entries), 'run')} in {size_in_words(sum(entry.bytes for entry in entries))}: {states}.")
    active = {entry.record.id: entry.status for entry in entries[::-1] if entry.is_active}
    if active:
        _watch(dict(list(active.items())[:_BARS]))


@st.fragment(run_every=POLL_SECONDS)
def _watch(statuses: dict[str, str]) -> None:
    """Keep these runs' progress bars up to date, and redraw the page once the status of one changes."""
    with explained():
        for name, status in statuses.items():
            if not Run(name).folder.is_dir():
                st.rerun()
            state = visible_state(name)
            if state.status != status:
                st.rerun()
            progress_bar(name, state, state.title)


def _status(entry: Entry) -> str:
    state = entry.state
    if state and entry.status == "finished" and state.imported:
        return "imported" if state.with_texts else "imported without texts"
    if state and entry.status == "finished" and state.failures:
        return "partly failed"
    return entry.status


def _table(entries: list[Entry]) -> pd.DataFrame:
    """Return a row for each run, then one for each shipped example."""
    shown = distinct_titles({entry.record.id: entry.state for entry in entries if entry.state})
    rows: list[tuple] = [
        (
            shown.get(entry.record.id, entry.title),
            _status(entry),
            datetime.fromtimestamp(entry.state.submitted) if entry.state and entry.state.submitted else None,
            str(timedelta(seconds=round(entry.state.seconds))) if entry.state and entry.state.seconds else "–",
            entry.bytes,
            entry.record.id,
        )
        for entry in entries
    ]
    rows += [(title, "example", None, "–", None, name) for name, title in examples.list_examples().items()]
    table = pd.DataFrame(rows, columns=["Title", "State", "Started", "Worked", "Disk", "Name"])
    titles = {analysis: page.title for analysis, page in ANALYSIS_PAGES.items()}
    table.insert(1, "Page", [titles.get(name.partition("-")[0], "–") for name in table["Name"]])
    return table.astype({"Started": "datetime64[us]", "Disk": float})


def ticked_runs(entries: list[Entry]) -> list[str]:
    """Draw the table of runs, and return the names of those that are ticked."""
    table = _table(entries)
    known = set(table["Name"])
    ticked = [name for name in dict.fromkeys(st.query_params.get_all("run")) if name in known]
    if len(table) > _ROWS_IN_VIEW:
        words = st.text_input(
            "Search", placeholder="Search titles, pages, states and names", label_visibility="collapsed", width=420
        )
        texts = table["Title"].str.cat([table[column] for column in ("Page", "State", "Name")], " ").str.casefold()
        for word in words.casefold().split():
            table = table[texts[table.index].str.contains(word, regex=False) | table["Name"].isin(ticked)]
    names = table["Name"].tolist()
    # A selection is row numbers, so it must not outlive the rows: it would slide onto other runs.
    key = f"runs_{fingerprint(names)}"

    def tick() -> None:
        st.query_params["run"] = [names[row] for row in st.session_state[key]["selection"]["rows"]]

    # The address says what is ticked. It also changes without a click in the table: by Back, or by an import.
    selection = {"rows": [row for row, name in enumerate(names) if name in ticked]}
    if key not in st.session_state or sorted(st.session_state[key]["selection"]["rows"]) != selection["rows"]:
        st.session_state[key] = {"selection": selection}

    columns = {
        "Title": st.column_config.TextColumn(width=330),
        "Started": st.column_config.DatetimeColumn(format="D MMM YYYY, HH:mm", width=140),
        "Worked": st.column_config.TextColumn(help="Hours, minutes and seconds, over all its starts."),
        "Disk": st.column_config.NumberColumn(
            format="bytes", help="What deleting it frees: its tables and own models."
        ),
    }
    st.dataframe(
        table,
        height=38 + 35 * min(max(len(table), 1), _ROWS_IN_VIEW),
        hide_index=True,
        column_config=columns,
        placeholder="–",
        key=key,
        on_select=tick,
        selection_mode="multi-row",
    )
    return ticked
