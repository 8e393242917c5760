"""Drift: the distance of each layer from the same layer of a model of equal depth, by task, text and checkpoint."""

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.emd.alignment import Text
from core.emd.flow.spec import FlowJob
from core.emd.flow.texts import task_of, texts_in
from core.tasks.identity import with_file_rows

COLUMN_OF_KIND = {"hidden": "distance", "attention": "attention"}
"""The column of the table `drift` that holds each kind of distance."""


def has_one_depth(tables: Tables) -> bool:
    """Tell whether a run's two models have the same number of layers."""
    return bool(tables["flow"]["teacher_layer"].max() == tables["flow"]["student_layer"].max())


def same_layers(links: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of the table `flow` that compare a layer with the same layer, with that as `layer`."""
    rows = links[links["teacher_layer"] == links["student_layer"]].rename(columns={"student_layer": "layer"})
    return rows[["task", "kind", "layer", "distance", "distance_low", "distance_high"]]


def drift_table(links: pd.DataFrame) -> pd.DataFrame:
    """Return the table `drift` from the table `flow`: a row for each task and layer, with both kinds of distance."""
    kinds = []
    for kind, rows in same_layers(links).groupby("kind", sort=False):
        names = {f"distance{end}": COLUMN_OF_KIND[kind] + end for end in ("", "_low", "_high")}
        kinds.append(rows.set_index(["task", "layer"])[list(names)].rename(columns=names))
    return pd.concat(kinds, axis=1).reset_index()


def checkpoint_step(name: str) -> int:
    """Return the training step of a Trainer's checkpoint, from its folder's name."""
    return int(name.rpartition("checkpoint-")[2])


def moved_texts(job: FlowJob, drift: dict[Text, np.ndarray]) -> pd.DataFrame:
    """Return the table `moved`: the measured texts, those with the largest mean drift over the layers first.

    Args:
        job: The job that measured them.
        drift: The distance of each layer's hidden states on each text. A repeated text is listed by its first row.
    """
    task = task_of(job)
    test = task.rows[task.rows["split"] == "test"]
    first_rows: dict[Text, int] = {}
    for row, text in zip(test.index, texts_in(test, task), strict=True):
        first_rows.setdefault(text, row)
    rows, by_layer = test.loc[[first_rows[text] for text in drift]], np.array(list(drift.values()))
    table = pd.DataFrame({"task": job.name, "row": rows.index, "text": [" | ".join(text) for text in drift]})
    if task.kind != "word":
        table["label"] = rows["label"].astype("str").to_numpy()
    table["distance"] = by_layer.mean(axis=1)
    table["layer"], table["layer_distance"] = by_layer.argmax(axis=1) + 1, by_layer.max(axis=1)
    ranked = table.dropna(subset="distance").sort_values(["distance", "row"], ascending=[False, True])
    return with_file_rows(ranked.reset_index(drop=True), task)
