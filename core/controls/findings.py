"""The results of Controls in words."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.controls.summary import CRITERIA, LOSS, MIN_RUNS

CRITERION_NAMES = {
    "cross_entropy": "Lowest loss",
    "selectivity": "Selectivity",
    "t_ent": "Selectivity in bits",
    "f_acc": "Accuracy gain",
    "information_gain": "Information gain",
}
LABEL_TYPE_CAUTIONS = {
    "scores": "The labels are scores, so read R² wherever it says accuracy. Losses are the bits of a normal "
    "distribution around the prediction. They give no bound on the mutual information, and no description length.",
    "multilabel": "A row has several labels, so accuracy here is the mean of the labels' balanced accuracies. Bits "
    "are summed over the labels, so what two labels share is counted twice, in the entropy and the lower bound alike.",
}
YES, NO, UNCLEAR = "Yes", "No", "Unclear"
PROBE_KINDS = {"linear": "a linear probe", "low_rank": "a low-rank probe", "mlp": "an MLP probe"}
_CONTROL_INPUTS = {
    "word_vectors": "a random vector for each word",
    "example_noise": "noise",
    "embedding": "the embedding layer",
    "untrained": "an untrained encoder",
}
# "No" needs an interval of selectivity that ends below both this, and this share of the way to a perfect score.
_NEGLIGIBLE_SELECTIVITY, _NEGLIGIBLE_SHARE = 0.1, 1 / 3
_ENOUGH_RUNS = 20
# Correlations that differ by less than this count as equal, however narrow their intervals.
_NEGLIGIBLE_DIFFERENCE = 0.05


def has_signal(probe: Any, label_type: str) -> bool:
    """Tell whether the probe in a row of `criteria` or `layers` clearly beats a constant prediction on test."""
    return bool(probe["accuracy_low" if label_type == "scores" else "mi_bound_low"] > 0)


def verdict(probe: Any, label_type: str) -> str:
    """Return YES, NO or UNCLEAR for a row of `criteria` or `layers`.

    Yes needs the probe to beat guessing, its control task and its control function, each with a 95% interval. No needs
    it to beat neither guessing nor its control task, with enough test rows to rule out all but a small selectivity.
    """
    if has_signal(probe, label_type):
        return YES if probe["selectivity_low"] > 0 and probe["information_gain_low"] > 0 else UNCLEAR
    room = 1 - (probe["accuracy"] - probe["selectivity"])
    is_small = probe["selectivity_high"] <= min(_NEGLIGIBLE_SELECTIVITY, _NEGLIGIBLE_SHARE * room)
    return NO if probe["selectivity_low"] <= 0 and is_small else UNCLEAR


def _score(value: float, label_type: str) -> str:
    return f"R² {value:.2f}" if label_type == "scores" else f"{value:.0%}"


def probe_finding(tables: Tables, probe: Any, source: str) -> str:
    """Answer whether a layer encodes a task's labels, and set the real score against the controls'.

    Args:
        tables: The tables of one task, encoder and layer.
        probe: The row of `criteria` that the answer rests on.
        source: The words for the encoder and the layer.
    """
    about = tables["tasks"].iloc[0]
    label_type, answer = about["label_type"], verdict(probe, about["label_type"])
    labels = f"the {about['task']} {'scores' if label_type == 'scores' else 'labels'}"
    real, control = (_score(probe["accuracy"] - gap, label_type) for gap in (0, probe["selectivity"]))
    only = "only " if answer == YES else ""
    scores = {
        "classes": f"gets {real} right, and {only}{control} of random labels",
        "multilabel": f"has {real} balanced accuracy, and {only}{control} on random labels",
        "scores": f"has {real}, and {only}{control} on random scores",
    }[label_type]
    kind = PROBE_KINDS[probe["kind"]]
    if answer == NO:
        return f"No, {kind} finds no sign of {labels} in {source}: it {scores}. {_baselines(tables, probe)}"
    if answer == YES:
        return f"Yes, {source} encodes {labels}: {kind} {scores}. {_baselines(tables, probe)}"
    return f"Unclear whether {source} encodes {labels}: {kind} {scores}. {_why_unclear(probe, about)}"


def _baselines(tables: Tables, probe: Any) -> str:
    """Give the score of guessing, and that of the control function which comes closest to the real vectors."""
    about, fits = tables["tasks"].iloc[0], tables["fits"]
    functions = fits[(fits["probe"] == probe["probe"]) & fits["control"].isin(_CONTROL_INPUTS) & ~fits["diverged"]]
    best = functions.loc[functions["test_accuracy"].idxmax()]
    guessed, score = (_score(value, about["label_type"]) for value in (about["base_rate"], best["test_accuracy"]))
    return f"The same probe gets {score} from {_CONTROL_INPUTS[best['control']]}, and guessing gets {guessed}."


def _why_unclear(probe: Any, about: Any) -> str:
    if not has_signal(probe, about["label_type"]):
        return f"On {about['test_rows']:,} test rows, its loss is not clearly below that of guessing."
    if probe["selectivity_low"] <= 0:
        return "Its loss is below that of guessing, but its score is not clearly above that on the random labels."
    return f"It does not clearly do worse from {_CONTROL_INPUTS[about['control_function']]}."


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
        return f"Correlations need {MIN_RUNS} or more training runs that did not diverge. Raise the option Seeds."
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
