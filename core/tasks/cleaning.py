"""Make a task from rows as they were written: drop the unusable ones, parse the labels, and complete the splits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.annotators import vote
from core.tasks.formats.lists import as_list
from core.tasks.formats.table import matches
from core.tasks.label_sets import label_sets
from core.tasks.labels import ParsedLabels, original_values, parse_labels, parse_tags
from core.tasks.options import ReadOptions
from core.tasks.provenance import Agreement, Provenance, text_lengths
from core.tasks.reading import Log, counted, listed
from core.tasks.splits import complete_splits, linked_groups, vector_numbers
from core.tasks.task import LABEL_SET, Task, in_words

_PLACEHOLDER = re.compile(
    r"|[-−]1(\.0+)?|-100|-999|[-?_*]+|#?n/?a|nan|null|none|unk(nown)?|hidden|unlabell?ed|tbd|todo|\[\]", re.IGNORECASE
)
# A split of at least this many rows does not have a single label by chance.
_ENOUGH_ROWS = 20


@dataclass(frozen=True, eq=False)
class RawRows:
    """The rows of a task as they were written, with what their source says about them."""

    rows: pd.DataFrame
    """A task's columns as text, with "" for no split, and `file`, `line`, `position` and perhaps `annotator`."""
    label_column: str
    """The heading of the labels, for messages."""
    vectors: np.ndarray | None = None
    other_columns: pd.DataFrame | None = None
    """The file's other columns, under the index of `rows`, which counts from 0."""
    are_tags: bool = False
    """Whether the labels are tags of words, which are taken exactly as they are written."""
    labels_are_strings: bool = False
    class_order: Sequence[str] = ()
    has_inferred_quoting: bool = False
    text_columns: tuple[str, ...] = ()


def clean_task(name: str, raw: RawRows, options: ReadOptions, log: Log) -> Task:
    """Return the task called `name`. Every row that is dropped on the way is recorded in `log`."""
    limits.check_rows(len(raw.rows), name)
    rows = _without_empty_inputs(_without_unlabelled_splits(raw.rows, log), log)
    rows, spellings = _with_parsed_labels(rows, raw, options, log)
    rows = _drop(rows, rows["split"].isna(), "no split", log)
    rows, agreement = _with_one_label_for_each_item(rows, log)
    _check_variety(rows, name, raw.label_column)
    _check_labels_agree(rows)
    if "text" in rows and "start" not in rows:
        _warn_of_garbled_texts(rows, log)
        if raw.has_inferred_quoting:
            _check_no_rows_swallowed(rows)

    vectors = raw.vectors if raw.vectors is None or len(rows) == len(raw.vectors) else raw.vectors[rows.index]
    places = pd.DataFrame({"position": rows["position"].to_numpy(np.int64), "text_length": text_lengths(rows)})
    other_columns = _other_columns(raw, rows)
    rows = rows.drop(columns=["file", "line", "position"]).reset_index(drop=True)
    groups = None if vectors is None else linked_groups(vector_numbers(vectors))[0]
    splits, warnings = complete_splits(rows, seed=options.split_seed or 0, groups=groups)
    log.warnings += warnings
    rows = rows.assign(split=pd.array(splits, dtype="str"))

    classes = Task(name, rows).classes
    values = original_values(classes, spellings, are_strings=raw.labels_are_strings, order=raw.class_order)
    keeps_every_row = np.array_equal(places["position"], places.index) and other_columns.columns.empty
    has_default_headings = raw.text_columns in ((), ("text",), ("text", "text_b"))
    if keeps_every_row and has_default_headings and agreement is None and list(values.values()) == classes:
        return Task(name, rows, vectors)  # The rows say all that there is to remember.
    return Task(name, rows, vectors, provenance=Provenance(places, other_columns, values, agreement, raw.text_columns))


def _other_columns(raw: RawRows, rows: pd.DataFrame) -> pd.DataFrame:
    """Return the file's other columns for the rows that remain. Rows from several files get their file's name."""
    others = pd.DataFrame(index=raw.rows.index) if raw.other_columns is None else raw.other_columns
    others = others if len(rows) == len(others) else others.loc[rows.index]
    if rows["file"].nunique() > 1:
        others = others.rename(columns={"file": "file (imported)"}).assign(file=rows["file"])
    return others.reset_index(drop=True)


def _without_empty_inputs(rows: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Drop the rows that have nothing to encode."""
    if "text_b" in rows:
        rows = _drop(rows, (rows["text"] == "") | (rows["text_b"] == ""), "a text missing", log)
    elif "text" in rows:
        rows = _drop(rows, rows["text"] == "", "no text", log)
    if "start" in rows:
        return _drop(rows, rows["start"] >= rows["end"], "a span that marks no characters", log)
    return _drop(rows, _is_total(rows), "a spreadsheet's total", log) if "text" in rows else rows


def _with_parsed_labels(
    rows: pd.DataFrame, raw: RawRows, options: ReadOptions, log: Log
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Return the rows that have a usable label, with that label parsed, and the user's spelling of each class."""
    cells, column = rows["label"], raw.label_column
    are_tags = raw.are_tags and options.label_type != "scores"
    if are_tags and not options.label_type:
        are_tags = not cells.head(1000).str.fullmatch(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?").mean() > 0.5
    sets = None if are_tags else label_sets(cells, column, options, log)
    if sets is not None and (options.label_type == "multilabel" or sets.dropna().map(len).max() > 1):
        rows, sets = _drop(rows, sets.isna(), "no usable label", log), sets.dropna()
        written = {"label": sets.map(in_words), LABEL_SET: sets.map(lambda labels: as_list(list(labels)))}
        return rows.assign(**{name: each.astype("str") for name, each in written.items()}), {}
    if sets is not None:
        cells = sets.map(lambda labels: labels[0] if labels else "").astype("str")
    if are_tags:
        parsed = ParsedLabels(parse_tags(cells, column, options), {})
    else:
        parsed = parse_labels(cells, column, options, log)
    rows = _drop(rows, parsed.labels.isna(), "no usable label", log)
    return rows.assign(label=parsed.labels.dropna()), parsed.spellings


def _with_one_label_for_each_item(rows: pd.DataFrame, log: Log) -> tuple[pd.DataFrame, Agreement | None]:
    """Where the rows are several annotators' answers, take the majority of each item, and drop the ties."""
    if "annotator" not in rows:
        return rows, None
    voted, tied, agreement = vote(rows.fillna({"annotator": ""}))
    _drop(tied, pd.Series(True, tied.index), "a tie between the annotators", log)
    if agreement:
        rule = "the mean of its answers"
        if agreement.level == "nominal":
            rule = f"its most frequent answer, with {counted(agreement.ties, 'tie')} left out"
        log.note(f"{agreement.describe()} An item's label is {rule}.", "annotator_agreement")
    return voted.drop(columns="annotator"), agreement


def _drop(rows: pd.DataFrame, is_unusable: pd.Series, reason: str, log: Log) -> pd.DataFrame:
    """Return the rows without the unusable ones, and record those."""
    if not is_unusable.any():
        return rows
    dropped, kept = rows[is_unusable], rows[~is_unusable]
    if "annotator" in rows:
        # A row of the file may hold several answers. It is dropped once, and only if none of them remains.
        places = pd.MultiIndex.from_frame(dropped[["file", "line"]])
        dropped = dropped[~places.duplicated() & ~places.isin(pd.MultiIndex.from_frame(kept[["file", "line"]]))]
    content = [column for column in ("label", "text", "text_b") if column in rows]
    for file, line, *cells in dropped[["file", "line", *content]].itertuples(index=False):
        log.drop(file, line, reason, " | ".join(str(cell) for cell in cells if cell != ""))
    return kept


def _is_total(rows: pd.DataFrame) -> pd.Series:
    """Return a mask for a last row such as "Total, 1234", which would pass for a text with an outlying score."""
    last = rows.tail(1)
    says_total = last["text"].str.fullmatch(r"(?i)(grand )?(totals?|sum|average|mean):?")
    is_total = says_total & ~last["label"].isin(rows["label"].iloc[:-1].unique()) if says_total.any() else says_total
    return is_total.reindex(rows.index, fill_value=False)


def _without_unlabelled_splits(rows: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Drop a dev or test split whose labels are hidden behind a placeholder, such as an empty cell, -1 or "?"."""
    for split in ("test", "dev"):
        in_split = (rows["split"] == split).to_numpy()
        if in_split.all() or not in_split.any():
            continue
        labels = rows.loc[in_split, "label"].str.strip().unique()
        are_placeholders = all(map(_PLACEHOLDER.fullmatch, labels))
        if not (are_placeholders or (len(labels) == 1 and in_split.sum() >= _ENOUGH_ROWS)):
            continue
        in_train = (rows["split"] == "train").to_numpy()
        known = rows.loc[in_train if in_train.any() else ~in_split, "label"].str.strip()
        written = [label for label in labels if label]
        if known.isin(written).mean() < 0.02:
            shown = f" (only {log.quote(*written)})" if written else ""
            count = counted(int(in_split.sum()), "row")
            log.note(f"The {split} split has no labels{shown}, so its {count} cannot be used.", "unlabelled_split")
            rows = rows[~in_split]
    return rows


def _check_variety(rows: pd.DataFrame, name: str, column: str) -> None:
    """Refuse a task without two different labels, and a sizeable dev or test split with only one."""
    labels = rows["label"]
    if labels.empty:
        raise InputError(f"No row of {name} has both a text and a label. Fill the column '{column}', or choose others.")
    if labels.nunique() < 2:
        raise InputError(
            f"{name} has only one class: every label in the column '{column}' is {listed(labels[:1])}. "
            "Add rows of another class, or choose another column with the option label."
        )
    for split in ("dev", "test"):
        in_split = labels[rows["split"] == split]
        if len(in_split) >= _ENOUGH_ROWS and in_split.nunique() == 1:
            raise InputError(
                f"The {split} split of {name} has only one class: every label is {listed(in_split[:1])}, so no score "
                f"on it would mean anything. If that is a placeholder, empty those cells or leave the {split} rows "
                "out. Otherwise give it rows of the other classes."
            )


def _check_labels_agree(rows: pd.DataFrame) -> None:
    """Refuse splits that write their labels differently, such as names in one and numbers in another."""
    known = rows.loc[rows["split"] == "train", "label"].unique()
    if pd.api.types.is_float_dtype(rows["label"]) or LABEL_SET in rows or len(known) < 2:
        return
    for split in ("dev", "test"):
        labels = rows.loc[rows["split"] == split, "label"]
        if len(labels) > 2 and labels.isin(known).mean() < 0.2:
            raise InputError(
                f"The labels of {split} ({listed(labels.unique(), most=4)}) are not those of train "
                f"({listed(known, most=4)}). Write them alike in every split, or leave {split} out."
            )


def _warn_of_garbled_texts(rows: pd.DataFrame, log: Log) -> None:
    """Warn of letters that were damaged before the file was saved. No reading can restore them."""
    is_garbled = _in_either_text(rows, "\ufffd|Ã[\u00a0-\u00bf]|â€")
    if is_garbled.any():
        file, line = rows.loc[is_garbled, ["file", "line"]].iloc[0]
        log.warn(
            f"Kept {counted(int(is_garbled.sum()), 'text')} with garbled letters, from an earlier save in the wrong "
            f"encoding. The first is on line {line} of {log.cite(file)}.",
            "garbled_texts",
            caution=bool(is_garbled.mean() >= 0.01),
        )


def _check_no_rows_swallowed(rows: pd.DataFrame) -> None:
    """Refuse texts that hold a label beside a separator and a line break, as after a stray quotation mark."""
    classes = rows["label"].unique()
    if pd.api.types.is_float_dtype(rows["label"]) or len(classes) > 100:
        return
    label = "|".join(re.sub(r"([!-/:-@\[-^`{-~])", r"\\\1", name) for name in classes)
    has_rows_inside = _in_either_text(rows, f"[,;|\t](?:{label})\n|\n(?:{label})[;|\t]|\n(?:{label}),[^ 0-9]")
    if has_rows_inside.any():
        file, line = rows.loc[has_rows_inside, ["file", "line"]].iloc[0]
        raise InputError(
            f"Line {line} of {file} starts a text that seems to hold other rows, as after a stray quotation mark. "
            "Remove that mark, or set the option quoting to csv if it is one text."
        )


def _in_either_text(rows: pd.DataFrame, pattern: str) -> np.ndarray:
    return np.logical_or.reduce([matches(rows[side], pattern) for side in ("text", "text_b") if side in rows])
