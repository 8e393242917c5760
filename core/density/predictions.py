"""What a probe answers on each test row, and how it fares by class."""

import json
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from core.probes.features import Features
from core.probes.losses import loss_for
from core.probes.names import OF_SCORES, LabelType
from core.probes.splits import label_codes, label_type_of, row_groups, score_scale
from core.probes.statistics import accuracy_interval
from core.tasks import Task
from core.tasks.formats.lists import as_list
from core.tasks.task import in_words

KEYS = ["task", "encoder", "layer"]
_PREDICTED_SET = "predicted_set"
_SHOWN_CHARACTERS = 5000
_WORD_CONTEXT = 100


def answers(means: np.ndarray, labels: list[str], label_type: LabelType = "classes") -> pd.DataFrame:
    """Turn a probe's outputs into a table with the columns `predicted` and, for classes, `probability`.

    Args:
        means: Probabilities or a score, as (rows, outputs).
        labels: The names of the outputs.
        label_type: With several labels a row, `probability` is that of the least certain of the row's decisions.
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
    """Return the labels as text, since one table can hold both classes and scores."""
    return rows["label"].map("{:.6g}".format) if rows["label"].dtype.kind == "f" else rows["label"]


def predictions_on_test(task: Task, means: np.ndarray) -> pd.DataFrame:
    """Return each test row's label and prediction. For scores, `label_score` and `predicted_score` hold the numbers."""
    rows = task.rows.loc[task.in_split("test"), ["label"]].rename_axis("row").reset_index()
    rows = rows.join(answers(means, task.classes, label_type_of(task)))
    if not task.is_regression:
        return rows
    rows = rows.assign(label_score=rows["label"], predicted_score=rows["predicted"])
    return rows.assign(label=shown_labels(rows), predicted=rows["predicted"].map("{:.6g}".format), probability=np.nan)


def in_task_units(task: Task, logits: np.ndarray) -> np.ndarray:
    """Turn a probe's logits into probabilities, or into scores on the task's scale, as (rows, outputs)."""
    means = loss_for(label_codes(task)).means(logits).T
    if not task.is_regression:
        return means
    mean, spread = score_scale(task)
    return means * spread + mean


def texts_of_test(task: Task) -> pd.DataFrame:
    """Return each test row's text. A task of vectors has none."""
    rows = task.rows[task.in_split("test") & (task.vectors is None)]
    return pd.DataFrame({"task": task.name, "row": rows.index, "text": shown_texts(rows)})


def shown_texts(rows: pd.DataFrame) -> list[str]:
    """Write each row as one text, with a word in brackets or the sides of a pair joined. Only pages of text are cut."""
    return list(map(_shown, rows.to_dict("records")))


def _shown(row: dict[str, Any]) -> str:
    if "start" in row:
        text, start, end = row["text"], row["start"], row["end"]
        return f"{text[:start][-_WORD_CONTEXT:]}⟦{text[start:end]}⟧{text[end:][:_WORD_CONTEXT]}"
    sides = [row[column] for column in ("text", "text_b") if column in row]
    return " ‖ ".join(side if len(side) <= _SHOWN_CHARACTERS else f"{side[:_SHOWN_CHARACTERS]}…" for side in sides)


def scores_by_class(task: Task, predictions: pd.DataFrame) -> pd.DataFrame:
    """Return the recall, precision and F1 of each probe on each class of the test rows.

    A class that a probe never predicts has no precision. A regression task gets an empty table.
    """
    if task.is_regression:
        return pd.DataFrame()
    truth = task.each_label.set_axis(task.rows.index[task.each_label.index])
    groups = row_groups(task)

    def proportion(name: str, rows: pd.Index, right: pd.Index) -> dict[str, float]:
        share = low = high = np.nan
        if len(rows):
            hits = rows.isin(right)
            share = hits.mean()
            low, high = accuracy_interval(hits, None if groups is None else groups[task.rows.index.get_indexer(rows)])
        return {name: share, f"{name}_low": low, f"{name}_high": high}

    table_rows = []
    for keys, of_probe in predictions.set_index("row").groupby(KEYS, sort=False, dropna=False):
        said = (
            of_probe[_PREDICTED_SET].map(json.loads).explode().dropna() if task.is_multilabel else of_probe["predicted"]
        )
        said_rows, true = said.groupby(said.to_numpy()).groups, truth[truth.index.isin(of_probe.index)]
        for label, having in true.groupby(true.to_numpy()).groups.items():
            answered = said_rows.get(label, having[:0])
            right = having.intersection(answered)
            table_rows.append(
                {
                    **dict(zip(KEYS, keys, strict=True)),
                    "label": label,
                    "rows": len(having),
                    "right": len(right),
                    **proportion("recall", having, right),
                    **proportion("precision", answered, right),
                    "f1": 2 * len(right) / (len(having) + len(answered)),
                }
            )
    return pd.DataFrame(table_rows).astype({"layer": predictions["layer"].dtype} if table_rows else {})


def regression_metrics(prefix: str, test: Features, logits: np.ndarray) -> dict[str, float]:
    """Return R² and Spearman's correlation with their intervals, under names that start with `prefix`.

    A task of classes gets nothing.
    """
    if test.metric not in OF_SCORES:
        return {}
    columns: dict[str, float] = {}
    for metric in OF_SCORES:
        rows, name = replace(test, metric=metric), prefix + metric
        scores = rows.scores(logits)
        low, high = rows.interval(scores)
        columns |= {name: scores.mean(), f"{name}_low": low, f"{name}_high": high}
    return columns
