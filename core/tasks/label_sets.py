"""Parse several labels a row: lists, names or ids joined in a cell, or a column of 0 and 1 for each label."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.lists import FLAGS, as_list, list_in
from core.tasks.formats.table import Table, as_number
from core.tasks.labels import NO_LABEL_CELL, RARE_SHARE, UNKNOWN, class_names
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed
from core.tasks.task import in_words

# doccano joins labels with "#". One that ends a name, as in "C#", is part of that name.
_HASH = r"(?<=[^\s,;|])#(?=[^\s,;|#])"
_SEPARATORS = (",", ";", r"\|", _HASH)
_FEW_LABELS = 3
_IDS = re.compile(r"\d+(\s*[,;|# ]\s*\d+)+")


def label_sets(cells: pd.Series, column: str, options: ReadOptions, log: Log) -> pd.Series | None:
    """Return each row's labels as a sorted tuple, missing for a row to leave out. Return None if rows have one each.

    Raises:
        InputError: The cells could be read in two ways. The message names the option that settles it.
    """
    is_asked = options.label_type == "multilabel"
    counts: dict[str, int] = cells[cells != NO_LABEL_CELL].value_counts(sort=False).to_dict()
    items = _from_lists(counts, is_asked)
    are_lists = items is not None
    if items is None and options.label_type in (None, "multilabel"):
        items = _from_joined(counts, column, is_asked)
    if items is None and options.label_type is None:
        _note_separators_in_classes(counts, column, log)
    if items is None or options.label_type == "scores":
        return None
    sets = _parsed_sets(_flags_as_positions(items, counts, column), counts, column, options, log)
    if options.label_type == "classes":
        return cells.map({cell: (in_words(labels),) for cell, labels in sets.items() if cell.strip()}.get)

    example = next((cell for cell, labels in sets.items() if len(labels) > 1), None)
    if example and not is_asked:
        log.note(
            f"A row can have several labels, as {log.quote(example)} in {log.quote(column)} has. To make each mixture "
            "a class of its own, set label_type to classes.",
            "several_labels",
        )
    empty_rows = sum(counts[cell] for cell, labels in sets.items() if not labels)
    if "none" in re.split(r"[\s,()]+", (options.ignore_labels or "").casefold()):
        sets = {cell: labels for cell, labels in sets.items() if labels}
    elif not is_asked and _empty_rows_are_unclear(sets, counts, are_lists=are_lists, has_several=bool(example)):
        raise InputError(
            f"The labels in '{column}' are empty in {counted(empty_rows, 'row')}. If none of the labels applies "
            "there, set label_type to multilabel. If those rows were never labelled, set ignore_labels to none."
        )
    elif (example or is_asked) and empty_rows:
        log.note(
            f"Kept {counted(empty_rows, 'row')} with none of the labels. To leave such rows out, set ignore_labels "
            "to none.",
            "rows_with_no_label",
        )
    return cells.map(sets.get)


def _empty_rows_are_unclear(
    sets: dict[str, tuple[str, ...]], counts: dict[str, int], *, are_lists: bool, has_several: bool
) -> bool:
    """Return whether the rows without labels could be negative examples as well as unlabelled ones.

    Where rows have several labels, an empty list is a negative example, but a blank among joined names could be either.
    Where no row has several, a blank is unlabelled, and so are a few empty lists or rows of zeros, but not many.
    """
    if has_several:
        return not are_lists and any(not cell.strip() for cell in sets)
    written_as_empty = sum(counts[cell] for cell, labels in sets.items() if cell.strip() and not labels)
    return written_as_empty >= RARE_SHARE * sum(counts.values())


def _parsed_sets(
    items: dict[str, list[str]], counts: dict[str, int], column: str, options: ReadOptions, log: Log
) -> dict[str, tuple[str, ...]]:
    """Return the classes of each cell's items. A cell that has only ignored labels is left out, and is not empty."""
    uses = Counter[str]()
    for cell, labels in items.items():
        uses.update(dict.fromkeys(labels, counts[cell]))
    names = {label: name for label, name in class_names(uses, options, log).items() if name.casefold() not in UNKNOWN}
    limits.check_classes(len(set(names.values())), column)
    sets = {cell: tuple(sorted({names[each] for each in labels if each in names})) for cell, labels in items.items()}
    return {cell: labels for cell, labels in sets.items() if labels or not any(map(str.strip, items[cell]))}


def _note_separators_in_classes(counts: dict[str, int], column: str, log: Log) -> None:
    """Say that cells such as "Arts, Culture" are single classes, if they are a fair share of the rows."""
    joined = [cell for cell in counts if re.search(r"[^\W\d]\s*[,;|#]\s*[^\W\d]", cell)]
    if sum(counts[cell] for cell in joined) > sum(counts.values()) / 3:
        log.note(
            f"Each cell of {log.quote(column)} is one class, also {log.quote(joined[0])}. If a row has several labels, "
            "set label_type to multilabel.",
            "label_type",
        )


def _from_lists(counts: dict[str, int], is_asked: bool) -> dict[str, list[str]] | None:
    """Return the items of each cell if the cells are lists of labels, and otherwise None.

    A list of one item, in JSON or Parquet, has become a plain cell by now.
    """
    lists = {cell: found for cell in counts if (found := list_in(cell)) is not None}
    items = {cell: lists.get(cell, [cell]) for cell in counts}
    if any((number := as_number(item)) and not number.is_integer() for labels in lists.values() for item in labels):
        return None
    # Brackets without quotation marks also make classes such as [18 - 25] or [1,2].
    is_sure = is_asked or any(re.search(r"""["']""", cell) for cell in lists) or _are_flags(items)
    is_uneven = len({len(labels) for cell, labels in items.items() if cell.strip()}) > 1 and not any(
        "-" in labels for labels in lists.values()
    )
    are_ids = all(item.strip().isdecimal() or not item for labels in items.values() for item in labels)
    return items if lists and (is_sure or (is_uneven and are_ids) or _are_mixtures(items, counts)) else None


def _are_flags(items: dict[str, list[str]]) -> bool:
    """Return whether every cell has a 0 or a 1 for each label."""
    filled = [labels for cell, labels in items.items() if cell.strip()]
    is_even = len(set(map(len, filled))) == 1 and len(filled[0]) > 1
    return is_even and all(item.lower() in FLAGS or item == "-1" for labels in filled for item in labels)


def _flags_as_positions(items: dict[str, list[str]], counts: dict[str, int], column: str) -> dict[str, list[str]]:
    """Turn lists of 0 and 1 into the positions of their ones. Refuse other lists that repeat their items."""
    if _are_flags(items):
        return {
            cell: [str(at) for at, item in enumerate(labels) if FLAGS.get(item.lower())]
            for cell, labels in items.items()
        }
    repeating = [cell for cell, labels in items.items() if len(set(labels)) < len(labels)]
    if sum(map(counts.__getitem__, repeating)) > sum(counts.values()) / 5:
        raise InputError(
            f"Lists in the column '{column}' repeat their items, as {listed(repeating[:1])} does, so they are not a "
            "row's labels. If they are several people's ratings, name it in the option annotators."
        )
    return items


def _from_joined(counts: dict[str, int], column: str, is_asked: bool) -> dict[str, list[str]] | None:
    """Return the parts of each cell if they join several labels with a separator, and otherwise None."""
    if not is_asked and _are_decimals(counts, column):
        return None
    are_ids = all(not cell.strip() or cell.strip().isdecimal() or _IDS.fullmatch(cell.strip()) for cell in counts)
    uses = {pattern: sum(bool(re.search(pattern, cell)) for cell in counts) for pattern in _SEPARATORS}
    patterns = sorted(filter(uses.get, uses), key=lambda pattern: -uses[pattern])
    has_thousands = any(re.fullmatch(r"\d{1,3}( \d{3})+", cell) for cell in counts)
    if are_ids and not has_thousands:
        patterns = [r"[,;|#\s]"]
    for pattern in patterns:
        parts = {cell: [part.strip() for part in re.split(pattern, cell) if part.strip()] for cell in counts}
        are_flags = _are_flags(parts) and max(map(len, parts.values())) > 2
        if is_asked or are_flags or _are_mixtures(parts, counts, may_be_phrases=pattern != _HASH):
            return parts
    return {cell: [cell] for cell in counts} if is_asked else None


def _are_mixtures(parts: dict[str, list[str]], counts: dict[str, int], *, may_be_phrases: bool = True) -> bool:
    """Return whether joined cells mostly consist of labels that other cells have too, some of them alone.

    That is not so for a class such as "Arts, Culture", nor for the second level in "sport|golf".
    """
    sets = {cell: frozenset(map(str.casefold, labels)) for cell, labels in parts.items()}
    uses = Counter(part for labels in set(sets.values()) for part in labels)
    lone = {part for labels in sets.values() if len(labels) == 1 for part in labels}
    joined = {cell: labels for cell, labels in sets.items() if len(labels) > 1}
    shared = sum(counts[cell] for cell, labels in joined.items() if all(uses[part] > 1 for part in labels))
    # Among a few labels, one that is never alone is a qualifier, as in "Yes, somewhat".
    if may_be_phrases and len(uses) <= _FEW_LABELS:
        have_lone = lone >= uses.keys()
    else:
        have_lone = any(labels & lone for labels in joined.values())
    return 2 * shared > sum(map(counts.__getitem__, joined)) and have_lone


def _are_decimals(counts: dict[str, int], column: str) -> bool:
    """Return whether cells such as "4,27" are scores with a decimal comma. Refuse them if they could be two ids."""
    joined = [cell.strip() for cell in counts if "," in cell]
    if not joined or not all(as_number(cell) is not None or re.fullmatch(r"\d{1,3}(,\d{3})+", cell) for cell in joined):
        return False
    lone = {cell.strip(): count for cell, count in counts.items() if cell.strip().isdecimal()}
    later = {part for cell in joined for part in cell.split(",")[1:]}
    # Halves and quarters are what scores end in.
    are_round = later <= {"0", "00", "5", "50", "25", "75"}
    are_known = len(later & lone.keys()) > len(later) / 2 and sum(lone.values()) > sum(counts.values()) / 3
    pairs = [list(map(int, cell.split(","))) for cell in joined if re.fullmatch(r"\d+,[1-9]\d*", cell)]
    are_sorted = len(pairs) == len(joined) >= 8 and all(first < second < 100 for first, second in pairs) and bool(lone)
    if not are_round and (are_known or (are_sorted and later & lone.keys())):
        raise InputError(
            f"'{joined[0]}' in the column '{column}' could be a decimal number, or several classes of one row. For "
            "decimals, set label_type to scores. For several classes, set label_type to multilabel."
        )
    return True


def joined_flags(table: Table, columns: Sequence[str], options: ReadOptions) -> pd.Series:
    """Return, for each row, a cell that lists the columns in which it has a 1. A row of -1 has no label."""
    cells = table.cells[list(columns)].apply(lambda column: column.str.strip().str.lower())
    is_hidden = (cells == "-1").all(axis=1)
    is_odd = ~(cells.isin([*FLAGS, ""]) | is_hidden.to_numpy()[:, None])
    if is_odd.any(axis=None):
        row, column = np.argwhere(is_odd.to_numpy())[0]
        raise InputError(
            f"Line {cells.index[row]} of {table.name} has {listed([cells.iloc[row, column]])} in the column "
            f"'{columns[column]}'. Where each label has a column, write 0 or 1."
        )
    # Where nobody wrote a 0, an empty cell stands for one. Otherwise it stands for a label that is unknown.
    has_zeros = cells.isin([cell for cell, applies in FLAGS.items() if not applies]).any(axis=None)
    is_blank = (cells == "").all(axis=1) & has_zeros
    is_partly_empty = (cells == "").any(axis=1) & ~is_blank & has_zeros
    if is_partly_empty.any() and options.label_type != "multilabel":
        raise InputError(
            f"Line {is_partly_empty.idxmax()} of {table.name} leaves a label's cell empty, where other rows write 0. "
            "If an empty cell means 0, set label_type to multilabel. If the label is unknown, remove such rows."
        )
    applies = cells.isin([cell for cell, applies in FLAGS.items() if applies]).to_numpy()
    lists = [as_list(list(compress(columns, row))) for row in applies]
    return pd.Series(lists, cells.index, dtype="str").mask(is_blank | is_hidden, NO_LABEL_CELL)
