"""Parse the cells of a label column as classes or as scores."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.headings import SCORE_HEADINGS
from core.tasks.formats.table import NUMBER, as_number, heading_key, too_many
from core.tasks.options import ReadOptions
from core.tasks.provenance import LabelValue
from core.tasks.reading import Log, listed

NO_LABEL_CELL = "#N/A"
"""What a reader writes for a row that nobody labelled, where an empty cell could mean that no label applies."""
_NO_LABEL = {"", "[]", "#n/a", "#value!", "#ref!", "#name?", "#div/0!"}
UNKNOWN = {"na", "n/a", "nan", "null", "?"}
"""These usually mean that the label is missing, but may be classes, such as "NA" for North America."""
_INVISIBLE = dict.fromkeys([0, 0x200B, 0xFEFF])
_FEW_VALUES = 20
RARE_SHARE = 0.05


class ParsedLabels(NamedTuple):
    labels: pd.Series
    """Text for classes and floats for scores, missing where a row has no label."""
    spellings: dict[str, str]
    """The commonest spelling of each class in the cells."""


def parse_labels(cells: pd.Series, column: str, options: ReadOptions, log: Log) -> ParsedLabels:
    """Parse a column with one label for each row. `column` is its heading, which may say that it holds scores.

    Raises:
        InputError: The cells could be read in two ways. The message names the option that settles it.
    """
    counts: dict[str, int] = cells.value_counts(sort=False).to_dict()
    keys = _usable_keys(counts, options)
    numbers = {cell: number for cell, key in keys.items() if (number := as_number(key)) is not None}
    words = [cell for cell, key in keys.items() if cell not in numbers and key not in UNKNOWN | {"none"}]
    is_numeric = len(numbers) > 1 and not too_many(sum(counts[cell] for cell in words), len(cells))
    if options.label_type == "scores" and not is_numeric and words:
        raise InputError(
            f"The labels {listed(words)} are not numbers, so they cannot be scores. Mend them, or unset label_type."
        )
    if options.label_type == "scores" or (is_numeric and not options.label_type and _are_scores(numbers, column, log)):
        _check_commas(list(numbers), options, log)
        return ParsedLabels(cells.map(numbers).astype("float64"), {})

    # A lone word among numbers is a title, a note or a slip. One that recurs is a class.
    may_have_strays = is_numeric and not options.label_type and len(cells) >= _FEW_VALUES
    if len(numbers) > 1 and all(may_have_strays and counts[cell] == 1 for cell in words):
        keys = {cell: keys[cell] for cell in numbers}
    if options.label_type is None:
        keys = _without_placeholders(keys, counts, column, options)
    names = _merge_spellings(keys, counts, log)
    labels = cells.map(names).astype("str")
    _check_classes(labels.value_counts(), column, options, log)
    by_frequency = sorted(names, key=lambda cell: (counts[cell], _tidy(cell)))
    return ParsedLabels(labels, {names[cell]: _tidy(cell) for cell in by_frequency})


def parse_tags(cells: pd.Series, column: str, options: ReadOptions) -> pd.Series:
    """Return the tags of words exactly as written, missing where ignored. Case and punctuation tell tags apart."""
    ignored = ["", NO_LABEL_CELL, *map(str.strip, (options.ignore_labels or "").split(","))]
    tags = cells.mask(cells.isin(ignored))
    limits.check_classes(tags.nunique(), column)
    return tags


def class_names(counts: dict[str, int], options: ReadOptions, log: Log) -> dict[str, str]:
    """Return the class of each spelling that is not to be ignored, given how often each spelling occurs."""
    return _merge_spellings(_usable_keys(counts, options), counts, log)


def original_values(
    classes: Sequence[str], spellings: Mapping[str, str], *, are_strings: bool, order: Sequence[str]
) -> dict[str, LabelValue]:
    """Return the value that the user gave for each class, in the user's order.

    Args:
        classes: The names of the classes.
        spellings: How the cells spell a class, where that may differ from its name.
        are_strings: Whether the source held strings. Otherwise the values are booleans or numbers if all are written
            exactly as Python writes those, so that "01" and "TRUE" stay as they are.
        order: The order that the source declares. Classes that it lacks follow in the order of their values.
    """
    written = {name: spellings.get(name, name) for name in classes}
    values: dict[str, Any] = {name: _literal(cell) for name, cell in written.items()}
    if are_strings or any(isinstance(value, str) for value in values.values()):
        values = written
    rank = {_key(cell): number for number, cell in enumerate(order)}
    return dict(sorted(values.items(), key=lambda item: (rank.get(_key(item[0]), len(rank)), item[1])))


def _literal(cell: str) -> LabelValue:
    """Return the boolean or number that Python would write as this cell, or else the cell."""
    if cell in ("True", "False"):
        return cell == "True"
    if re.fullmatch(r"0|-?[1-9][0-9]{0,17}", cell):
        return int(cell)
    number = as_number(cell)
    return number if number is not None and str(number) == cell else cell


def _usable_keys(cells: Iterable[str], options: ReadOptions) -> dict[str, str]:
    """Return the key of each cell, leaving out those that are no label or that the options ignore."""
    keeps_zeros = options.label_type == "classes"
    keys = {cell: _key(cell, keeps_zeros) for cell in cells}
    ignored = _NO_LABEL | {_key(cell, keeps_zeros) for cell in (options.ignore_labels or "").split(",")}
    if "+" not in keys.values():
        ignored.add("-")
    return {cell: key for cell, key in keys.items() if key not in ignored}


def _key(cell: str, keeps_zeros: bool = False) -> str:
    """Return what all spellings of one label have in common. With `keeps_zeros`, "01" is not a spelling of "1"."""
    key = unicodedata.normalize("NFKC", _tidy(cell)).casefold()
    key = re.sub(r"(?<=\w)\.$", "", key)
    # This is how numpy.savetxt writes whole numbers. Without the sign, "1e3" may be a code.
    if re.fullmatch(r"-?[0-9](\.[0-9]+)?e\+0?[0-9]", key) and float(key).is_integer():
        return str(int(float(key)))
    whole = re.fullmatch(r"([-+−]?)(0*)([0-9]+)(?:\.0*|,00?)?", key)
    if not whole:
        return key
    sign, zeros, digits = whole.groups()
    number = zeros + digits if keeps_zeros else digits
    return f"-{number}" if sign in ("-", "−") and digits != "0" else number


def _tidy(cell: str) -> str:
    """Remove extra spaces, invisible characters and fastText's prefix."""
    return " ".join(unicodedata.normalize("NFC", cell).translate(_INVISIBLE).split()).removeprefix("__label__")


def _are_scores(numbers: dict[str, float], column: str, log: Log) -> bool:
    """Return whether numeric labels are scores: they have fractions, or many values under a heading like "score"."""
    values = set(numbers.values())
    if not all(value.is_integer() for value in values):
        if len(values) <= 5:
            message = "The labels were read as scores, since some are fractions."
            log.note(f"{message} For classes, set label_type to classes.", "label_type")
        return True
    is_headed_as_score = heading_key(column) in SCORE_HEADINGS
    if is_headed_as_score and len(values) > 10:
        message = f"The whole numbers of {log.quote(column)} were read as scores."
        log.note(f"{message} For classes, set label_type to classes.", "label_type")
        return True
    # The ids of classes count up from 0 or 1, though a sample may lack a few of them.
    are_ids = -1 <= min(values) <= 1 and max(values) <= 1.1 * len(values)
    if len(values) > _FEW_VALUES and not are_ids:
        raise InputError(
            f"The {len(values):,} whole numbers in the column '{column}' could be classes or scores. "
            "Say which: set label_type to classes, or set label_type to scores."
        )
    if len(values) > _FEW_VALUES or (is_headed_as_score and len(values) > 2):
        message = f"The {len(values):,} whole numbers of {log.quote(column)} were read as classes."
        log.note(f"{message} For scores, set label_type to scores.", "label_type")
    return False


def _check_commas(cells: list[str], options: ReadOptions, log: Log) -> None:
    """Refuse scores whose commas could mark thousands as well as decimals."""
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
    log.note(f"The comma in labels such as {log.quote(commas[0])} was read as a decimal point.", "decimal_comma")


def _without_placeholders(
    keys: dict[str, str], counts: dict[str, int], column: str, options: ReadOptions
) -> dict[str, str]:
    """Leave out the labels that surely mean "no label", and ask about those that might."""
    classes = set(keys.values())
    suspects = classes & UNKNOWN
    if "na" in classes and all(len(cell.strip()) <= 4 and cell.isupper() for cell in keys):
        suspects.remove("na")  # It is one of several codes, such as EU and APAC.
    if {"-1", "0", "1"} <= classes and "-2" not in classes:
        suspects.add("-1")
    unclear = []
    for suspect in sorted(suspects):
        cells = [cell for cell, key in keys.items() if key == suspect]
        is_rare = sum(counts[cell] for cell in cells) < RARE_SHARE * sum(counts.values())
        # -1, 0 and 1 alone are an ordinary scale, unless -1 is too rare to be one of its points.
        is_on_scale = suspect == "-1" and "2" not in classes
        if is_on_scale and not is_rare:
            continue
        if suspect in ("nan", "null") or (is_rare and not is_on_scale):
            keys = {cell: key for cell, key in keys.items() if key != suspect}
        else:
            unclear.append(cells[0].strip())
    if unclear:
        raise InputError(
            f"{listed(unclear)} in the column '{column}' could be a class, or could mean that a row has no label. To "
            "leave those rows out, name it in the option ignore_labels. To keep them, set label_type to classes."
        )
    return keys


def _merge_spellings(keys: dict[str, str], counts: dict[str, int], log: Log) -> dict[str, str]:
    """Return the class of each cell. It is named by its commonest spelling, but with 1.0 as 1 and TRUE as true."""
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
        shown = log.cite("; ".join(merges[:10]))
        log.note(f"Merged the spellings of a label: {shown}{' and more' if merges[10:] else ''}.", "spellings_merged")
    return names


def _check_classes(counts: pd.Series, column: str, options: ReadOptions, log: Log) -> None:
    """Refuse classes that look like something else: lists, free text, mixtures of labels, or scores."""
    classes = list(counts.index)
    if lists := [name for name in classes if re.match(r"""\[.*["'\d], .*\]$|\{".*\}$""", name)]:
        raise InputError(
            f"The column '{column}' holds lists, such as {listed(lists[:1])}. Give labels, or flat lists of them."
        )
    limits.check_classes(len(classes), column)
    if options.label_type:
        return
    if len(classes) > max(10, 0.8 * counts.sum()):
        raise InputError(
            f"Nearly every row has a label of its own in the column '{column}' ({listed(classes, most=3)}). "
            "Choose another column with the option label, or set label_type to scores or classes."
        )
    known = set(classes)
    for name in classes:
        parts = re.split(r"\s*[,;|#]\s*", name)
        if len(parts) > 1 and known.issuperset(parts):
            raise InputError(
                f"Labels such as {listed([name])} join other labels of the column '{column}'. If a row can have "
                "several, set label_type to multilabel. If each mixture is a class, set label_type to classes."
            )
    words = [name for name in classes if not NUMBER.fullmatch(name)]
    fractions = [name for name in classes if NUMBER.fullmatch(name) and re.search(r"[.,]\d*[1-9]", name)]
    if words and len(fractions) > max(5, len(words)):
        raise InputError(
            f"The column '{column}' holds scores, and also {listed(words)}. To leave those rows out, name them in the "
            "option ignore_labels. To read every value as a class, set label_type to classes."
        )
    if 0 < len(words) < len(classes) / 2:
        log.note(f"The labels were read as classes, since some are not numbers: {log.quote(*words)}.", "label_type")
