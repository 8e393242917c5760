"""Time the 12 by 12 transfer heatmap, with every quick method, from cached vectors at 4,000 rows a split.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.heatmap [--no-peer]

The peer is scikit-learn fitting only the probes that the published methods need, with the condensed sets given.
"""

import argparse
import os
import shutil
import time

import numpy as np
import pandas as pd
import torch  # noqa: F401 (imports are not timed)
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from benchmarks.studies.suite import MAX_LENGTH, suite
from core.encoders import encode_task, resolve_encoder
from core.probes.splits import label_codes
from core.runs import run
from core.storage import workspace
from core.transfer import TransferSpec, plan
from core.transfer.logme import with_pair_features
from core.transfer.profiles import ProfileJob


def peer_seconds(jobs: list[ProfileJob], sets: pd.DataFrame) -> float:
    """Time scikit-learn on each target's full probe, and on a probe for each source's condensed set."""
    sources = sets.query("role == 'source' and cfs_size > 0").drop_duplicates("task").set_index("task")["dimensions"]
    seconds = 0.0
    for job in jobs:
        task = job.load()
        ((_, vectors),) = encode_task(task, job.encoder)
        X, y = vectors[task.in_split("train")], label_codes(task)[task.in_split("train")]
        chosen = [np.array(each.split(), dtype=int) for each in sources.drop(task.name, errors="ignore")]
        started = time.perf_counter()
        for dimensions in [np.flatnonzero(X.reshape(-1, X.shape[-1]).std(axis=0) > 1e-6), *chosen]:
            LogisticRegression(max_iter=1000).fit(scale(with_pair_features(X[..., dimensions].astype(float))), y)
        seconds += time.perf_counter() - started
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--no-peer", action="store_true", help="Leave out scikit-learn.")
    with_peer = not parser.parse_args().no_peer
    spec = TransferSpec(tasks=suite(), encoders=[resolve_encoder(max_length=MAX_LENGTH)], max_rows=4000, tune=None)
    jobs = list(plan.profile_jobs(spec))
    for job in jobs:
        list(encode_task(job.load(), job.encoder))
    # A workspace of its own, which shares the vectors and the tasks and has no finished cell.
    home = workspace()
    scratch = home / "heatmap-benchmark"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    for part in "cache", "tasks":
        (scratch / part).symlink_to(home / part)
    os.environ["ENCODERSCOPE_HOME"] = str(scratch)
    with threadpool_limits(os.cpu_count()):
        started = time.perf_counter()
        tables = run(spec).tables
        ours = time.perf_counter() - started
        peer = peer_seconds(jobs, tables["sets"]) if with_peer else None
    shutil.rmtree(scratch)
    print(f"{tables['potential']['method'].nunique()} methods with intervals: {ours:.1f} s.")
    if peer:
        print(f"scikit-learn, the published methods' probes alone: {peer:.1f} s. Ours takes {ours / peer:.2f} of that.")


if __name__ == "__main__":
    main()
