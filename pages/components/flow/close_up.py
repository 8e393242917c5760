"""One pair of layers on one text: both attention maps, and the tokens that differ most."""

import numpy as np
import pandas as pd
import streamlit as st

from core.analysis import Tables
from core.emd.spec import TYPED
from core.figures.flow.tokens import attention_map, differing_tokens
from core.figures.flow.words import KIND_NAMES
from pages.components.display import chart
from pages.components.flow.clicks import Focus, set_focus
from pages.components.frame import plain


def _where(table: pd.DataFrame, **values: object) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[column] == value for column, value in values.items()])]


def close_up(tables: Tables, focus: Focus, run: str) -> None:
    if "samples" not in tables or (samples := _where(tables["samples"], task=focus.task)).empty:
        return
    st.subheader(f"Teacher layer {focus.teacher_layer} beside student layer {focus.student_layer}", anchor=False)
    with st.container(horizontal=True):
        for model in "teacher", "student":
            _pick_layer(model, int(tables["flow"][f"{model}_layer"].max()), focus, run)
        texts = dict(samples.sort_values("sample")[["sample", "text"]].to_numpy())
        sample = st.selectbox(
            "Text" if focus.task == TYPED else f"Text from {plain(focus.task)}",
            list(texts),
            format_func=texts.__getitem__,
            key=f"flow_sample_{run}_{focus.task}",
            help="Test texts of a readable length. For any other, type it in the sidebar and press Run.",
        )
    tokens = _where(tables["tokens"], task=focus.task, sample=sample)[["position", "token"]]
    if "attention_maps" in tables:
        _maps(_where(tables["attention_maps"], task=focus.task, sample=sample), tokens, focus)
    differences = _where(tables["token_distances"], sample=sample, **focus._asdict()).merge(tokens, on="position")
    links = _where(tables["flow"], **focus._asdict())
    for column, link in zip(st.columns(2, gap="large"), links.itertuples(), strict=False):
        with column:
            lines = _where(differences, kind=link.kind)
            title = f"Tokens that differ most in {KIND_NAMES[link.kind].lower()}"
            caption = "Each token's own distance. Dashed: all tokens."
            figure = differing_tokens(lines, title=title, overall=link.distance)
            chart(figure, lines, f"tokens_{link.kind}", caption=caption)


def _pick_layer(model: str, layers: int, focus: Focus, run: str) -> None:
    """The same choice as a click, for the keyboard."""
    field, key = f"{model}_layer", f"flow_{model}_layer"
    st.session_state[key] = getattr(focus, field)
    st.selectbox(
        f"{model.title()} layer",
        range(1, layers + 1),
        key=key,
        width=130,
        on_change=lambda: set_focus(run, focus._replace(**{field: st.session_state[key]})),
    )


def _maps(maps: pd.DataFrame, tokens: pd.DataFrame, focus: Focus) -> None:
    layers = {"teacher": focus.teacher_layer, "student": focus.student_layer}
    both = {model: _where(maps, model=model, layer=layer) for model, layer in layers.items()}
    shown = {model: lines for model, lines in both.items() if len(lines)}
    strongest = pd.concat(both.values())["weight"].quantile(0.99)
    captions = {
        "teacher": "Rows look at columns; heads are averaged.",
        "student": "One scale for both maps. Grey goes to tokens not shown.",
    }
    for column, (model, lines) in zip(st.columns(2, gap="large"), shown.items(), strict=False):
        with column:
            title = f"Attention in {model} layer {layers[model]}"
            figure = attention_map(lines, tokens["token"].tolist(), title=title, strongest=strongest)
            chart(figure, lines.merge(tokens, on="position"), f"attention_{model}", caption=captions[model])
