"""Metrics of a predicted ranking. `predicted` and `true` hold one score for each source, and higher is better.

Every figure is the exact expectation over the ways to break ties, so a method gains nothing from the order of the
sources, and a ranking in which all are tied gives the value by chance. A NaN prediction ranks last.
"""

from math import comb

import numpy as np

TOP = 5
REGRET_AT = (1, 3, 5)
METRICS = ("reciprocal_rank", "precision_at_5", "ndcg_at_5", *(f"regret_at_{k}" for k in REGRET_AT))
CUT_OFFS = {"precision_at_5": TOP, **{f"regret_at_{k}": k for k in REGRET_AT}}


def _tied_blocks(scores: np.ndarray) -> list[np.ndarray]:
    """Return the positions of each run of equal scores, best first."""
    scores = np.where(np.isnan(scores), -np.inf, np.round(scores, 12))
    return [np.flatnonzero(scores == value) for value in np.unique(scores)[::-1]]


def _expected_weights(scores: np.ndarray, by_rank: np.ndarray) -> np.ndarray:
    """Return each source's mean weight over the ranks that its tie covers."""
    weights, start = np.zeros(len(scores)), 0
    for block in _tied_blocks(scores):
        weights[block] = by_rank[start : start + len(block)].mean()
        start += len(block)
    return weights


def reciprocal_rank(predicted: np.ndarray, true: np.ndarray) -> float:
    """Return one over the predicted rank of the truly best source, or of the first of them if several are best."""
    best, before = _tied_blocks(true)[0], 0
    for block in _tied_blocks(predicted):
        count = int(np.isin(block, best).sum())
        if count:
            break
        before += len(block)
    places = range(1, len(block) + 1)
    return sum(comb(len(block) - place, count - 1) / comb(len(block), count) / (before + place) for place in places)


def precision(predicted: np.ndarray, true: np.ndarray, k: int = TOP) -> float:
    """Return the share of the predicted top k that is in the true top k."""
    top = (np.arange(len(true)) < k).astype(float)
    return float(_expected_weights(predicted, top) @ _expected_weights(true, top) / top.sum())


def ndcg(predicted: np.ndarray, true: np.ndarray, k: int = TOP) -> float:
    """Return NDCG (Järvelin and Kekäläinen 2002): the sum of gain / log2(1 + rank) over the top k, over its maximum.

    A source's gain is its true score above the worst source's. The result is NaN where all are equal.
    """
    gains, places = true - true.min(), np.arange(len(true))
    discounts = (places < k) / np.log2(places + 2)
    ideal = np.sort(gains)[::-1] @ discounts
    return float(_expected_weights(predicted, discounts) @ gains / ideal) if ideal > 1e-12 else np.nan


def spearman(predicted: np.ndarray, true: np.ndarray) -> float:
    """Return the correlation of the ranks. A ranking in which all sources tie has none, and counts as zero."""
    ranks, true_ranks = (_expected_weights(scores, np.arange(len(true), dtype=float)) for scores in (predicted, true))
    return float(np.corrcoef(ranks, true_ranks)[0, 1]) if np.ptp(ranks) and np.ptp(true_ranks) else 0.0


def best_so_far(predicted: np.ndarray, true: np.ndarray, dev: np.ndarray | None = None) -> np.ndarray:
    """Return the true score of the source with the best `dev` score among the first 1, 2, ... sources.

    Without `dev` the true scores choose, which flatters every method. Of sources that tie on dev, the first is taken.
    """
    by_merit = np.argsort(-(true if dev is None else dev).round(12), kind="stable")[::-1]
    merit, curve, best = np.argsort(by_merit), [], 0
    for block in _tied_blocks(predicted):
        winners, size = np.maximum(np.sort(merit[block]), best), len(block)
        for tried in range(1, size + 1):
            # A source wins if it is drawn, and the rest of the draw comes from those below it.
            chances = [comb(below, tried - 1) / comb(size, tried) for below in range(size)]
            curve.append(true[by_merit[winners]] @ chances)
        best = winners[-1]
    return np.array(curve)


def order_metrics(predicted: np.ndarray, true: np.ndarray) -> dict[str, float]:
    """Return reciprocal rank, precision@5 and NDCG@5. `true` may be any score for which higher is better."""
    return {
        "reciprocal_rank": float(reciprocal_rank(predicted, true)),
        "precision_at_5": precision(predicted, true),
        "ndcg_at_5": ndcg(predicted, true),
    }


def regrets(
    predicted: np.ndarray, true: np.ndarray, without_transfer: float = np.nan, dev: np.ndarray | None = None
) -> dict[str, float]:
    """Return regret@k = 100 * (best - picked) / best, where `best_so_far` picks among the top k.

    The best score may be `without_transfer`.
    """
    best, picked = np.fmax(true.max(), without_transfer), best_so_far(predicted, true, dev)
    return {
        f"regret_at_{k}": float(max(0, 100 * (best - picked[:k][-1]) / best)) if best > 0 else np.nan for k in REGRET_AT
    }
