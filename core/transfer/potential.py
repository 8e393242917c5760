"""From the cells' scores to the table of advice: the consensus, ranks, intervals and ties."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.probes.statistics import jackknife_margin
from core.transfer import jackknife
from core.transfer.methods import ALL_ENCODERS, IN_CONSENSUS, QUICK_METHODS, TUNED_GAIN
from core.transfer.spec import NO_TRANSFER, TransferSpec
from core.transfer.text_scores import TEXT_METHODS
from core.transfer.vector_scores import OTHER_WIDTH, VECTOR_METHODS

_NOT_COMPUTED = "Not computed: it is still to come, or a task failed on this encoder or has no vectors from it."
_NOT_TUNED = "Not computed: the source is still being tuned, or that failed."
_NO_INTERVAL = ("weight_similarity", "set_overlap", "source_size")
_DECIMALS = 12


def standardised(score: np.ndarray, least_spread: float = 1e-12) -> np.ndarray:
    """Standard scores of (sources, replicates), where a source without a score lies one below the worst.

    Leaving such a source out would reward having no signal. Replicates share the spread of the whole sample: with
    their own, two sources would always be exactly -1 and 1, and every difference would look certain.
    """
    known = np.isfinite(score[:, 0])
    spread = score[known, 0].std()
    standard = (score - score[known].mean(axis=0)) / (max(spread, least_spread) if spread > 1e-12 else np.inf)
    return np.where(known[:, None], standard, standard[known].min(axis=0) - 1)


def consensus(scores: Mapping[str, np.ndarray]) -> np.ndarray:
    """The mean standard score of the methods, or encoders, that score any source."""
    # Sizes count by their logarithm, and a few rows more or less count for little.
    standard = [
        standardised(np.log2(score), least_spread=1) if name == "source_size" else standardised(score)
        for name, score in scores.items()
        if np.isfinite(score[:, 0]).any()
    ]
    return np.mean(standard, axis=0) if standard else np.full_like(next(iter(scores.values())), np.nan)


def tiers(scores: np.ndarray) -> np.ndarray:
    """Tiers count from 1. A source opens a new tier if the best of the tier above clearly beats it."""
    tier, leader, found = 0, None, np.full(len(scores), np.nan)
    for source in np.argsort(-scores[:, 0], kind="stable")[: np.isfinite(scores[:, 0]).sum()]:
        if leader is None or (gap := scores[leader] - scores[source])[0] > jackknife_margin(gap[1:]) + 1e-12:
            tier, leader = tier + 1, source
        found[source] = tier
    return found


def _lines(scores: np.ndarray, notes: Sequence[str], **names: object) -> pd.DataFrame:
    score = scores[:, 0].round(_DECIMALS)  # so that equal scores stay equal, whatever the order of their sums
    is_alone = names["method"] == "consensus" and np.isfinite(score).sum() < 2
    half = np.nan if is_alone or names["method"] in _NO_INTERVAL else jackknife_margin(scores[:, 1:].T)
    rank = pd.Series(score).rank(ascending=False, method="min")
    columns = {
        "score": score,
        "rank": rank,
        "tier": tiers(scores),
        "score_low": score - half,
        "score_high": score + half,
    }
    return pd.DataFrame({**names, **columns, "note": np.where(np.isnan(score), notes, "")})


def _tuned_gains(model: str, target: str, sources: list[str], found: Mapping[tuple, tuple]) -> list[pd.DataFrame]:
    """No source is one more candidate, with a gain of zero."""
    sources, missing = [*sources, NO_TRANSFER], (jackknife.exact(np.nan), _NOT_TUNED)
    cells = [found.get((source, target, model, TUNED_GAIN), missing) for source in sources]
    # Where no encoder explains the labels at all, what is left of a gain is the grain of LogME's search.
    gains = (np.array([cell[0] for cell in cells]) - cells[-1][0]).round(6) + 0.0
    names = {"source": sources, "target": target, "encoder": model, "method": TUNED_GAIN}
    return [_lines(gains, [cell[1] for cell in cells], **names)] if np.isfinite(gains[:-1]).any() else []


def potential(spec: TransferSpec, tables: Tables) -> pd.DataFrame:
    """A line for every source, target, encoder and method. Where a method does not apply, `note` says why."""
    found = {
        (line["source"], line["target"], line.get("encoder"), line["method"]): (
            np.frombuffer(line["values"]),
            line["note"],
        )
        for name in ("vector_scores", "text_scores", "tuned_scores")
        for line in tables.get(name, pd.DataFrame()).to_dict("records")
    }
    missing = (jackknife.exact(np.nan), _NOT_COMPUTED)
    parts = []
    profiles = tables["profiles"] if "vector_scores" in tables else pd.DataFrame(columns=["task", "encoder"])
    for ref in spec.target_refs():
        target, sources = ref.name, [source.name for source in spec.sources_for(ref)]
        parts += _tuned_gains(spec.tune.name, target, sources, found) if spec.tune else []
        encoders = list(dict.fromkeys(profiles["encoder"][profiles["task"] == target])) if sources else []
        agreed = {}
        for encoder in encoders:
            scores, notes = {}, {}
            for method in (*VECTOR_METHODS, *TEXT_METHODS):
                reader = None if method in TEXT_METHODS else encoder
                cells = [found.get((source, target, reader, method), missing) for source in sources]
                scores[method], notes[method] = np.array([cell[0] for cell in cells]), [cell[1] for cell in cells]
            usable = np.array([note not in (_NOT_COMPUTED, OTHER_WIDTH) for note in notes["cosine"]])
            notes["consensus"] = notes["cosine"]
            scores["consensus"] = np.full_like(scores["cosine"], np.nan)
            if usable.any():
                scores["consensus"][usable] = consensus({method: scores[method][usable] for method in IN_CONSENSUS})
            agreed[encoder] = scores["consensus"]
            names = {"source": sources, "target": target, "encoder": encoder}
            parts += [_lines(scores[method], notes[method], **names, method=method) for method in QUICK_METHODS]
        if len(agreed) > 1:
            names = {"source": sources, "target": target, "encoder": ALL_ENCODERS, "method": "consensus"}
            pooled = np.where(np.isnan([*agreed.values()]).all(axis=0), np.nan, consensus(agreed))
            parts.append(_lines(pooled, [_NOT_COMPUTED] * len(sources), **names))
    return pd.concat(parts, ignore_index=True).astype({"rank": "Int64", "tier": "Int64"}) if parts else pd.DataFrame()
