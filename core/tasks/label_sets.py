"""Several labels a row: lists, names or ids joined in a cell, or a column of 0 and 1 for each label."""

import re
from collections import Counter
from collections.abc import Sequence

import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.columns import FLAGS
from core.tasks.formats.lists import as_list, list_in
from core.tasks.formats.table import Table, as_number
from core.tasks.labels import class_names
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed
from core.tasks.task import in_words

_SEPARATORS = (",", ";", "|")
_UNKNOWN, _FEW_LABELS = {"na", "n/a", "nan", "null", "?"}, 3
_IDS = re.compile(r"\d+(\s*[,;| ]\s*\d+)+")


def label_sets(cells: pd.Series, column: str, options: ReadOptions, log: Log) -> pd.Series | None:
    """Each row's labels as a sorted tuple, missing where it is to be ignored. None if the rows have one label each."""
    is_asked = options.label_type == "multilabel"
    counts: dict[str, int] = cells.value_counts(sort=False).to_dict()
    items = _from_lists(counts, is_asked)
    if items is None and options.label_type in (None, "multilabel"):
        items = _from_joined(counts, column, is_asked)
    if items is None and options.label_type is None and (joined := _joined_classes(counts)):
        log.warn(
            f"Each cell of '{column}' is one class, also {listed(joined[:1])}. If a row has several labels, set "
            "label_type to multilabel."
        )
    if items is None or options.label_type == "scores":
        return None
    items = _without_flags(items, counts, column)
    uses = Counter[str]()
    for cell, own in items.items():
        uses.update(dict.fromkeys(own, counts[cell]))
    names = {cell: name for cell, name in class_names(uses, options, log).items() if name.casefold() not in _UNKNOWN}
    sets = {cell: tuple(sorted({names[each] for each in own if each in names})) for cell, own in items.items()}
    # A row that had only ignored labels is not one with no labels.
    sets = {cell: own for cell, own in sets.items() if own or not any(map(str.strip, items[cell]))}
    limits.check_classes(len(set(names.values())), column)
    if options.label_type == "classes":
        return cells.map({cell: (in_words(own),) for cell, own in sets.items() if cell.strip()}.get)
    if (example := next((cell for cell, own in sets.items() if len(own) > 1), None)) and not is_asked:
        log.warn(
            f"A row can have several labels, as {listed([example])} in '{column}' has. To make each mixture a class "
            "of its own, set label_type to classes."
        )
    if "none" in re.split(r"[\s,()]+", (options.ignore_labels or "").casefold()):
        sets = {cell: own for cell, own in sets.items() if own}
    elif (example or is_asked) and (empty := sum(counts[cell] for cell, own in sets.items() if not own)):
        log.warn(
            f"Kept {counted(empty, 'row')} with none of the labels. If such rows were never labelled, set "
            "ignore_labels to none."
        )
    return cells.map(sets.get)


def _joined_classes(counts: dict[str, int]) -> list[str]:
    """The cells with a mark that could join names, if they are a fair share of the rows."""
    joined = [cell for cell in counts if re.search(r"[^\W\d]\s*[,;|]\s*[^\W\d]", cell)]
    return joined if sum(map(counts.__getitem__, joined)) > sum(counts.values()) / 3 else []


def _from_lists(counts: dict[str, int], is_asked: bool) -> dict[str, list[str]] | None:
    """A list of one, in JSON or Parquet, has become a plain cell by now."""
    lists = {cell: found for cell in counts if (found := list_in(cell)) is not None}
    items = {cell: lists.get(cell, [cell]) for cell in counts}
    if any((number := as_number(item)) and not number.is_integer() for own in lists.values() for item in own):
        return None
    # Brackets without quotation marks also make classes such as [18 - 25] or [1,2].
    is_sure = is_asked or any(re.search(r"""["']""", cell) for cell in lists) or _are_flags(items)
    is_uneven = len({len(own) for cell, own in items.items() if cell.strip()}) > 1 and not any(
        "-" in own for own in lists.values()
    )
    are_ids = all(item.strip().isdecimal() or not item for own in items.values() for item in own)
    return items if lists and (is_sure or (is_uneven and are_ids) or _are_mixtures(items, counts)) else None


def _are_flags(items: dict[str, list[str]]) -> bool:
    """Whether every cell has a 0 or a 1 for each label."""
    filled = [own for cell, own in items.items() if cell.strip()]
    is_even = len(set(map(len, filled))) == 1 and len(filled[0]) > 1
    return is_even and all(item.lower() in FLAGS or item == "-1" for own in filled for item in own)


def _without_flags(items: dict[str, list[str]], counts: dict[str, int], column: str) -> dict[str, list[str]]:
    """Flags become the places of their ones."""
    if _are_flags(items):
        return {
            cell: [str(at) for at, item in enumerate(own) if FLAGS.get(item.lower())] for cell, own in items.items()
        }
    repeating = [cell for cell, own in items.items() if len(set(own)) < len(own)]
    if sum(map(counts.__getitem__, repeating)) > sum(counts.values()) / 5:
        raise InputError(
            f"Lists in the column '{column}' repeat their items, as {listed(repeating[:1])} does, so they are not a "
            "row's labels. If they are several people's ratings, give their mean or their majority."
        )
    return items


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
        if is_asked or _are_mixtures(parts, counts) or (_are_flags(parts) and max(map(len, parts.values())) > 2):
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
    # Among a few labels, one that is never alone is a qualifier, as in "Yes, somewhat".
    have_lone = lone >= uses.keys() if len(uses) <= _FEW_LABELS else any(own & lone for own in joined.values())
    return 2 * shared > sum(map(counts.__getitem__, joined)) and have_lone


def _are_decimals(counts: dict[str, int], column: str) -> bool:
    """4,27 could be a score. Two classes are as likely where many rows have a lone id, and its parts are such."""
    joined = [cell.strip() for cell in counts if "," in cell]
    if not joined or not all(as_number(cell) is not None or re.fullmatch(r"\d{1,3}(,\d{3})+", cell) for cell in joined):
        return False
    lone = {cell.strip(): count for cell, count in counts.items() if cell.strip().isdecimal()}
    later = {part for cell in joined for part in cell.split(",")[1:]}
    # Halves and quarters are what scores end in.
    is_usual = later <= {"0", "00", "5", "50", "25", "75"}
    are_known = len(later & lone.keys()) > len(later) / 2 and sum(lone.values()) > sum(counts.values()) / 3
    pairs = [list(map(int, cell.split(","))) for cell in joined if re.fullmatch(r"\d+,[1-9]\d*", cell)]
    are_sorted = len(pairs) == len(joined) >= 8 and all(first < second < 100 for first, second in pairs) and bool(lone)
    if not is_usual and (are_known or (are_sorted and later & lone.keys())):
        raise InputError(
            f"'{joined[0]}' in the column '{column}' could be a decimal number, or several classes of one row. For "
            "decimals, set label_type to scores. For several classes, set label_type to multilabel."
        )
    return True


def joined_flags(table: Table, columns: Sequence[str], log: Log) -> pd.Series:
    """Each row's columns that hold 1, as a list in a cell."""
    cells = table.cells[list(columns)].apply(lambda column: column.str.strip().str.lower())
    is_blank = (cells == "").all(axis=1) | (cells == "-1").all(axis=1)
    if (odd := ~(cells.isin([*FLAGS, ""]) | is_blank.to_numpy()[:, None])).any(axis=None):
        line, name = odd.stack().idxmax()
        raise InputError(
            f"Line {line} of {table.name} has {listed([table.cells[name][line]])} in the column '{name}'. Where each "
            "label has a column, write 0 or 1."
        )
    is_partly_empty = (cells == "").any(axis=1) & ~is_blank
    # Where nobody wrote a 0, an empty cell is one.
    if is_partly_empty.any() and cells.isin([cell for cell, on in FLAGS.items() if not on]).any(axis=None):
        log.warn(
            f"An empty label cell counts as 0 in {counted(is_partly_empty.sum(), 'row')} of {table.name}, first on "
            f"line {is_partly_empty.idxmax()}. Remove such rows if the label is unknown."
        )
    is_on = cells.isin([cell for cell, on in FLAGS.items() if on]).to_numpy()
    lists = [as_list([name for name, on in zip(columns, row, strict=True) if on]) for row in is_on]
    return pd.Series(lists, cells.index, dtype="str").mask(is_blank, "")
