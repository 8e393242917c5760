"""The options for reading a task. The command line imports this module, so it imports nothing heavy."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from core.errors import InputError


class ReadOptions(BaseModel):
    """How a task is read. Every field is optional: what is left out is inferred from the content."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True, defer_build=True)

    text: str | None = Field(None, description="Take the texts from this column, given by header or by number from 0.")
    text_b: str | None = Field(None, description="Take the second text of each pair from this column.")
    label: str | None = Field(
        None,
        description="Take the labels from this column, or from several columns of 0 and 1, as in toxic,insult. "
        "For CoNLL-U, give upos, xpos, deprel or a feature.",
    )
    split_column: str | None = Field(None, description="This column says train, dev or test. Give none to use none.")
    bins: int | None = Field(None, ge=2, le=100, description="Turn scores into this many classes of about equal size.")
    label_type: Literal["classes", "scores", "multilabel"] | None = Field(
        None, description="Read the labels as one class a row, as scores, or as several labels a row."
    )
    ignore_labels: str | None = Field(None, description="Leave out the rows with these labels, separated by commas.")
    separator: str | None = Field(
        None, description="Split lines at a tab, comma, semicolon, pipe, space (label first) or any one character."
    )
    quoting: Literal["csv", "backslash", "none"] | None = Field(
        None, description='Cells hold a quotation mark as in csv (""), after a backslash (\\") or as it is (none).'
    )
    header: bool | None = Field(None, description="Say whether the first row names the columns.")
    skip_lines: int | None = Field(None, ge=0, description="Skip this many lines at the top of each table.")
    encoding: str | None = Field(None, description="Read the file in this encoding, such as cp1251 or shift_jis.")
    sheet: str | None = Field(None, description="Read the sheet of this name from an Excel workbook.")
    split_seed: int | None = Field(None, ge=0, description="Seed the splits that are made. The default seed is 0.")
    span: str | None = Field(
        None,
        description="These two columns, as in start,end, mark the characters that are labelled. Give none to use none.",
    )
    second_axis: Literal["pair", "layers"] | None = Field(
        None,
        description="Say whether vectors of (rows, 2, width) are the sides of a pair or two layers.",
    )

    annotators: str | None = Field(
        None,
        description="Take the majority of these columns, as in anna,ben, or of one column of lists. Where each answer "
        "has a row, name the column that says who gave it. Give none to keep every answer.",
    )

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"The option {first['loc'][0]} cannot be {first['input']!r}. {first['msg']}.") from error
