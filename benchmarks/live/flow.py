"""A typed sentence on the Layer flow page, between the two default MiniLMs."""

from collections.abc import Callable

import encoderscope as es
from core.emd.flow import live
from core.figures.view import Block


def typed_sentence() -> Callable[[str], list[Block]]:
    """Run the default models on a starter task, load them, and return a function that answers one text."""
    result = es.flow("film_reviews", progress=False)

    def answer(text: str) -> list[Block]:
        return live.answer(result, result.tables, "film_reviews", "hidden", text)

    answer("The first answer loads both models.")
    return answer
