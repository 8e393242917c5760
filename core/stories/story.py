"""One story, with whatever its file says about it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Story:
    context: str = ""
    """The prompt, or else the first sentence. It is never spoiled."""
    sentences: tuple[str, ...] = ()
    """What follows the context."""
    reference: tuple[str, ...] = ()
    """What a person wrote after the same context."""
    generator: str = ""
    rating: float | None = None
    errors: tuple[str, ...] = ()
    """A kind of error for each rater, or "" where the rater named none."""
    scores: dict[str, float] = field(default_factory=dict)
    """These are the scores that other metrics gave."""
    held_back: bool = False
    """Flagged in its file as tied to a rated story, and so never trained on."""

    @property
    def is_whole(self) -> bool:
        return bool(self.context and self.sentences)
