"""The metrics against people's ratings."""

import pandas as pd
import streamlit as st

from core.analysis import Tables
from core.figures.stories import charts, words
from core.figures.stories.names import TRAINED, family, leading_metric, lines_of, main_lines, metric_name
from core.figures.stories.plates import CAPTIONS
from core.stories.evaluation import MEASURES
from pages.components.display import chart, table, with_interval
from pages.components.frame import plain


def against_ratings(tables: Tables, name: str) -> None:
    lines = main_lines(tables, "correlations", name)
    measure = st.segmented_control(
        "Correlation",
        MEASURES,
        default=MEASURES[0],
        required=True,
        format_func=str.title,
        key="stories_measure",
        bind="query-params",
        label_visibility="collapsed",
    )
    chart(charts.agreement_dots(lines, measure), lines, "agreement", caption=CAPTIONS["agreement"])
    lines = lines.sort_values(measure, ascending=False)
    _closer(tables, name, lines, measure)
    if len(errors := main_lines(tables, "by_error", name)):
        st.subheader("By kind of error", anchor=False)
        errors = lines[["metric"]].merge(errors)
        chart(charts.error_grid(errors), errors, "by_error", caption=CAPTIONS["errors"])
    st.subheader("Correlations", anchor=False)
    shown = {each: with_interval(lines, each) for each in MEASURES} | {"metric": lines["metric"].map(metric_name)}
    columns = {"metric": "Metric", "stories": "Stories", **{each: each.title() for each in MEASURES}}
    p_value = st.column_config.NumberColumn(f"p, {measure.title()}", format="%.1e")
    caption = "With 95% intervals. The p-value is against no correlation, and takes the stories as independent."
    table(lines.assign(**shown), "correlations", columns | {f"{measure}_p": p_value}, caption=caption, download=lines)


def _closer(tables: Tables, name: str, lines: pd.DataFrame, measure: str) -> None:
    st.subheader("One metric against another" if len(lines) > 1 else "Up close", anchor=False)
    metrics = list(lines["metric"])
    with st.container(horizontal=True):
        metric = st.selectbox("Metric", metrics, metrics.index(leading_metric(lines)), metric_name, width=280)
        others = sorted((each for each in metrics if each != metric), key=lambda each: family(each) == TRAINED)
        other = st.selectbox("Against", others, format_func=metric_name, width=280) if others else None
    if other and (paired := words.paired_line(tables, name, metric, other, measure)) is not None:
        st.markdown(plain(words.of_pair(paired)))
    bins, drift = (lines_of(tables, each, name) for each in ("bins", "drift"))
    bins, points = bins[bins["metric"] == metric], _points(tables, name, metric)
    left, right = st.columns(2, gap="medium")
    with left:
        more = " This result holds no story's rating." if points is None else " Points are shaken up and down a little."
        data = bins if points is None else points
        chart(charts.scatter(bins, points), data, "scatter", caption=CAPTIONS["scatter"] + more)
    with right:
        figure = charts.drift_curves(drift, [metric, *filter(None, [other])])
        chart(figure, drift, "quality_drift", caption=f"Quality drift. {CAPTIONS['drift']}")


def _points(tables: Tables, name: str, metric: str) -> pd.DataFrame | None:
    scores = lines_of(tables, "scores", name)
    scores = scores[scores["metric"] == metric]
    if "stories" not in tables or scores.empty:
        return None
    return scores.merge(lines_of(tables, "stories", name)[["row", "rating"]]).dropna()
