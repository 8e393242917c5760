"""The controls result in words, and the part of it that a figure shows."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.controls.spec import KIND_NAMES
from core.controls.summary import CRITERIA, LOSS, MIN_RUNS

CRITERION_NAMES = {
    "cross_entropy": "Lowest loss",
    "selectivity": "Selectivity",
    "t_ent": "t_ent",
    "f_acc": "f_acc",
    "information_gain": "Information gain",
}
CAUTIONS = {
    "scores": "The labels are scores, so read R² wherever it says accuracy. Losses are the bits of a normal "
    "distribution around the answer. They give no bound on the mutual information, and no description length.",
    "multilabel": "A row has several labels, so accuracy here is the mean of the labels' balanced accuracies. Bits "
    "are summed over the labels, so what two labels share is counted twice, in the entropy and the lower bound alike.",
}
_ENOUGH_RUNS = 20
# Correlations that differ by less than this are on a par, however narrow their intervals.
_PAR = 0.05


def best_layer(probes: pd.DataFrame) -> int:
    """The layer with the lowest loss on dev, among lines of `criteria` for one task and encoder."""
    loss = probes["dev_cross_entropy"].mask(probes["diverged"])
    return int(probes.loc[loss.fillna(float("inf")).idxmin(), "layer"])


def families(probes: pd.DataFrame) -> pd.Series:
    depths = probes["depth"].map(lambda depth: f", {depth} hidden layer" + "s" * (depth > 1))
    return probes["kind"].map(KIND_NAMES) + depths.where(probes["kind"] == "mlp", "")


def label_type(one: Tables) -> str:
    """Format 1 knew only classes."""
    return one["tasks"].iloc[0].get("label_type", "classes")


def layer_finding(one: Tables, reader: str) -> str:
    """From the lines of one task, encoder and layer. `reader` names the last two."""
    best = one["layers"].iloc[0]
    if "picks" not in one:
        return f"Every probe on {best['task']} diverged. Lower the learning rate."
    control = best["accuracy"] - best["selectivity"]
    which = f"Dev chose the probe ({best['probe']}), and the figures are of the test rows."
    if label_type(one) == "scores":
        is_clear = best["accuracy_low"] > 0
        reached = f"has R² {best['accuracy']:.3f} on {best['task']}, against {control:.3f} on random scores."
        detail = f"Its Spearman correlation is {best['spearman']:.3f}."
    else:
        is_clear = best["mi_bound_low"] > 0
        reached = (
            f"scores {best['accuracy']:.3f} on {best['task']}, against {control:.3f} on random labels "
            f"(base rate {best['base_rate']:.3f})."
        )
        detail = f"It recovers {best['mi_bound']:.2f} of the labels' {best['label_entropy']:.2f} bits."
        detail = detail if is_clear else "Its loss is not clearly below a blind guess's."
    return f"{'A' if is_clear else 'No clear signal: a'} probe on {reader} {reached} {detail} {which}"


def on_picks(picks: pd.DataFrame) -> str:
    """Of all five lines of the table: the four criteria, and the lowest loss."""
    picked = picks.set_index("criterion")
    lowest, picked = picked.loc[LOSS, "probe"], picked.loc[list(CRITERIA)]
    same = "one of those" if picked["probe"].nunique() > 1 else "it too"
    its = same if lowest in set(picked["probe"]) else "another"
    return f"{_on_criteria(picked)} The lowest loss, which needs no control, picks {its}."


def _on_criteria(picked: pd.DataFrame) -> str:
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
