"""A set of stories as tables: what its file holds, and which of its rows a metric can score."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Frozen, Tables
from core.stories.directions import direction_of
from core.stories.overlap import hashes_of_set, linked_groups
from core.stories.store import StoriesRef
from core.stories.story import Story
from core.tasks import annotators
from core.tasks.reading import listed
from core.warnings import warn

FROM_FILE = "file:"
"""The start of the name of a metric whose scores are a column of the user's file."""
GROUP_COLUMNS = ("text_group", "context_group")
"""These number the copies of one story, and the stories that are linked by a copy or a shared context."""
STORY_COLUMNS = ("set", "row", "context", "story", "generator", "rating")
"""The columns that the table `stories` always has. Any others come from the user's file."""
_MOST_LISTED_ROWS = 8


class SetJob(Frozen):
    """A set of stories, and what the user has said about the directions of its metrics."""

    stories: StoriesRef
    lower_is_better: tuple[str, ...] = ()
    higher_is_better: tuple[str, ...] = ()


def describe_set(job: SetJob) -> Tables:
    """Return what a file holds: its stories, the scores of other metrics, the raters' errors, and their counts."""
    ref = job.stories
    by_row, hashes = ref.by_row(), hashes_of_set(ref)
    stories = by_row.values()
    frame = pd.DataFrame(
        {
            "set": ref.name,
            "row": list(by_row),
            "context": [story.context for story in stories],
            "story": [" ".join(story.sentences) for story in stories],
            "generator": [story.generator for story in stories],
            # A row with a rating and no text may be a spreadsheet's total.
            "rating": np.array([story.rating if story.context else None for story in stories], dtype=float),
            "text_group": linked_groups([each.text for each in hashes]),
            "context_group": linked_groups([{each.context, *each.text} if each.text else () for each in hashes]),
        }
    )
    other_cells = pd.DataFrame([story.other_cells for story in stories], dtype="str")
    errors = [
        (ref.name, row, error, story.errors.count(error) / len(story.errors))
        for row, story in by_row.items()
        for error in dict.fromkeys(story.errors)
    ]
    unrated = frame["row"][frame["rating"].isna()].tolist()
    if 0 < len(unrated) < len(frame):
        message = f"{ref.name}: correlations leave out {rows_in_words(unrated)}, for want of a rating."
        warn(message, "unrated_stories", caution=False, about=ref.name)
    counts = {
        "set": ref.name,
        "stories": len(frame),
        "rated": len(frame) - len(unrated),
        "generators": frame["generator"].replace("", None).nunique(),
        **_rater_agreement([story.ratings for story in stories if story.context and story.ratings]),
    }
    return {
        "sets": pd.DataFrame([counts]),
        "stories": with_columns(frame, other_cells),
        "file_scores": _file_scores(job),
        "named_errors": pd.DataFrame(errors, columns=["set", "row", "error", "share"]),
    }


def with_columns(table: pd.DataFrame, added: pd.DataFrame) -> pd.DataFrame:
    """Append the user's columns to a table of the same rows. A name that the table has already gets " (file)"."""
    table = table.copy()
    for name, cells in added.items():
        heading = str(name)
        while heading in table:
            heading += " (file)"
        table[heading] = cells.array
    return table


def _rater_agreement(ratings: Sequence[tuple[float, ...]]) -> dict[str, float]:
    """Return the mean number of ratings of a story, and Krippendorff's alpha for interval data."""
    if all(len(each) < 2 for each in ratings):
        return {"raters": np.nan, "alpha": np.nan}
    answers = pd.DataFrame(
        [(story, rater, float(rating)) for story, each in enumerate(ratings) for rater, rating in enumerate(each)]
    )
    alpha = annotators.agreement(answers[0], answers[1], answers[2], ties=0).alpha
    return {"raters": len(answers) / len(ratings), "alpha": np.nan if alpha is None else alpha}


def _file_scores(job: SetJob) -> pd.DataFrame:
    """Return the scores that the file brings. Those for which lower is better are negated, and named `minus_...`."""
    name, stories = job.stories.name, job.stories.by_row()
    columns = dict.fromkeys(column for story in stories.values() for column in story.scores)
    directions = {column: direction_of(column, job.lower_is_better, job.higher_is_better) for column in columns}
    if unknown := [column for column, direction in directions.items() if not direction]:
        warn(
            f"{name}: no generator is ranked by {listed(unknown)}, and no metric is compared with that, since its "
            "direction is not known. Say whether higher is better or lower is better, with the option of that name.",
            "unknown_direction",
            about=name,
            cites=listed(unknown),
        )
    rows = [
        (name, row, f"{FROM_FILE}minus_{column}", -score, True)
        if directions[column] < 0
        else (name, row, FROM_FILE + column, score, directions[column] > 0)
        for row, story in stories.items()
        for column, score in story.scores.items()
    ]
    return pd.DataFrame(rows, columns=["set", "row", "metric", "score", "has_direction"])


def rows_in_words(rows: Sequence[int]) -> str:
    """Name the first few rows for a message, as in "rows 3, 7"."""
    words = f"{'row' if len(rows) == 1 else 'rows'} {listed(rows, most=_MOST_LISTED_ROWS, quote=False)}"
    return f"{words} ({len(rows):,} in all)" if len(rows) > _MOST_LISTED_ROWS else words


def scorable_stories(ref: StoriesRef) -> dict[int, Story]:
    """Return the stories that have a context and a continuation, by row, and say which rows have not."""
    stories = ref.by_row()
    empty = [row for row, story in stories.items() if not story.context]
    short = [row for row, story in stories.items() if story.context and not story.sentences]
    for rows, kind, cause in (
        (empty, "empty_stories", "there is no story"),
        (short, "short_stories", "a story needs a context, or first sentence, and a sentence after it"),
    ):
        if rows:
            warn(f"{ref.name}: No metric scores {rows_in_words(rows)}: {cause}.", kind, about=ref.name)
    return {row: story for row, story in stories.items() if story.is_whole}


def stories_with_reference(ref: StoriesRef, metrics: str) -> dict[int, Story]:
    """Return the scorable stories that have a reference, by row, and say which rows the named metrics must skip."""
    stories = scorable_stories(ref)
    lacking = [row for row, story in stories.items() if not story.reference]
    if lacking and len(lacking) == len(stories):
        message = f"{ref.name} has no column `reference`, so there are no scores of {metrics}."
        warn(message, "no_references", caution=False, about=ref.name)
    elif lacking:
        message = f"{ref.name}: {metrics} cannot score {rows_in_words(lacking)}, for want of a reference."
        warn(message, "missing_references", about=ref.name)
    return {row: story for row, story in stories.items() if story.reference}


def score_table(ref: StoriesRef, rows: Sequence[int], scores: Mapping[str, Any]) -> pd.DataFrame:
    """Return a table with every story of the set for each metric. Stories that are not in `rows` get no score.

    Args:
        ref: The set of stories.
        rows: The rows that were scored.
        scores: For each metric, its scores in the order of `rows`.
    """
    wide = pd.DataFrame(scores, index=list(rows), dtype=float).reindex(list(ref.by_row()))
    long = wide.rename_axis("row").reset_index().melt("row", var_name="metric", value_name="score")
    return long.assign(set=ref.name)[["set", "row", "metric", "score"]]
