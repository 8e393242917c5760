"""Ten of MiniLM's dimensions: the score test against SequentialFeatureSelector and against abess.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.selection [TASK...]

Every contender gets the same standardised vectors and every core. SequentialFeatureSelector scores candidates on the
dev split, which is five times quicker than its default of five folds. One scikit-learn probe judges every set on test.
"""

import os
import statistics
import sys
import time
from collections.abc import Callable

import abess
import numpy as np
import pandas as pd
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from benchmarks.studies.suite import MAX_LENGTH
from core.density import CondensedFeatureSelector
from core.encoders import encode_task, resolve_encoder
from core.probes.splits import label_codes
from core.tasks import SPLITS, load_task

TASKS = ("sst2", "sst5", "trec", "tense", "sentlen")
SIZE = 10
ROWS = 4000
CORES = os.cpu_count() or 1


def timed(select: Callable[[], np.ndarray], repeats: int) -> tuple[float, np.ndarray]:
    """Return the median time of a selection, and the dimensions that it gave."""
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        chosen = select()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), chosen


def compare(name: str) -> dict[str, float]:
    """Return each contender's time and test accuracy on one task."""
    task = load_task(name).capped(ROWS)
    ((_, vectors),) = encode_task(task, resolve_encoder(max_length=MAX_LENGTH))
    train, dev, test = (np.flatnonzero(task.in_split(split)) for split in SPLITS)
    vectors = vectors[:, vectors[train].std(axis=0) > 1e-6]  # the peers cannot cope with constant dimensions
    X, y = (vectors - vectors[train].mean(axis=0)) / vectors[train].std(axis=0), label_codes(task)
    X_train, y_train = X[train], y[train]

    def ours() -> np.ndarray:
        return CondensedFeatureSelector(SIZE).fit(X_train, y_train).order_

    def sequential() -> np.ndarray:
        # Its n_jobs spreads folds. With one fold that only adds overhead, so its cores go to the matrix products.
        peer = SequentialFeatureSelector(LogisticRegression(), n_features_to_select=SIZE, cv=[(train, dev)])
        return peer.fit(X, y).get_support(indices=True)

    def best_subset(smallest: int = 1) -> np.ndarray:
        model = abess.LogisticRegression if len(task.classes) == 2 else abess.MultinomialRegression
        weights = model(support_size=range(smallest, SIZE + 1), thread=CORES).fit(X_train, y_train).coef_
        return np.flatnonzero(np.abs(weights).reshape(X.shape[1], -1).sum(axis=1))

    row = {}
    for contender, select, repeats in ("ours", ours, 7), ("abess", best_subset, 5), ("SFS", sequential, 1):
        row[f"{contender} s"], chosen = timed(select, repeats)
        if len(chosen) < SIZE:  # abess returns the size that its criterion likes best
            chosen = best_subset(SIZE)
        judge = LogisticRegression(max_iter=1000).fit(X_train[:, chosen], y_train)
        row[f"{contender} test"] = judge.score(X[test][:, chosen], y[test])
    print(name, row, file=sys.stderr)  # the slow peer takes minutes a task
    return row | {f"times {peer}": row[f"{peer} s"] / row["ours s"] for peer in ("SFS", "abess")}


def main() -> None:
    with threadpool_limits(CORES):
        table = pd.DataFrame.from_dict({name: compare(name) for name in sys.argv[1:] or TASKS}, orient="index")
    table.loc["mean"] = table.filter(like="test").mean()
    print(table.to_string(float_format="{:.4g}".format, na_rep=""))


if __name__ == "__main__":
    main()
