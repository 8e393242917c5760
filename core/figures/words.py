"""Small parts of the sentences that state findings."""

from collections.abc import Iterable


def listed(names: Iterable[object], most: int = 4) -> str:
    """ "a, b and c", or the first few and a count of the rest."""
    shown = list(dict.fromkeys(map(str, names)))
    if len(shown) > most:
        shown = [*shown[: most - 1], f"{len(shown) - most + 1} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def span(values: Iterable[float], form: str) -> str:
    """ "3 to 12", or one number where both ends read the same."""
    values = list(values)
    return " to ".join(dict.fromkeys([format(min(values), form), format(max(values), form)]))


def points(difference: float, low: float, high: float) -> str:
    """A difference of two shares, in percentage points, with its interval if it has one."""
    interval = f" (95% interval {100 * low:+.1f} to {100 * high:+.1f})" if low == low else ""
    return f"{100 * difference:+.1f} points{interval}"
