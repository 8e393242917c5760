"""The figures and findings of the transfer analysis."""

import pandas as pd

from core.analysis import Tables
from core.figures.transfer.advice import advice_finding, part_of, usual_encoder
from core.figures.transfer.checked import gains_finding, metrics_table
from core.transfer.methods import DEFAULT_METHOD


def finding(tables: Tables) -> str:
    """A line for each target."""
    lines = []
    for target in tables["potential"]["target"].unique():
        potential = tables["potential"][tables["potential"]["target"] == target]
        advice = advice_finding(part_of(potential, usual_encoder(potential), DEFAULT_METHOD))
        lines.append(f"{advice} {gains_finding(tables, target)}".strip())
    return "\n".join(lines)


def headline(tables: Tables) -> list[pd.DataFrame]:
    potential = tables["potential"]
    advice = part_of(potential, usual_encoder(potential), DEFAULT_METHOD).sort_values(["target", "rank"])
    shown = [advice[["target", "source", "method", "score", "score_low", "score_high", "rank", "tier"]]]
    if "gains" in tables:
        shown.append(tables["gains"][["target", "source", "score", "gain", "gain_low", "gain_high", "effect"]])
    if "metrics" in tables:
        shown.append(metrics_table(tables["metrics"], potential["encoder"].iloc[0]))
    return shown
