"""The tab that takes the loss apart: as far as real data allows, then exactly on a synthetic task."""

import pandas as pd
import streamlit as st

from core.analysis import Tables
from core.controls.synthetic import decomposition
from core.figures.controls.layers import entropy_split, estimates_against_noise, exact_losses
from pages.components.display import chart


def loss(tables: Tables) -> None:
    st.markdown(
        "A probe's loss is **H(T) − I(T; R) + KL**: the labels' entropy, less what the vectors say about them, plus "
        "the probe's own error. On real data the last two cannot be told apart, so what a probe recovers is a lower "
        "bound on I(T; R)."
    )
    layers = tables["layers"].dropna(subset="mi_bound")
    chart(entropy_split(layers), layers, "entropy", caption="Each bar is H(T) on test, split by the best probe on dev.")
    _synthetic()


@st.cache_data(max_entries=256, show_spinner="Training the probes")
def _decomposition(width: int, train_rows: int, early_stopping: bool) -> pd.DataFrame:
    """Small enough to train as the sliders move: about a second for all the noises at once."""
    return decomposition(width=width, train_rows=train_rows, early_stopping=early_stopping)


@st.fragment
def _synthetic() -> None:
    st.subheader("Where the truth is known", anchor=False)
    st.caption(
        "A synthetic task with 2 bits a label. A linear probe can read one; the other is an XOR and needs hidden units."
    )
    first, second, third = st.columns(3, gap="medium")
    noise = first.slider("Label noise", 0.0, 1.0, 0.2, 0.1, help="The chance that a label is replaced by a random one.")
    width = second.select_slider(
        "Capacity", [0, 2, 4, 8, 16, 32, 64, 128], 16, lambda units: f"{units} units" if units else "linear"
    )
    rows = third.select_slider("Training rows", [100, 300, 1000, 3000, 10_000], 1000)
    stopping = st.toggle("Stop early on dev", help="Without it, large probes overfit, and so do their controls.")
    lines = _decomposition(width, rows, stopping)
    terms = lines.loc[(lines["noise"] - noise).abs().idxmin()]
    with st.container(horizontal=True):
        st.metric("True I(T; R)", f"{terms['mutual_information']:.3f}")
        st.metric("KL of the probe", f"{terms['kl']:.3f}")
        st.metric("Error of t_ent", f"{terms['t_ent_error']:+.3f}", help="The control task's KL less the probe's.")
        error = terms["information_gain_error"]
        st.metric("Error of information gain", f"{error:+.3f}", help="The control function's KL less the probe's.")
    chart(
        exact_losses(terms),
        terms.to_frame().T,
        "exact_losses",
        caption="Each bar is a loss. A criterion is a control's bar less the real one, so it equals I(T; R) only where "
        "the two KL terms cancel.",
    )
    chart(estimates_against_noise(lines, noise), lines, "estimates", caption="The three estimates at every noise.")
