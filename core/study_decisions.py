"""What a first study tells its user to do."""

from dataclasses import replace

from core.compare import tabs as compare
from core.explore.label_tab import labels_to_check
from core.figures.view import Blocks, View
from core.runs import Result


def decisions(compared: Result, explored: Result | None) -> Blocks:
    """Yield the encoder and the compression from a Compare run, and the labels to check from an Explore run."""
    labels = labels_to_check(explored) if explored else []
    if labels:  # they take the place of Compare's mistakes, which it lists only where it has its predictions
        tables = {name: table for name, table in compared.tables.items() if name != "predictions"}
        compared = replace(compared, tables=tables)
    yield from compare.decisions(View(compared))
    yield from labels
