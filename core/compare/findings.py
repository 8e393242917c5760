"""The compare results in words."""

import pandas as pd

from core.compare.spec import BASE_RATE, TF_IDF
from core.density.prediction_tabs import has_several_labels
from core.figures.phrases import listed, points, with_interval
from core.probes.names import METRICS
from core.tasks.reading import counted

_FEWER_DIMENSIONS = {"pca": "principal component", "condensed": "selected dimension", "leading": "leading dimension"}
_ALL_DIMENSIONS = {"full": "the full vector", "int8": "one byte a dimension", "sign_bits": "sign bits"}
NO_ADVICE_ON_SIZE = (
    "This encoder does not clearly beat the base rate, so any compression is as good as its full vector. "
    "Take no advice on size from it."
)


def compression_name(row: dict) -> str:
    """Name the compression in a row of the table `compression`, such as "8 principal components"."""
    if row["method"] in _ALL_DIMENSIONS:
        return _ALL_DIMENSIONS[row["method"]]
    return counted(row["dimensions"], _FEWER_DIMENSIONS[row["method"]])


def _recommended_and_full(compressions: pd.DataFrame) -> tuple[dict, dict]:
    recommended, full = compressions[compressions["recommended"]], compressions[compressions["method"] == "full"]
    return recommended.to_dict("records")[0], full.to_dict("records")[0]


def leader_finding(board: pd.DataFrame, leader: pd.Series, compressions: pd.DataFrame) -> str:
    """Give the chosen encoder's test score beside the stronger baseline's, and its recommended compression.

    Args:
        board: One task's leaderboard.
        leader: Its row for the encoder and layer that were chosen on the validation set.
        compressions: That encoder's rows of the table `compression`.
    """
    baselines, task, name = board[board["is_floor"]], leader["task"], leader["reader"]
    baseline = baselines.loc[baselines["score"].idxmax()]
    score = f"a test {METRICS[leader['metric']]} of {leader['score']:.3f}"
    against = f"{baseline['score']:.3f} for {TF_IDF if baseline['encoder'] == TF_IDF else 'the base rate'}"
    subject = f"{name}, chosen on the validation set," if (~board["is_floor"]).sum() > 1 else name
    if not leader["has_signal"]:
        return f"No signal for {task}: {subject} has {score} against {against}."
    if baseline["score"] > leader["score"]:
        against = f"a higher {against}"
    text = f"For {task}, {subject} has {score} against {against}."
    chosen, full = _recommended_and_full(compressions)
    if chosen["method"] == "full":
        return f"{text} No compression of its {full['bytes']:,} bytes is within the tolerance."
    size = f"{chosen['bytes']:,} of {full['bytes']:,} bytes"
    return f"{text} As {compression_name(chosen)} it takes {size}, and scores {chosen['score']:.3f}."


def compression_finding(compressions: pd.DataFrame, tolerance: float) -> str:
    """Say which of one encoder's compressions is recommended, and what it loses on test."""
    chosen, full = _recommended_and_full(compressions)
    allowed = "1 point" if tolerance == 0.01 else f"{100 * tolerance:g} points"
    if chosen["method"] == "full":
        return (
            f"No compression is within {allowed} of the full vector on the validation set. Store the full vector, or "
            "raise the tolerance."
        )
    text = (
        f"The smallest compression within {allowed} on the validation set is {compression_name(chosen)}, with "
        f"{chosen['bytes']:,} of {full['bytes']:,} bytes. On test it differs from the full vector by "
        f"{points(chosen['gap'], chosen['gap_low'], chosen['gap_high'])}."
    )
    if chosen["gap"] < -tolerance - 1e-9:
        text += " That is more than the tolerance, so it may have passed by luck. Consider a larger one."
    return text


def labels_finding(curve: pd.DataFrame) -> str:
    """Say whether the last doubling of the training rows clearly helped, from one encoder's learning curve."""
    if len(curve) < 2:
        return "The task has too few training rows to halve, so the effect of more labels was not measured."
    before, last = curve.iloc[-2], curve.iloc[-1]
    verdict = (
        "More labels would probably help" if last["gain_low"] > 0 else "These rows show no clear gain from more labels"
    )
    return (
        f"{verdict}: for {last['reader']}, going from {before['train_rows']:,} to {last['train_rows']:,} training rows "
        f"gave {points(last['gain'], last['gain_low'], last['gain_high'])}."
    )


def encoder_decision(board: pd.DataFrame, leader: pd.Series) -> str:
    """Say which encoder to use. It is chosen on the validation set, and the test rows say how sure that is."""
    rivals = board[board["is_best_layer"] & ~board["encoder"].isin([leader["encoder"], BASE_RATE])]
    score = f"a test {METRICS[leader['metric']]} of {with_interval(pd.DataFrame([leader]), 'score')[0]}"
    if (~board["is_floor"]).sum() > 1:
        text = f"{leader['reader']} was chosen on the validation set. It has {score}."
    else:
        text = f"{leader['reader']} has {score}."
    if len(rivals):
        text += f" Beside it, {listed(f'{each.reader} has {each.score:.3f}' for each in rivals.itertuples())}."
    if not leader["has_signal"]:
        text += f" It does not clearly beat the base rate of {leader['base_score']:.3f}, so do not use it."
    if board["encoder"].iloc[0] == TF_IDF and _beats_base_rate(board.iloc[0]):
        return f"{text} TF-IDF leads on the validation set, so try that before any encoder."
    if not leader["has_signal"]:
        return f"{text} Check the labels, add rows, or fine-tune a model."
    if board["encoder"].iloc[0] != leader["encoder"]:
        return text  # the gaps are to the baseline that leads, and say nothing about this encoder
    ahead, close = rivals[rivals["gap_low"] > 0], rivals[rivals["too_close"]]
    if len(ahead):
        return f"{text} The test rows clearly favour {listed(ahead['reader'])}, so the two splits disagree."
    return f"{text} The test rows cannot tell it from {listed(close['reader'])}." if len(close) else text


def _beats_base_rate(row: pd.Series) -> bool:
    return bool(row["score_low"] > row["base_score"])


def mistakes_decision(worst: pd.DataFrame, test_rows: int) -> str:
    """Say how many test rows the probe gets wrong, and what to do with them. `worst` is the table of its mistakes."""
    if "error" in worst:
        return "Read the test rows whose scores the probe misses most. Some may be scored wrongly."
    if worst.empty:
        return f"The probe gets all {test_rows:,} test rows right."
    mistake = "misses or adds a label" if has_several_labels(worst) else "is wrong"
    return (
        f"The probe {mistake} on {len(worst):,} of {test_rows:,} test rows. Read those on which it is most sure, and "
        "check their labels."
    )
