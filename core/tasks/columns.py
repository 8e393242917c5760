"""Choose the columns that hold the texts, the label and the split. Where that is not clear, the user is asked."""

import re
from dataclasses import dataclass

from core.errors import InputError
from core.tasks.formats.headings import (
    ALL_LABELS,
    ALL_TEXTS,
    CLASS_HEADINGS,
    KNOWN,
    LABEL_HEADINGS,
    PAIR_HEADINGS,
    SCORE_HEADINGS,
    SPLIT_HEADINGS,
    TEXT_HEADINGS,
    find_column,
    is_identifier,
)
from core.tasks.formats.table import Table, heading_key
from core.tasks.options import ReadOptions
from core.tasks.profiles import ColumnProfile, profile_columns
from core.tasks.reading import Log, listed
from core.tasks.splits import SPLIT_WORDS

__all__ = ["KNOWN", "Columns", "choose_columns", "find_column", "is_identifier", "no_such_column", "text_columns"]

SEPARATOR_HINT = ", or set the option separator (to space, where each line starts with its label)"
_PERSON = r"(annotator|annot|ann|rater|coder|judge|worker|labell?er)"
_WHO_ANSWERED = re.compile(rf"{_PERSON}(id|name)?|completedby")
_ONE_ANNOTATOR = re.compile(rf"(.*[\W_])?{_PERSON}([\W_]*(\d+|[a-z])|[\W_]+[^\W_]+)([\W_].*)?", re.IGNORECASE)
# These headings stand over the label in some files, and over a mere property of the text in others.
_WEAK_LABEL_HEADINGS = ("category", "topic", "tag")


@dataclass(frozen=True)
class Columns:
    """The columns of a table that a task is made from."""

    text: str
    text_b: str | None
    label: str | None
    split: str | None
    flags: tuple[str, ...] = ()
    """Columns of 0 and 1, one for each label. `label` then has their names, joined by commas."""
    answers: tuple[str, ...] = ()
    """A column for each annotator, or one column of lists of answers. `label` then has their names, likewise."""
    annotator: str | None = None
    """The column that says who answered, where each answer has a row."""

    @property
    def texts(self) -> list[str]:
        return [self.text] if self.text_b is None else [self.text, self.text_b]


def choose_columns(table: Table, options: ReadOptions, log: Log) -> Columns:
    """Return the columns that the options name, and infer the others. `label` is None where no column could be one.

    Raises:
        InputError: Several columns could hold the text or the label. The message names the option that settles it.
    """
    text = find_column(table, options.text or table.roles.text, "text")
    text_b = find_column(table, options.text_b, "text_b")
    flags = _named_columns(table, options.label, "label")
    label = ",".join(flags) or find_column(table, options.label, "label")
    answers, annotator = _named_annotators(table, options)
    if answers and label and label != ",".join(answers):
        raise InputError("The options label and annotators both name the labels. Keep one of them.")
    if answers:
        label, flags = ",".join(answers), ()
    ignores_splits = _is_none(options.split_column)
    split = None if ignores_splits else find_column(table, options.split_column, "split")
    named = [name for name in (text, text_b, split, annotator, *(flags or answers or [label])) if name is not None]
    if len(set(named)) < len(named):
        raise InputError(f"The column '{max(named, key=named.count)}' is chosen twice. Give each role its own column.")

    free = [each for each in profile_columns(table, skip=named) if each.filled or each.key in KNOWN]
    if split is None:
        split = _infer_split(table, free, is_ignored=ignores_splits, log=log)
        free = [each for each in free if each.name != split and each.key not in SPLIT_HEADINGS]
    if text is None:
        text, text_b = _infer_texts(table, free, text_b, log)
    free = [each for each in free if each.name not in (text, text_b)]
    if label is None and options.annotators is None:
        answers = _infer_annotator_columns(free)
    if label is None:
        flags = () if answers else _infer_flags(table, free, log)
        label = ",".join(answers or flags) or _infer_label(table, free, is_pair=text_b is not None, log=log)
    if options.annotators is None and not answers:
        by_heading = (each.name for each in free if _WHO_ANSWERED.fullmatch(each.key) and each.name != label)
        annotator = table.roles.annotator or next(by_heading, None)
    unused = [each.name for each in free if each.is_prose and each.name not in (label, *answers)]
    if unused and text_b is None and options.text is None:
        log.note(
            f"The texts are those of column {log.quote(text)}, without {log.quote(*unused)}. For pairs, set text_b.",
            "text_column",
        )
    annotator = None if annotator == label else annotator
    return Columns(text, text_b, label, None if ignores_splits else split, flags, answers, annotator)


def text_columns(table: Table) -> list[str]:
    """Return the column of texts, or the two of a pair, in a table that needs no label."""
    profiles = [each for each in profile_columns(table) if each.filled]
    try:
        return list(filter(None, _infer_texts(table, profiles, None, Log())))
    except InputError:
        raise InputError(
            f"It is not clear which column of {table.name} holds the texts: it has {listed(table.cells.columns)}. "
            "Name that column text, and for pairs the other text_b."
        ) from None


def _is_none(option: str | None) -> bool:
    return (option or "").casefold() == "none"


def _named_columns(table: Table, wanted: str | None, role: str) -> tuple[str, ...]:
    """Return the columns of an option that names several, separated by commas. Return none if it names just one."""
    if not wanted or "," not in wanted or heading_key(wanted) in map(heading_key, table.cells):
        return ()
    return tuple(str(find_column(table, name.strip(), role)) for name in wanted.split(",") if name.strip())


def _named_annotators(table: Table, options: ReadOptions) -> tuple[tuple[str, ...], str | None]:
    """Return what the option annotators names: the columns of answers, or else the column that says who answered."""
    if options.annotators is None or _is_none(options.annotators):
        return (), None
    if answers := _named_columns(table, options.annotators, "annotators"):
        return answers, None
    column = str(find_column(table, options.annotators, "annotators"))
    holds_lists = table.cells[column].str.match(r"\s*\[").any()
    return ((column,), None) if holds_lists else ((), column)


def _infer_split(table: Table, free: list[ColumnProfile], *, is_ignored: bool, log: Log) -> str | None:
    """Return the column that says train, dev or test, if there is one."""
    for profile in free:
        if profile.key not in SPLIT_HEADINGS:
            continue
        if profile.values.str.lower().isin(SPLIT_WORDS).any():
            return profile.name
        if is_ignored or table.split:
            return None
        if profile.key in ("split", "partition") and profile.values.nunique() > 1:
            raise InputError(
                f"The column '{profile.name}' of {table.name} says {listed(profile.values.unique(), most=4)}, and not "
                "train, dev or test. Write those, or set the option split_column to none to make new splits."
            )
        log.note(
            f"The column {log.quote(profile.name)} does not say train, dev or test, so it does not decide the splits.",
            "split_column_unused",
        )
        return None
    return next((each.name for each in free if each.key not in ALL_LABELS and each.names_splits), None)


def _infer_texts(table: Table, free: list[ColumnProfile], text_b: str | None, log: Log) -> tuple[str, str | None]:
    """Return the column of texts, and the second of a pair or None. Headings decide first, and then the content."""
    worded = [each for each in free if each.could_be_text]
    by_key = {each.key: each.name for each in reversed(worded)}
    # In a survey, Q1 and Q2 are different questions, and one of them may ask for the label.
    if any(each.key in ("q1", "q2") and not each.is_prose for each in worded):
        by_key.pop("q1", None)
    for first, second in PAIR_HEADINGS:
        if first in by_key and (text_b or second in by_key) and f"{first[:-1]}3" not in by_key:
            return by_key[first], text_b or by_key[second]

    prose = [each for each in worded if each.is_prose and each.key not in ALL_LABELS]
    # A heading alone is not enough where it stands over ids or titles, and another column holds the prose.
    for key in TEXT_HEADINGS:
        headed = [each for each in worded if each.key == key and (each in prose or key == "text" or not prose)]
        if not headed:
            continue
        rivals = [] if text_b else [each for each in prose if each not in headed and _rivals_text(each.key, key)]
        if len(headed + rivals) > 1:
            raise _ask(table, "the text", [each.name for each in headed + rivals], "text (and text_b for pairs)")
        return headed[0].name, text_b

    if not prose:
        # Single words, such as those of a lexicon.
        prose = [each for each in worded if each.filled >= 0.5 and not each.is_bookkeeping and not each.could_be_label]
        prose = [each for each in prose if each.key not in ALL_LABELS and each.values.nunique() > 1]
        if len(prose) != 1:
            raise no_such_column(table, "the text", "text")
    if len(prose) == 1:
        if text_b is None and prose[0].key in ALL_TEXTS and not table.roles.bookkeeping:
            message = f"{log.quote(prose[0].name)} is named like half of a pair, and was read as a single text."
            log.note(message, "text_column")
        return prose[0].name, text_b
    if len(prose) == 2 and text_b is None and _are_a_pair(*prose):
        message = f"The columns {log.quote(prose[0].name)} and {log.quote(prose[1].name)} were read as a pair."
        log.note(f"{message} For one alone, set text.", "text_column")
        return prose[0].name, prose[1].name
    raise _ask(table, "the text", [each.name for each in prose], "text (and text_b for pairs)")


def _rivals_text(other_key: str, text_key: str) -> bool:
    """Return whether another column of prose could as well be the text, or the second of a pair, by the headings."""
    if text_key == "text" or other_key in ("title", "headline"):
        return False
    return text_key in ("question", "query", "title", "headline") or other_key in ALL_TEXTS


def _are_a_pair(first: ColumnProfile, second: ColumnProfile) -> bool:
    """Return whether two columns of prose are headed alike but for their last letter, or unnamed and of like length."""
    if first.key or second.key:
        return first.key[:-1] == second.key[:-1]
    shorter, longer = sorted(each.values.str.len().median() for each in (first, second))
    return bool(longer <= 2 * shorter)


def _infer_annotator_columns(free: list[ColumnProfile]) -> tuple[str, ...]:
    """Return columns such as rater_1 and rater_2, if their answers overlap and no other column could be the label."""
    raters = [each for each in free if _ONE_ANNOTATOR.fullmatch(each.name) and not each.is_bookkeeping]
    raters = [each for each in raters if not each.is_prose and each.filled]
    has_rival = any(each.key in ALL_LABELS or each.could_be_label for each in free if each not in raters)
    if len(raters) < 2 or has_rival:
        return ()
    first, *others = (set(each.values.str.casefold()) for each in raters)
    are_alike = all(each.is_numeric for each in raters) or all(first & answers for answers in others)
    return tuple(each.name for each in raters) if are_alike else ()


def _infer_flags(table: Table, free: list[ColumnProfile], log: Log) -> tuple[str, ...]:
    """Return several columns of 0 and 1, where nothing else is headed or filled like a label."""
    flags = tuple(each.name for each in free if each.is_flag)
    has_rival = any(each.key in ALL_LABELS or (each.could_be_label and not each.is_flag) for each in free)
    varying = sum(each.is_flag and each.could_be_label for each in free)
    if varying < 2 or has_rival or not table.has_header or table.roles.labels:
        return ()
    message = f"Each of the columns {log.quote(*flags)} was read as one label. For some of them alone, set label."
    log.note(message, "label_column")
    return flags


def _infer_label(table: Table, free: list[ColumnProfile], *, is_pair: bool, log: Log) -> str | None:
    """Return the column of labels: the one that the layout or the headings point to, or else the only candidate."""
    if table.roles.labels:
        declared = [each for each in free if each.name in table.roles.labels]
        return _only_candidate(table, [each for each in declared if each.could_be_label] or declared, log)
    for headings in (LABEL_HEADINGS, CLASS_HEADINGS, SCORE_HEADINGS):
        headed = [each for each in free if each.key in headings and not each.is_bookkeeping]
        if not headed:
            continue
        label = headed[0]
        others = [each for each in free if each is not label and each.key in ALL_LABELS]
        unnamed = [each for each in free if each.key not in ALL_LABELS and each.could_be_label]
        # Beside a pair, a score is the similarity. Beside a single text, it may as well be upvotes or a confidence.
        is_weak = label.key in _WEAK_LABEL_HEADINGS or (headings is SCORE_HEADINGS and not is_pair)
        if len(headed) > 1 or (is_weak and unnamed):
            candidates = headed if len(headed) > 1 else [label, *unnamed]
            raise _ask(table, "the label", [each.name for each in candidates], "label")
        _note_label(label, others if headings is LABEL_HEADINGS else others + unnamed, log)
        return label.name
    candidates = [each for each in free if each.could_be_label]
    if not candidates and len(free) == 1 and not free[0].is_prose and not free[0].is_bookkeeping:
        candidates = free
    return _only_candidate(table, candidates, log)


def _only_candidate(table: Table, candidates: list[ColumnProfile], log: Log) -> str | None:
    """Return the one candidate for the label. Without a header, as in CoLA, a lone column of 0 and 1 wins."""
    if not candidates:
        return None
    binary = [each for each in candidates if set(each.values) == {"0", "1"}]
    if len(candidates) > 1 and (table.has_header or len(binary) != 1):
        message = str(_ask(table, "the label", [each.name for each in candidates], "label"))
        if len(binary) > 1:
            message += f" Several of 0 and 1 can be named together: '{binary[0].name},{binary[1].name}'."
        if set(candidates[0].values) & set(candidates[1].values):
            message += " If each is one person's answer, name them all in the option annotators."
        raise InputError(message)
    label = candidates[0] if len(candidates) == 1 else binary[0]
    if table.has_header and not table.roles.labels:
        log.note(f"The label is taken from the column {log.quote(label.name)}, the only candidate.", "label_column")
    _note_label(label, [each for each in candidates if each is not label], log)
    return label.name


def _note_label(label: ColumnProfile, passed_over: list[ColumnProfile], log: Log) -> None:
    if passed_over:
        log.note(
            f"The label is taken from the column {log.quote(label.name)}. "
            f"To use {log.quote(*(each.name for each in passed_over))} instead, set label.",
            "label_column",
        )


def _ask(table: Table, role: str, candidates: list[str], option: str) -> InputError:
    """Return the error that asks the user to choose between columns."""
    return InputError(
        f"In {table.name}, {role} could be any of the columns {listed(candidates)}. "
        f"Choose one with the option {option}."
    )


def no_such_column(table: Table, role: str, option: str) -> InputError:
    """Return the error for a table in which no column fits a role, such as "a label". `option` would name one."""
    if len(table.cells.columns) == 1:
        return InputError(
            f"{table.name} has only one column, but a task needs texts and labels. Add a label column{SEPARATOR_HINT}."
        )
    return InputError(
        f"No column of {table.name} looks like {role}. Its columns are {listed(table.cells.columns, most=30)}. "
        f"Add the column, or choose one with the option {option}."
    )
