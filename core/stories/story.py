"""One story, and the options that say how a file of stories is read."""

from dataclasses import dataclass, field

from pydantic import Field

from core.analysis import Frozen

ROLES = ("story", "context", "reference", "generator", "rating")
"""The options of `StoryColumns` that each name one column."""


@dataclass(frozen=True)
class Story:
    """A story, with whatever its file says about it."""

    context: str = ""
    """The prompt, or else the first sentence. It is never spoiled."""
    sentences: tuple[str, ...] = ()
    """The continuation: the sentences that follow the context."""
    reference: tuple[str, ...] = ()
    """The continuation that a person wrote for the same context."""
    generator: str = ""
    rating: float | None = None
    """The mean of people's ratings."""
    errors: tuple[str, ...] = ()
    """The kind of error that each rater named, or "" for a rater who named none."""
    scores: dict[str, float] = field(default_factory=dict)
    """The scores that other metrics gave, by the name of their column."""
    held_back: bool = False
    """Whether its file flags it as tied to a rated story. Such a story is never trained on."""
    ratings: tuple[float, ...] = ()
    """The ratings whose mean is `rating`."""
    row: int | None = None
    """Its position among the data rows of its file, from 0. None stands for its position in its set."""
    other_cells: dict[str, str] = field(default_factory=dict)
    """The cells of its row that have no role, such as an id, by their headings."""

    @property
    def is_whole(self) -> bool:
        """Whether it has both a context and a continuation, and so can be scored or trained on."""
        return bool(self.context and self.sentences)


class StoryColumns(Frozen):
    """How a file of stories is read. A column is given by its header, or by its number from 0."""

    story: str | None = Field(None, description="This column holds the stories. Give its header or its number from 0.")
    context: str | None = Field(
        None, description="This column holds the prompt. Without one, a story's first sentence is its context."
    )
    reference: str | None = Field(None, description="This column holds what a person wrote for the same context.")
    generator: str | None = Field(None, description="This column names the model or person that wrote the story.")
    rating: str | None = Field(None, description="This column holds people's rating or ratings. Higher is better.")
    metrics: str | None = Field(
        None,
        description="These columns, joined by commas, hold other metrics' scores; or none. By default they are all "
        "other columns of numbers, apart from ids and a generator's settings such as temperature.",
    )
    separator: str | None = Field(
        None, description="The cells are separated by a tab, comma, semicolon, pipe or any one character."
    )
    encoding: str | None = Field(None, description="Read the file in this encoding, such as cp1251 or shift_jis.")
