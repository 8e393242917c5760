"""From the rows of a table to stories."""

import re
from dataclasses import replace
from itertools import islice
from statistics import fmean, mean

from core.stories.columns import HELD_BACK_FLAGS, RIGHT_ENDING, Layout, columns_by_key, list_in, ratings_in, score_in
from core.stories.story import Story
from core.stories.text import sentences_of, spelling_key
from core.tasks.formats.table import Table
from core.tasks.reading import Log, counted

_TRUE = ("true", "1", "1.0", "yes")
_CLOZE_ENDINGS = {"1": "randomfifthsentencequiz1", "2": "randomfifthsentencequiz2"}
_CLOSING_MARKS = re.compile(r"""^[\s,;:.!?…]*(?:[”’]|''|"(?=\s))?\s*""")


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
    return (_CLOSING_MARKS.sub("", rest), *later)


def stories_in(table: Table, layout: Layout) -> list[Story]:
    """Return a story for each row of a table, with the row's position in the file and its other cells."""
    keys, roles = columns_by_key(table), layout.roles
    metric_names = {column: _metric_name(column, layout.metrics) for column in layout.metrics}
    used = {*roles.values(), *layout.sentences, *layout.ratings, *layout.metrics}
    others = [name for name in table.cells.columns if name not in used]
    flags = [keys[flag] for flag in HELD_BACK_FLAGS if flag in keys]
    stories = []
    for position, row in zip(table.positions().tolist(), table.cells.to_dict("records"), strict=True):
        cells = {role: row[column] if column else "" for role, column in roles.items()}
        sentences = _from_columns(row, layout.sentences, keys) if layout.sentences else _sentences(cells["story"])
        context = " ".join(list_in(cells["context"]) or [cells["context"]])
        ratings = tuple(rating for column in layout.ratings for rating in ratings_in(row[column]) or ())
        scores = {name: score_in(row[column]) for column, name in metric_names.items()}
        story = replace(
            story_from(sentences, context, _sentences(cells["reference"])),
            generator=cells["generator"].strip(),
            rating=fmean(ratings) if ratings else None,
            ratings=ratings,
            errors=tuple(list_in(cells["errors"]) or [cells["errors"].strip()]) if roles["errors"] else (),
            scores={name: score for name, score in scores.items() if score is not None},
            held_back=any(row[flag].strip().lower() in _TRUE for flag in flags),
            row=position,
            other_cells={name: row[name] for name in others},
        )
        stories.append(story)
    return stories


def _from_columns(row: dict[str, str], columns: list[str], keys: dict[str, str]) -> tuple[str, ...]:
    """Return a story that has a column for each sentence, as in ROCStories.

    Story Cloze adds the right of two endings.
    """
    ending = _CLOZE_ENDINGS.get(row[keys[RIGHT_ENDING]].strip(), "") if RIGHT_ENDING in keys else ""
    names = [*columns, keys[ending]] if ending in keys else columns
    return tuple(" ".join(row[name].split()) for name in names if row[name].strip())


def _sentences(cell: str) -> tuple[str, ...]:
    """Return the sentences of a cell, which holds a text or a list of sentences."""
    items = list_in(cell)
    return sentences_of(cell) if items is None else tuple(filter(None, items))


def _metric_name(column: str, metrics: list[str]) -> str:
    """Shorten a nested column such as published_scores.bleu to its last part, unless another column has that too."""
    short = column.rpartition("scores.")[2]
    return short if sum(each.rpartition("scores.")[2] == short for each in metrics) == 1 else column


def with_raters_merged(stories: list[Story], file: str, log: Log) -> list[Story]:
    """Merge the rated rows that hold the same story by the same generator, as in a file with a row for each rater."""
    copies: dict[object, list[Story]] = {}
    for story in stories:
        text = "".join(filter(str.isalnum, spelling_key("".join([story.context, *story.sentences]))))
        copies.setdefault((text, spelling_key(story.generator)) if story.is_whole else story.row, []).append(story)
    merged, repeated = [], []
    for rows in copies.values():
        if len(rows) > 1 and any(story.ratings for story in rows):
            merged.append(_merged(rows))
            repeated.append(len(rows))
        else:
            merged += rows
    if repeated:
        log.note(
            f"In {log.cite(file)}, {sum(repeated):,} rows rate the same {counted(len(repeated), 'story', 'stories')}. "
            "Each story counts once, with its mean rating and under its first row.",
            "raters_merged",
        )
    return merged


def _merged(rows: list[Story]) -> Story:
    """Make one story of its rows. Numbers are averaged, and other cells that differ are joined."""
    ratings = tuple(rating for story in rows for rating in story.ratings)
    metrics = dict.fromkeys(name for story in rows for name in story.scores)
    return replace(
        rows[0],
        reference=next((story.reference for story in rows if story.reference), ()),
        rating=fmean(ratings),
        ratings=ratings,
        errors=tuple(error for story in rows for error in story.errors),
        scores={name: mean(story.scores[name] for story in rows if name in story.scores) for name in metrics},
        held_back=any(story.held_back for story in rows),
        other_cells={
            name: "; ".join(dict.fromkeys(story.other_cells[name] for story in rows if story.other_cells[name]))
            for name in rows[0].other_cells
        },
    )
