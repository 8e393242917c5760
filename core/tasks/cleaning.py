"""Rows as they were written to a task: drop the unusable ones, settle the labels, and complete the splits."""

import re

import numpy as np
import pandas as pd

from core.errors import InputError
from core.tasks import limits
from core.tasks.formats.lists import as_list
from core.tasks.formats.table import matches
from core.tasks.label_sets import label_sets
from core.tasks.labels import parse_labels, parse_tags
from core.tasks.options import ReadOptions
from core.tasks.reading import Log, counted, listed
from core.tasks.splits import complete_splits, linked_groups, vector_numbers
from core.tasks.task import LABEL_SET, Task, in_words


def clean_task(
    name: str,
    rows: pd.DataFrame,
    vectors: np.ndarray | None,
    column: str,
    options: ReadOptions,
    log: Log,
    *,
    are_tags: bool = False,
) -> Task:
    """`rows` has a task's columns, `file` and `line`, and "" where no split is given. `column` held the labels.

    Tags are taken exactly as they are written.
    """
    limits.check_rows(len(rows), name)
    rows = _without_placeholder_labels(rows, log)
    if "text_b" in rows:
        rows = _drop(rows, (rows["text"] == "") | (rows["text_b"] == ""), "a text missing", log)
    elif "text" in rows:
        rows = _drop(rows, rows["text"] == "", "no text", log)
    if "text" in rows and "start" not in rows:
        rows = _drop(rows, _is_total(rows), "a spreadsheet's total", log)
    if "start" in rows:
        rows = _drop(rows, rows["start"] >= rows["end"], "a span that marks no characters", log)
    are_scores = options.label_type == "scores" or (
        are_tags and not options.label_type and _are_fractions(rows["label"])
    )
    rows = _with_labels(rows, column, options, log, are_tags and not are_scores)
    rows = _drop(rows, rows["split"].isna(), "no split", log)
    _check_variety(rows["label"], name, column)
    _check_labels_agree(rows)
    _warn_of_damage(rows, log)

    vectors = vectors if vectors is None or len(rows) == len(vectors) else vectors[rows.index]
    rows = rows.drop(columns=["file", "line"]).reset_index(drop=True)
    groups = None if vectors is None else linked_groups(vector_numbers(vectors))[0]
    splits, warnings = complete_splits(rows, seed=options.split_seed or 0, groups=groups)
    log.warnings += warnings
    return Task(name, rows.assign(split=pd.array(splits, dtype="str")), vectors)


def _are_fractions(tags: pd.Series) -> bool:
    return bool(tags.head(1000).str.fullmatch(r"-?\d*\.\d*[1-9]\d*(e-?\d+)?").mean() > 0.5)


def _with_labels(rows: pd.DataFrame, column: str, options: ReadOptions, log: Log, are_tags: bool) -> pd.DataFrame:
    cells = rows["label"]
    if not are_tags and (sets := label_sets(cells, column, options, log)) is not None:
        if options.label_type == "multilabel" or sets.dropna().map(len).max() > 1:
            rows, sets = _drop(rows, sets.isna(), "no usable label", log), sets.dropna()
            written = {"label": sets.map(in_words), LABEL_SET: sets.map(lambda own: as_list(list(own)))}
            return rows.assign(**{name: each.astype("str") for name, each in written.items()})
        cells = sets.map(lambda own: own[0] if own else "").astype("str")
    labels = parse_tags(cells, column, options) if are_tags else parse_labels(cells, column, options, log)
    return _drop(rows, labels.isna(), "no usable label", log).assign(label=labels.dropna())


def _drop(rows: pd.DataFrame, unusable: pd.Series, reason: str, log: Log) -> pd.DataFrame:
    if not unusable.any():
        return rows
    content = [column for column in ("label", "text", "text_b") if column in rows]
    for file, line, *cells in rows.loc[unusable, ["file", "line", *content]].itertuples(index=False):
        log.drop(file, line, reason, " | ".join(str(cell) for cell in cells if cell != ""))
    return rows[~unusable]


def _is_total(rows: pd.DataFrame) -> pd.Series:
    """A last row such as "Total, 1234", which would pass for a text with an outlying score."""
    last = rows.tail(1)
    says_total = last["text"].str.fullmatch(r"(?i)(grand )?(totals?|sum|average|mean):?")
    is_total = says_total & ~last["label"].isin(rows["label"].iloc[:-1].unique()) if says_total.any() else says_total
    return is_total.reindex(rows.index, fill_value=False)


def _without_placeholder_labels(rows: pd.DataFrame, log: Log) -> pd.DataFrame:
    """Test sets with hidden labels come with an empty cell, a -1 or a "?" on every row."""
    in_test = (rows["split"] == "test").to_numpy()
    labels = rows.loc[in_test, "label"].str.strip().unique()
    if len(labels) != 1 or in_test.all():
        return rows
    label, count = labels[0], counted(int(in_test.sum()), "row")
    elsewhere = (rows.loc[~in_test, "label"].str.strip() == label).mean()
    if not label or (elsewhere < 0.02 and (in_test.sum() >= 20 or re.fullmatch(r"-1(\.0+)?|[-?_]|hidden", label))):
        placeholder = f" (each is '{label}')" if label else ""
        log.warn(f"The test split has no labels{placeholder}, so its {count} cannot be used.")
        return rows[~in_test]
    if in_test.sum() >= 20:
        log.warn(f"Every test row has the label '{label}'. If that is a placeholder, leave the test rows out.")
    return rows


def _check_variety(labels: pd.Series, name: str, column: str) -> None:
    if labels.empty:
        raise InputError(f"No row of {name} has both a text and a label. Fill the column '{column}', or choose others.")
    if labels.nunique() < 2:
        raise InputError(
            f"{name} has only one class: every label in the column '{column}' is {listed(labels[:1])}. "
            "Add rows of another class, or choose another column with the option label."
        )


def _check_labels_agree(rows: pd.DataFrame) -> None:
    """Names in one file and numbers in another would pass for more classes, on which every probe fails."""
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


def _warn_of_damage(rows: pd.DataFrame, log: Log) -> None:
    """Damage that leaves a well-formed table, and so shows only in the texts."""
    if "text" not in rows or "start" in rows:
        return
    signs = {"garbled letters, from an earlier save in the wrong encoding": "\ufffd|Ã[\u00a0-\u00bf]|â€"}
    classes = rows["label"].unique()
    if not pd.api.types.is_float_dtype(rows["label"]) and len(classes) <= 100:
        label = "|".join(re.sub(r"([!-/:-@\[-^`{-~])", r"\\\1", name) for name in classes)
        swallowed = f"[,;|\t](?:{label})\n|\n(?:{label})[;|\t]|\n(?:{label}),[^ 0-9]"
        signs["what looks like other rows inside, as after a stray quotation mark"] = swallowed
    if not _in_either_text(rows, "|".join(signs.values())).any():
        return
    for what, pattern in signs.items():
        if (found := _in_either_text(rows, pattern)).any():
            file, line = rows.loc[found, ["file", "line"]].iloc[0]
            log.warn(f"Kept {counted(int(found.sum()), 'text')} with {what}. The first is on line {line} of {file}.")


def _in_either_text(rows: pd.DataFrame, pattern: str) -> np.ndarray:
    return np.logical_or.reduce([matches(rows[side], pattern) for side in ("text", "text_b") if side in rows])
