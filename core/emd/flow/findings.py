"""A layer flow in words."""

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.emd.flow.spec import TYPED
from core.emd.tables import KIND_NAMES, format_distance, matrix
from core.emd.transport import mean_cost, solve_flow
from core.figures.theme import short_encoders

# A flow that saves less than this share of the cost of no correspondence at all says little.
_WEAK_SAVING = 0.1
_NOWHERE = "no layers in particular"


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


def finding(tables: Tables, task: str | None = None) -> str:
    """Nearest layers are named only where the correspondence is more than weak."""
    task = task or leading_task(tables)
    teacher, student = model_names(tables)
    nearest: dict[str, list[str]] = {}
    weak = []
    for kind, name in KIND_NAMES.items():
        if len(lines := lines_of(tables["flow"], task, kind)):
            if _is_weak(lines):
                weak.append(name.lower())
            else:
                nearest.setdefault(_nearest(lines), []).append(name.lower())
    words = f"On {'the ' * (task == TYPED)}{task}, the layers of {student} "
    if nearest:
        (layers, kinds), *others = nearest.items()
        words += f"are closest to layers {layers} of {teacher} in {' and '.join(kinds)}"
        words += "".join(f". In {kinds[0]} they are closest to {layers}" for layers, kinds in others)
        words += "".join(f". In {kind} they correspond only weakly" for kind in weak)
    else:
        words += f"correspond only weakly to those of {teacher}"
    cost = lines_of(tables["costs"], task, "hidden").set_index("mapping")["cost"].map(format_distance)
    skip = f"{cost['skip']} for the skip mapping and " if "skip" in cost else ""
    return f"{words}. The EMD of hidden states is {cost['emd']}, against {skip}{cost['even']} for an even spread."


def finding_of_two(tables: Tables, tasks: tuple[str, str], kind: str) -> str:
    """For two tasks side by side."""
    (teacher, student), sides, places = model_names(tables), [], []
    for task in tasks:
        lines, cost = lines_of(tables["flow"], task, kind), lines_of(tables["costs"], task, kind).set_index("mapping")
        nearest = _NOWHERE if _is_weak(lines) else f"layers {_nearest(lines)}"
        emd, even = (format_distance(cost["cost"][mapping]) for mapping in ("emd", "even"))
        costs = f"EMD {emd}, against {even} for an even spread"
        sides.append(f"On {'the ' * (task == TYPED)}{task} they are closest to {nearest} ({costs}).")
        places.append(nearest)
    verdict = "differently" if len(set(places)) > 1 else "only weakly" if places[0] == _NOWHERE else "alike"
    first = (
        f"In {KIND_NAMES[kind].lower()}, the layers of {student} match those of {teacher} {verdict} on the two tasks."
    )
    return " ".join([first, *sides])


def _nearest(lines: pd.DataFrame) -> str:
    return ", ".join(map(str, matrix(lines, "distance").argmin(axis=0) + 1))


def _is_weak(lines: pd.DataFrame) -> bool:
    """Judged under uniform weights, since lopsided ones leave the flow no choice. So does a single layer."""
    distances, flow = matrix(lines, "distance"), matrix(lines, "flow")
    if not all(np.allclose(sums, sums.mean()) for sums in (flow.sum(axis=0), flow.sum(axis=1))):
        flow = solve_flow(distances)
    return min(distances.shape) > 1 and bool(mean_cost(flow, distances) > (1 - _WEAK_SAVING) * distances.mean())
