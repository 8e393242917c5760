"""Read lines that start with their label: `1 a fine film`, TREC's `LOC:city Where` and fastText's `__label__`."""

import re
from collections import Counter
from collections.abc import Iterable

import numpy as np
import pandas as pd

from core.tasks.formats.headings import KNOWN
from core.tasks.formats.lists import as_list
from core.tasks.formats.table import Table, heading_key, no_rows, table_from_frame
from core.tasks.reading import Log

_FASTTEXT = re.compile(r"(?<!\S)__label__([^\s,;|]+)(?!\S)")
_TWO_LEVELS = re.compile(r"([^\W\d]\w*):([^\W\d]\w*)")
# Narrow on purpose: the first words of unlabelled sentences ("What", "The") recur as labels do.
_LABEL_THEN_TEXT = re.compile(
    rf"\s*([-+]?\d+(\.\d+)?|{_TWO_LEVELS.pattern}|[A-Z][A-Z_]+|(?i:pos|neg|positive|negative|neutral|spam|ham)) +\S"
)


def label_first_share(sample: list[str]) -> float:
    """Return how well the lines fit this form. At 1 it ties with a separator that splits all lines alike."""
    if sum(bool(_FASTTEXT.search(line)) for line in sample) > len(sample) / 2:
        # Tabs between further cells make a table, such as one of pairs.
        return 0 if all(line.strip().count("\t") > 1 for line in sample) else 1.5
    share = sum(bool(_LABEL_THEN_TEXT.match(line)) for line in sample) / max(len(sample), 1)
    return share if share >= 0.9 else 0


def labelled_lines_table(name: str, numbered_lines: Iterable[tuple[int, str]], log: Log) -> Table:
    """Return a table with the columns label and text, and fine_label where the labels have two levels."""
    lines = {number: line.strip() for number, line in numbered_lines if line.strip()}
    first_words = next(iter(lines.values()), "").split()
    if len(first_words) == 2 and all(heading_key(word) in KNOWN for word in first_words):
        del lines[min(lines)]  # A header.
    row_lines = np.array(list(lines))
    if not lines:
        raise no_rows(name)
    is_fasttext = sum("__label__" in line for line in lines.values()) > len(lines) / 2
    if not is_fasttext:
        _drop_unlabelled(name, lines, log)
    labels, texts, numbers = [], [], list(lines)
    for line in lines.values():
        if is_fasttext:
            found, text = _FASTTEXT.findall(line), _FASTTEXT.sub("", line).lstrip().removeprefix(", ")
        else:
            first, text = [*line.split(maxsplit=1), ""][:2]
            found = [first]
        labels.append(as_list(found) if len(found) > 1 else "".join(found))
        texts.append(text)

    columns = {"label": labels, "text": texts}
    if not is_fasttext and sum(bool(_TWO_LEVELS.fullmatch(label)) for label in labels) >= 0.9 * len(labels):
        columns = {"label": [label.partition(":")[0] for label in labels], "fine_label": labels, "text": texts}
        log.note(
            f"The labels have two levels, such as {log.quote(labels[0])}, and the first is used. "
            "For both, set label to fine_label.",
            "label_column",
        )
    return Table(name, table_from_frame(name, pd.DataFrame(columns, numbers), log).cells, row_lines=row_lines)


def _drop_unlabelled(name: str, lines: dict[int, str], log: Log) -> None:
    """Remove from `lines` those without a text, and the odd title or broken line whose first word is no label."""
    for number, line in list(lines.items()):
        is_label_alone = len(line.split()) == 1 and _LABEL_THEN_TEXT.match(f"{line} x")
        if is_label_alone:
            log.drop(name, number, "no text", lines.pop(number))
    odd = {number: line.split(maxsplit=1)[0] for number, line in lines.items() if not _LABEL_THEN_TEXT.match(line)}
    if len(odd) <= len(lines) / 10:
        uses = Counter(odd.values())
        for number in [number for number, word in odd.items() if uses[word] == 1]:
            log.drop(name, number, "no label before a text", lines.pop(number))
