"""Which column of a table holds the story, its context, its reference, its generator, ratings and other metrics."""

import json
import re
from typing import NamedTuple

import pandas as pd

from core.errors import InputError
from core.stories.story import StoryColumns
from core.tasks.formats.headings import find_column, is_identifier
from core.tasks.formats.table import Table, as_number, heading_key, too_many
from core.tasks.reading import Log, counted, listed

HEADINGS = {
    "story": (
        "story",
        "stories",
        "storytext",
        "text",
        "continuation",
        "generation",
        "generated",
        "completion",
        "output",
    ),
    "context": ("context", "prompt", "leadingcontext", "beginning"),
    "reference": ("reference", "references", "ref", "human", "gold"),
    "generator": ("generator", "model", "modelname"),
    "rating": ("rating", "meanrating", "humanrating", "humanscore", "ratings", "human"),
    "errors": ("errortypes", "errortype", "errors"),
}
"""The headings by which each role is recognised, as `heading_key` writes them. The cells must suit the role too."""
NONE = "none"
"""What an option says of a role that no column has."""
HELD_BACK_FLAGS = ("isratedreference", "promptisrated")
RIGHT_ENDING = "answerrightending"
_SENTENCE_HEADING = re.compile(r"(?:input)?sent(?:ence)?(\d+)")
_RATER_HEADING = re.compile(r"(?:rating|rater|human|annotator)\d+")
_NO_METRIC_HEADING = re.compile(r"\d+|row|\w*ids?|rater|worker|annotator|judge|participant|user")
_SETTING_HEADING = re.compile(
    r"temp(erature)?|top[kp]|[kp]|(random)?seed|(num|n)?beams?(size|width)?|\w*penalty|steps?|epochs?|checkpoint|year|"
    r"(num|n|max|min)?(new)?(len(gth)?|tokens|words|chars|sentences)|(word|token)count|(time)?stamp|time|seconds"
)
_LIKE_A_RATING = re.compile(r"(mean|avg|average|overall|human)?(scores?|quality|coherence|grade|stars|overall|label)")
_LIKE_A_NUMBER = re.compile(r"[-−+(\s]*\d[\d.,\s]*\D{0,6}")
_MAYBE_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")
_GROUPED_DIGITS = re.compile(r"[-−]?[1-9]\d{0,2}([,.\s])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_MISSING = ("", "na", "n/a", "nan", "null", "none", "-", "#n/a")
_MOST_UNREADABLE_SHARE = 0.1
_SAMPLE_CELLS = 200


class Layout(NamedTuple):
    """The columns of a table of stories, by what they hold."""

    roles: dict[str, str | None]
    """The column, if any, of each role in `HEADINGS`."""
    sentences: list[str]
    """The columns of a story that has one for each sentence."""
    ratings: list[str]
    metrics: list[str]


def columns_by_key(table: Table) -> dict[str, str]:
    """Return each heading by its `heading_key`. Of two that share a key, the first counts."""
    return {heading_key(name): name for name in reversed(table.cells.columns)}


def list_in(cell: str) -> list[str] | None:
    """Return the items of a cell that holds a JSON list, or None for any other cell."""
    if not cell.lstrip().startswith("["):
        return None
    try:
        items = json.loads(cell)
    except (ValueError, RecursionError):
        return None
    return ["" if item is None else " ".join(str(item).split()).encode(errors="replace").decode() for item in items]


def ratings_in(cell: str) -> list[float] | None:
    """Return the one or more ratings in a cell, or None if it holds something else."""
    items = list_in(cell) or re.split(r"[\s;]+|, ", cell.strip(" []"))
    numbers = [as_number(item) for item in items if item.lower() not in _MISSING]
    return None if None in numbers else [number for number in numbers if number is not None]


def score_in(cell: str) -> float | None:
    """Return the number in a cell. Its thousands may be marked where that cannot be misread, as in 1,200.5."""
    if grouped := _GROUPED_DIGITS.fullmatch(cell.strip()):
        return as_number(cell.strip().replace(grouped[1], ""))
    return as_number(cell)


def _filled(column: pd.Series) -> list[str]:
    return [cell for cell in column.str.strip() if cell.lower() not in _MISSING]


def _suits(role: str, column: pd.Series) -> bool:
    """Tell whether a column's cells suit the role that its heading suggests: `human` may head texts or ratings."""
    cells = _filled(column)[:_SAMPLE_CELLS]
    if not cells or role in ("generator", "errors"):
        return True
    texts = [cell for cell in cells if ratings_in(cell) is None]
    if role == "rating":
        return len(texts) <= len(cells) / 2 if heading_key(str(column.name)) == "human" else len(texts) < len(cells)
    if role == "reference":
        texts = [cell for cell in texts if " " in cell]
    return len(texts) >= len(cells) / 2


def layout_of(table: Table, given: StoryColumns, log: Log) -> Layout:
    """Find the role of each column, from the user's options and otherwise from its heading and its cells."""
    cells, keys = table.cells, columns_by_key(table)
    roles = {
        role: next((keys[key] for key in headings if key in keys and _suits(role, cells[keys[key]])), None)
        for role, headings in HEADINGS.items()
    }
    named: dict[str, str | None] = {}
    for role, name in given:
        if role in roles and name is not None:
            is_absent = name == NONE and NONE not in keys and role != "story"
            named[role] = None if is_absent else find_column(table, name, role)
    roles = {role: None if name in named.values() else name for role, name in roles.items()} | named

    numbered = {int(match[1]): name for key, name in keys.items() if (match := _SENTENCE_HEADING.fullmatch(key))}
    sentences = [numbered[number] for number in sorted(numbered)] if len(numbered) > 1 and not given.story else []
    if not sentences and not roles["story"]:
        roles["story"] = _only_prose_column(table, set(roles.values()), log)

    raters = [name for key, name in keys.items() if _RATER_HEADING.fullmatch(key) and _suits("rating", cells[name])]
    ratings = [roles["rating"]] if roles["rating"] else []
    if not ratings and "rating" not in named:
        ratings = raters
    for name in ratings:
        _check_ratings(table, name, log)
    if not ratings and "rating" not in named and "rating" in keys:
        log.warn(
            f"The column {log.quote(keys['rating'])} of {log.cite(table.name)} holds no numbers, so the stories count "
            "as unrated. Write each rating as a number such as 3.5.",
            "unreadable_ratings",
        )

    if given.metrics is None:
        taken = {*roles.values(), *sentences, *raters, *(keys.get(key) for key in (*HEADINGS["rating"], RIGHT_ENDING))}
        metrics = _inferred_metrics(table, taken, log, is_rated=bool(ratings))
    else:
        names = [] if given.metrics == NONE else [name.strip() for name in given.metrics.split(",")]
        metrics = [str(find_column(table, name, "metrics")) for name in names if name]
    return Layout(roles, sentences, ratings, [name for name in metrics if _has_clear_commas(table, name, log)])


def _only_prose_column(table: Table, taken: set[str | None], log: Log) -> str:
    """Return the one column that could hold the stories, or ask which it is."""
    spaces = {name: table.cells[name].str.count(" ").mean() for name in table.cells.columns if name not in taken}
    prose = [name for name, count in spaces.items() if count >= 3]
    if len(prose) != 1:
        raise InputError(
            f"{table.name} has {counted(len(prose), 'column')} that could hold the story, among "
            f"{listed(table.cells.columns)}. Head one 'story', or several sentence1, sentence2 and so on, "
            "or name it with the option story."
        )
    if len(table.cells.columns) > 1:
        log.note(
            f"The stories of {log.cite(table.name)} are read from {log.quote(prose[0])}, its only column of prose. "
            "The option story names another.",
            "column_inferred",
        )
    return prose[0]


def _check_ratings(table: Table, name: str, log: Log) -> None:
    """Refuse a column in which many ratings are no numbers, since those are seldom missing at random."""
    cells = _filled(table.cells[name])
    unreadable = [cell for cell in cells if ratings_in(cell) is None]
    if too_many(len(unreadable), len(cells)):
        raise InputError(
            f"{len(unreadable):,} ratings in the column '{name}' of {table.name} are no numbers, such as "
            f"{listed(unreadable[:1])}. Write each as a number such as 3.5, or set the option rating to none."
        )
    if unreadable:
        log.note(
            f"Some ratings in {log.cite(table.name)}, such as {log.quote(unreadable[0])}, are no numbers and count as "
            "missing. Write each as a number such as 3.5.",
            "unreadable_ratings",
        )


def _inferred_metrics(table: Table, taken: set[str | None], log: Log, *, is_rated: bool) -> list[str]:
    """Return the columns of numbers that have no other role, and are neither ids nor a generator's settings."""
    others = [name for name in table.cells.columns if name not in taken] if table.has_header else []
    numbers = [name for name in others if _holds_scores(table, name, log)]
    settings = [name for name in numbers if _SETTING_HEADING.fullmatch(heading_key(name.rpartition(".")[2]))]
    if settings:
        log.note(
            f"In {log.cite(table.name)}, {log.quote(*settings)} is not read as a metric. The option metrics names "
            "those that are.",
            "settings_columns",
        )
    metrics = [name for name in numbers if name not in settings]
    like_ratings = [name for name in metrics if _LIKE_A_RATING.fullmatch(heading_key(name))]
    if like_ratings and not is_rated:
        log.note(
            f"The column {log.quote(like_ratings[0])} of {log.cite(table.name)} is read as a metric. If it holds "
            "people's ratings, name it with the option rating.",
            "metric_may_be_rating",
        )
    return metrics


def _holds_scores(table: Table, name: str, log: Log) -> bool:
    """Tell whether a column holds numbers that are no ids, and warn if some of them cannot be read."""
    cells, key = _filled(table.cells[name]), heading_key(name)
    if not cells or is_identifier(name) or _NO_METRIC_HEADING.fullmatch(key) or key in HELD_BACK_FLAGS:
        return False
    unreadable = [cell for cell in cells if score_in(cell) is None]
    is_metric = len(unreadable) < _MOST_UNREADABLE_SHARE * len(cells)
    looks_numeric = sum(bool(_LIKE_A_NUMBER.fullmatch(cell)) for cell in cells) >= len(cells) / 2
    if unreadable and (is_metric or looks_numeric):
        outcome = "Such cells count as missing" if is_metric else "It is not read as a metric"
        log.warn(
            f"The column {log.quote(name)} of {log.cite(table.name)} has {log.quote(unreadable[0][:20])}. {outcome}. "
            "Write plain numbers such as -1200.5.",
            "unreadable_scores",
        )
    return is_metric


def _has_clear_commas(table: Table, name: str, log: Log) -> bool:
    """Tell whether a metric's commas are certainly decimal marks, and warn if they may mark thousands."""
    with_comma = [cell for cell in _filled(table.cells[name]) if "," in cell and as_number(cell) is not None]
    if not (with_comma and all(map(_MAYBE_THOUSANDS.fullmatch, with_comma))):
        return True
    log.warn(
        f"The column {log.quote(name)} of {log.cite(table.name)} is not read as a metric, since the comma in "
        f"{log.quote(with_comma[0])} may mark decimals or thousands. Write plain numbers such as 1.2 or 1200.",
        "ambiguous_commas",
    )
    return False
