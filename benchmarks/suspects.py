"""How many flipped labels Explore finds, beside cleanlab on MiniLM's out-of-fold probabilities.

    ENCODERSCOPE_DATA=... python -m benchmarks.suspects

Each task has 2,500 training rows and 200 each of dev and test. 5% of all the labels are flipped, either to a random
class or to the class that is most often confused with the true one. The figure is the share of flipped rows among as
many top suspects, so a row whose published label is wrong counts as a miss. With two classes, both kinds are the same.

Explore runs its own cell: with its default options, with all layers as its form starts, and with one encoder.
cleanlab ranks the same rows by self-confidence, from a logistic regression in five folds: once at C = 1 on
unit vectors, and once on standardised vectors with the C of the least out-of-fold log-loss. Its better figure for each
task is the one to beat.
"""

import os
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, log_loss
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.preprocessing import scale

from core.analysis import TaskRef
from core.encoders import DEFAULT_ENCODER, encode_task
from core.explore import ExploreSpec, suspects
from core.probes.features import pair_features
from core.probes.splits import label_codes
from core.tasks import Task, load_task

TASKS = ("sst2", "trec", "tense", "sick")
FLIPPED_SHARE, DRAWS = 0.05, 2
SETTINGS: dict[str, dict] = {
    "default": {},
    "all layers": {"layer": ["all"]},
    "MiniLM alone": {"encoder": [DEFAULT_ENCODER]},
}
C_GRID = (0.001, 0.003, 0.01, 0.03)


def sampled(name: str) -> Task:
    task = load_task(Path(os.environ["ENCODERSCOPE_DATA"], "tasks", name))
    task = task.capped(2500, splits=("train",)).capped(200, splits=("dev", "test"))
    return Task(name, task.rows.reset_index(drop=True))


def explore_ranking(task: Task, labels: np.ndarray, options: dict) -> pd.DataFrame:
    """Return the table `suspects` of an Explore run on the task with these labels. Its maps are not drawn."""
    task = replace(task, rows=task.rows.assign(label=pd.array(np.array(task.classes)[labels], dtype="str")))
    (job,) = suspects.jobs(ExploreSpec.from_options({"tasks": [TaskRef.of(task)], **options}))
    return suspects.compute(job)["suspects"]


def out_of_fold(features: np.ndarray, labels: np.ndarray, C: float) -> np.ndarray:
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    return cross_val_predict(LogisticRegression(C=C, max_iter=1000), features, labels, cv=folds, method="predict_proba")


def peer_probabilities(features: np.ndarray, labels: np.ndarray) -> dict[str, np.ndarray]:
    standardised = scale(features.astype(float)).astype(np.float32)
    tuned = min((out_of_fold(standardised, labels, C) for C in C_GRID), key=lambda each: log_loss(labels, each))
    return {"cleanlab": out_of_fold(features, labels, 1.0), "cleanlab, tuned": tuned}


def minilm_features(task: Task) -> np.ndarray:
    ((_, vectors),) = encode_task(task, DEFAULT_ENCODER)
    vectors = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    return np.hstack(pair_features(vectors[:, 0], vectors[:, 1])) if task.is_pair else vectors


def measured(name: str) -> tuple[list[dict], dict]:
    """Return each method's figures for each kind of flip and each draw, and the rows that it flags without any flip."""
    task = sampled(name)
    true, classes, features = label_codes(task), len(task.classes), minilm_features(task)
    on_clean = peer_probabilities(features, true)
    clean = {method: explore_ranking(task, true, options)["flagged"].sum() for method, options in SETTINGS.items()}
    clean |= {peer: find_label_issues(true, each, n_jobs=1).sum() for peer, each in on_clean.items()}
    confusions = confusion_matrix(true, on_clean["cleanlab, tuned"].argmax(axis=1))
    np.fill_diagonal(confusions, -1)

    count, results = round(FLIPPED_SHARE * len(true)), []
    for kind, draw in product(("random", "confusable") if classes > 2 else ("either",), range(DRAWS)):
        rng = np.random.default_rng([100, draw])
        flipped, labels = rng.choice(len(true), count, replace=False), true.copy()
        at_random = (true + rng.integers(1, classes, len(true))) % classes
        labels[flipped] = (confusions.argmax(axis=1)[true] if kind == "confusable" else at_random)[flipped]
        ranked_and_flagged = {}
        for method, options in SETTINGS.items():
            table = explore_ranking(task, labels, options)
            ranked_and_flagged[method] = table["row"].to_numpy(), table.loc[table["flagged"], "row"].to_numpy()
        for peer, probabilities in peer_probabilities(features, labels).items():
            order = np.argsort(get_label_quality_scores(labels, probabilities))
            ranked_and_flagged[peer] = order, np.flatnonzero(find_label_issues(labels, probabilities, n_jobs=1))
        for method, (order, flagged) in ranked_and_flagged.items():
            found = np.isin(flagged, flipped).sum()
            results.append(
                {
                    "task": name,
                    "flips": kind,
                    "method": method,
                    "precision": np.isin(order[:count], flipped).mean(),
                    "flag_precision": found / max(len(flagged), 1),
                    "flag_recall": found / count,
                }
            )
    return results, {"task": name, "rows": len(true), **clean}


def main() -> None:
    of_tasks, clean = zip(*map(measured, TASKS), strict=True)
    results = pd.DataFrame([row for rows in of_tasks for row in rows])
    precision = results.pivot_table("precision", ["task", "flips"], "method", sort=False)
    precision["cleanlab, better"] = precision[["cleanlab", "cleanlab, tuned"]].max(axis=1)
    precision.loc[("mean of the tasks", ""), :] = precision.groupby("task").mean().mean()
    flags = results.groupby(["method", "task"], sort=False)[["flag_precision", "flag_recall"]].mean()
    print("Precision at the number flipped:")
    print(precision.round(3).to_string(), "The flags, as means of the tasks:", sep="\n\n")
    print(flags.groupby("method", sort=False).mean().round(3), "Rows flagged without any flip:", sep="\n\n")
    print(pd.DataFrame(clean).to_string(index=False))


if __name__ == "__main__":
    main()
