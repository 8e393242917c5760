"""The trainings that a spec asks for. Those of a target are keyed by the source's name and the seed."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from core.analysis import Tables, TaskRef
from core.transfer.check import TrainingJob
from core.transfer.spec import NO_TRANSFER, Training, TransferSpec
from core.transfer.tuning_jobs import DrawsJob, PredictionJob, SourceJob


def seeds(spec: TransferSpec) -> range:
    return range(spec.seed, spec.seed + (spec.check.seeds if spec.check else 0))


def prediction_jobs(spec: TransferSpec) -> list[PredictionJob]:
    """Prediction reads the first seed's encoders alone, so a check with the same model changes no advice."""
    if not spec.tune:
        return []
    how, jobs = spec.check if spec.check and spec.check.model == spec.tune else Training(model=spec.tune), []
    for target in spec.target_refs():
        if target.own_vectors or target.load().kind == "word":
            continue
        job = PredictionJob.of(spec, how, target)
        unseen = job.hashes(job.load().rows.index)
        after = [SourceJob.of(spec, how, each, spec.seed, unseen) for each in spec.sources_for(target)]
        jobs += [job, *map(job.after, after)] if after else []
    return jobs


def draws_jobs(spec: TransferSpec, target: TaskRef) -> dict[tuple[str, int], DrawsJob]:
    """There are none where the check stops early on one set of rows."""
    if not (spec.check and spec.check.draws):
        return {}
    plain = {seed: DrawsJob.of(spec, spec.check, target, seed) for seed in seeds(spec)}
    unseen = np.unique(np.concatenate([job.hashes(job.rows()) for job in plain.values()]))
    jobs = {(NO_TRANSFER, seed): job for seed, job in plain.items()}
    for source in spec.sources_for(target):
        tuned = SourceJob.of(spec, spec.check, source, spec.seed, unseen)
        jobs |= {(source.name, seed): job.after(tuned.model_copy(update={"seed": seed})) for seed, job in plain.items()}
    return jobs


def early_stopping_jobs(spec: TransferSpec, target: TaskRef) -> dict[tuple[str, int], TrainingJob]:
    if not spec.check or spec.check.draws:
        return {}
    plain = {seed: TrainingJob.of(spec, target, seed, is_target=True) for seed in seeds(spec)}
    return {(NO_TRANSFER, seed): job for seed, job in plain.items()} | {
        (source.name, seed): job.after(TrainingJob.of(spec, source, seed, is_target=False))
        for source in spec.sources_for(target)
        for seed, job in plain.items()
    }


def check_jobs(spec: TransferSpec) -> list[DrawsJob | TrainingJob]:
    """A search starts with no source on the first seed, and decides on the rest as it goes."""
    kinds = (draws_jobs, early_stopping_jobs)
    jobs: list[DrawsJob | TrainingJob] = []
    for target in spec.checked_refs():
        jobs += [job for kind in kinds for job in kind(spec, target).values()]
    return jobs[:1] if spec.minutes else jobs


def outcomes(tables: Tables) -> Callable[[SourceJob | TrainingJob], dict]:
    """A function that gives the line of a training on a source, which is empty if that has not ended."""
    tuned = {line["key"]: line for line in tables.get("tuning", pd.DataFrame()).to_dict("records")}
    lines = tables.get("pretraining", pd.DataFrame()).to_dict("records")
    stopped = {(line["source"], line["seed"]): line for line in lines}
    return lambda job: (
        tuned.get(job.key, {}) if isinstance(job, SourceJob) else stopped.get((job.task.name, str(job.seed)), {})
    )
