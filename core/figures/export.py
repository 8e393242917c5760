"""Tables as files for other programs."""

import pandas as pd

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def to_csv(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets an apostrophe. The byte order mark is for Excel."""
    texts = {name: table[name].map(_inert) for name in table.select_dtypes(exclude=["number", "bool"])}
    return table.assign(**texts).rename(columns=_inert).to_csv(index=False).encode("utf-8-sig")
