"""Fifty dimensions at the published scale, on synthetic vectors, and how the time grows.

    python -m benchmarks.scale

The full probe is timed apart, beside scikit-learn's on the same standardised matrix with the same C.
"""

import os
import time
import tracemalloc

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from threadpoolctl import threadpool_limits

from core.density import CondensedFeatureSelector
from core.probes.features import Scaler
from core.probes.full_probe import fit_full

SIZE = 50
SHAPES = (
    (60_000, 4_800, 6),
    (30_000, 4_800, 6),
    (15_000, 4_800, 6),
    (60_000, 2_400, 6),
    (60_000, 1_200, 6),
    (10_000, 768, 77),
)
DEV_ROWS = 5_000


def synthetic(rows: int, width: int, classes: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Make vectors with correlated columns, as real ones have. Return them, their labels and the 50 telling columns."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, width), dtype=np.float32)
    loadings = rng.standard_normal((32, width), dtype=np.float32) / 8
    for start in range(0, rows, 1000):
        X[start : start + 1000] += rng.standard_normal((1000, 32), dtype=np.float32) @ loadings
    planted = rng.choice(width, SIZE, replace=False)
    logits = X[:, planted] @ rng.standard_normal((SIZE, classes)) / 3
    return X, (logits + rng.gumbel(size=logits.shape)).argmax(axis=1), planted


def selection(rows: int, width: int, classes: int) -> dict[str, float]:
    """Measure the time and the memory of selecting fifty dimensions."""
    X, y, planted = synthetic(rows, width, classes)
    tracemalloc.start()
    started = time.perf_counter()
    order = CondensedFeatureSelector(SIZE).fit(X, y).order_
    seconds, extra = time.perf_counter() - started, tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    found = {
        "seconds": seconds,
        "peak memory / matrix": 1 + extra / X.nbytes,
        "planted found": np.isin(planted, order).sum(),
    }
    return {"rows": rows, "width": width, "classes": classes, **found}


def full_probe(rows: int, width: int, classes: int) -> None:
    """Print the time of the probe on all dimensions, beside scikit-learn's."""
    X, y, _ = synthetic(rows + DEV_ROWS, width, classes)
    scaler = Scaler()
    train, dev = scaler.rows(X[:rows], y[:rows], classes), scaler.rows(X[rows:], y[rows:], classes)
    started = time.perf_counter()
    C = fit_full(train, dev).C
    searched = time.perf_counter()
    ours = fit_full(train, dev, C=C).dev_scores.mean()
    fitted = time.perf_counter()
    peer = LogisticRegression(C=C, max_iter=1000).fit(train.values[:, 0].T, train.labels)
    peer_seconds = time.perf_counter() - fitted
    print(f"Full probe with C chosen on dev: {searched - started:.1f} s.")
    print(f"At C = {C:g} alone: {fitted - searched:.1f} s, dev {ours:.3f}.")
    print(f"scikit-learn at that C: {peer_seconds:.1f} s, dev {peer.score(dev.values[:, 0].T, dev.labels):.3f}.")


def main() -> None:
    with threadpool_limits(os.cpu_count()):
        print(
            pd.DataFrame([selection(*shape) for shape in SHAPES]).to_string(index=False, float_format="{:.2f}".format)
        )
        full_probe(*SHAPES[0])


if __name__ == "__main__":
    main()
