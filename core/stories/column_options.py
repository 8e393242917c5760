from pydantic import Field

from core.analysis import Frozen


class StoryColumns(Frozen):
    """What a user can say about a file of stories. What is left out is inferred from the headers."""

    story: str | None = Field(None, description="The column with the story, by header or by number from 0.")
    context: str | None = Field(None, description="The prompt. Without one, the first sentence is the context.")
    reference: str | None = Field(None, description="What a person wrote for the same context.")
    generator: str | None = Field(None, description="What wrote the story.")
    rating: str | None = Field(None, description="People's rating, or a list of ratings; higher is better.")
    separator: str | None = Field(None, description="tab, comma, semicolon, pipe or any one character.")
    encoding: str | None = Field(None, description="The text encoding, such as utf-8 or cp1251.")
