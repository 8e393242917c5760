"""A typed sentence on Ablate's opening example."""

from collections.abc import Callable
from functools import partial

from core.ablate import live
from core.ablate.findings import decisive_row
from core.figures.view import Block
from core.runs.examples import load_example


def typed_sentence() -> Callable[[str], list[Block]]:
    """Load the example's MiniLM, and return a function that answers one text for its first removal."""
    result = load_example("ablate-starter")
    row = decisive_row(result.tables["effects"])
    answer = partial(live.answer, result, row["layer"], row["method"])
    answer("A first sentence loads the model.")
    return answer
