"""Compare's answer for a typed sentence: the label and probabilities from a probe on MiniLM."""

from collections.abc import Callable

from core.compare import CompareSpec
from core.compare.live import probe_answer
from core.density.live import probe_at_hand
from core.figures.view import Block, View
from core.runs import run


def typed_sentence() -> Callable[[str], list[Block]]:
    """Fit a probe on a starter task, and return a function that answers one text as the page does."""
    result = run(CompareSpec(tasks=["film_reviews"], label_curve=False))

    def answer(text: str) -> list[Block]:
        probe = probe_at_hand(View(result), result.tables)
        assert probe is not None
        return list(probe_answer(probe, text))

    return answer
