"""The choices of a view of layer flow: which texts, which kind of distance, which layer weights and which layers."""

from typing import Any, NamedTuple, cast

import pandas as pd

from core.emd.flow.drift import has_one_depth
from core.emd.flow.findings import leading_task, names_on_charts
from core.emd.flow.flows import with_weights
from core.emd.flow.spec import FlowSpec, WeightOptions
from core.emd.tables import KIND_NAMES, rows_of
from core.figures.theme import escape, told_apart
from core.figures.view import View

BY_HAND = "by_hand"


class Panel(NamedTuple):
    """One side of a tab: one kind of distance on one task."""

    name: str
    """What its figures' names end in."""
    title: str
    task: str
    kind: str
    rows: pd.DataFrame


def weight_options(view: View) -> WeightOptions:
    """Return the layer weights that are chosen in a view. They start at the run's own."""
    spec = cast(FlowSpec, view.spec)
    option = spec.options()["weights"]
    default = BY_HAND if spec.teacher_weights or spec.student_weights else spec.weights
    modes = {**(option.choices or {}), BY_HAND: "By hand"}
    mode = view.pick("weights", option.title, modes, default, help=option.help, widget="buttons")
    chosen: dict[str, Any] = {}
    if mode == "cost_attention":
        chosen = {"weights": mode, "normalisation": view.option("normalisation"), "updates": view.option("updates")}
        if chosen["normalisation"] == "softmax":
            chosen["tau"] = view.option("tau")
    elif mode == BY_HAND:
        for model in "teacher", "student":
            layers = int(view.tables["flow"][f"{model}_layer"].max())
            equal = [round(1 / layers, 3)] * layers
            typed = view.option(f"{model}_weights", getattr(spec, f"{model}_weights") or equal)
            chosen[f"{model}_weights"] = None if typed == equal else typed
    return WeightOptions(**chosen)


def chosen_tasks(view: View) -> list[str]:
    """Return the task that is chosen in a view, and then the one beside it if there is one."""
    tasks = told_apart([leading_task(view.tables), *view.tables["flow"]["task"].unique()])
    task = view.pick("task", "Texts", tasks, every=tasks)
    other = view.pick("beside", "Second task", {"": "Nothing"} | {name: tasks[name] for name in tasks if name != task})
    return [task, other] if other else [task]


def chosen_kind(view: View) -> str:
    """Return the kind of distance that is chosen, among those that the chosen tasks all have."""
    tasks = chosen_tasks(view)
    shared = {
        kind: name
        for kind, name in KIND_NAMES.items()
        if all(len(rows_of(view.tables["flow"], task, kind)) for task in tasks)
    }
    return view.pick("kind", "Compare", shared, "hidden", widget="buttons")


def apply_weights(view: View) -> None:
    """Solve the flow again if other weights than the run's are chosen, and replace the view's tables."""
    weights = weight_options(view)
    if weights != view.spec.only(WeightOptions) and view.tables is view.result.tables:
        view.tables = view.derived(_reweighted, weights, view.spec.seed)


def _reweighted(tables: dict[str, pd.DataFrame], weights: WeightOptions, seed: int) -> dict[str, pd.DataFrame]:
    return with_weights(tables, weights, seed=seed)


def panels_of(view: View) -> list[Panel]:
    """Return both kinds of distance on the chosen task, the chosen kind first, or that kind on two tasks."""
    tasks, kind = chosen_tasks(view), chosen_kind(view)
    if len(tasks) == 1:
        kinds = sorted(KIND_NAMES, key=lambda each: each != kind)
        shown = [(each, KIND_NAMES[each], tasks[0], each) for each in kinds]
    else:
        short, sides = told_apart(tasks), zip((kind, f"{kind}_beside"), tasks, strict=True)
        shown = [(name, f"{KIND_NAMES[kind]} on {escape(short[task])}", task, kind) for name, task in sides]
    panels = [Panel(*each, rows_of(view.tables["flow"], *each[2:])) for each in shown]
    return [panel for panel in panels if len(panel.rows)]


def chosen_overlays(view: View) -> list[str]:
    """Return the fixed mappings that are chosen to be drawn over the charts. Models of one depth have none."""
    if has_one_depth(view.tables) or "skip" not in set(view.tables["costs"]["mapping"]):
        return []
    help = "These are one-to-one mappings. Skip takes every M/N-th teacher layer, and last takes the final N."
    return view.pick(
        "overlays", "Lay over", {"skip": "Skip", "last": "Last"}, ["skip"], many=True, help=help, widget="buttons"
    )


def telling_layers(rows: pd.DataFrame) -> tuple[int, int]:
    """Return the teacher's and the student's layer to look at first, from the `flow` rows of one task and kind.

    For models of one depth that is the layer that drifts most. Otherwise it is the student's middle layer, and the
    teacher layer nearest to it.
    """
    if has_one_depth({"flow": rows}):
        same = rows[rows["teacher_layer"] == rows["student_layer"]]
        link = same.loc[same["distance"].idxmax()]
    else:
        middle = rows[rows["student_layer"] == (rows["student_layer"].max() + 1) // 2]
        link = middle.loc[middle["distance"].idxmin()]
    return int(link["teacher_layer"]), int(link["student_layer"])


def chosen_focus(view: View) -> tuple[str, int, int]:
    """Return the task, the teacher layer and the student layer to show up close."""
    rows, layers = panels_of(view)[0].rows, []
    has_roles = names_on_charts(view.tables).has_roles
    titles = ("Teacher layer", "Student layer") if has_roles else ("First model's layer", "Second model's layer")
    for column, title, default in zip(("teacher_layer", "student_layer"), titles, telling_layers(rows), strict=True):
        layers.append(view.pick(column, title, rows[column].tolist(), default))
    return view.pick("close_task", "On", told_apart(chosen_tasks(view))), layers[0], layers[1]
