"""A result, as two panels: the two kinds of one task, or one kind of two tasks."""

from collections.abc import Sequence
from typing import NamedTuple, cast

import pandas as pd
import streamlit as st

from core.analysis import Tables
from core.emd import FlowSpec
from core.emd.spec import TYPED
from core.figures import flow as words
from core.figures.flow.costs import cost_bars
from core.figures.flow.matrices import difference_matrix, distance_matrix, flow_matrix
from core.figures.flow.sankey import sankey
from core.figures.flow.words import KIND_NAMES, leading_task, lines_of, model_names
from core.figures.theme import escape, told_apart
from core.runs import Result
from pages.components.display import chart, finding, layer_grids, number, table
from pages.components.flow.clicks import Focus, focus_of, focusing_chart
from pages.components.flow.close_up import close_up
from pages.components.flow.weights import pick_mode, reweighted
from pages.components.frame import explained, plain
from pages.components.terms import explain_terms

_MOST_BUTTONS = 3
_DISTANCES = {
    ("hidden", "cka"): "1 − CKA",
    ("hidden", "ridge"): "Variance left by a ridge map",
    ("hidden", "mse"): "Squared error after a ridge map",
    ("attention", "matched"): "1 − correlation, heads paired",
    ("attention", "mean"): "1 − correlation, heads averaged",
    ("attention", "mse"): "Squared error of raw scores",
}


class Panel(NamedTuple):
    title: str
    task: str
    kind: str
    lines: pd.DataFrame


def view(result: Result) -> None:
    spec = cast(FlowSpec, result.spec)
    first_line = st.container()
    with st.container(horizontal=True, gap="medium", vertical_alignment="bottom"):
        shown = _pick_panels(result)
        mode = pick_mode(result, spec)
        overlays = _pick_overlays(result.tables)
        explain_terms("flow")
    tables = None
    with explained():
        tables = reweighted(result, spec, mode)
    if tables is None:
        return
    is_comparison = len({task for task, _ in shown}) > 1
    short = told_apart(task for task, _ in shown)
    panels = [
        Panel(
            escape(short[task]) if is_comparison else KIND_NAMES[kind], task, kind, lines_of(tables["flow"], task, kind)
        )
        for task, kind in shown
    ]
    with first_line:
        finding(words.finding(tables, panels[0].task))
    focus = _focus(panels, result.run)
    with layer_grids():
        _flows(tables, panels, overlays, result.run)
        _matrices(spec, panels, overlays, focus, result.run)
        close_up(tables, focus, result.run)
    _costs(tables)


def _pick_panels(result: Result) -> list[tuple[str, str]]:
    kinds = result.tables["flow"].groupby("task", sort=False)["kind"].unique()
    tasks = list(dict.fromkeys([leading_task(result.tables), *kinds.index]))
    key = f"{result.run}_{len(tasks)}"
    chosen: str | int = tasks[0]
    short = told_apart(tasks)
    if len(tasks) > _MOST_BUTTONS:
        names: dict[str | int, str] = {**short, 2: "Two side by side"}  # type: ignore[dict-item]
        chosen = st.selectbox(
            "Texts", names, format_func=names.__getitem__, key=f"flow_task_{key}", bind="query-params", width=260
        )
    elif len(tasks) > 1:
        chosen = st.segmented_control(
            "Texts",
            [*tasks, 2],
            default=tasks[0],
            required=True,
            format_func=lambda task: plain(short[task]) if isinstance(task, str) else "Side by side",
            key=f"flow_task_{key}",
            bind="query-params",
        )
    if isinstance(chosen, str):
        return [(chosen, kind) for kind in kinds[chosen]]
    pair = [
        tasks[0],
        st.selectbox("Beside", tasks[1:], format_func=short.__getitem__, width=260) if len(tasks) > 2 else tasks[1],
    ]
    shared = [kind for kind in kinds[pair[0]] if kind in list(kinds[pair[1]])]
    kind = st.segmented_control(
        "Compare", shared, default="hidden", required=True, format_func=KIND_NAMES.__getitem__, key=f"flow_kind_{key}"
    )
    return [(task, kind) for task in pair]


def _pick_overlays(tables: Tables) -> list[str]:
    if "skip" not in set(tables["costs"]["mapping"]):
        return []
    return st.pills(
        "Lay over",
        ["skip", "last"],
        selection_mode="multi",
        default=["skip"],
        format_func={"skip": ":orange[━] Skip", "last": ":violet[┅] Last"}.__getitem__,
        key="flow_overlays",
        help="One-to-one mappings. Skip takes every M/N-th teacher layer, and last takes the final N.",
    )


def _focus(panels: Sequence[Panel], run: str) -> Focus:
    """Until the first click: the student's middle layer, and the teacher layer nearest to it."""
    if focus := focus_of(run):
        return focus if focus.task in [panel.task for panel in panels] else focus._replace(task=panels[0].task)
    lines = panels[-1].lines
    middle = lines[lines["student_layer"] == (lines["student_layer"].max() + 1) // 2]
    nearest = middle.loc[middle["distance"].idxmin()]
    return Focus(panels[0].task, int(nearest["teacher_layer"]), int(nearest["student_layer"]))


def _flows(tables: Tables, panels: Sequence[Panel], overlays: Sequence[str], run: str) -> None:
    costs = [lines_of(tables["costs"], panel.task, panel.kind) for panel in panels]
    longest = pd.concat(costs)[["cost", "cost_high"]].max(axis=None) if panels[0].kind == panels[-1].kind else 0
    measured = tables["measured"].set_index("task")
    for place, (column, panel) in enumerate(zip(st.columns(len(panels)), panels, strict=True)):
        with column, st.container(border=True, gap="xxsmall"):
            weights = tables["weights"][tables["weights"]["task"] == panel.task]
            figure = sankey(panel.lines, weights, names=model_names(tables), title=panel.title, overlays=overlays)
            focusing_chart(figure, panel.lines, f"sankey_{place + 1}", run)
            texts, tokens = measured.loc[panel.task, ["texts", "tokens"]]
            basis = f"One text of {tokens} tokens, so no interval."
            if panel.task != TYPED:
                basis = f"{texts:,} test texts, {tokens:,} tokens. ± is a 95% interval."
            chart(cost_bars(costs[place], longest=longest), costs[place], f"costs_{place + 1}", caption=basis)
    st.caption(
        "A ribbon is the weight that a teacher layer sends to a student layer. An even spread sends every layer to "
        "every layer: the cost of no correspondence. Skip and last leave teacher layers out, so they can cost less "
        "than the EMD, which must move them all."
    )


def _matrices(spec: FlowSpec, panels: Sequence[Panel], overlays: Sequence[str], focus: Focus, run: str) -> None:
    st.subheader("Layer by layer", anchor=False)
    st.caption("Click a cell or a ribbon to see its two layers up close, further down.")
    is_comparison = panels[0].task != panels[-1].task
    scale = pd.concat(panel.lines["distance"] for panel in panels).tolist() if is_comparison else []
    for place, panel in enumerate(panels, start=1):
        selected = (focus.teacher_layer, focus.student_layer) if panel.task == focus.task else None
        left, right = st.columns(2, gap="large")
        with left:
            title = f"{panel.title}: distance"
            figure = distance_matrix(panel.lines, title=title, overlays=overlays, selected=selected, scale=scale)
            measure = _DISTANCES[panel.kind, getattr(spec, f"{panel.kind}_distance")]
            focusing_chart(figure, panel.lines, f"distance_{place}", run, f"{measure}. Bluer is closer.")
        with right:
            figure = flow_matrix(panel.lines, title=f"{panel.title}: flow", overlays=overlays, selected=selected)
            focusing_chart(figure, panel.lines, f"flow_{place}", run, "In percent of the whole flow.")
    if is_comparison:
        first, second = panels
        figure = difference_matrix(first.lines, second.lines, title=f"Distance on {second.title} less {first.title}")
        caption = (
            f"Blue layers are closer on {plain(second.task)}, and red ones on {plain(first.task)}. "
            "The texts can shift all distances at once, so read each EMD against its own even spread."
        )
        chart(figure, pd.concat([first.lines, second.lines]), "difference", caption=caption)


def _costs(tables: Tables) -> None:
    st.subheader("Costs", anchor=False)
    paired = "Paired on the same texts, so narrower than the two costs' own intervals suggest."
    columns = {
        "task": "Texts",
        "kind": "Kind",
        "mapping": "Mapping",
        "cost": "Cost",
        "cost_low": "95% from",
        "cost_high": "to",
        "above_emd": "Above the EMD",
        "above_emd_low": number("95% from", paired),
        "above_emd_high": number("to", paired),
    }
    caption = "The intervals cover the choice of test texts. What was fitted on the training texts is held fixed."
    table(tables["costs"], "costs", columns, caption=caption)
