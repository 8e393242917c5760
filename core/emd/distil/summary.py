"""From single trainings to a line for each architecture and method, with intervals over the test rows and the seeds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.emd.distil.shapes import layers_in_words
from core.emd.distil.spec import INT8, PRETRAINED, TEACHER
from core.probes.statistics import t95, wilson

KEYS = ["architecture", "method", "seed"]
_COMPARISONS = ("kept", "lead", "divergence", "divergence_lead")
_MEASURES = ["accuracy", "f1", "matthews", "pearson", "spearman"]
# A few stock phrases are in any large body of text.
_OVERLAP_BY_CHANCE = 0.01


def mean_with_interval(values: np.ndarray, resampled: np.ndarray, one_row: float = 0.0) -> tuple[float, float, float]:
    """`values` has one figure a seed, and `resampled` is (seeds, resamples of the rows).

    The two variances are added, with Welch and Satterthwaite's degrees of freedom. One seed gives the rows' alone.
    Where two models differ on few rows, resampling is too sure of their difference. So `one_row`, what a single row
    can move it by, is added as if one more had differed (Agresti and Min 2005).
    """
    seeds, rows = len(values), float(resampled.mean(axis=0).var()) + one_row**2
    between = float(values.var(ddof=1)) / seeds if seeds > 1 else 0.0
    freedom = (seeds - 1) * (1 + rows / between) ** 2 if between > 1e-18 else 1e6
    half = float(t95(min(freedom, 1e6)) * np.sqrt(rows + between))
    return float(values.mean()), float(values.mean()) - half, float(values.mean()) + half


def _named(name: str, figures: Sequence[float]) -> dict[str, float]:
    return dict(zip((name, f"{name}_low", f"{name}_high"), figures, strict=True))


def _arrays(lines: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    return lines["score"].to_numpy(), np.array([np.frombuffer(each) for each in lines["resampled"]])


def summarise(trainings: pd.DataFrame) -> pd.DataFrame:
    """`lead` is how far the first method is ahead of each line's, at the same architecture and on the same seeds.

    The pretrained baseline has an architecture of its own, and is compared with the first student.
    """
    teacher, students = trainings[trainings["method"] == TEACHER], students_of(trainings)
    leaders = students[students["method"].isin(students["method"].head(1))]
    lines = []
    for (architecture, method), own in trainings.groupby(["architecture", "method"], sort=False):
        line: dict[str, Any] = {"method": method, "architecture": architecture, "seeds": len(own)}
        line |= own.iloc[0][["layers", "parameters", "bytes", "measure", "base_rate", "test_rows"]].to_dict()
        line |= _score(own) | own.filter(["dev_score", *_MEASURES, "dev_divergence"]).mean().to_dict()
        line |= {f"{name}{end}": np.nan for name in _COMPARISONS for end in ("", "_low", "_high")}
        if method != TEACHER:
            line |= _kept(own, teacher, line) | _named("divergence", _mean_over_rows(_divergences(own)))
        rivals = leaders["architecture"].head(1) if method == PRETRAINED else [architecture]
        first = leaders[leaders["architecture"].isin(rivals)].set_index("seed")
        paired = own[own["seed"].isin(first.index)]
        if len(paired) and method not in (TEACHER, first["method"].iloc[0]):
            ahead, behind = _arrays(first := first.loc[paired["seed"]]), _arrays(paired)
            line |= _named(
                "lead", mean_with_interval(ahead[0] - behind[0], ahead[1] - behind[1], 1 / line["test_rows"])
            )
            line |= _named("divergence_lead", _mean_over_rows(_divergences(paired) - _divergences(first)))
        lines.append(line)
    return pd.DataFrame(lines)


def _score(own: pd.DataFrame) -> dict[str, float]:
    mean, low, high = mean_with_interval(*_arrays(own))
    if (measure := own["measure"].iloc[0]) == "accuracy":  # resampling sees no doubt in a perfect score
        least, most = wilson(mean, own["test_rows"].iloc[0])
        low, high = min(low, least), max(high, most)
    lowest = 0.0 if measure in ("accuracy", "f1") else -1.0
    return _named("score", (mean, max(low, lowest), min(high, 1.0))) | {"spread": own["score"].std()}


def _kept(own: pd.DataFrame, teacher: pd.DataFrame, line: dict[str, Any]) -> dict[str, float]:
    (scores, resampled), (teacher_score, teacher_resampled) = _arrays(own), _arrays(teacher)
    if teacher_resampled.min() <= 0:
        return {}
    kept = mean_with_interval(scores / teacher_score, resampled / teacher_resampled, 1 / line["test_rows"])
    # Where both made the very same mistakes, the student's own interval stands in.
    alone = np.divide([line["score"], line["score_low"], line["score_high"]], teacher_score).tolist()
    return _named("kept", kept if (resampled != teacher_resampled).any() else alone)


def _divergences(lines: pd.DataFrame) -> np.ndarray:
    return np.stack(lines["row_divergences"].tolist())


def _mean_over_rows(values: np.ndarray) -> tuple[float, float, float]:
    """`values` is (seeds, rows). Divided by the root of their number, the rows vary as their resampled means do."""
    return mean_with_interval(values.mean(axis=1), values / np.sqrt(values.shape[1]))


def students_of(table: pd.DataFrame) -> pd.DataFrame:
    return table[~table["method"].isin([TEACHER, INT8])]


def caveats(tables: Tables) -> list[str]:
    """What changes the reading of the scores and speeds."""
    if "summary" not in tables:
        return []
    teacher, found = tables["summary"].iloc[0], []
    if teacher["score_low"] <= teacher["base_rate"]:
        found.append(
            "The teacher does not clearly beat the base rate, so it has little to teach. Give it more rows or epochs."
        )
    if "plan" not in tables:
        return found
    if (overlapping := tables["plan"].iloc[0].get("overlapping_rows", 0)) > _OVERLAP_BY_CHANCE * teacher["test_rows"]:
        found.append(
            f"The unlabelled text holds most of the wording of {overlapping:,} dev or test rows, in a form that was "
            "not kept out. That may flatter the taught student. Take those texts out, and any labels beside the texts."
        )
    students = students_of(tables["summary"]).drop_duplicates("architecture")
    return found + [
        f"A speed-up of {line['asked_speed_up']:g} was asked for, and its student was then measured at "
        f"{line['speed_up']:.2f}. Measure anew on an idle machine (--again), or ask for a little more."
        for line in tables["plan"].merge(students, on="architecture").to_dict("records")
        if line.get("speed_up", np.inf) < line["asked_speed_up"]
    ]


def chosen_training(
    trainings: pd.DataFrame, method: str | None = None, layers: int | None = None, architecture: str | None = None
) -> pd.Series | None:
    """The training that is best on dev. The method is by default the first."""
    if method is None and len(students := students_of(trainings)):
        method = students["method"].iloc[0]
    own = trainings[trainings["method"] == method]
    for column, wanted in ("layers", layers), ("architecture", architecture):
        own = own if wanted is None else own[own[column] == wanted]
    return own.loc[own["dev_score"].idxmax()] if len(own) else None


def lines_of(table: pd.DataFrame, training: Any) -> pd.DataFrame:
    return table[np.logical_and.reduce([table[key] == training[key] for key in KEYS])]


def with_architectures(tables: Tables) -> Tables:
    """Results that were stored before students could be narrow name a training by its depth alone."""
    older = {name: table for name, table in tables.items() if "method" in table and "architecture" not in table}
    return tables | {
        name: each.assign(architecture=each["layers"].map(layers_in_words)) for name, each in older.items()
    }
