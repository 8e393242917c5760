from typing import Any

import streamlit as st

from core.analysis import Tables
from core.figures.controls import finding
from core.figures.controls.names import best_layer, part
from core.figures.theme import short_encoders, told_apart
from core.runs import Result
from pages.components import display
from pages.components.controls import across, loss, one_layer
from pages.components.terms import explain_terms


def view(result: Result) -> None:
    tables = result.tables
    if "layers" not in tables:
        st.info("No probe has finished.")
        return
    first_line = st.container()
    where = _place(tables, result.run)
    one = part(tables, **where)
    with first_line:
        display.finding(finding(one))
    layer = one["layers"].iloc[0]
    if layer["diverged"]:
        st.warning(
            f"{layer['diverged']:,} of {layer['probes']:,} probes diverged. They are marked under All probes, and left "
            "out of the figures, the picks and the correlations.",
            icon=":material/warning:",
        )
    sections = {
        "Real and control": lambda: one_layer.real_and_control(one),
        "Which probe": lambda: one_layer.which_probe(one),
        "Capacity": lambda: one_layer.capacity(one),
        "Layers": lambda: across.layers(part(tables, task=where["task"])),
        "The loss": lambda: loss.loss(tables),
        "All probes": lambda: across.all_probes(one),
    }
    if "picks" not in one:
        sections = {"All probes": sections["All probes"]}
    # Only the open tab is drawn: the others would each send thousands of points.
    tabs = st.tabs(list(sections), key="controls_tab", on_change="rerun", bind="query-params")
    for tab, draw in zip(tabs, sections.values(), strict=True):
        if tab.open:
            with tab:
                draw()


def _place(tables: Tables, run: str) -> dict[str, Any]:
    """The task, encoder and layer to show. There is a picker only where there is a choice."""
    probes, where = tables["criteria"], {}
    probes = probes.merge(tables["layers"][["task", "encoder", "layer"]])
    row = st.container(horizontal=True, vertical_alignment="bottom")
    for column in "task", "encoder", "layer":
        choices = probes[column].unique().tolist()
        names = short_encoders(choices) if column == "encoder" else told_apart(choices, 36)
        where[column] = choices[0]
        if len(choices) > 1:
            where[column] = row.selectbox(
                f"{column.capitalize()} shown",
                choices,
                choices.index(best_layer(probes)) if column == "layer" else 0,
                lambda choice, names=names: names[str(choice)],
                key=f"controls_shown_{column}_{run}",
                bind="query-params",
                help="It starts at the layer with the lowest loss on dev." if column == "layer" else None,
                width=180 if column == "layer" else 320,
            )
        probes = probes[probes[column] == where[column]]
    with row:
        explain_terms("controls")
    return where
