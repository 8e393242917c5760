"""A table to stories: which column is what, and what its cells hold."""

import json
import re
from itertools import islice
from statistics import fmean
from typing import NamedTuple

import pandas as pd

from core.errors import InputError
from core.stories.story import Story, StoryColumns
from core.stories.text import sentences_of
from core.tasks.columns import find_column, is_identifier
from core.tasks.formats.table import Table, as_number, heading_key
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
    "rating": ("rating", "meanrating", "humanrating", "humanscore", "ratings"),
    "errors": ("errortypes", "errortype", "errors"),
}
SENTENCE_HEADING = re.compile(r"(?:input)?sent(?:ence)?(\d+)")
_RATER_HEADING = re.compile(r"(?:rating|rater)\d+")
_SETTING = re.compile(
    r"temp(erature)?|top[kp]|[kp]|(random)?seed|(num|n)?beams?(size|width)?|\w*penalty|steps?|epochs?|checkpoint|year|"
    r"(num|n|max|min)?(new)?(len(gth)?|tokens|words|chars|sentences)|(word|token)count|(time)?stamp|time|seconds"
)
_LIKE_A_RATING = re.compile(r"(mean|avg|average|overall|human)?(scores?|quality|coherence|grade|stars|overall|label)")
NONE = "none"
_FLAGS = ("isratedreference", "promptisrated")
_SET = ("true", "1", "1.0", "yes")
_CLOZE_ENDINGS = {"1": "randomfifthsentencequiz1", "2": "randomfifthsentencequiz2"}
_MOST_ODD_SHARE = 0.1
_LIKE_A_NUMBER = re.compile(r"[-−+(\s]*\d[\d.,\s]*\D{0,6}")
_MISSING = ("", "na", "n/a", "nan", "null", "none", "-", "#n/a")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")

Row = dict[str, str]


def story_from(sentences: tuple[str, ...], context: str = "", reference: tuple[str, ...] = ()) -> Story:
    """Make a story. Without a context, its first sentence becomes that."""
    if context := " ".join(context.split()):
        return Story(context, _after_context(sentences, context), _after_context(reference, context))
    if not sentences:
        return Story(reference=reference)
    return Story(sentences[0], sentences[1:], _after_context(reference, sentences[0]))


def _after_context(sentences: tuple[str, ...], context: str) -> tuple[str, ...]:
    """Remove the context from the start of a text that opens with it, whatever its case, spacing or punctuation.

    Many generators return their prompt with what they wrote. A second copy of it stays, and counts as repetition.
    """
    text, letters = "\n".join(sentences), re.findall(r"\w", context)
    opening = list(islice(re.finditer(r"\w", text), len(letters)))
    if not letters or [each[0].casefold() for each in opening] != [each.casefold() for each in letters]:
        return sentences
    rest, *later = text[opening[-1].end() :].split("\n")
    if not re.search(r"\w", rest):
        return tuple(later)
    # The sentence goes on. "Tom ran home." does not open with the context "Tom ran.", nor "Catch it." with "Cat".
    is_whole_sentence = re.search(r"[.!?…]\W*$", context)
    if not re.match(r"\W*[.!?…]" if is_whole_sentence else r"[^\w'’-]", rest):
        return sentences
    return (rest.lstrip(" ,;:.!?…"), *later)


class Layout(NamedTuple):
    """How a table is read."""

    roles: dict[str, str | None]
    parts: list[str]
    """The columns of a story that has one for each sentence."""
    rated: list[str]
    metrics: list[str]


def layout_of(table: Table, given: StoryColumns, log: Log) -> Layout:
    cells, keys = table.cells, _by_key(table)
    roles = {role: next((keys[key] for key in known if key in keys), None) for role, known in HEADINGS.items()}
    named = {role: name for role, name in given if role in roles and name is not None}
    refused = {role for role, name in named.items() if name == NONE and NONE not in keys and role != "story"}
    found = {role: None if role in refused else find_column(table, name, role) for role, name in named.items()}
    roles = {role: None if name in found.values() else name for role, name in roles.items()} | found
    numbered = sorted((int(match[1]), name) for key, name in keys.items() if (match := SENTENCE_HEADING.fullmatch(key)))
    parts = [name for _, name in numbered] if len(numbered) > 1 and not given.story else []
    if not parts and not roles["story"]:
        roles["story"] = _longest_text(table, set(roles.values()), log)
    raters = [name for key, name in keys.items() if _RATER_HEADING.fullmatch(key)]
    rated = [roles["rating"]] if roles["rating"] else [] if "rating" in refused else raters
    if given.metrics is not None:
        names = [] if given.metrics == NONE else [name.strip() for name in given.metrics.split(",")]
        return Layout(roles, parts, rated, [str(find_column(table, name, "metrics")) for name in names if name])
    taken = {*roles.values(), *parts, *raters, *(keys.get(key) for key in (*HEADINGS["rating"], "answerrightending"))}
    others = [name for name in cells.columns if name not in taken and table.has_header]
    numbers = [name for name in others if _is_metric(cells[name], table.name, log)]
    metrics = [name for name in numbers if not _SETTING.fullmatch(heading_key(name.rpartition(".")[2]))]
    if settings := [name for name in numbers if name not in metrics]:
        log.warn(
            f"In {table.name}, {listed(settings)} is not read as a metric. The option metrics names those that are."
        )
    if not rated and (alike := [name for name in metrics if _LIKE_A_RATING.fullmatch(heading_key(name))]):
        log.warn(
            f"The column '{alike[0]}' of {table.name} is read as a metric. If it holds people's ratings, name it with "
            "the option rating."
        )
    return Layout(roles, parts, rated, metrics)


def _by_key(table: Table) -> dict[str, str]:
    return {heading_key(name): name for name in reversed(table.cells.columns)}


def stories_by_line(table: Table, given: StoryColumns, log: Log) -> dict[int, Story]:
    cells, keys, (roles, parts, rated, metrics) = table.cells, _by_key(table), layout_of(table, given, log)
    stories = {}
    for line, row in zip(cells.index, cells.to_dict("records"), strict=True):
        context, story, reference, generator, errors = (
            row.get(roles[role] or "", "") for role in ("context", "story", "reference", "generator", "errors")
        )
        sentences = _in_columns(row, parts, keys) if parts else _sentences(story)
        texts = story_from(sentences, " ".join(_listed(context) or [context]), _sentences(reference))
        ratings = [each for name in rated for each in _ratings(row[name], table.name, log)]
        stories[line] = Story(
            texts.context,
            texts.sentences,
            texts.reference,
            generator=generator.strip(),
            rating=fmean(ratings) if ratings else None,
            errors=tuple(_listed(errors) or ([errors.strip()] if roles["errors"] else [])),
            scores={_metric_name(name, metrics): n for name in metrics if (n := as_number(row[name])) is not None},
            held_back=any(row.get(keys.get(flag, ""), "").strip().lower() in _SET for flag in _FLAGS),
        )
    for name in (*rated, *metrics):
        filled = [cell.strip() for cell in cells[name] if "," in cell]
        if filled and all(map(_THOUSANDS.fullmatch, filled)):
            log.warn(f"In the column '{name}' of {table.name}, the comma of {filled[0]} was read as a decimal mark.")
    return stories


def _longest_text(table: Table, taken: set[str | None], log: Log) -> str:
    words = {name: table.cells[name].str.count(" ").mean() for name in table.cells.columns if name not in taken}
    texts = [name for name, count in words.items() if count >= 3]
    if len(texts) != 1:
        raise InputError(
            f"{table.name} has {counted(len(texts), 'column')} that could hold the story, among "
            f"{listed(table.cells.columns)}. Head one 'story', or several sentence1, sentence2 and so on, "
            "or name it with the option story."
        )
    if len(table.cells.columns) > 1:
        log.warn(f"The column '{texts[0]}' of {table.name} was taken for the stories. The option story names another.")
    return texts[0]


def _in_columns(row: Row, parts: list[str], keys: dict[str, str]) -> tuple[str, ...]:
    """ROCStories has a column a sentence. Story Cloze has two endings and says which is right."""
    ending = _CLOZE_ENDINGS.get(row.get(keys.get("answerrightending", ""), "").strip(), "")
    names = [*parts, keys[ending]] if ending in keys else parts
    return tuple(" ".join(row[name].split()) for name in names if row[name].strip())


def _listed(cell: str) -> list[str] | None:
    if not cell.lstrip().startswith("["):
        return None
    try:
        items = json.loads(cell)
    except (ValueError, RecursionError):
        return None
    return ["" if item is None else " ".join(str(item).split()).encode(errors="replace").decode() for item in items]


def _sentences(cell: str) -> tuple[str, ...]:
    items = _listed(cell)
    return sentences_of(cell) if items is None else tuple(filter(None, items))


def _ratings(cell: str, name: str, log: Log) -> list[float]:
    items = _listed(cell) or re.split(r"[\s;]+|, ", cell.strip(" []"))
    numbers = [as_number(item) for item in items if item.lower() not in _MISSING]
    if None in numbers:
        log.warn(f"Some ratings in {name} are no numbers, and count as missing. Write each as a number such as 3.5.")
        return []
    return [number for number in numbers if number is not None]


def _is_metric(column: pd.Series, file: str, log: Log) -> bool:
    name = str(column.name)
    filled = [cell for cell in column if cell.strip().lower() not in _MISSING]
    is_label = is_identifier(name) or name.isdecimal() or heading_key(name).endswith(("id", "ids")) or name == "row"
    if is_label or heading_key(name) in _FLAGS or not filled:
        return False
    odd = [cell for cell in filled if as_number(cell) is None]
    is_metric = len(odd) < _MOST_ODD_SHARE * len(filled)
    if odd and (is_metric or 2 * sum(bool(_LIKE_A_NUMBER.fullmatch(cell)) for cell in filled) >= len(filled)):
        outcome = "Such cells count as missing" if is_metric else "It is not read as a metric"
        log.warn(f"The column '{name}' of {file} has '{odd[0][:20]}'. {outcome}. Write plain numbers such as -1200.5.")
    return is_metric


def _metric_name(column: str, metrics: list[str]) -> str:
    """published_scores.bleu goes by its last part, unless another column does."""
    short = column.rpartition("scores.")[2]
    return short if sum(each.rpartition("scores.")[2] == short for each in metrics) == 1 else column
