"""A result, as tabs. Only the open one is drawn."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from core.analysis import Tables
from core.figures.stories import charts, words
from core.figures.stories.names import leading_metric, lines_of, main_lines, metric_name, set_names
from core.figures.stories.plates import CAPTIONS
from core.runs import Result
from pages.components.display import chart, finding, number, table, with_interval
from pages.components.frame import plain
from pages.components.stories.ratings import against_ratings
from pages.components.stories.texts import spoiled_copies, stories
from pages.components.stories.training import training


def view(result: Result) -> None:
    tables, first_line = result.tables, st.container()
    name = _pick_set(result)
    with first_line:
        finding(words.finding(tables, name))
    sections: dict[str, Callable[[], None]] = {}
    if name:
        generators = lines_of(tables, "generators", name)
        if len(main_lines(tables, "correlations", name)):
            sections["Against ratings"] = partial(against_ratings, tables, name)
        if generators["generator"].nunique() > 1:
            sections["Generators"] = partial(_generators, tables, name)
        sections["Stories"] = partial(stories, result, name)
    if "curves" in tables:
        curves = {"Training": partial(training, result, name)}
        is_under_way = set(tables["curves"]["metric"]) > set(tables.get("trainings", {}).get("metric", ()))
        sections = curves | sections if is_under_way else sections | curves
    if "spoiled" in tables or "curves" in tables:
        sections["Spoiled copies"] = partial(spoiled_copies, result)
    tabs = st.tabs(list(sections), key="stories_tab", on_change="rerun", bind="query-params")
    for tab, draw in zip(tabs, sections.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def _pick_set(result: Result) -> str | None:
    if len(names := set_names(result.tables)) < 2:
        return next(iter(names), None)
    return st.segmented_control(
        "Set of stories",
        names,
        default=names[0],
        required=True,
        format_func=plain,
        key=f"stories_set_{result.run}",
        bind="query-params",
        label_visibility="collapsed",
    )


def _generators(tables: Tables, name: str) -> None:
    every = lines_of(tables, "generators", name)
    metrics = list(every["metric"].unique())
    lead = leading_metric(every)
    metric = st.selectbox("Rank by", metrics, metrics.index(lead), metric_name, width=280)
    lines = every[every["metric"] == metric]
    chart(charts.generator_dots(lines), lines, "generators", caption=CAPTIONS["generators"])
    columns = {
        "rank": "Rank",
        "generator": "Generator",
        "stories": "Stories",
        "shown": "Mean (95% interval)",
        "p_next": number("p, against the next", "A bootstrap test, paired where the two had the same contexts."),
    }
    table(lines.assign(shown=with_interval(lines, "mean")), "ranking", columns, download=every)
    if len(metrics) > 1:
        st.subheader("Do the metrics agree on the order?", anchor=False)
        ranks = every.pivot(index="metric", columns="generator", values="rank").loc[metrics]
        order = list(dict.fromkeys([*lines["generator"], *ranks.columns]))
        # By number, since a generator may have any name.
        ranks = ranks[order].astype("Int64").set_axis([f"rank_{at}" for at in range(len(order))], axis=1)
        titles = {"name": "Metric"} | dict(zip(ranks.columns, order, strict=True))
        table(ranks.assign(name=ranks.index.map(metric_name)), "ranks", titles, caption="1 is best.", download=every)
