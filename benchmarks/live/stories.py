"""A typed story on the Stories page's example, which GPT-2 answers, since an example brings no scorer."""

from collections.abc import Callable

from core.figures.view import Block
from core.runs.examples import load_example
from core.stories import live


def typed_sentence() -> Callable[[str], list[Block]]:
    """Load the example's language model, and return a function that answers one text as a story's continuation."""
    result = load_example("stories-starter")

    def answer(text: str) -> list[Block]:
        return live.untrained_answer(result, "starter_stories", f"It was an ordinary day. {text}")

    answer("This loads the model.")
    return answer
