"""From single trainings to a line for each depth and method, with intervals over the test rows and the seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from core.emd.distil.spec import TEACHER
from core.probes.statistics import t95, wilson

KEYS = ["layers", "method", "seed"]
_MEASURES = ["accuracy", "f1", "matthews", "pearson", "spearman"]


def mean_with_interval(values: np.ndarray, resampled: np.ndarray) -> tuple[float, float, float]:
    """`values` has one figure a seed, and `resampled` is (seeds, resamples of the rows).

    The two variances are added, with Welch and Satterthwaite's degrees of freedom. One seed gives the rows' alone.
    """
    seeds, rows = len(values), float(resampled.mean(axis=0).var())
    between = float(values.var(ddof=1)) / seeds if seeds > 1 else 0.0
    freedom = (seeds - 1) * (1 + rows / between) ** 2 if between > 1e-18 else 1e6
    half = float(t95(min(freedom, 1e6)) * np.sqrt(rows + between))
    return float(values.mean()), float(values.mean()) - half, float(values.mean()) + half


def _named(name: str, figures: Sequence[float]) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))


def _arrays(lines: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return lines["score"].to_numpy(), np.array([np.frombuffer(each) for each in lines["resampled"]])


def summarise(trainings: pd.DataFrame) -> pd.DataFrame:
    """`lead` is how far the first student's method is ahead of each line's, on the seeds that both have."""
    leading = trainings["method"].iloc[min(1, len(trainings) - 1)]
    teacher_score, teacher_resampled = _arrays(trainings[trainings["method"] == TEACHER])
    lines = []
    for (layers, method), own in trainings.groupby(["layers", "method"], sort=False):
        scores, resampled = _arrays(own)
        mean, low, high = mean_with_interval(scores, resampled)
        line: dict[str, Any] = {"method": method, "layers": layers, "seeds": len(own)}
        line |= own.iloc[0][["parameters", "measure", "base_rate", "test_rows"]].to_dict()
        if line["measure"] == "accuracy":  # resampling sees no doubt in a perfect score
            least, most = wilson(mean, line["test_rows"])
            low, high = min(low, least), max(high, most)
        lowest = 0.0 if line["measure"] in ("accuracy", "f1") else -1.0
        line |= _named("score", (mean, max(low, lowest), min(high, 1.0))) | {"spread": own["score"].std()}
        line |= own.filter(["dev_score", *_MEASURES]).mean().to_dict()
        line |= _named("kept", [np.nan] * 3) | _named("lead", [np.nan] * 3)
        if method != TEACHER and teacher_resampled.min() > 0:
            kept = mean_with_interval(scores / teacher_score, resampled / teacher_resampled)
            # Where both made the very same mistakes, the student's own interval stands in.
            alone = np.divide([mean, line["score_low"], line["score_high"]], teacher_score).tolist()
            line |= _named("kept", kept if kept[1] < kept[2] else alone)
        first = trainings[(trainings["method"] == leading) & (trainings["layers"] == layers)].set_index("seed")
        if method not in (TEACHER, leading) and len(paired := own[own["seed"].isin(first.index)]):
            ahead, behind = _arrays(first.loc[paired["seed"]]), _arrays(paired)
            line |= _named("lead", mean_with_interval(ahead[0] - behind[0], ahead[1] - behind[1]))
        lines.append(line)
    return pd.DataFrame(lines)


def chosen_training(trainings: pd.DataFrame, method: str | None = None, layers: int | None = None) -> pd.Series | None:
    """The training that is best on dev, of a method that is by default the first."""
    students = trainings[trainings["method"] != TEACHER]
    if len(students) and method is None:
        method = students["method"].iloc[0]
    own = trainings[(trainings["method"] == method) & (True if layers is None else trainings["layers"] == layers)]
    return own.loc[own["dev_score"].idxmax()] if len(own) else None


def lines_of(table: pd.DataFrame, training: Any) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[key] == training[key] for key in KEYS])]
