"""What a user can say about a file of stories. This module imports nothing heavy."""

from pydantic import Field

from core.analysis import Frozen

ROLES = ("story", "context", "reference", "generator", "rating")
"""The options that name one column."""


class StoryColumns(Frozen):
    """How stories are read. A column is given by its header, or by its number from 0."""

    story: str | None = Field(None, description="Take the stories from this column, by header or by number from 0.")
    context: str | None = Field(
        None, description="This column holds the prompt. Without one, the first sentence is it."
    )
    reference: str | None = Field(None, description="This column holds what a person wrote for the same context.")
    generator: str | None = Field(None, description="This column names what wrote the story.")
    rating: str | None = Field(None, description="This column holds people's rating or ratings. Higher is better.")
    metrics: str | None = Field(
        None,
        description="These columns, joined by commas, hold other metrics' scores; or none. By default they are all "
        "other columns of numbers, apart from ids and a generator's settings such as temperature.",
    )
    separator: str | None = Field(None, description="Cut lines at a tab, comma, semicolon, pipe or any one character.")
    encoding: str | None = Field(None, description="Read the file in this encoding, such as cp1251 or shift_jis.")
