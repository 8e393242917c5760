"""The compare results in words."""

import pandas as pd

from core.compare.spec import BASE_RATE, TF_IDF
from core.density.prediction_tabs import has_several_labels
from core.figures.phrases import listed, points, with_interval
from core.probes.names import METRICS

_KEPT = {"pca": "principal component", "condensed": "picked dimension", "leading": "leading dimension"}
_WHOLE = {"full": "the full vector", "int8": "one byte a dimension", "sign_bits": "sign bits"}
NO_FORM = (
    "This encoder does not clearly beat the base rate, so any small form is as good as its full vector. "
    "Take no advice on size from it."
)


def form_name(form: dict) -> str:
    count = form["dimensions"]
    return _WHOLE.get(form["method"]) or f"{count:,} {_KEPT[form['method']]}{'s' * (count > 1)}"


def _chosen_and_full(forms: pd.DataFrame) -> tuple[dict, dict]:
    return forms[forms["recommended"]].to_dict("records")[0], forms[forms["method"] == "full"].to_dict("records")[0]


def leader_finding(board: pd.DataFrame, leader: pd.Series, forms: pd.DataFrame) -> str:
    """`leader` is the best encoder on dev. It stands beside the stronger floor, whichever way that falls."""
    floors, task = board[board["is_floor"]], leader["task"]
    floor, score = floors.loc[floors["score"].idxmax()], f"{METRICS[leader['metric']]} {leader['score']:.3f}"
    against = f"{floor['score']:.3f} for {TF_IDF if floor['encoder'] == TF_IDF else 'the base rate'}"
    if not leader["has_signal"]:
        return f"No signal for {task}: the best encoder on dev, {leader['reader']}, has {score} against {against}."
    is_alone = (~board["is_floor"]).sum() == 1
    verb = "has" if is_alone else "is the best encoder on dev, with"
    higher = "a higher " if floor["score"] > leader["score"] else ""
    text = f"For {task}, {leader['reader']} {verb} {score} against {higher}{against}."
    chosen, full = _chosen_and_full(forms)
    if chosen["method"] == "full":
        return f"{text} No smaller form of its {full['bytes']:,} bytes is within the tolerance."
    size = f"{chosen['bytes']:,} of {full['bytes']:,} bytes"
    return f"{text} As {form_name(chosen)} it takes {size}, and scores {chosen['score']:.3f}."


def form_finding(forms: pd.DataFrame, tolerance: float) -> str:
    (chosen, full), allowed = _chosen_and_full(forms), f"{100 * tolerance:g} point{'s' * (tolerance != 0.01)}"
    if chosen["method"] == "full":
        return f"No smaller form is within {allowed} of the full vector on dev. Keep it whole, or raise the tolerance."
    text = (
        f"The smallest form within {allowed} on dev is {form_name(chosen)}, with {chosen['bytes']:,} of "
        f"{full['bytes']:,} bytes. On test it differs from the full vector by "
        f"{points(chosen['gap'], chosen['gap_low'], chosen['gap_high'])}."
    )
    if chosen["gap"] < -tolerance - 1e-9:
        text += (
            " That is more than the tolerance: among many forms, one can pass on dev by luck. Consider a larger one."
        )
    return text


def labels_finding(curve: pd.DataFrame) -> str:
    if len(curve) < 2:
        return "The task has too few training rows to halve, so more labels would almost surely help."
    before, last = curve.iloc[-2], curve.iloc[-1]
    verdict = (
        "More labels would probably help" if last["gain_low"] > 0 else "These rows show no clear gain from more labels"
    )
    return (
        f"{verdict}: for {last['reader']}, going from {before['train_rows']:,} to {last['train_rows']:,} training rows "
        f"gave {points(last['gain'], last['gain_low'], last['gain_high'])}."
    )


def encoder_decision(board: pd.DataFrame, leader: pd.Series) -> str:
    """Dev decides, and test says how sure that is."""
    rivals = board[board["is_best_layer"] & ~board["encoder"].isin([leader["encoder"], BASE_RATE])]
    beside = listed(f"{each.reader} has {each.score:.3f}" for each in rivals.itertuples())
    score = f"{METRICS[leader['metric']]} {with_interval(pd.DataFrame([leader]), 'score')[0]} on test"
    text = f"{leader['reader']} is the best encoder on dev, and has {score}." + f" Beside it, {beside}." * bool(beside)
    if not leader["has_signal"]:
        text += f" It does not clearly beat the base rate of {leader['base_score']:.3f}, so do not use it."
    if board["encoder"].iloc[0] == TF_IDF:
        return f"{text} TF-IDF leads on dev, so try that before any encoder."
    if not leader["has_signal"]:
        return f"{text} Check the labels, add rows, or fine-tune a model."
    if len(ahead := rivals[rivals["gap_low"] > 0]):
        return f"{text} Test clearly favours {listed(ahead['reader'])}, so dev and test disagree."
    close = rivals[rivals["too_close"]]
    return text + f" The test rows cannot tell it from {listed(close['reader'])}." * bool(len(close))


def mistakes_decision(worst: pd.DataFrame, test_rows: int) -> str:
    if "error" in worst:
        return "Read the test rows whose scores the probe misses most. Some may be scored wrongly."
    if worst.empty:
        return f"The probe gets all {test_rows:,} test rows right."
    has_sets = has_several_labels(worst)
    return (
        f"The probe {'misses or adds a label' if has_sets else 'is wrong'} on {len(worst):,} of {test_rows:,} test "
        "rows. Read those on which it is most sure, and check their labels."
    )
