"""Several figures choose the one pair of layers that is looked at closely."""

from typing import NamedTuple

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from pages.components.display import chart


class Focus(NamedTuple):
    task: str
    teacher_layer: int
    student_layer: int


def focus_of(run: str) -> Focus | None:
    return st.session_state.get(f"flow_focus_{run}")


def set_focus(run: str, focus: Focus) -> None:
    st.session_state[f"flow_focus_{run}"] = focus


def focusing_chart(figure: go.Figure, lines: pd.DataFrame, name: str, run: str, caption: str = "") -> None:
    """`lines` are the `flow` lines of one task and kind."""
    clicks = st.session_state.setdefault("flow_clicks", {})
    if clicked := chart(figure, lines, name, caption=caption, clickable=True, key=f"{run}_{clicks.get(name, 0)}"):
        # A chart would report its click for ever, over later clicks on the others.
        clicks[name] = clicks.get(name, 0) + 1
        set_focus(run, Focus(lines["task"].iloc[0], *map(int, clicked)))
        st.rerun()
