"""What a probe answers on each test row, and how it fares by class."""

from typing import Any

import numpy as np
import pandas as pd

from core.probes.statistics import wilson
from core.tasks import Task

KEYS = ["task", "encoder", "layer"]
_SHOWN_CHARACTERS = 240
_WORD_CONTEXT = 100


def answers(probabilities: np.ndarray, labels: list[str]) -> pd.DataFrame:
    """`probabilities` is (rows, classes)."""
    predicted = pd.array(np.array(labels, dtype=object)[probabilities.argmax(axis=1)], dtype="str")
    return pd.DataFrame({"predicted": predicted, "probability": probabilities.max(axis=1).astype(float)})


def predictions_on_test(task: Task, probabilities: np.ndarray) -> pd.DataFrame:
    rows = task.rows.loc[task.in_split("test"), ["label"]].rename_axis("row").reset_index()
    return rows.join(answers(probabilities, task.classes))


def texts_of_test(task: Task) -> pd.DataFrame:
    rows = task.rows[task.in_split("test") & (task.vectors is None)]
    return pd.DataFrame({"task": task.name, "row": rows.index, "text": shown_texts(rows)})


def shown_texts(rows: pd.DataFrame) -> list[str]:
    """Each row in one short text."""
    return list(map(_shown, rows.index, rows.to_dict("records")))


def _shown(number: int, row: dict[str, Any]) -> str:
    if "start" in row:
        text, start, end = row["text"], row["start"], row["end"]
        return f"{text[:start][-_WORD_CONTEXT:]}⟦{text[start:end]}⟧{text[end:][:_WORD_CONTEXT]}"
    sides = [row[column] for column in ("text", "text_b") if column in row] or [f"row {number}"]
    return " ‖ ".join(side if len(side) <= _SHOWN_CHARACTERS else f"{side[:_SHOWN_CHARACTERS]}…" for side in sides)


def scores_by_class(predictions: pd.DataFrame) -> pd.DataFrame:
    """A line for each probe and each class of its test rows. A class that it never answers has no precision."""
    lines = []
    for keys, own in predictions.groupby(KEYS, sort=False, dropna=False):
        answered = own["predicted"].value_counts()
        counts = (own["label"] == own["predicted"]).groupby(own["label"]).agg(["size", "sum"])
        for label, rows, right in counts.itertuples():
            line = dict(zip(KEYS, keys, strict=True)) | {"label": label, "rows": rows, "right": right}
            for name, total in ("recall", rows), ("precision", answered.get(label, 0)):
                ends = (right / total, *wilson(right / total, total)) if total else (np.nan,) * 3
                line |= dict(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))
            lines.append(line | {"f1": 2 * right / (rows + answered.get(label, 0))})
    return pd.DataFrame(lines).astype({"layer": predictions["layer"].dtype})
