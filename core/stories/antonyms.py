"""Antonyms for spoiling stories: a short list that ships with the package, or ConceptNet's from a file."""

import re
from pathlib import Path

from core.errors import InputError
from core.tasks.formats.text import read_text

Antonyms = dict[str, list[str]]

_RELATIONS = ("/r/Antonym", "/r/NotDesires", "/r/NotCapableOf", "/r/NotHasProperty")
_ASSERTION = re.compile(r"\t(/r/\w+)\t/c/en/([^/\t]+)[^\t]*\t/c/en/([^/\t]+)")


def built_in_antonyms() -> Antonyms:
    """Return each word's antonyms from the list that ships with the package."""
    lines = (Path(__file__).parent / "data" / "antonyms.txt").read_text(encoding="utf-8").split()
    antonyms: Antonyms = {}
    for first, second in (pair.split("/") for pair in lines):
        antonyms.setdefault(first, []).append(second)
        antonyms.setdefault(second, []).append(first)
    return antonyms


def read_antonyms(path: Path) -> Antonyms:
    """Read antonyms from lines of `word|||relation|||words`, as UNION has them, or from ConceptNet's assertions."""
    found: dict[str, set[str]] = {}
    for line in read_text(path).lines():
        if line.count("|||") == 2:
            word, relation, others = (part.strip() for part in line.split("|||"))
        elif assertion := _ASSERTION.search(line):
            relation, word, others = assertion.groups()
        else:
            continue
        opposites = {other for other in others.lower().split() if other.isalpha()} - {word.lower()}
        if relation in _RELATIONS and opposites:
            found.setdefault(word.lower(), set()).update(opposites)
    if not found:
        raise InputError(
            f"{path.name} holds no antonyms. Give lines such as hot|||/r/Antonym|||cold cool, "
            "or rows of ConceptNet's assertions.csv."
        )
    return {word: sorted(opposites) for word, opposites in found.items()}
