"""Where the specs of two results differ, in the words of the form."""

from collections import defaultdict
from collections.abc import Mapping

import pandas as pd

from core.access import is_shared
from core.analysis import Spec
from core.encoders import Encoder
from core.runs.privacy import without_paths
from core.runs.records import State
from core.runs.results import Result

_MOST_CHARACTERS = 200
_SETTINGS_IN_A_TITLE, _CHARACTERS_IN_A_TITLE = 2, 40
_NOT_USED = "not used"


def differences(first: Result, second: Result) -> pd.DataFrame:
    """List each setting, pinned version or library version that differs."""
    if is_shared():
        first, second = without_paths(first), without_paths(second)
    ours, theirs = first.spec.settings(), second.spec.settings()
    rows = [(title, ours[title], theirs[title]) for title in ours if ours[title] != theirs[title]]
    ours, theirs = _pinned(first), _pinned(second)
    pinned = [(name, ours[name], theirs[name]) for name in ours if theirs.get(name, ours[name]) != ours[name]]
    if not (rows or pinned) and first.spec != second.spec:
        rows = [("Something that no option sets", "see its spec", "see its spec")]
    table = pd.DataFrame(rows + pinned, columns=["setting", "first", "second"])
    return table.map(_shortened, limit=_MOST_CHARACTERS)


def _pinned(result: Result) -> dict[str, str]:
    """Return the contents and versions that can differ between two runs with the same names in their options."""
    found = {f"The rows of {task.name}": f"content {task.digest[:8]}" for task in result.spec.task_refs()}
    found |= {f"The revision of {each.name}": (each.revision or _NOT_USED)[-12:] for each in _encoders(result.spec)}
    return found | {f"The version of {name}": number for name, number in result.about.versions.items()}


def _encoders(spec: Spec) -> list[Encoder]:
    """Return every encoder that a spec holds."""
    values = (value if isinstance(value, tuple) else (value,) for _, value in spec)
    return [each for value in values for each in value if isinstance(each, Encoder)]


def _shortened(text: str, limit: int) -> str:
    """Shorten a text to `limit` characters and an ellipsis."""
    return f"{text[:limit]}…" if len(text) > limit else text


def distinct_titles(states: Mapping[str, State]) -> dict[str, str]:
    """Return a title for each run. Runs that share a title get the settings in which they differ added to it."""
    namesakes, titles = defaultdict(list), {}
    for name, state in states.items():
        namesakes[state.title].append(name)
    for title, names in namesakes.items():
        known = [states[name].settings for name in names if states[name].settings]
        varied = [key for key in (known[0] if known else ()) if any(each.get(key) != known[0][key] for each in known)]
        for name in names:
            settings = states[name].settings
            shown = [f"{key}: {_shortened(settings[key], _CHARACTERS_IN_A_TITLE)}" for key in varied if key in settings]
            titles[name] = " · ".join([title, *shown[:_SETTINGS_IN_A_TITLE]])
    return titles
