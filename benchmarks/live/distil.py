"""A typed sentence on Distil's opening example."""

from collections.abc import Callable
from functools import partial

from core.emd.distil import live
from core.figures.view import Block
from core.runs.examples import load_example


def typed_sentence() -> Callable[[str], list[Block]]:
    """Load the example's DistilBERT teacher, and return a function that answers one text. No student is shipped."""
    result = load_example("distil-starter")
    answer = partial(live.answer, result, live.models_at_hand(result, None))
    answer("A first sentence loads the model.")
    return answer
