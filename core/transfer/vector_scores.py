"""The methods that read an encoder's vectors: every source against one target."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.density.selection import SUBSET_C
from core.probes import logistic
from core.probes.splits import Splits, label_codes
from core.progress import report
from core.transfer import jackknife
from core.transfer.logme import logme, with_pair_features
from core.transfer.profile import Profile, RowsJob
from core.transfer.spec import TransferOptions

Score = np.ndarray | str
"""The score with its replicates, or the reason why the method does not apply."""

VECTOR_METHODS = ("information_transfer", "equal_budget", "lift", "weight_similarity", "set_overlap", "cosine", "logme")
OTHER_WIDTH = "The two tasks' vectors differ in width."
# The mean of many random sets needs no last decimal from each.
_LOOSE_TOLERANCE = 1e-3


def score_lines(scores: dict[str, Score], **names: str) -> list[dict[str, object]]:
    return [
        {**names, "method": method, "note": score, "values": jackknife.exact(np.nan).tobytes()}
        if isinstance(score, str)
        else {**names, "method": method, "note": "", "values": score.astype(np.float64).tobytes()}
        for method, score in scores.items()
    ]


class _Target:
    def __init__(self, job: RowsJob, options: TransferOptions, profile: Profile, sizes: Iterable[int]) -> None:
        self.task, self.vectors, self.splits = job.encoded(options)
        self.profile, self.budget = profile, options.budget
        self.kept = jackknife.kept_rows(self.task, job.seed)
        self.kept_dev = self.kept[:, self.task.in_split("dev")]
        train = self.vectors[self.task.in_split("train")]
        self.mean = jackknife.means(
            train.mean(axis=1) if train.ndim == 3 else train, self.kept[:, self.task.in_split("train")]
        )
        self.by_chance = _random_accuracies(self.splits, sizes, self.kept_dev, job.seed)

    def scores(self, source: Profile) -> dict[str, Score]:
        arrays = source.arrays
        if len(arrays["mean"]) != self.vectors.shape[-1]:
            return dict.fromkeys(VECTOR_METHODS, OTHER_WIDTH)
        norms = np.linalg.norm(self.mean, axis=1) * np.linalg.norm(arrays["mean"])
        cosine = self.mean @ arrays["mean"] / norms if norms.all() else "A task's mean vector is zero."
        if source.status == "no_signal":
            cause = "The source has no signal on this encoder, so it has no condensed set and no probe to compare."
            return {**dict.fromkeys(VECTOR_METHODS, cause), "cosine": cosine}
        transferred = self._accuracy(source.dimensions)
        features = with_pair_features(np.tanh(self.vectors @ arrays["map_weights"] + arrays["map_offset"]))
        return {
            "information_transfer": transferred,
            "equal_budget": self._accuracy(arrays["order"][: self.budget]),
            "lift": transferred - self.by_chance[source.size],
            **self._likeness(source),
            "cosine": cosine,
            "logme": logme(features, label_codes(self.task), self.kept),
        }

    def _accuracy(self, dimensions: list[int] | np.ndarray) -> np.ndarray:
        probe = logistic.fit(self.splits.train.design(dimensions), self.splits.train, C=SUBSET_C)
        return jackknife.means(probe.hits(self.splits.dev, dimensions), self.kept_dev)

    def _likeness(self, source: Profile) -> dict[str, Score]:
        if self.profile.status == "no_signal":
            cause = "The target has no signal on this encoder, so it has no condensed set and no probe to compare."
            return {"weight_similarity": cause, "set_overlap": cause}
        ours, theirs = set(self.profile.dimensions), set(source.dimensions)
        similarity: Score = "One task has pairs and the other single texts, so their probes have different features."
        if source.is_pair == self.profile.is_pair:
            distance = float(np.linalg.norm(source.arrays["weights"] - self.profile.arrays["weights"]))
            similarity = jackknife.exact(1 / distance) if distance else "The probes are equal, so it is infinite."
        return {
            "weight_similarity": similarity,
            "set_overlap": jackknife.exact(len(ours & theirs) / len(ours | theirs)),
        }


def _random_accuracies(splits: Splits, sizes: Iterable[int], kept: np.ndarray, seed: int) -> dict[int, np.ndarray]:
    """For each size, the mean dev accuracy of random sets. Each replicate also leaves out one draw."""
    rng, sizes = np.random.default_rng([seed, 5]), sorted(set(sizes) - {0})
    drawn = np.zeros((len(sizes), jackknife.GROUPS, len(kept)))
    for draw in range(jackknife.GROUPS):
        report(0.6 * draw / jackknife.GROUPS, "Scoring random sets")
        order, probe = rng.permutation(np.flatnonzero(splits.alive)), None
        for place, size in enumerate(sizes):
            design = splits.train.design(order[:size])
            probe = logistic.fit(design, splits.train, C=SUBSET_C, start=probe, tolerance=_LOOSE_TOLERANCE)
            drawn[place, draw] = jackknife.means(probe.hits(splits.dev, order[:size]), kept)
    used = np.arange(jackknife.GROUPS)[:, None] != np.arange(-1, jackknife.GROUPS)
    return dict(zip(sizes, (drawn * used).sum(axis=1) / used.sum(axis=0), strict=True))


def compute(job: RowsJob, options: TransferOptions, own: Profile, *sources: Profile) -> Tables:
    target = _Target(job, options, own, [source.size for source in sources])
    lines = []
    for number, source in enumerate(sources):
        report(0.6 + 0.4 * number / len(sources), f"Scoring {source.task}")
        lines += score_lines(target.scores(source), source=source.task, target=own.task, encoder=job.encoder.name)
    return {"vector_scores": pd.DataFrame(lines)}
