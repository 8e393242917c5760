"""A slider that plays a training's flow."""

import pandas as pd
import streamlit as st

from core.figures.flow.matrices import distance_matrix
from core.figures.flow.sankey import sankey
from core.figures.flow.words import KIND_NAMES
from pages.components.display import chart

_FRAME_SECONDS = 0.7
_PLAYING = "distil_playing"


def flow_player(flows: pd.DataFrame, weights: pd.DataFrame, names: tuple[str, str], key: str) -> None:
    """`flows` and `weights` are the lines of one training. It opens on the latest step."""
    steps = sorted(map(int, flows["step"].unique()))
    key = f"distil_step_{key}_{steps[-1]}"
    is_playing = st.session_state.get(_PLAYING) == key
    st.fragment(_frame, run_every=_FRAME_SECONDS if is_playing else None)(flows, weights, names, steps, key)


def _frame(flows: pd.DataFrame, weights: pd.DataFrame, names: tuple[str, str], steps: list[int], key: str) -> None:
    step = _pick_step(steps, key) if len(steps) > 1 else steps[0]
    now = flows[flows["step"] == step]
    kinds = now["kind"].unique()
    for column, kind in zip(st.columns(len(kinds)), kinds, strict=True):
        lines = now[now["kind"] == kind]
        with column, st.container(border=True, gap="xxsmall"):
            figure = sankey(lines, weights[weights["step"] == step], names=names, title=KIND_NAMES[kind])
            chart(figure, flows[flows["kind"] == kind], f"{kind}_flow")
            caption = "The mean since the slider's last stop. Bluer is closer."
            chart(distance_matrix(lines, title="Squared error"), lines, f"{kind}_distance", caption=caption)


def _pick_step(steps: list[int], key: str) -> int:
    state = st.session_state
    step = state.setdefault(key, steps[-1])
    if is_playing := state.get(_PLAYING) == key:
        # From the end, a play starts over.
        state[key] = step = steps[(steps.index(step) + 1) % len(steps)]
    with st.container(horizontal=True, vertical_alignment="center", gap="medium"):
        label, icon = ("Pause", "pause") if is_playing else ("Play", "play_circle")
        pressed = st.button(label, icon=f":material/{icon}:", width=110)
        step = st.select_slider("Step", steps, key=key)
    if pressed or (is_playing and step == steps[-1]):
        # Only a run of the whole page starts or stops the timer.
        state[_PLAYING] = None if is_playing else key
        st.rerun()
    return step
