"""A typed sentence on Explore's example, which MiniLM answers."""

from collections.abc import Callable
from functools import partial

from core.explore import live
from core.explore.choices import picked_panel
from core.figures.view import View
from core.runs.examples import load_example


def typed_sentence() -> Callable[[str], live.Answer]:
    """Load the example's encoder and probe, and return a function that answers one text."""
    result = load_example("explore")
    answer = partial(live.answer, result, picked_panel(View(result)))
    answer("This text loads the model.")
    return answer
