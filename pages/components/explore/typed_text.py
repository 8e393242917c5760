"""The box for a sentence on the Explore page, and its answer."""

import html
from functools import partial

import streamlit as st

from core.explore import live
from core.explore.choices import Panel, of_task, points_table
from core.explore.findings import panel_title
from core.explore.selection import short_texts
from core.figures.theme import PALETTE, faded
from core.figures.view import Block, View
from pages.components.explore.canvas import send_marks
from pages.components.live_box import live_box

_MOST_LABELS, _NEAREST_SHOWN = 4, 5
_FOR, _AGAINST = PALETTE[0], PALETTE[3]
_STYLE = f"""
.typed-answer {{font-size: 0.875rem; overflow-wrap: anywhere}}
.typed-answer .outputs {{display: grid; grid-template-columns: fit-content(40%) 1fr 2.6rem; gap: 0 0.6rem}}
.typed-answer .bar {{height: 0.6rem; border-radius: 3px; background: {_FOR}; align-self: center}}
.typed-answer .words {{font-size: 1.05rem; margin: 0.5rem 0 0}}
.typed-answer .words span {{border-radius: 4px; padding: 1px 2px}}
.typed-answer small {{font-size: 0.8rem; opacity: 0.7}}
.typed-answer ol {{margin: 0; font-size: inherit}}
.typed-answer li {{font-size: inherit; margin-block: 0}}
"""
_BOXES = {
    "single": ("Type a sentence",),
    "pair": ("Type a sentence", "And a second one"),
    "word": ("Type a sentence, with one [word] in brackets",),
}


def offer_to_type(view: View, panel: Panel) -> None:
    """Draw the box for a text of the user's own, or say why this map can answer none."""
    obstacle, encoder = live.why_no_answer(view.result, panel), live.encoder_of(view.result, panel)
    if obstacle or not encoder:
        st.caption(obstacle)
        return
    hint = "It is placed on the map, beside its nearest texts."
    if "score" in panel.summary(view.tables):
        hint = "It gets the probe's answer with the words that drove it, a place on the map, and its nearest texts."
    kind = of_task(view.tables, "tasks", panel.task)["kind"].iloc[0]
    live_box(partial(_draw_answer, view, panel), [encoder], labels=_BOXES[kind], hint=hint)


def _draw_answer(view: View, panel: Panel, *texts: str) -> list[Block]:
    """Draw an answer as one piece of HTML, which a browser shows far sooner than charts, and mark it on the map."""
    answer = live.answer(view.result, panel, *texts)
    parts = [_outputs(answer, is_score="label_score" in view.derived(points_table, panel)), _shaded_words(answer)]
    parts.append(_nearest(view, panel, answer))
    st.html(f'<style>{_STYLE}</style><div class="typed-answer">{"".join(parts)}</div>')
    send_marks(
        "typed", "typed_link", layer=int(panel.layer), place=answer.place.tolist(), nearest=answer.nearest.tolist()
    )
    return []


def _outputs(answer: live.Answer, *, is_score: bool) -> str:
    if is_score:
        return f"<b>Predicted score: {answer.outputs.iloc[0]:.4g}</b>"
    lines: list[str] = []
    for label, probability in answer.outputs.head(_MOST_LABELS).items():
        tag, bar = "span" if lines else "b", f'<span class="bar" style="width: {probability:.1%}"></span>'
        lines.append(f"<{tag}>{html.escape(str(label))}</{tag}>{bar}<{tag}>{probability:.0%}</{tag}>")
    return f'<div class="outputs">{"".join(lines)}</div>'


def _shaded_words(answer: live.Answer) -> str:
    if not answer.stretches:
        return ""
    largest, lines = max(abs(each.effect) for each in answer.stretches) or 1, []
    for side, text in enumerate(answer.texts):
        line, done = "", 0
        for each in (each for each in answer.stretches if each.side == side):
            shade = faded(_FOR if each.effect > 0 else _AGAINST, round(0.55 * abs(each.effect) / largest, 2))
            line += (
                f'{html.escape(text[done : each.start])}<span style="background: {shade}" title="{each.effect:+.2f}">'
            )
            line, done = f"{line}{html.escape(text[each.start : each.end])}</span>", each.end
        lines.append(f'<div class="words" dir="auto">{line}{html.escape(text[done:])}</div>')
    return f"{''.join(lines)}<small>Blue words raise the top answer, and orange ones lower it.</small>"


def _nearest(view: View, panel: Panel, answer: live.Answer) -> str:
    texts, labels = view.derived(short_texts, panel.task), view.derived(points_table, panel).get("label")
    items = []
    for point, similarity in zip(answer.nearest[:_NEAREST_SHOWN], answer.similarities, strict=False):
        label = "" if labels is None else f"{html.escape(labels[point])}, "
        items.append(f"<li>{html.escape(texts[point])} <small>{label}cosine {similarity:.2f}</small></li>")
    title = html.escape(panel_title(view.tables, panel))
    return f'<div class="words"></div><b>Its nearest texts</b> <small>in {title}</small><ol>{"".join(items)}</ol>'
