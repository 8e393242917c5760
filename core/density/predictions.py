"""What a probe answers on each test row, and how it fares by class."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from core.probes.features import Rows
from core.probes.losses import loss_for
from core.probes.names import OF_SCORES, LabelType
from core.probes.splits import label_codes, label_type_of, score_scale
from core.probes.statistics import wilson
from core.tasks import Task
from core.tasks.formats.lists import as_list
from core.tasks.task import in_words

KEYS = ["task", "encoder", "layer"]
_PREDICTED_SET = "predicted_set"
_SHOWN_CHARACTERS = 240
_WORD_CONTEXT = 100


def answers(means: np.ndarray, labels: list[str], label_type: LabelType = "classes") -> pd.DataFrame:
    """`means` is (rows, outputs): probabilities, or a score.

    With several labels a row, `probability` is that of the least sure of the row's decisions.
    """
    if label_type == "scores":
        return pd.DataFrame({"predicted": means[:, 0].astype(float)})
    names = np.array(labels, dtype=object)
    if label_type == "classes":
        predicted = pd.array(names[means.argmax(axis=1)], dtype="str")
        return pd.DataFrame({"predicted": predicted, "probability": means.max(axis=1).astype(float)})
    sets = [names[row].tolist() for row in means > 0.5]
    texts = pd.DataFrame({"predicted": map(in_words, sets), _PREDICTED_SET: map(as_list, sets)}, dtype="str")
    return texts.assign(probability=np.maximum(means, 1 - means).min(axis=1).astype(float))


def shown_labels(rows: pd.DataFrame) -> pd.Series:
    """As text, since a table can hold tasks of several kinds."""
    return rows["label"].map("{:.6g}".format) if rows["label"].dtype.kind == "f" else rows["label"]


def predictions_on_test(task: Task, means: np.ndarray) -> pd.DataFrame:
    """For scores, `label_score` and `predicted_score` hold the numbers."""
    rows = task.rows.loc[task.in_split("test"), ["label"]].rename_axis("row").reset_index()
    rows = rows.join(answers(means, task.classes, label_type_of(task)))
    if not task.is_regression:
        return rows
    rows = rows.assign(label_score=rows["label"], predicted_score=rows["predicted"])
    return rows.assign(label=shown_labels(rows), predicted=rows["predicted"].map("{:.6g}".format), probability=np.nan)


def in_task_units(task: Task, logits: np.ndarray) -> np.ndarray:
    """From a probe's logits to what `answers` takes."""
    means = loss_for(label_codes(task)).means(logits).T
    return means * (scale := score_scale(task))[1] + scale[0] if task.is_regression else means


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


def scores_by_class(task: Task, predictions: pd.DataFrame) -> pd.DataFrame:
    """A line for each probe and each class of its test rows. A class that it never answers has no precision."""
    if task.is_regression:
        return pd.DataFrame()
    truth = task.each_label.set_axis(task.rows.index[task.each_label.index])
    lines = []
    for keys, own in predictions.set_index("row").groupby(KEYS, sort=False, dropna=False):
        said = own[_PREDICTED_SET].map(json.loads).explode().dropna() if task.is_multilabel else own["predicted"]
        answered, true = said.value_counts(), truth[truth.index.isin(own.index)]
        is_found = pd.MultiIndex.from_arrays([true.index, true]).isin(list(said.items()))
        counts = pd.Series(is_found).groupby(true.to_numpy()).agg(["size", "sum"])
        for label, rows, right in counts.itertuples():
            line = dict(zip(KEYS, keys, strict=True)) | {"label": label, "rows": rows, "right": right}
            for name, total in ("recall", rows), ("precision", answered.get(label, 0)):
                ends = (right / total, *wilson(right / total, total)) if total else (np.nan,) * 3
                line |= dict(zip((name, f"{name}_low", f"{name}_high"), ends, strict=True))
            lines.append(line | {"f1": 2 * right / (rows + answered.get(label, 0))})
    return pd.DataFrame(lines).astype({"layer": predictions["layer"].dtype} if lines else {})


def both_metrics_of_scores(prefix: str, test: Rows, logits: np.ndarray) -> dict[str, float]:
    """R² and Spearman with their intervals, whichever of them made the choices. Classes have neither."""
    line: dict[str, float] = {}
    for metric in OF_SCORES if test.metric in OF_SCORES else ():
        scores = (rows := replace(test, metric=metric)).scores(logits)
        names = (f"{prefix}{metric}{end}" for end in ("", "_low", "_high"))
        line |= dict(zip(names, (scores.mean(), *rows.interval(scores)), strict=True))
    return line
