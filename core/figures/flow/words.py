"""The result in words."""

import pandas as pd

from core.analysis import Tables
from core.emd.flows import matrix
from core.emd.spec import TYPED
from core.figures.theme import short_encoders

KIND_NAMES = {"hidden": "Hidden states", "attention": "Attention"}
# A flow that saves less than this share of the cost of no correspondence at all says little.
_WEAK_SAVING = 0.1


def model_names(tables: Tables) -> tuple[str, str]:
    teacher, student = tables["measured"].iloc[0][["teacher", "student"]]
    short = short_encoders([teacher, student])
    return short[teacher], short[student]


def leading_task(tables: Tables) -> str:
    """A typed text is what its run was made for."""
    tasks = list(tables["flow"]["task"].unique())
    return TYPED if TYPED in tasks else tasks[0]


def lines_of(table: pd.DataFrame, task: str, kind: str) -> pd.DataFrame:
    return table[(table["task"] == task) & (table["kind"] == kind)]


def figure_of(value: float) -> str:
    return f"{value:.3f}" if value < 10 else f"{value:,.1f}"


def finding(tables: Tables, task: str | None = None) -> str:
    task = task or leading_task(tables)
    teacher, student = model_names(tables)
    nearest, weak = {}, []
    for kind, name in KIND_NAMES.items():
        if len(lines := lines_of(tables["flow"], task, kind)):
            distances = matrix(lines, "distance")
            nearest[kind] = ", ".join(map(str, distances.argmin(axis=0) + 1))
            cost = lines_of(tables["costs"], task, kind).set_index("mapping")["cost"]
            # With a single layer on one side, the even spread is the only flow there is.
            if min(distances.shape) > 1 and cost["emd"] > (1 - _WEAK_SAVING) * cost["even"]:
                weak.append(name.lower())
    words = f"On {'the ' * (task == TYPED)}{task}, the layers of {student} are closest to layers {nearest['hidden']} "
    words += f"of {teacher} in hidden states"
    if "attention" in nearest:
        same = nearest["attention"] == nearest["hidden"]
        words += " and in attention" if same else f", and to {nearest['attention']} in attention"
    cost = lines_of(tables["costs"], task, "hidden").set_index("mapping")["cost"].map(figure_of)
    skip = f"{cost['skip']} for the skip mapping and " if "skip" in cost else ""
    words += f". The EMD of hidden states is {cost['emd']}, against {skip}{cost['even']} for an even spread."
    if weak:
        words += f" The correspondence is weak in {' and '.join(weak)}: the flow saves under {_WEAK_SAVING:.0%}."
    return words


def headline(tables: Tables) -> list[pd.DataFrame]:
    """What the command prints: the costs, and the links that carry flow."""
    flow = tables["flow"]
    links = flow.loc[
        flow["flow"] > 0, ["task", "kind", "teacher_layer", "student_layer", "distance", "flow", "support"]
    ]
    return [tables["costs"][["task", "kind", "mapping", "cost", "cost_low", "cost_high"]], links]
