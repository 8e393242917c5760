"""The tabs that list: every layer of a task, and every probe of a layer."""

import streamlit as st

from core.analysis import Tables
from core.controls.summary import CRITERIA
from core.figures.controls.layers import by_layer
from core.figures.theme import short_encoders
from pages.components.controls.columns import FLATTERED, numbers, with_intervals
from pages.components.display import chart, number, table


def layers(of_task: Tables) -> None:
    lines = of_task["layers"]
    if len(lines) == 1:
        st.caption("This run has one layer. To compare, pick more encoders, or set Layers to `all` under Options.")
    chart(
        by_layer(lines),
        lines,
        "by_layer",
        caption="Each layer's probe with the lowest loss on dev, with 95% intervals. Higher is better, except for the "
        "description length.",
    )
    coded = "description_length" in lines
    named = lines.assign(model=lines["encoder"].map(short_encoders(lines["encoder"])))
    shown, config = with_intervals(named, "accuracy", "mi_bound", *["description_length"] * coded)
    if coded:
        config["compression"] = number("Compression", "The uniform code's length over the description length.", 2)
    columns = {"model": "Encoder", "layer": "Layer", **config, **numbers("information_gain"), "flattered": FLATTERED}
    table(shown, "layers", {**columns, "probe": "Probe"})


def all_probes(one: Tables) -> None:
    probes = one["criteria"].sort_values(["diverged", "dev_cross_entropy"])
    figures = numbers("accuracy", "cross_entropy", *CRITERIA, "mi_bound")
    table(
        probes,
        "criteria",
        {"probe": "Probe", **figures, "flattered": FLATTERED, "diverged": "Diverged", "parameters": "Parameters"},
        caption="Test figures, in order of the loss on dev. The download adds the intervals and the dev figures.",
    )
