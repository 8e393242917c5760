"""Do the four criteria put the probes of a sweep in the same order?"""

from itertools import combinations

import numpy as np
import pandas as pd

from core.probes.statistics import RESAMPLES, interval

CRITERIA = ("selectivity", "t_ent", "f_acc", "information_gain")
RUN_COLUMNS = ["kind", "depth", "width", "seed", "train_size", "dropout", "learning_rate", "weight_decay"]
MIN_RUNS = 5
_BLOCK_CELLS = 1_000_000


def spearman_table(probes: pd.DataFrame, *, seed: int) -> pd.DataFrame:
    """Each pair of criteria, on test. `probes` are the lines of `criteria` for one task, encoder and layer.

    The checkpoints of one training run are not independent, so intervals resample whole runs. `lead` is how far the
    correlation of selectivity with information gain lies above the pair's own.
    """
    sound = probes[~probes["diverged"]]
    runs = sound.groupby(RUN_COLUMNS).ngroup().to_numpy()
    if (count := len(set(runs))) < MIN_RUNS:
        return pd.DataFrame()
    # Equal differences of accuracies must tie, whatever rounding made of them.
    levels = [np.unique(sound[name].round(9), return_inverse=True)[1] for name in CRITERIA]
    rng, block = np.random.default_rng(seed), max(1, _BLOCK_CELLS // len(runs))
    resampled = np.concatenate(
        [
            _correlations(levels, rng.multinomial(count, np.full(count, 1 / count), size)[:, runs])
            for size in np.diff([*range(0, RESAMPLES, block), RESAMPLES])
        ]
    )
    whole = _correlations(levels, np.ones((1, len(runs))))[0]
    lines = []
    for first, second in combinations(range(len(CRITERIA)), 2):
        line = {"first": CRITERIA[first], "second": CRITERIA[second]}
        lines.append(
            line
            | _with_interval("spearman", whole[first, second], resampled[:, first, second])
            | _with_interval(
                "lead", whole[0, 3] - whole[first, second], resampled[:, 0, 3] - resampled[:, first, second]
            )
        )
    return pd.DataFrame(lines).assign(probes=len(sound), runs=count, diverged=len(probes) - len(sound))


def _with_interval(name: str, value: float, resamples: np.ndarray) -> dict:
    """A criterion that is the same for every probe has no correlation."""
    defined = resamples[np.isfinite(resamples)]
    low, high = interval(defined) if len(defined) else (np.nan, np.nan)
    return {name: value, f"{name}_low": low, f"{name}_high": high}


def _correlations(levels: list[np.ndarray], counts: np.ndarray) -> np.ndarray:
    """(resamples, criteria, criteria), where probe j occurs `counts[i, j]` times in resample i."""
    ranks = np.stack([_centred_ranks(level, counts) for level in levels], axis=1)
    covariance = (ranks * counts[:, None]) @ ranks.mT
    spread = np.sqrt(np.einsum("rcc->rc", covariance))
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.clip(covariance / spread[:, :, None] / spread[:, None], -1, 1)


def _centred_ranks(level: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Ties share their mean rank. Counting does in one pass what sorting each resample would."""
    order = np.argsort(level, kind="stable")
    tied = np.add.reduceat(counts[:, order], np.flatnonzero(np.diff(level[order], prepend=-1)), axis=1)
    up_to = tied.cumsum(axis=1)
    return (up_to - tied / 2 - up_to[:, -1:] / 2)[:, level]
