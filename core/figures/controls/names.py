"""What the figures call things, and the part of a result that they show."""

from typing import Any

import pandas as pd

from core.analysis import Tables

CONTROL_NAMES = {
    "real": "Real task",
    "word_labels": "Random label for each word",
    "example_labels": "Random label for each example",
    "word_vectors": "Random vector for each word",
    "example_noise": "Noise for each example",
    "embedding": "Embedding layer",
    "untrained": "Untrained encoder",
}
CRITERION_NAMES = {
    "cross_entropy": "Lowest loss",
    "selectivity": "Selectivity",
    "t_ent": "t_ent",
    "f_acc": "f_acc",
    "information_gain": "Information gain",
}
KIND_NAMES = {"linear": "Linear", "low_rank": "Low rank", "mlp": "MLP"}


def part(tables: Tables, **where: Any) -> Tables:
    """The lines of one task, encoder or layer. A table with no such line is left out."""
    parts = {}
    for name, table in tables.items():
        for column, value in where.items():
            table = table[table[column] == value] if column in table else table
        if len(table):
            parts[name] = table
    return parts


def best_layer(probes: pd.DataFrame) -> int:
    """The layer with the lowest loss on dev, among lines of `criteria` for one task and encoder."""
    loss = probes["dev_cross_entropy"].mask(probes["diverged"])
    return int(probes.loc[loss.fillna(float("inf")).idxmin(), "layer"])


def families(probes: pd.DataFrame) -> pd.Series:
    depths = probes["depth"].map(lambda depth: f", {depth} hidden layer" + "s" * (depth > 1))
    return probes["kind"].map(KIND_NAMES) + depths.where(probes["kind"] == "mlp", "")
