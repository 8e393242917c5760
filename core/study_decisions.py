"""What a first study tells its user to do."""

from core.compare import tabs as compare
from core.figures.view import Blocks, View
from core.runs import Result


def decisions(compared: Result, explored: Result | None) -> Blocks:
    """Yield the encoder and the compression from a Compare run, and the labels to check from an Explore run."""
    yield from compare.decisions(View(compared))
