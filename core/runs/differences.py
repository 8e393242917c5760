"""Where the specs of two results differ."""

from typing import Any

import pandas as pd

from core.runs.results import Result

_MOST_CHARACTERS = 200


def differences(first: Result, second: Result) -> pd.DataFrame:
    """List each setting or library version that differs. Tasks and encoders are matched by name."""
    lines = _differing("", first.spec.model_dump(mode="json"), second.spec.model_dump(mode="json"))
    ours, theirs = first.about.versions, second.about.versions
    lines += [
        line for name in ours if name in theirs for line in _differing(f"{name} version", ours[name], theirs[name])
    ]
    return pd.DataFrame(lines, columns=["setting", "first", "second"])


def _name(value: Any) -> str | None:
    return value.get("name") if isinstance(value, dict) else None


def _differing(place: str, first: Any, second: Any) -> list[tuple[str, str, str]]:
    if first == second:
        return []
    if isinstance(first, dict) and isinstance(second, dict) and _name(first) == _name(second):
        keys = dict.fromkeys([*first, *second])
        return [
            line for k in keys for line in _differing(f"{place} › {k}" if place else k, first.get(k), second.get(k))
        ]
    if isinstance(first, list) and isinstance(second, list) and all(map(_name, first + second)):
        ours, theirs = ({each["name"]: each for each in side} for side in (first, second))
        lines = [(place, _shown(first), _shown(second))] * (list(ours) != list(theirs))
        return lines + [line for n in ours if n in theirs for line in _differing(f"{place} › {n}", ours[n], theirs[n])]
    return [(place, _shown(first), _shown(second))]


def _shown(value: Any) -> str:
    text = ", ".join(map(_shown, value)) if isinstance(value, list) else _name(value) or str(value)
    return "none" if value in (None, []) else text[:_MOST_CHARACTERS] + "…" * (len(text) > _MOST_CHARACTERS)
