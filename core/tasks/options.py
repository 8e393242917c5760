"""What a user can say about a file when its content does not settle the matter."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from core.errors import InputError


class ReadOptions(BaseModel):
    """Every field is optional: what is left out is inferred from the content."""

    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)

    text: str | None = Field(None, description="The text column, by header or by number from 0.")
    text_b: str | None = Field(None, description="The second text column of a pair, by header or by number from 0.")
    label: str | None = Field(
        None, description="The label column; for CoNLL-U it is upos, xpos, deprel or a feature such as Tense."
    )
    split_column: str | None = Field(None, description="The column that says train, dev or test; 'none' ignores it.")
    bins: int | None = Field(None, ge=2, le=100, description="Turn scores into this many classes of about equal size.")
    label_type: Literal["classes", "scores"] | None = Field(
        None, description="Whether numeric labels are classes or scores."
    )
    ignore_labels: str | None = Field(None, description="Labels that mean 'no label', separated by commas.")
    separator: str | None = Field(
        None, description="Between columns: tab, comma, semicolon, pipe, space (label first) or any one character."
    )
    quoting: Literal["csv", "backslash", "none"] | None = Field(
        None, description='How a cell holds a quotation mark: csv (""), backslash (\\") or none (as it is).'
    )
    header: bool | None = Field(None, description="Whether the first row names the columns.")
    skip_lines: int | None = Field(None, ge=0, description="Lines to skip at the top of each table.")
    encoding: str | None = Field(None, description="The text encoding, such as utf-8, cp1251 or shift_jis.")
    sheet: str | None = Field(None, description="The sheet of an Excel workbook, by name.")
    split_seed: int | None = Field(None, ge=0, description="The seed of the splits that are made (0 by default).")

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"The option {first['loc'][0]} cannot be {first['input']!r}. {first['msg']}.") from error
