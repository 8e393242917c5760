"""The cells that tune a pretrained encoder: once on each source, and from there on draws of a target's rows.

A source's encoder is kept, and serves every target that shares no text with the rows that it was tuned on.
"""

import time
from pathlib import Path

import pandas as pd
from filelock import FileLock

from core.analysis import Tables
from core.errors import InputError
from core.probes.splits import label_codes
from core.progress import preview, step
from core.storage import atomic, workspace
from core.transfer import jackknife
from core.transfer.check import Trained, base_rate, hits_table, kept_folder, require_texts
from core.transfer.logme import logme
from core.transfer.methods import TUNED_GAIN
from core.transfer.tuning_jobs import DrawsJob, PredictionJob, SourceJob
from core.transfer.vector_scores import score_lines
from core.warnings import warn


def _tuned(job: SourceJob) -> Path | None:
    """The folder of a source's encoder, which is trained now unless it is kept. There is none if that diverges."""
    from core.transfer import fixed_steps  # late, since it needs torch

    folder = kept_folder(job.key)
    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.is_dir() and (model := fixed_steps.tune_on_source(job)):
            with atomic(folder) as scratch:
                scratch.mkdir()
                model.save_body(scratch)
    return folder if folder.is_dir() else None


def _clock() -> float:
    """The time, once torch is loaded: the search plans by what cells took, and only the first would pay for that."""
    from core.transfer import fixed_steps  # noqa: F401

    return time.monotonic()


def tune(job: SourceJob) -> Tables:
    preview(dict)  # the quick methods are done, and can be drawn
    started, status, note = _clock(), "finished", job.obstacle()
    if job.model.problem:
        raise InputError(job.model.problem)
    if note or not _tuned(job):
        status, note = ("failed", note) if note else ("diverged", "The training diverged. Lower the learning rate.")
        warn(f"Tuning on {job.task.name} is left out. {note}")
    names = {"source": job.task.name, "encoder": job.model.name, "seed": str(job.seed), "key": job.key}
    line = {**names, "status": status, "note": note, "steps": job.steps(), "shared_rows": len(job.without)}
    return {"tuning": pd.DataFrame([line]), "times": pd.DataFrame([{"key": job.key, "seconds": _clock() - started}])}


def predict(job: PredictionJob) -> Tables:
    """LogME of the target's train and dev rows on one encoder, tuned or untouched."""
    from core.transfer import fixed_steps

    started, task = _clock(), job.load()
    if job.model.problem:
        raise InputError(job.model.problem)
    require_texts(job.whole())
    vectors = fixed_steps.vectors_of(job, task, _tuned(job.source) if job.source else None)
    evidence = logme(vectors, label_codes(task), jackknife.kept_rows(task, job.rows_seed))
    return {
        "tuned_scores": pd.DataFrame(score_lines({TUNED_GAIN: evidence}, **job.names, encoder=job.model.name)),
        "times": pd.DataFrame([{"key": job.key, "seconds": _clock() - started}]),
    }


def _fine_tuned(job: DrawsJob) -> list[Trained]:
    from core.transfer import fixed_steps

    job.require_rows()
    if job.source and (obstacle := job.source.obstacle()):
        raise InputError(obstacle)
    with step(0, 0):
        pretrained = _tuned(job.source) if job.source else None
    is_lost = job.source and not pretrained
    trainings = [Trained(None)] * len(job.draws) if is_lost else fixed_steps.tune_on_draws(job, pretrained)
    if not all(each.epochs for each in trainings):
        warn(f"Trainings on {job.label} diverged and are left out. Lower the learning rate.")
    return trainings


def _line(job: DrawsJob, draw: int, trained: Trained) -> dict[str, object]:
    line = {**job.names, "seed": str(job.seed), "draw": draw, "status": "finished" if trained.epochs else "diverged"}
    scores = {"dev_score": trained.dev_accuracy, "score": trained.test_accuracy, "loss": trained.loss}
    return {**line, "epochs": trained.epochs, **scores, "base_rate": base_rate(job.draw(draw))}


def fine_tune(job: DrawsJob) -> Tables:
    started, trainings = _clock(), _fine_tuned(job)
    return {
        "trainings": pd.DataFrame([_line(job, *each) for each in zip(job.draws, trainings, strict=True)]),
        "hits": hits_table(trainings, **job.names, seed=str(job.seed)),
        "times": pd.DataFrame([{"key": job.key, "seconds": _clock() - started}]),
    }


def keep_model(job: DrawsJob) -> Tables:
    """Train the winner on one draw once more, which costs less than storing every contender."""
    from core.transfer import fixed_steps

    (trained,) = _fine_tuned(job)
    if not trained.epochs:
        return {}
    with atomic(workspace("models") / job.key) as scratch:
        scratch.mkdir()
        fixed_steps.save_classifier(trained.model, job.whole().classes, scratch)
    return {"models": pd.DataFrame([_line(job, job.draws[0], trained) | {"model": job.key}])}
