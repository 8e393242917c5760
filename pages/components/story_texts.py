"""Stories as marked-up text: sentence by sentence, and beside their spoiled copies."""

import html

import pandas as pd
import streamlit as st

from core.figures.view import View
from core.stories.findings import rows_of
from core.stories.tabs import chosen_set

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
    """The cells are HTML, escaped by the caller."""
    head = "".join(f'<th style="width: {width}%">{title}</th>' for title, width in zip(titles, widths, strict=True))
    body = "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) + "</tr>" for row in rows)
    st.html(f'{_STYLE}<table class="story"><tr>{head}</tr>{body}</table>')


def _faint(text: str) -> str:
    return f'<span class="faint">{text}</span>'


def _odds(score: float) -> float:
    """They still tell scores apart where all are near 0 or 1."""
    return max(score, 1e-12) / max(1 - score, 1e-12)


def _say_no_texts(what: str, tab: str) -> None:
    link = f"The [starter example](?run=stories-starter&tab={tab}) shows {what}."
    st.info(f"This result holds figures alone, and none of its texts. {link}")


def sentence_by_sentence(view: View) -> None:
    if "stories" not in view.tables:
        _say_no_texts("stories sentence by sentence", "Sentence+by+sentence")
        return
    if (sentences := rows_of(view.tables, "sentences", chosen_set(view))).empty:
        st.caption("With a UNION scorer, this tab shows which sentences lower a story's score.")
        return
    openings = sentences[sentences["sentence"] == 0].set_index("row")
    labels = {row: f"{line['score']:.3f} · row {row} · {line['text'][:70]}" for row, line in openings.iterrows()}
    row = view.pick("row", f"The {len(labels)} stories that score lowest", labels)
    lines = sentences[sentences["row"] == row]
    score, rebuilds = lines["score"].iloc[0], bool(lines["rebuilt"].any())
    rows = []
    for line in lines.itertuples():
        text, gain = html.escape(line.text), line.score_without - score
        without = (
            "–" if pd.isna(gain) else f"{line.score_without:.3f}, odds ×{_odds(line.score_without) / _odds(score):.2f}"
        )
        if gain > 0 and line.score_without == lines["score_without"].max():
            text, without = f"<ins>{text}</ins>", f"<b>{without}</b>"
        is_same = line.rebuilt.lower().split() == line.text.lower().split()
        rebuilt = _faint("the same") if is_same else html.escape(line.rebuilt)
        rows.append([text, *([without, rebuilt] if line.sentence else [_faint("context"), ""])][: 2 + rebuilds])
    titles = [f"The story scores {score:.3f}", "Score without it", *["The reconstruction head reads"] * rebuilds]
    _grid(titles, rows, [42, 20, 38] if rebuilds else [75, 25])
    st.caption(
        "The sentences are as the scorer reads them. The marked one lowers the score most. Leaving a sentence out "
        "leaves a gap too, so compare the sentences with each other."
        + " The head guesses word by word: it points at what looks wrong, and is no editor."
        * rebuilds
    )


def spoiled_copies(view: View) -> None:
    if (spoiled := view.tables.get("spoiled")) is None:
        _say_no_texts("stories beside their spoiled copies", "Spoiled+copies")
        return
    spoiled = spoiled[
        spoiled["story"] == view.pick("story", "Story", {n: str(n + 1) for n in spoiled["story"].tolist()})
    ]
    kinds = {kind: "A mix" if kind == "any" else kind.title() for kind in spoiled["asked"]}
    asked = view.pick("spoiled", "Spoiled by", kinds, widget="buttons")
    lines = spoiled[spoiled["asked"] == asked]
    rows = [[_marked(own, "original", "del"), _marked(own, "copy", "ins")] for _, own in lines.groupby("sentence")]
    _grid(["The original", f"Spoiled by {html.escape(lines['techniques'].iloc[0])}"], rows, [50, 50])
    st.caption("Both are as the scorer reads them. The context stays as it is, and every epoch draws new copies.")


def _marked(pieces: pd.DataFrame, side: str, tag: str) -> str:
    text = ""
    for piece, changed in zip(pieces[side], pieces["changed"], strict=True):
        if piece:
            space = "" if piece.startswith((*".,!?;:'", "n't")) else " "
            text += space + (f"<{tag}>{html.escape(piece)}</{tag}>" if changed else html.escape(piece))
    return text
