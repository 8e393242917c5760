"""The figures and findings of the transfer analysis."""

import pandas as pd

from core.analysis import Tables
from core.figures.transfer.advice import advice_finding, part_of, usual_encoder
from core.figures.transfer.checked import gains_finding, metrics_table
from core.transfer.methods import DEFAULT_METHOD


def _advice(tables: Tables) -> dict[str, pd.DataFrame]:
    by_target = tables["potential"].groupby("target", sort=False)
    return {target: part_of(own, usual_encoder(own), DEFAULT_METHOD).sort_values("rank") for target, own in by_target}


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
