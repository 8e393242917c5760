"""Stories as marked-up text: sentence by sentence, and beside their spoiled copies."""

import html
from typing import Any

import pandas as pd
import streamlit as st

from core.figures.view import View
from core.stories.findings import other_columns, rows_of
from core.stories.tabs import chosen_set
from pages.components.frame import plain

_STYLE = """<style>
.story {width: 100%; border-collapse: collapse; table-layout: fixed; font-size: 0.95rem; overflow-wrap: anywhere}
.story th, .story td {padding: 0.45rem 0.7rem; text-align: left; vertical-align: top}
.story tr {border-bottom: 1px solid rgba(138, 143, 152, 0.3)}
.story th {font-weight: 600; font-size: 0.875rem}
.story .faint {opacity: 0.6}
.story del, .story ins {border-radius: 3px; padding: 0 2px}
.story del {background: rgba(0, 114, 178, 0.25); text-decoration: none}
.story ins {background: rgba(213, 94, 0, 0.3)}
</style>"""


def _grid(titles: list[str], rows: list[list[str]], widths: list[int]) -> None:
    """Draw a table with these widths in percent. Its cells are HTML, which the caller has escaped."""
    head = "".join(f'<th style="width: {width}%">{title}</th>' for title, width in zip(titles, widths, strict=True))
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    st.html(f'{_STYLE}<table class="story"><tr>{head}</tr>{body}</table>')


def _faint(text: str) -> str:
    return f'<span class="faint">{text}</span>'


def _odds(score: float) -> float:
    """Return a score as odds, which still tell scores apart where all are near 0 or 1."""
    return max(score, 1e-12) / max(1 - score, 1e-12)


def sentence_by_sentence(view: View) -> None:
    """Draw one of the worst stories, with the score that it would get without each of its sentences."""
    if "stories" not in view.tables:
        link = "[starter example](?run=stories-starter&tab=Stories)"
        st.info(f"This result holds figures alone, and none of its texts. The {link} shows some.")
        return
    sentences = rows_of(view.tables, "sentences", chosen_set(view))
    if sentences.empty:
        st.caption("With a UNION scorer, this tab also shows which sentences lower a story's score.")
        return
    st.subheader("Sentence by sentence", anchor=False)
    contexts = sentences[sentences["sentence"] == 0]
    labels = {each.row: f"{each.score:.3f} · row {each.row} · {each.text[:70]}" for each in contexts.itertuples()}
    row = view.pick("row", f"The {len(labels)} stories that score lowest", labels)
    story, other_cells = sentences[sentences["row"] == row], other_columns(view.tables, chosen_set(view)).loc[row]
    if len(other_cells):
        st.caption(plain(" · ".join(f"{column}: {cell[:60]}" for column, cell in other_cells.items())))
    titles = [f"The story scores {story['score'].iloc[0]:.3f}", "Score without it", "The reconstruction head reads"]
    cells = [_sentence_cells(sentence, story["score_without"].max()) for sentence in story.itertuples()]
    caption = (
        "The sentences are as the scorer reads them. The marked one lowers the score most. Leaving a sentence out "
        "leaves a gap too, so compare the sentences with each other."
    )
    if story["rebuilt"].any():
        _grid(titles, cells, [42, 20, 38])
        caption += " The head guesses word by word: it points at what looks wrong, and is no editor."
    else:
        _grid(titles[:2], [each[:2] for each in cells], [75, 25])
    st.caption(caption)


def _sentence_cells(sentence: Any, highest_without: float) -> list[str]:
    """Return a sentence, the story's score without it, and its reconstruction, as HTML."""
    text = html.escape(sentence.text)
    if sentence.sentence == 0:
        return [text, _faint("context"), ""]
    without = "–"
    if pd.notna(sentence.score_without):
        without = f"{sentence.score_without:.3f}, odds ×{_odds(sentence.score_without) / _odds(sentence.score):.2f}"
    if sentence.score < sentence.score_without == highest_without:
        text, without = f"<ins>{text}</ins>", f"<b>{without}</b>"
    is_same = sentence.rebuilt.lower().split() == sentence.text.lower().split()
    return [text, without, _faint("the same") if is_same else html.escape(sentence.rebuilt)]


def spoiled_copies(view: View) -> None:
    """Draw a story beside a spoiled copy, with the changed words marked."""
    if "spoiled" not in view.tables:
        return
    st.subheader("What a scorer learns from", anchor=False)
    copies = view.tables["spoiled"]
    story = view.pick("story", "Story", {number: str(number + 1) for number in copies["story"].tolist()})
    copies = copies[copies["story"] == story]
    techniques = {each: "A mix" if each == "any" else each.title() for each in copies["asked"]}
    copy = copies[copies["asked"] == view.pick("spoiled", "Spoiled by", techniques, widget="buttons")]
    cells = [
        [_marked(pieces, "original", "del"), _marked(pieces, "copy", "ins")] for _, pieces in copy.groupby("sentence")
    ]
    _grid(["The original", f"Spoiled by {html.escape(copy['techniques'].iloc[0])}"], cells, [50, 50])
    st.caption("Both are as the scorer reads them. The context stays as it is, and every epoch draws new copies.")


def _marked(pieces: pd.DataFrame, side: str, tag: str) -> str:
    """Join the pieces of one side of a sentence as HTML, with the changed ones inside `tag`."""
    text = ""
    for piece, changed in zip(pieces[side], pieces["changed"], strict=True):
        if piece:
            space = "" if piece.startswith((*".,!?;:'", "n't")) else " "
            text += space + (f"<{tag}>{html.escape(piece)}</{tag}>" if changed else html.escape(piece))
    return text
