"""The curves and their table. Every control here redraws from stored tables."""

import pandas as pd
import streamlit as st

from core.density import summary_at
from core.figures.density.curves import READINGS, curves_figure
from core.figures.density.findings import leader_finding, summary_finding
from core.figures.density.layers import layers_figure
from core.figures.density.names import curve_names, reader_names
from core.runs import Result
from pages.components.density import closer
from pages.components.display import chart, finding, number, table, with_interval
from pages.components.frame import plain
from pages.components.task_picker import task_colours
from pages.components.terms import explain_terms

_CURVES_AT_ONCE = 12
_CURVES_WITH_BANDS = 6
_STATUS = {"reached": "reached", "not_reached": "not reached", "no_signal": "no signal"}


def view(result: Result) -> None:
    tables, run = result.tables, result.run
    first_line, controls, filters = (
        st.container(),
        st.container(horizontal=True, vertical_alignment="bottom"),
        st.container(),
    )
    reading = controls.segmented_control(
        "Reading",
        list(READINGS),
        default="Retained gain",
        required=True,
        key="density_reading",
        bind="query-params",
        help="Retained gain is (accuracy − base rate) / (full accuracy − base rate). "
        "Ratio is accuracy / full accuracy, which is high even for a probe that only guesses the commonest class.",
    )
    retention = controls.slider(
        "Retention ratio",
        0.05,
        1.0,
        max(0.05, float(tables["summary"]["retention"].iloc[0])),
        0.01,
        key=f"retention_{run}",
        bind="query-params",
        width=220,
        help="The condensed set is the smallest that keeps this share of the gain on dev.",
    )
    summary = summary_at(tables["summary"], tables["curve"], retention)
    with filters:
        shown = _filtered(summary, run)
    log_axis = controls.toggle("Log axis", key="density_log", bind="query-params")
    bands = controls.toggle("95% bands", len(shown) <= _CURVES_WITH_BANDS)
    with controls:
        explain_terms("density")
    with first_line:
        finding(summary_finding(shown, tables["curve"]))

    colours = task_colours(summary["task"])
    figure = curves_figure(
        shown, tables["curve"], reading=READINGS[reading], log_axis=log_axis, bands=bands, task_colours=colours
    )
    caption = (
        "Test rows, which chose nothing. A diamond marks the size that dev chose, so it can lie off the retention "
        "line. Click a point to see its dimension."
    ) + " Curves without signal show only under Accuracy." * bool((shown["status"] == "no_signal").any())
    if clicked := chart(figure, tables["curve"], "curves", caption=caption, clickable=True, key=run):
        with st.container(border=True):
            closer.dimension(result, summary.to_dict("index")[clicked[0]], clicked[1], "clicked")
    _summary_table(shown)

    st.subheader("Which encoder and layer?", anchor=False)
    _leaders(summary, tables["leaderboard"], run)
    st.subheader("A closer look", anchor=False)
    names = curve_names(summary)
    index = st.selectbox("Curve", shown.index, format_func=names.__getitem__) if len(shown) > 1 else shown.index[0]
    closer.tabs(result, summary.to_dict("index")[index], READINGS[reading], log_axis)


def _filtered(summary: pd.DataFrame, run: str) -> pd.DataFrame:
    """By task, by encoder, or everything where that is few enough curves."""
    readers = reader_names(summary)
    if readers.nunique() == 1 or summary["task"].nunique() == 1:
        return summary
    choices = {"Everything": summary}
    choices |= {f"All tasks on {name}": summary[readers == name] for name in readers.unique()}
    choices |= {f"All encoders on {name}": summary[summary["task"] == name] for name in summary["task"].unique()}
    first = int(len(summary) > _CURVES_AT_ONCE)
    return choices[st.selectbox("Show", list(choices), first, key=f"show_{run}", width=420, bind="query-params")]


def _summary_table(summary: pd.DataFrame) -> None:
    shown = summary.assign(
        reader=reader_names(summary),
        full=with_interval(summary, "full_accuracy"),
        size=[_size(line) for line in summary.itertuples()],
        kept=with_interval(summary, "cfs_gain", ".0%"),
    )
    columns = {"task": "Task", "reader": "Encoder", "base_rate": "Base rate", "full": "All dimensions"}
    columns |= {"size": "Set size", "cfs_accuracy": "Set's accuracy", "kept": "Gain kept"}
    if shown["reader"].nunique() == 1:
        del columns["reader"]
    caption = (
        f"Test figures with 95% intervals{'' if 'reader' in columns else ', on ' + plain(shown['reader'].iloc[0])}. "
        "A set's size is an upper bound: a better search might find a smaller set."
    )
    table(shown, "summary", columns, caption=caption, download=summary)


def _size(line: object) -> str:
    status, size, low, high = (getattr(line, name) for name in ("status", "cfs_size", "cfs_size_low", "cfs_size_high"))
    if status != "reached":
        return _STATUS[status]
    if pd.isna(low):
        return str(size)
    return f"{size} ({low} or more)" if pd.isna(high) else f"{size} ({low} to {high})"


def _leaders(summary: pd.DataFrame, leaderboard: pd.DataFrame, run: str) -> None:
    if reader_names(summary).nunique() == 1:
        st.caption(
            "This run has one encoder and one layer. To compare, add encoders, or set Layers to `all` in Options."
        )
        return
    sizes = st.segmented_control("Heatmap", ["Accuracy", "Set size"], default="Accuracy", required=True) == "Set size"
    caption = "The probe on all dimensions, on test. Shades are the share of the base rate's errors that it removes."
    caption = "The smallest set that keeps the retention ratio on dev." if sizes else caption
    chart(layers_figure(summary, sizes=sizes), summary, "layers", caption=caption)
    tasks = list(summary["task"].unique())
    task = st.selectbox("Leaderboard for", tasks, key=f"leaders_{run}", width=420) if len(tasks) > 1 else tasks[0]
    ranked = leaderboard[leaderboard["task"] == task]
    st.markdown(plain(leader_finding(ranked)))
    verdicts = ["leader", *ranked["too_close"].iloc[1:].map({True: "too small to trust", False: "clear"})]
    shown = ranked.assign(
        reader=reader_names(ranked),
        full=with_interval(ranked, "full_accuracy"),
        behind=["", *with_interval(ranked, "gap", "+.3f")[1:]],
        verdict=verdicts,
    )
    columns = {
        "rank": "Rank",
        "reader": "Encoder",
        "dev_full_accuracy": number("Dev accuracy"),
        "full": "Test accuracy",
    }
    caption = "Ranked on dev. Gaps are paired on the same test rows, and widened for the number of rivals."
    table(
        shown,
        "leaderboard",
        columns | {"behind": "Gap to the leader", "verdict": "Gap is"},
        caption=caption,
        download=ranked,
    )
