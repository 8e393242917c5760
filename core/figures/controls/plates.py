"""The main figures of a controls result."""

import plotly.graph_objects as go

from core.analysis import Tables
from core.figures.controls import probes
from core.figures.controls.layers import by_layer
from core.figures.controls.names import best_layer, part
from core.figures.controls.words import on_agreement, on_flattery, on_picks
from core.figures.shapes import Plate

METHOD = (
    "Each probe is trained on the real task, on a control task with random labels (Hewitt and Liang 2019), and on a "
    "control function with random vectors (Pimentel et al. 2020). Selectivity is the gap in accuracy to the control "
    "task, and information gain the gap in cross-entropy to the control function (Zhu and Rudzicz 2020). The labels' "
    "entropy less the probe's loss is a lower bound on the mutual information, and needs no control. Description "
    "length is the online code of Voita and Titov (2020). Probes are fitted on train, picked on dev, and reported on "
    "test with 95% intervals."
)


def main_figure(tables: Tables) -> go.Figure:
    first = tables["layers"].iloc[0]
    one = part(tables, task=first["task"], encoder=first["encoder"])
    return _bars(part(one, layer=best_layer(one["criteria"])))


def gallery(tables: Tables) -> list[Plate]:
    """For each task and encoder, the layer that is best on dev; then that task's layers."""
    plates = []
    for task, lines in tables["layers"].groupby("task", sort=False) if "layers" in tables else ():
        for encoder in lines["encoder"].unique():
            one = part(tables, task=task, encoder=encoder)
            layer = best_layer(one["criteria"])
            if "picks" in (one := part(one, layer=layer)):
                place = task + f" on {encoder}" * (tables["layers"]["encoder"].nunique() > 1)
                plates += _one_layer(one, place + f", layer {layer}" * (len(lines) > 1))
        if len(lines) > 1:
            caption = "Each layer's probe with the lowest loss on dev. Higher is better, except for description length."
            plates.append(Plate(f"Layer by layer: {task}", by_layer(lines), caption))
    return plates


def _bars(one: Tables) -> go.Figure:
    about, fits = one["tasks"].iloc[0], one["fits"][one["fits"]["probe"] == one["layers"]["probe"].iloc[0]]
    return probes.real_beside_controls(fits, base_rate=about["base_rate"], label_entropy=about["label_entropy"])


def _one_layer(one: Tables, place: str) -> list[Plate]:
    best, bars = one["layers"].iloc[0], _bars(one)
    caption = f"The probe with the lowest loss on dev, {best['probe']}, trained anew for each bar."
    cloud = probes.selectivity_against_gain(one["criteria"], one["picks"])
    plates = [
        Plate(f"Real and control: {place}", bars, f"{caption} {on_flattery(best)}" if best["flattered"] else caption),
        Plate(f"Which probe: {place}", cloud, f"Picks are made on dev and drawn on test. {on_picks(one['picks'])}"),
    ]
    if (agreement := one.get("agreement")) is not None:
        plates.append(Plate(f"Do the criteria agree: {place}", probes.correlations(agreement), on_agreement(agreement)))
    return plates
