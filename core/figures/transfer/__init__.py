"""The figures and findings of the transfer analysis."""

import pandas as pd
import plotly.graph_objects as go

from core.analysis import Tables
from core.figures.shapes import Plate
from core.figures.transfer.advice import advice_figure, advice_finding, part_of, potential_figure, usual_encoder
from core.figures.transfer.checked import agreement_finding, gains_figure, gains_finding, metrics_table
from core.transfer.methods import DEFAULT_METHOD, METHODS

METHOD = (
    "Each source is scored for each target without training the encoder. The advice is a consensus of LogME (You et "
    "al. 2021), shared words and the source's size. Information transfer, weight similarity and set overlap, from "
    "“Measuring Density and Similarity of Task Relevant Information in Neural Representations”, are computed beside "
    "it. These scores are predictions. Where they are checked, a model is pre-trained on each source, fine-tuned on "
    "the target and compared with no pre-training over several seeds; the best source is chosen on dev and reported "
    "on test, and each method's ranking is scored beside a random order. Intervals are 95% ones."
)


def _usual_part(potential: pd.DataFrame) -> pd.DataFrame:
    return part_of(potential, usual_encoder(potential), DEFAULT_METHOD)


def _advice(tables: Tables) -> dict[str, pd.DataFrame]:
    by_target = tables["potential"].groupby("target", sort=False)
    return {target: _usual_part(own).sort_values("rank") for target, own in by_target}


def finding(tables: Tables) -> str:
    """A line for each target."""
    lines = [
        f"{advice_finding(advice, tables['sets'])} {gains_finding(tables, target)}"
        for target, advice in _advice(tables).items()
    ]
    return "\n".join(line.strip() for line in lines)


def headline(tables: Tables) -> list[pd.DataFrame]:
    advice = pd.concat(_advice(tables).values())
    shown = [advice[["target", "source", "method", "score", "score_low", "score_high", "rank", "tier"]]]
    if "gains" in tables:
        shown.append(tables["gains"][["target", "source", "score", "gain", "gain_low", "gain_high", "effect"]])
    if "metrics" in tables:
        shown.append(tables["agreement"][["target", "spearman", "p_value", "predictable"]])
        shown.append(metrics_table(tables["metrics"], tables["metrics"]["encoder"].iloc[0]))
    return shown


def main_figure(tables: Tables) -> go.Figure:
    """A heatmap of one column would say little."""
    part = _usual_part(tables["potential"])
    return potential_figure(part)[0] if part["target"].nunique() > 1 else advice_figure(part)


def gallery(tables: Tables) -> list[Plate]:
    caption = f"{METHODS[DEFAULT_METHOD].meaning} Shades compare sources within a column."
    plates = [Plate("Predicted transfer", potential_figure(_usual_part(tables["potential"]))[0], caption)]
    for target, advice in _advice(tables).items():
        caption = "With 95% intervals over the target's rows. Sources in one grey band are too close to rank."
        plates.append(Plate(f"Sources for {target}, predicted", advice_figure(advice), caption))
        if "gains" in tables and len(gains := tables["gains"][tables["gains"]["target"] == target]):
            figure = gains_figure(gains, tables["trainings"][tables["trainings"]["target"] == target])
            caption = agreement_finding(tables["agreement"].set_index("target").loc[target], gains)
            plates.append(Plate(f"Sources for {target}, in real training", figure, caption))
    return plates
