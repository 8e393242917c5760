"""The results of Controls in words."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.controls.summary import CRITERIA, LOSS, MIN_RUNS

CRITERION_NAMES = {
    "cross_entropy": "Lowest loss",
    "selectivity": "Selectivity",
    "t_ent": "t_ent",
    "f_acc": "f_acc",
    "information_gain": "Information gain",
}
LABEL_TYPE_CAUTIONS = {
    "scores": "The labels are scores, so read R² wherever it says accuracy. Losses are the bits of a normal "
    "distribution around the prediction. They give no bound on the mutual information, and no description length.",
    "multilabel": "A row has several labels, so accuracy here is the mean of the labels' balanced accuracies. Bits "
    "are summed over the labels, so what two labels share is counted twice, in the entropy and the lower bound alike.",
}
_ENOUGH_RUNS = 20
# Correlations that differ by less than this count as equal, however narrow their intervals.
_NEGLIGIBLE_DIFFERENCE = 0.05


def has_signal(layer: Any, label_type: str) -> bool:
    """Tell whether the probe in a row of `layers` clearly beats a constant prediction on test."""
    return bool(layer["accuracy_low" if label_type == "scores" else "mi_bound_low"] > 0)


def layer_finding(tables: Tables, source: str) -> str:
    """State the finding from the tables of one task, encoder and layer. `source` names the encoder and the layer."""
    best, label_type = tables["layers"].iloc[0], tables["tasks"]["label_type"].iloc[0]
    if "picks" not in tables:
        return f"Every probe on {best['task']} diverged. Lower the learning rate."
    control = best["accuracy"] - best["selectivity"]
    is_clear = has_signal(best, label_type)
    if label_type == "scores":
        score = f"has R² {best['accuracy']:.3f} on {best['task']}, against {control:.3f} on random scores."
        detail = f"Its Spearman correlation is {best['spearman']:.3f}."
    else:
        score = (
            f"scores {best['accuracy']:.3f} on {best['task']}, against {control:.3f} on random labels "
            f"(base rate {best['base_rate']:.3f})."
        )
        unit = "bits, summed label by label" if label_type == "multilabel" else "bits"
        if is_clear:
            detail = f"It recovers {best['mi_bound']:.2f} of the labels' {best['label_entropy']:.2f} {unit}."
        else:
            detail = "Its loss is not clearly below that of guessing from the label frequencies."
    opening = "A probe" if is_clear else "No clear signal: a probe"
    return (
        f"{opening} on {source} {score} {detail} The probe ({best['probe']}) was chosen on the validation set, and "
        "the figures are from the test set."
    )


def describe_picks(picks: pd.DataFrame) -> str:
    """Say whether the four criteria and the loss pick the same probe, from one layer's rows of `picks`."""
    by_criterion = picks.set_index("criterion")
    picked = by_criterion.loc[list(CRITERIA)]
    if by_criterion.loc[LOSS, "probe"] not in set(picked["probe"]):
        choice = "another"
    else:
        choice = "one of those" if picked["probe"].nunique() > 1 else "it too"
    return f"{_describe_criteria(picked)} The lowest loss, which needs no control, picks {choice}."


def _describe_criteria(picked: pd.DataFrame) -> str:
    count = picked["probe"].nunique()
    if count == 1:
        return f"All four criteria pick the same probe: {picked['probe'].iloc[0]}."
    spread = f"with accuracies from {picked['accuracy'].min():.3f} to {picked['accuracy'].max():.3f}"
    if picked["accuracy"].min() >= picked["accuracy_low"].max():
        spread += ", too close to tell apart"
    if picked.loc["selectivity", "probe"] == picked.loc["information_gain", "probe"]:
        return f"Selectivity and information gain pick the same probe; the four criteria pick {count} in all, {spread}."
    return f"The four criteria disagree: they pick {count} different probes, {spread}."


def describe_flattered_gain(probe: Any) -> str:
    """Explain why a row of `criteria` is marked `flattered`."""
    return (
        f"This probe's information gain is flattered. Of its {probe['information_gain']:.2f} bits, "
        f"{probe['control_excess']:.2f} are only the control doing worse than a guess from the test labels' "
        f"frequencies. Quote the lower bound on mutual information instead: {probe['mi_bound']:.2f} bits."
    )


def describe_agreement(agreement: pd.DataFrame | None) -> str:
    """Answer Zhu and Rudzicz's question: do the two controls agree as well as accuracy and cross-entropy do?"""
    if agreement is None:
        return f"Correlations need {MIN_RUNS} or more training runs that did not diverge. Give the sweep more values."
    pairs = agreement.set_index(["first", "second"])
    across = pairs.loc["selectivity", "information_gain"]
    within = pairs.loc[[("selectivity", "t_ent"), ("f_acc", "information_gain")]]
    if pd.isna(across["spearman"]) or within["spearman"].isna().any():
        return "A criterion is the same for every probe, so its correlations are not defined."
    is_as_high = within["lead_low"] > -_NEGLIGIBLE_DIFFERENCE
    if across["runs"] < _ENOUGH_RUNS:
        verdict = f"With only {across['runs']} training runs, these figures are rough"
    elif is_as_high.all():
        verdict = "So the two controls agree about as well as accuracy and cross-entropy do, or better"
    elif is_as_high.any():
        verdict = "So the two controls clearly agree as well as only one of those pairs"
    elif (within["lead_high"] < -_NEGLIGIBLE_DIFFERENCE).all():
        verdict = "So the two controls agree less well than accuracy and cross-entropy do"
    else:
        verdict = "The intervals are too wide to say which agree better"
    task, function = within["spearman"]
    return (
        f"Selectivity and information gain correlate at {across['spearman']:.2f}. Accuracy and cross-entropy correlate "
        f"at {task:.2f} under the control task and {function:.2f} under the control function. {verdict}."
    )


def pair_name(first: str, second: str) -> str:
    """Name a pair of criteria."""
    return f"{CRITERION_NAMES[first]} and {CRITERION_NAMES[second].lower()}"
