"""A grid's values as people type them."""

from collections.abc import Iterable

from core.errors import InputError

_LONGEST_RANGE = 10_000


def parse_values(text: str, option: str) -> list[float | None]:
    """Numbers separated by commas or spaces. `0..9` is a range of whole numbers, and `all` becomes None."""
    values: list[float | None] = []
    for word in text.replace(",", " ").split():
        first, dots, last = word.partition("..")
        try:
            more = range(int(first), int(last) + 1) if dots else [None if word == "all" else float(word)]
        except ValueError:
            raise InputError(f"'{word}' in {option} is not a number. Write values such as 16, 64 or 0..9.") from None
        if more[_LONGEST_RANGE:]:
            raise InputError(f"The range {word} in {option} has over {_LONGEST_RANGE:,} values. Shorten it.")
        values += more
    return values


def written(values: Iterable[float | None]) -> str:
    return ", ".join("all" if value is None else f"{value:g}" for value in values)
