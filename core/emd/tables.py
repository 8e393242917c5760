"""Read and word the tables of layer pairs that layer flow and distillation both produce."""

import numpy as np
import pandas as pd

KIND_NAMES = {"hidden": "Hidden states", "attention": "Attention"}
TERMS = {
    "Teacher and student": "The two models compared, usually a larger and a smaller one.",
    "Hidden states": "The vectors that a layer gives the tokens.",
    "CKA": "Centred kernel alignment: 1 where two layers arrange the tokens alike, 0 where they share nothing.",
    "EMD": "The earth mover's distance: the mean distance along the cheapest flow from teacher to student layers.",
    "Skip and last": "Two fixed one-to-one mappings: evenly spaced teacher layers, or the final ones.",
}


def rows_of(table: pd.DataFrame, task: str, kind: str) -> pd.DataFrame:
    """Return a table's rows for one task and one kind of distance."""
    return table[(table["task"] == task) & (table["kind"] == kind)]


def matrix(rows: pd.DataFrame, column: str) -> np.ndarray:
    """Return a column as a matrix of (teacher layers, student layers). `rows` has one row for each pair of layers."""
    return rows.pivot(index="teacher_layer", columns="student_layer", values=column).to_numpy()


def format_distance(value: float) -> str:
    """Write a distance with three decimals, or with one if it is a large squared error."""
    return f"{value:.3f}" if value < 10 else f"{value:,.1f}"
