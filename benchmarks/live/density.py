"""Density's answer for a typed sentence: its tokens shaded by one dimension of MiniLM."""

from collections.abc import Callable

from core.density import live
from core.density.choices import one_curve
from core.figures.view import Block, View
from core.runs.examples import load_example


def typed_sentence() -> Callable[[str], list[Block]]:
    """Load the example on the starter tasks and its model, and return a function that answers one text."""
    view = View(load_example("density-starter"))
    row, parts, _ = one_curve(view)
    encoder = live.encoder_of(view, row)
    assert encoder is not None

    def answer(text: str) -> list[Block]:
        return list(live.shaded_sentence(text, int(parts["picks"]["dimension"].iloc[0]), encoder, row, parts))

    answer("This loads the model.")
    return answer
