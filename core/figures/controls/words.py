"""The result in sentences."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.controls.summary import CRITERIA, MIN_RUNS
from core.figures.controls.names import CRITERION_NAMES, best_layer, part

_ENOUGH_RUNS = 20
# Correlations that differ by less than this are on a par, however narrow their intervals.
_PAR = 0.05


def finding(tables: Tables) -> str:
    """A line for each task and encoder, at the layer that is best on dev."""
    if "layers" not in tables:
        return "No probe has finished."
    firsts = tables["layers"].drop_duplicates(["task", "encoder"]).to_dict("records")
    named = tables["layers"]["encoder"].nunique() > 1
    return "\n".join(f"{first['encoder']}: " * named + _one_finding(tables, first) for first in firsts)


def _one_finding(tables: Tables, first: dict[str, Any]) -> str:
    one = part(tables, task=first["task"], encoder=first["encoder"])
    one = part(one, layer=best_layer(one["criteria"]))
    if "picks" not in one:
        return f"Every probe on {first['task']} diverged. Lower the learning rate."
    best = one["layers"].iloc[0]
    place = best["task"] + f" at layer {best['layer']}" * bool(best["layer"] or tables["layers"]["layer"].nunique() > 1)
    reached = (
        f"{best['accuracy']:.3f} on the test rows of {place} (base rate {best['base_rate']:.3f}), "
        f"against {best['accuracy'] - best['selectivity']:.3f} on random labels"
    )
    if best["mi_bound_low"] <= 0:
        return f"No clear signal: the best probe scores {reached}, and its loss is not clearly below a blind guess's."
    return (
        f"The probe that dev chose scores {reached}, and recovers {best['mi_bound']:.2f} of the labels' "
        f"{best['label_entropy']:.2f} bits. {on_picks(one['picks'])}"
    )


def headline(tables: Tables) -> list[pd.DataFrame]:
    if "picks" not in tables:
        return []
    keys = [key for key in ("task", "encoder", "layer") if tables["layers"][key].nunique() > 1]
    figures = ["accuracy", "cross_entropy", "selectivity", "information_gain", "mi_bound"]
    layers = tables["layers"].filter([*keys, "base_rate", "label_entropy", *figures, "description_length"])
    return [layers, tables["picks"][[*keys, "criterion", "probe", *figures]]]


def on_picks(picks: pd.DataFrame) -> str:
    picked = picks.set_index("criterion").loc[list(CRITERIA)]
    if (count := picked["probe"].nunique()) == 1:
        return f"All four criteria pick the same probe: {picked['probe'].iloc[0]}."
    spread = f"with accuracies from {picked['accuracy'].min():.3f} to {picked['accuracy'].max():.3f}"
    if picked["accuracy"].min() >= picked["accuracy_low"].max():
        spread += ", too close to tell apart"
    if picked.loc["selectivity", "probe"] == picked.loc["information_gain", "probe"]:
        return f"Selectivity and information gain pick the same probe; the four criteria pick {count} in all, {spread}."
    return f"The four criteria disagree: they pick {count} different probes, {spread}."


def on_flattery(probe: Any) -> str:
    """For a line of `criteria` that is `flattered`."""
    return (
        f"This probe's information gain is flattered. Of its {probe['information_gain']:.2f} bits, "
        f"{probe['control_excess']:.2f} are only the control doing worse than a guess from the test labels' "
        f"frequencies. Quote the lower bound on mutual information instead: {probe['mi_bound']:.2f} bits."
    )


def on_agreement(agreement: pd.DataFrame | None) -> str:
    """Zhu and Rudzicz's question: do the two controls agree as well as accuracy and cross-entropy do?"""
    if agreement is None:
        return f"Correlations need {MIN_RUNS} or more training runs that did not diverge. Give the sweep more values."
    pairs = agreement.set_index(["first", "second"])
    across = pairs.loc["selectivity", "information_gain"]
    within = pairs.loc[[("selectivity", "t_ent"), ("f_acc", "information_gain")]]
    if pd.isna(across["spearman"]) or within["spearman"].isna().any():
        return "A criterion is the same for every probe, so its correlations are not defined."
    if across["runs"] < _ENOUGH_RUNS:
        verdict = f"With only {across['runs']} training runs, these figures are rough"
    elif (within["lead_low"] > -_PAR).all():
        verdict = "So the two controls agree about as well as accuracy and cross-entropy do, or better"
    elif (within["lead_low"] > -_PAR).any():
        verdict = "So the two controls clearly keep up with one of those pairs only"
    elif (within["lead_high"] < -_PAR).all():
        verdict = "So the two controls agree less well than accuracy and cross-entropy do"
    else:
        verdict = "The intervals are too wide to say which agree better"
    task, function = within["spearman"]
    return (
        f"Selectivity and information gain correlate at {across['spearman']:.2f}. Accuracy and cross-entropy correlate "
        f"at {task:.2f} under the control task and {function:.2f} under the control function. {verdict}."
    )


def pair_name(first: str, second: str) -> str:
    return f"{CRITERION_NAMES[first]} and {CRITERION_NAMES[second].lower()}"
