"""The cells of a label column to classes or scores."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.columns import LABELS
from core.tasks.formats.table import NUMBER, as_number, heading_key, too_many
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, listed

_NO_LABEL = {"", "#n/a", "#value!", "#ref!", "#name?", "#div/0!"}
# Among numbers these mean "missing". Among words they may be classes: "none" in hate speech, "NA" for a region.
_MAYBE_NO_LABEL = {"na", "n/a", "nan", "null", "none", "?"}
_INVISIBLE = dict.fromkeys([0, 0x200B, 0xFEFF])
_FEW_VALUES = 20


def parse_labels(cells: pd.Series, column: str, options: ReadOptions, log: Log) -> pd.Series:
    """Text for classes and floats for scores; missing where a row has no label."""
    counts: dict[str, int] = cells.value_counts(sort=False).to_dict()
    keys = _usable_keys(counts, options)
    numbers = {cell: number for cell, key in keys.items() if (number := as_number(key)) is not None}
    words = [cell for cell, key in keys.items() if cell not in numbers and key not in _MAYBE_NO_LABEL]
    is_numeric = len(numbers) > 1 and not too_many(sum(counts[cell] for cell in words), len(cells))
    if options.label_type == "scores" and not is_numeric and words:
        raise InputError(
            f"The labels {listed(words)} are not numbers, so they cannot be scores. Mend them, or unset label_type."
        )
    if options.label_type == "scores" or (is_numeric and not options.label_type and _are_scores(numbers, column, log)):
        _check_commas(list(numbers), options, log)
        return cells.map(numbers).astype("float64")

    # A lone word among numbers is a title, a note or a slip. One that recurs is a class.
    is_stray = is_numeric and not options.label_type and len(cells) >= _FEW_VALUES
    if len(numbers) > 1 and all(is_stray and counts[cell] == 1 for cell in words):
        keys = {cell: keys[cell] for cell in numbers}
    labels = cells.map(_spellings(keys, counts, log)).astype("str")
    _check_classes(labels.value_counts(), column, options, log)
    return labels


def _usable_keys(cells: Iterable[str], options: ReadOptions) -> dict[str, str]:
    keys = {cell: _key(cell) for cell in cells}
    ignored = _NO_LABEL | set(map(_key, (options.ignore_labels or "").split(",")))
    if "+" not in keys.values():
        ignored.add("-")
    return {cell: key for cell, key in keys.items() if key not in ignored}


def class_names(counts: dict[str, int], options: ReadOptions, log: Log) -> dict[str, str]:
    """The class of each spelling that is not to be ignored."""
    return _spellings(_usable_keys(counts, options), counts, log)


def parse_tags(cells: pd.Series, column: str, options: ReadOptions) -> pd.Series:
    """A treebank's tags, exactly as written: in many tag sets, case and punctuation tell tags apart."""
    ignored = ["", *map(str.strip, (options.ignore_labels or "").split(","))]
    tags = cells.mask(cells.isin(ignored))
    limits.check_classes(tags.nunique(), column)
    return tags


def _key(cell: str) -> str:
    """What the spellings of one label share."""
    key = unicodedata.normalize("NFKC", _tidy(cell)).casefold()
    key = re.sub(r"(?<=\w)\.$", "", key)
    # As numpy.savetxt writes whole numbers. Without a sign, "1e3" may be a code.
    if re.fullmatch(r"-?[0-9](\.[0-9]+)?e\+0?[0-9]", key) and float(key).is_integer():
        return str(int(float(key)))
    whole = re.fullmatch(r"([-+−]?)0*([0-9]+)(?:\.0*|,00?)?", key)
    if not whole:
        return key
    return f"-{whole[2]}" if whole[1] in ("-", "−") and whole[2] != "0" else whole[2]


def _tidy(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split()).removeprefix("__label__")


def _are_scores(numbers: dict[str, float], column: str, log: Log) -> bool:
    values = set(numbers.values())
    if not all(value.is_integer() for value in values):
        if len(values) <= 5:
            log.warn(
                "The labels were read as scores, since some are fractions. For classes, set label_type to classes."
            )
        return True
    key = heading_key(column)
    if key in LABELS[-1] and len(values) > 10:
        log.warn(f"The whole numbers of '{column}' were read as scores. For classes, set label_type to classes.")
        return True
    if len(values) > _FEW_VALUES or (key in LABELS[-1] and len(values) > 2):
        log.warn(
            f"The {len(values):,} whole numbers of '{column}' were read as classes. "
            "For scores, set label_type to scores."
        )
    return False


def _check_commas(cells: list[str], options: ReadOptions, log: Log) -> None:
    commas = [cell.strip() for cell in cells if "," in cell]
    if not commas:
        return
    if any("." in cell for cell in cells):
        raise InputError(f"The scores have both points and commas, such as '{commas[0]}'. Write them all with points.")
    if options.label_type is None and all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", cell) for cell in commas):
        raise InputError(
            f"The comma in the score '{commas[0]}' could mark decimals or thousands. "
            "For decimals set label_type to scores; for thousands remove the commas."
        )
    log.warn(f"The comma in labels such as '{commas[0]}' was read as a decimal point.")


def _spellings(keys: dict[str, str], counts: dict[str, int], log: Log) -> dict[str, str]:
    """The class of each cell: its commonest spelling, with 1.0 as 1 and TRUE as true."""
    cells_of_key = defaultdict(list)
    for cell, key in keys.items():
        cells_of_key[key].append(cell)
    names, merges = {}, []
    for key, cells in cells_of_key.items():
        name = _tidy(max(cells, key=lambda cell: (counts[cell], _tidy(cell))))
        if key in ("true", "false") or (NUMBER.fullmatch(key) and (len(cells) > 1 or re.search("[.,−]|[eE][+]", name))):
            name = key
        names.update(dict.fromkeys(cells, name))
        if len(cells) > 1:
            merges.append(f"{listed(cells, most=5)} as '{name}'")
    if merges:
        log.warn(f"Merged the spellings of a label: {'; '.join(merges[:10])}{' and more' if merges[10:] else ''}.")
    return names


def _check_classes(counts: pd.Series, column: str, options: ReadOptions, log: Log) -> None:
    classes, rows = list(counts.index), int(counts.sum())
    if lists := [name for name in classes if re.match(r"""\[.*["'\d], .*\]$|\{".*\}$""", name)]:
        raise InputError(
            f"The column '{column}' holds lists, such as {listed(lists[:1])}. Give labels, or flat lists of them."
        )
    limits.check_classes(len(classes), column)
    known = set(classes)
    joined = [name for name in classes if len(parts := re.split(r"\s*[,;|]\s*", name)) > 1 and known >= {*parts}]
    if joined and not options.label_type:
        log.warn(
            f"Labels such as {listed(joined[:1])} join other labels, and each such mixture is read as a class of its "
            "own. If a row can have several labels, set label_type to multilabel."
        )
    if len(classes) > max(10, 0.8 * rows) and options.label_type is None:
        raise InputError(
            f"Nearly every row has a label of its own in the column '{column}' ({listed(classes, most=3)}). "
            "Choose another column with the option label, or set label_type to scores or classes."
        )
    suspects = [name for name in classes if name.casefold() in _MAYBE_NO_LABEL - {"none"}]
    if "-1" in classes and {"0", "1"} <= set(classes) and ("2" in classes or counts["-1"] < rows / 20):
        suspects += ["-1"] * ("-2" not in classes)
    if suspects:
        log.warn(f"Read as a class: {listed(suspects)}. If that means 'no label', name it in the option ignore_labels.")
    numeric = [name for name in classes if NUMBER.fullmatch(name)]
    if len(numeric) > len(classes) - len(numeric) > 0:
        words = [name for name in classes if not NUMBER.fullmatch(name)]
        log.warn(f"The labels were read as classes, since some are not numbers: {listed(words)}.")
