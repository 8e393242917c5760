"""Finding one target's best source within a time: shortlist by prediction, train, drop the losers, train on.

Each round adds seeds. The plan reads the times that finished cells recorded, and no clock, so a run that is resumed
or repeated in the same workspace decides as it did before.
"""

from collections.abc import Callable

import pandas as pd

from core.analysis import Tables, TaskRef
from core.probes.statistics import t95
from core.transfer import plan
from core.transfer.methods import TUNED_GAIN
from core.transfer.potential import potential
from core.transfer.spec import NO_TRANSFER, TransferSpec
from core.transfer.tuning_jobs import DrawsJob
from core.transfer.verdicts import by_run

ROUNDS = (slice(0, 1), slice(1, 2), slice(2, None))
"""The seeds of each round."""
# Sources that were slow to tune may have been kept from an earlier run, and then cost nothing now.
_MOST_FOR_PREDICTING = 0.5


def _shortlist(spec: TransferSpec, target: TaskRef, tables: Tables) -> list[str]:
    """The sources in their predicted order. Of those that are clearly predicted to hurt, only a first one is tried."""
    predicted = potential(spec, {name: tables[name] for name in ("tuned_scores",) if name in tables})
    if predicted.empty:
        return []
    own = predicted[(predicted["target"] == target.name) & (predicted["method"] == TUNED_GAIN)]
    own = own[own["source"] != NO_TRANSFER].dropna(subset="score").sort_values("rank")
    return list(own["source"][own["score_high"] >= 0]) or list(own["source"][:1])


def survivors(trainings: pd.DataFrame) -> list[str]:
    """The sources of the last round that are not clearly behind the leader on dev, best first.

    The leader may be no transfer. A source is clearly behind if the 95% interval of the paired gap excludes zero.
    """
    scores = by_run(trainings).set_index("source", append=True)["dev_score"].unstack("source")
    scores = scores.dropna(axis=1)
    if scores.empty:
        return []
    order = scores.mean().sort_values(ascending=False, kind="stable").index
    gaps = scores[order].rsub(scores[order[0]], axis=0)
    is_behind = gaps.mean() > t95(len(gaps) - 1) * gaps.sem()
    return [source for source in order[~is_behind] if source != NO_TRANSFER]


def _fitting(sources: list[str], cost: Callable[[str], float], seconds: float) -> list[str]:
    return [source for place, source in enumerate(sources) if sum(map(cost, sources[: place + 1])) <= seconds]


def round_jobs(number: int, spec: TransferSpec, tables: Tables) -> list[DrawsJob]:
    """The trainings of a round, counted from 0. That of no source on the first seed is done, and sets the pace."""
    assert spec.minutes is not None
    assert spec.check is not None
    (target,), seeds = spec.checked_refs(), plan.seeds(spec)[ROUNDS[number]]
    if not seeds or "trainings" not in tables or tables["trainings"]["seed"].nunique() < number:
        return []
    times, jobs = tables["times"].set_index("key")["seconds"], plan.draws_jobs(spec, target)
    pace = times[jobs[NO_TRANSFER, spec.seed].key]
    trained = times[times.index.isin([job.key for job in jobs.values()])].sum()
    predicting = min(times.sum() - trained, 60 * spec.minutes * _MOST_FOR_PREDICTING)
    left = 60 * spec.minutes - predicting - trained - pace / spec.check.draws  # the kept model takes one draw
    tuning = tables.get("tuning", pd.DataFrame(columns=["source", "key"]))

    def cost(source: str) -> float:
        tunings = sum(job.key not in times.index for seed in seeds if (job := jobs[source, seed].source))
        return len(seeds) * pace + tunings * times[tuning["key"][tuning["source"] == source]].max()

    if number == 0:
        shortlist = _shortlist(spec, target, tables)
        share = 1 / 2 if spec.check.seeds > 1 else 1
        return [jobs[source, spec.seed] for source in _fitting(shortlist, cost, share * left) or shortlist[:1]]
    left, kept = left - len(seeds) * pace, survivors(tables["trainings"])
    has_next = number + 1 < len(ROUNDS) and bool(plan.seeds(spec)[ROUNDS[number + 1]])
    going_on = _fitting(kept, cost, left / (2 if has_next else 1)) or _fitting(kept[:1], cost, left)
    return [jobs[source, seed] for source in going_on and [NO_TRANSFER, *going_on] for seed in seeds]
