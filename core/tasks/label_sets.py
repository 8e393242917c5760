"""Several labels a row: lists, names or ids joined in a cell, or a column of 0 and 1 for each label."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.columns import FLAGS
from core.tasks.labels import class_names
from core.tasks.lists import as_list, list_in
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed
from core.tasks.table import Table, as_number

_SEPARATORS = (",", ";", "|")
_IDS = re.compile(r"\d+(\s*[,;| ]\s*\d+)+")


def label_sets(cells: pd.Series, column: str, options: ReadOptions, log: Log) -> pd.Series | None:
    """Each row's labels as a sorted tuple, missing where it is to be ignored. None if the rows have one label each."""
    is_asked = options.label_type == "multilabel"
    counts: dict[str, int] = cells.value_counts(sort=False).to_dict()
    items = _from_lists(counts)
    if items is None and options.label_type in (None, "multilabel"):
        items = _from_joined(counts, column, is_asked)
    if items is None:
        return None
    uses = Counter[str]()
    for cell, own in items.items():
        uses.update(dict.fromkeys(own, counts[cell]))
    names = class_names(uses, options, log)
    sets = {cell: tuple(sorted({names[each] for each in own if each in names})) for cell, own in items.items()}
    limits.check_classes(len(set(names.values())), column)
    if (example := next((cell for cell, own in sets.items() if len(own) > 1), None)) and not is_asked:
        if options.label_type:
            raise InputError(f"The column '{column}' holds lists, such as {listed([example])}. Unset label_type.")
        cure = "" if list_in(example) else " To make each mixture a class of its own, set label_type to classes."
        log.warn(f"A row can have several labels, as {listed([example])} in '{column}' has.{cure}")
    if "none" in re.split(r"[\s,()]+", (options.ignore_labels or "").casefold()):
        sets = {cell: own for cell, own in sets.items() if own}
    elif (example or is_asked) and (empty := sum(counts[cell] for cell, own in sets.items() if not own)):
        log.warn(
            f"Kept {counted(empty, 'row')} with none of the labels. If such rows were never labelled, set "
            "ignore_labels to none."
        )
    return cells.map(sets.get)


def _from_lists(counts: dict[str, int]) -> dict[str, list[str]] | None:
    """A list of one, in JSON or Parquet, has become a plain cell by now."""
    lists = {cell: found for cell in counts if (found := list_in(cell)) is not None}
    if not any(len(own) > 1 or re.search(r"""["']""", cell) for cell, own in lists.items()):
        return None
    numbers = [[as_number(item) for item in own] for own in lists.values()]
    is_even = len(lists) == len(counts.keys() - {""}) and len(set(map(len, numbers))) == 1
    if is_even and all(set(own) <= {0, 1} for own in numbers):
        lists = {cell: [str(at) for at, on in enumerate(own) if on] for cell, own in zip(lists, numbers, strict=True)}
    elif any(number and not number.is_integer() for own in numbers for number in own):
        return None
    return {cell: lists.get(cell, [cell]) for cell in counts}


def _from_joined(counts: dict[str, int], column: str, is_asked: bool) -> dict[str, list[str]] | None:
    if not is_asked and _are_decimals(counts, column):
        return None
    are_ids = all(not cell.strip() or cell.strip().isdecimal() or _IDS.fullmatch(cell.strip()) for cell in counts)
    marks = [mark for mark in _SEPARATORS if any(mark in cell for cell in counts)]
    if are_ids and not any(re.fullmatch(r"\d{1,3}( \d{3})+", cell) for cell in counts):
        marks = [r"[,;|\s]"]
    for mark in sorted(marks, key=lambda mark: -sum(mark in cell for cell in counts)):
        pattern = mark if are_ids else re.escape(mark)
        parts = {cell: [part.strip() for part in re.split(pattern, cell) if part.strip()] for cell in counts}
        if is_asked or _are_mixtures(parts, counts):
            return parts
    return {cell: [cell] for cell in counts} if is_asked else None


def _are_mixtures(parts: dict[str, list[str]], counts: dict[str, int]) -> bool:
    """Whether joined cells mostly consist of labels that other cells have too, some of them alone.

    A class such as "Arts, Culture" has parts of its own, and so has the second level in "sport|golf".
    """
    sets = {cell: frozenset(map(str.casefold, own)) for cell, own in parts.items()}
    uses = Counter(part for own in set(sets.values()) for part in own)
    lone = {part for own in sets.values() if len(own) == 1 for part in own}
    joined = {cell: own for cell, own in sets.items() if len(own) > 1}
    shared = sum(counts[cell] for cell, own in joined.items() if all(uses[part] > 1 for part in own))
    return 2 * shared > sum(map(counts.__getitem__, joined)) and any(own & lone for own in joined.values())


def _are_decimals(counts: dict[str, int], column: str) -> bool:
    """4,27 could be a score. Two classes are as likely where many rows have a lone id, and its parts are such."""
    joined = [cell.strip() for cell in counts if "," in cell]
    if not joined or not all(as_number(cell) is not None or re.fullmatch(r"\d{1,3}(,\d{3})+", cell) for cell in joined):
        return False
    lone = {cell.strip(): count for cell, count in counts.items() if cell.strip().isdecimal()}
    later = {part for cell in joined for part in cell.split(",")[1:]}
    # Halves and quarters are what scores end in.
    is_usual = later <= {"0", "00", "5", "50", "25", "75"}
    if not is_usual and len(later & lone.keys()) > len(later) / 2 and sum(lone.values()) > sum(counts.values()) / 3:
        raise InputError(
            f"'{joined[0]}' in the column '{column}' could be a decimal number, or several classes of one row. For "
            "decimals, set label_type to scores. For several classes, set label_type to multilabel."
        )
    return True


def joined_flags(table: Table, columns: Sequence[str]) -> pd.Series:
    """Each row's columns that hold 1, as a list in a cell."""
    cells = table.cells[list(columns)].apply(lambda column: column.str.strip().str.lower())
    is_blank = (cells == "").all(axis=1) | (cells == "-1").all(axis=1)
    if (odd := ~(cells.isin([*FLAGS, ""]) | is_blank.to_numpy()[:, None])).any(axis=None):
        line, name = odd.stack().idxmax()
        raise InputError(
            f"Line {line} of {table.name} has {listed([table.cells[name][line]])} in the column '{name}'. Where each "
            "label has a column, write 0 or 1."
        )
    is_on = cells.isin([cell for cell, on in FLAGS.items() if on]).to_numpy()
    lists = [as_list([name for name, on in zip(columns, row, strict=True) if on]) for row in is_on]
    return pd.Series(lists, cells.index, dtype="str").mask(is_blank, "")
