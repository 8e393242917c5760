"""A layer flow in words, and the tests behind those words."""

import numpy as np

from core.analysis import Tables
from core.emd.flow.flows import solved
from core.emd.flow.spec import TYPED
from core.emd.flow.uncertainty import Uncertainty
from core.emd.tables import KIND_NAMES, format_distance, matrix, rows_of
from core.emd.transport import Weights
from core.figures.theme import short_encoders

# A flow that saves less than this share of the cost of no correspondence at all says little.
_WEAK_SAVING = 0.1


def model_names(tables: Tables) -> tuple[str, str]:
    """Return short names for the teacher and the student."""
    teacher, student = tables["measured"].iloc[0][["teacher", "student"]]
    short = short_encoders([teacher, student])
    return short[teacher], short[student]


def leading_task(tables: Tables) -> str:
    """Return the task to show first: the typed text if there is one, since the run was made for it."""
    tasks = list(tables["flow"]["task"].unique())
    return TYPED if TYPED in tasks else tasks[0]


def finding(tables: Tables, task: str | None = None) -> str:
    """Say which layers correspond on a task. The nearest layers are named only where that is more than weak."""
    task = task or leading_task(tables)
    teacher, student = model_names(tables)
    kinds_by_layers: dict[str, list[str]] = {}
    weak_kinds = []
    for kind, name in KIND_NAMES.items():
        if rows_of(tables["flow"], task, kind).empty:
            continue
        if is_weak(tables, task, kind):
            weak_kinds.append(name.lower())
        else:
            kinds_by_layers.setdefault(_nearest_in_words(tables, task, kind), []).append(name.lower())
    words = f"On {_task_in_words(task)}, the layers of {student} "
    if kinds_by_layers:
        (layers, kinds), *others = kinds_by_layers.items()
        words += f"are closest to layers {layers} of {teacher} in {' and '.join(kinds)}"
        words += "".join(f". In {kinds[0]} they are closest to {layers}" for layers, kinds in others)
        words += "".join(f". In {kind} they correspond only weakly" for kind in weak_kinds)
    else:
        words += f"correspond only weakly to those of {teacher}"
    cost = _costs_in_words(tables, task, "hidden")
    skip = f"{cost['skip']} for the skip mapping and " if "skip" in cost else ""
    return f"{words}. The EMD of hidden states is {cost['emd']}, against {skip}{cost['even']} for an even spread."


def finding_of_two(tables: Tables, tasks: tuple[str, str], kind: str) -> str:
    """Say whether the layers correspond differently on two tasks, and how they correspond on each."""
    teacher, student = model_names(tables)
    nearest = [None if is_weak(tables, task, kind) else _nearest_in_words(tables, task, kind) for task in tasks]
    subject = f"the layers of {student} match those of {teacher}"
    if nearest == [None, None]:
        verdict = f"{subject} only weakly on the two tasks"
    elif nearest[0] == nearest[1]:
        verdict = f"{subject} alike on the two tasks"
    elif tasks_differ(tables, tasks, kind):
        verdict = f"{subject} differently on the two tasks"
    elif _testable_uncertainties(tables, tasks, kind):
        verdict = f"these texts cannot tell whether {subject} differently on the two tasks"
    else:
        verdict = f"it was not tested whether {subject} differently on the two tasks"
    sentences = [f"In {KIND_NAMES[kind].lower()}, {verdict}."]
    for task, layers in zip(tasks, nearest, strict=True):
        cost = _costs_in_words(tables, task, kind)
        closest = f"layers {layers}" if layers else "no layers in particular"
        sentences.append(
            f"On {_task_in_words(task)} they are closest to {closest} "
            f"(EMD {cost['emd']}, against {cost['even']} for an even spread)."
        )
    return " ".join(sentences)


def is_weak(tables: Tables, task: str, kind: str) -> bool:
    """Tell whether the flow saves under a tenth of the cost of an even spread, or no more than chance could.

    It is judged under uniform weights, since lopsided ones leave the flow no choice. Neither does a model of one
    layer, whose flow is never called weak.
    """
    rows, costs = rows_of(tables["flow"], task, kind), rows_of(tables["costs"], task, kind)
    flow = matrix(rows, "flow")
    if min(flow.shape) == 1:
        return False
    weights = tables["weights"][tables["weights"]["task"] == task]
    totals = weights.groupby("model")["weight"].sum()
    if weights.groupby("model")["weight"].nunique().max() > 1 or not np.isclose(totals.min(), totals.max()):
        costs = solved(rows, Uncertainty.of(tables, task, kind), Weights.uniform(*flow.shape), seed=0)["costs"]
    even = costs.set_index("mapping").loc["even"]
    return bool(even["above_emd"] < _WEAK_SAVING * even["cost"] or even["above_emd_low"] <= 0)


def tasks_differ(tables: Tables, tasks: tuple[str, str], kind: str) -> bool:
    """Test, at the 5% level, whether some student layer has a different nearest teacher layer on the two tasks.

    One teacher layer must be clearly nearer than another on the first task, and clearly further on the second. With
    a one-sided level a on each task, equal tasks show that for one pair of teacher layers with a probability of at
    most 2a². So a is set to make the sum of these over all student layers and pairs 5%.
    """
    uncertainties = _testable_uncertainties(tables, tasks, kind)
    if not uncertainties:
        return False
    distances = [_distances(tables, task, kind) for task in tasks]
    teacher_layers, student_layers = distances[0].shape
    pairs = student_layers * teacher_layers * (teacher_layers - 1) / 2
    tail = np.sqrt(0.05 / (2 * max(pairs, 1)))
    for layer in range(student_layers):
        first, second = (int(each[:, layer].argmin()) for each in distances)
        if _is_clearly_nearer(distances[0], uncertainties[0], layer, first, second, tail) and _is_clearly_nearer(
            distances[1], uncertainties[1], layer, second, first, tail
        ):
            return True
    return False


def undecided_layers(tables: Tables, task: str, kind: str) -> list[int]:
    """Return the student layers, from 1, whose nearest teacher layer is within the 95% margin of the next nearest."""
    distances, uncertainty = _distances(tables, task, kind), Uncertainty.of(tables, task, kind)
    if uncertainty is None or len(distances) < 2:
        return []
    undecided = []
    for layer, (nearest, next_nearest, *_) in enumerate(distances.argsort(axis=0).T):
        if not _is_clearly_nearer(distances, uncertainty, layer, nearest, next_nearest, 0.025):
            undecided.append(layer + 1)
    return undecided


def _is_clearly_nearer(
    distances: np.ndarray, uncertainty: Uncertainty, student: int, nearer: int, further: int, tail: float
) -> bool:
    """Test at the one-sided level `tail` whether a student layer is nearer to one teacher layer than to another."""
    contrast = np.zeros(distances.shape)
    contrast[further, student] += 1
    contrast[nearer, student] -= 1
    return bool(np.sum(contrast * distances) > uncertainty.margin(contrast, tail))


def _testable_uncertainties(tables: Tables, tasks: tuple[str, str], kind: str) -> list[Uncertainty]:
    """Return the uncertainty of both tasks if it covers their fits, which differ between tasks, and otherwise none."""
    found = [Uncertainty.of(tables, task, kind) for task in tasks]
    covering = [each for each in found if each and each.covers_fit]
    return covering if len(covering) == len(tasks) else []


def _distances(tables: Tables, task: str, kind: str) -> np.ndarray:
    return matrix(rows_of(tables["flow"], task, kind), "distance")


def _nearest_in_words(tables: Tables, task: str, kind: str) -> str:
    return ", ".join(map(str, _distances(tables, task, kind).argmin(axis=0) + 1))


def _costs_in_words(tables: Tables, task: str, kind: str) -> dict[str, str]:
    return rows_of(tables["costs"], task, kind).set_index("mapping")["cost"].map(format_distance).to_dict()


def _task_in_words(task: str) -> str:
    return f"the {task}" if task == TYPED else task
