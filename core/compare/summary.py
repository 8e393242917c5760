"""The tables that are worked out from the cells' tables, with no probe fitted."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from core.compare.spec import BASE_RATE
from core.density.summary import KEYS, TestRows, gaps_to_first, ranked
from core.probes.features import Rows
from core.tasks import SPLITS, Task


def fit_line(task: Task, dev_score: float, scores: np.ndarray, test: Rows) -> pd.DataFrame:
    line = {"score": scores.mean(), **dict(zip(("score_low", "score_high"), test.interval(scores), strict=True))}
    line |= {"dev_score": dev_score, "metric": test.metric, "row_scores": scores.astype(float).tobytes()}
    return pd.DataFrame([line | {f"{split}_rows": int(task.in_split(split).sum()) for split in SPLITS}])


def leaderboard(fits: pd.DataFrame, tests: Mapping[str, TestRows], *, seed: int) -> pd.DataFrame:
    """Encoders, layers and floors, ranked together on dev. On a tie an encoder's best layer stands first."""
    fits = fits.assign(is_floor=fits["layer"].isna(), is_best_layer=fits["is_best_layer"].ne(False))
    fits = fits.astype({"width": "Int64", "bytes": "Int64", "has_signal": "boolean"})
    tasks = {task: place for place, task in enumerate(fits["task"].unique())}
    ties = fits.assign(place=fits["task"].map(tasks)).sort_values(["place", "is_best_layer"], ascending=[True, False])
    table = ranked(fits.loc[ties.index].round({"dev_score": 12}), "dev_score", tests, seed=seed)
    base = table[table["encoder"] == BASE_RATE].set_index("task")["score"]
    first = [*KEYS, "score", "score_low", "score_high", "rank", "dev_score"]
    return table[[*first, *table.columns.drop(first)]].assign(base_score=table["task"].map(base))


def with_losses(forms: pd.DataFrame, tests: Mapping[str, TestRows], *, seed: int) -> pd.DataFrame:
    """`gap` is each form's score less that of its encoder's full vector, on the same test rows."""
    parts = []
    for (task, _), lines in forms.groupby(["task", "encoder"], sort=False):
        behind = gaps_to_first(lines, tests[task], seed=seed).drop(columns="too_close")
        parts.append(lines.drop(columns="row_scores").reset_index(drop=True).join(behind))
    first = [*KEYS, "method", "dimensions", "bytes", "score"]
    return (table := pd.concat(parts, ignore_index=True))[[*first, *table.columns.drop(first)]]


def recommending(compression: pd.DataFrame, tolerance: float) -> pd.DataFrame:
    """For each task and encoder, the form with the fewest bytes that is within `tolerance` of the full one on dev."""
    each = [compression["task"], compression["encoder"]]
    full = compression["dev_score"].where(compression["method"] == "full").groupby(each).transform("max")
    within = compression[compression["dev_score"] >= full - tolerance - 1e-9]
    chosen = within.sort_values(["bytes", "dev_score"], ascending=[True, False]).drop_duplicates(["task", "encoder"])
    return compression.assign(recommended=compression.index.isin(chosen.index))
