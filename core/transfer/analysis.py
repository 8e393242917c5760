"""Transfer, as the runner sees it: profiles and pre-training, then scores and fine-tuning, then the best models."""

from functools import partial
from pathlib import Path

import pandas as pd

from core.analysis import Analysis, Cell, Tables, TaskRef
from core.encoders.encoder import OWN_VECTORS
from core.errors import InputError
from core.storage import copy_model
from core.transfer import check, evaluation, profile, text_scores, vector_scores
from core.transfer.check import TrainingJob
from core.transfer.measured import as_trainings
from core.transfer.potential import potential
from core.transfer.profile import RowsJob
from core.transfer.spec import NO_TRANSFER, TransferOptions, TransferSpec


def _jobs(spec: TransferSpec, tasks: list[TaskRef], train_rows: int | None) -> list[RowsJob]:
    return [RowsJob(**dict(job), train_rows=train_rows) for job in spec.jobs() if job.task in tasks]


def _seeds(spec: TransferSpec) -> range:
    return range(spec.seed, spec.seed + (spec.check.seeds if spec.check else 0))


def _fine_tuning(spec: TransferSpec, source: TaskRef | None, target: TaskRef, seed: int) -> TrainingJob:
    job = TrainingJob.of(spec, target, seed, is_target=True)
    return job.after(TrainingJob.of(spec, source, seed, is_target=False)) if source else job


def _first_cells(spec: TransferSpec, _: Tables) -> list[Cell]:
    jobs = dict.fromkeys(_jobs(spec, spec.source_refs(), None) + _jobs(spec, spec.target_refs(), spec.target_rows))
    cells = [
        Cell(
            job.label,
            profile.compute,
            (job, spec.only(TransferOptions)),
            partial(profile.seconds, job),
            job.is_light,
            "profile",
        )
        for job in jobs
    ]
    for source in dict.fromkeys(source for source, _ in spec.pairs()):
        for job in (TrainingJob.of(spec, source, seed, is_target=False) for seed in _seeds(spec)):
            cells.append(Cell(f"Pre-training on {job.label}", check.pretrain, (job,), job.seconds, name="pretraining"))
    return cells


def _score_cells(spec: TransferSpec, tables: Tables) -> list[Cell]:
    profiles, cells, on_words = profile.profiles_in(tables), [], []
    for job in _jobs(spec, spec.target_refs(), spec.target_rows):
        keys = [(source.name, job.encoder.name, 0) for source, target in spec.pairs() if target == job.task]
        sources = [profiles[key] for key in keys if key in profiles]
        if sources and (own := profiles.get((job.task.name, job.encoder.name, job.train_rows or 0))):
            label, arguments = f"Sources for {job.label}", (job, spec.only(TransferOptions), own, *sources)
            cells.append(
                Cell(label, vector_scores.compute, arguments, job.probing_seconds, job.is_light, "vector_scores")
            )
    for target in dict.fromkeys(target for _, target in spec.pairs()):
        job = RowsJob(
            task=target, encoder=OWN_VECTORS, max_rows=spec.max_rows, seed=spec.seed, train_rows=spec.target_rows
        )
        others = text_scores.Sources(tasks=[source for source in spec.source_refs() if source != target])
        on_words.append(
            Cell(
                f"Words of {target.name}", text_scores.compute, (job, others), lambda: 0.3, lambda: True, "word_scores"
            )
        )
    # The first of those reads every source's words for them all, so it should run beside cells of the other kind.
    return on_words[:1] + cells + on_words[1:]


def _second_cells(spec: TransferSpec, tables: Tables) -> list[Cell]:
    lines = tables.get("pretraining", pd.DataFrame()).to_dict("records")
    ready = {(line["source"], line["seed"]) for line in lines if line["status"] == "finished"}
    jobs = [_fine_tuning(spec, None, target, seed) for target in spec.target_refs() for seed in _seeds(spec)]
    jobs += [
        _fine_tuning(spec, s, t, seed) for s, t in spec.pairs() for seed in _seeds(spec) if (s.name, str(seed)) in ready
    ]
    cells = [Cell(f"Training on {job.label}", check.fine_tune, (job,), job.seconds, name="fine_tuning") for job in jobs]
    return _score_cells(spec, tables) + cells


def _model_cells(spec: TransferSpec, tables: Tables) -> list[Cell]:
    """For each target, the source with the best mean dev accuracy, with its best seed on dev."""
    if not (spec.check and spec.check.model and "trainings" in tables):
        return []
    refs, cells = {ref.name: ref for ref in spec.tasks}, []
    transferred = tables["trainings"][tables["trainings"]["source"] != NO_TRANSFER].dropna(subset="dev_score")
    for target, lines in transferred.groupby("target", sort=False):
        source = lines.groupby("source")["dev_score"].mean().idxmax()
        seed = lines[lines["source"] == source].set_index("seed")["dev_score"].idxmax()
        job = _fine_tuning(spec, refs[source], refs[target], int(seed))
        cells.append(
            Cell(f"Keeping the best model for {target}", check.keep_model, (job,), job.seconds, name="best_model")
        )
    return cells


def _later_seconds(spec: TransferSpec) -> float:
    seconds = sum(job.probing_seconds() for job in _jobs(spec, spec.target_refs(), spec.target_rows))
    for target in spec.target_refs() if spec.check else ():
        trainings = len(_seeds(spec)) * (1 + sum(each == target for _, each in spec.pairs()))
        seconds += trainings * _fine_tuning(spec, None, target, spec.seed).seconds()
    return seconds


def _sets(spec: TransferSpec, tables: Tables) -> pd.DataFrame:
    """Each task's condensed set, as a source and as a target."""
    profiles, lines = profile.profiles_in(tables), []
    for role, refs, cap in ("source", spec.source_refs(), 0), ("target", spec.target_refs(), spec.target_rows or 0):
        for line in tables["profiles"].drop(columns="packed").to_dict("records"):
            if line.pop("cap") == cap and line["task"] in {ref.name for ref in refs}:
                dimensions = profiles[line["task"], line["encoder"], cap].dimensions
                lines.append({"role": role, **line, "dimensions": " ".join(map(str, dimensions))})
    return pd.DataFrame(lines).rename(columns={"size": "cfs_size"})


def _trainings(spec: TransferSpec, tables: Tables) -> pd.DataFrame | None:
    """A source whose pre-training diverged gets a line for each target, so that it is explained in its place."""
    if spec.measured:
        return as_trainings(spec)
    if "trainings" not in tables:
        return None
    lost = [
        {"source": source.name, "target": target.name, "seed": line["seed"], "status": "diverged", "epochs": 0}
        for line in tables.get("pretraining", pd.DataFrame()).to_dict("records")
        for source, target in spec.pairs()
        if line["status"] == "diverged" and source.name == line["source"]
    ]
    return pd.concat([tables["trainings"], pd.DataFrame(lost)], ignore_index=True) if lost else tables["trainings"]


def _combine(spec: TransferSpec, tables: Tables) -> Tables:
    if "vector_scores" not in tables:
        raise InputError("No source and target could be compared on one encoder. Give two tasks that can.")
    result = {"potential": potential(spec, tables), "sets": _sets(spec, tables)}
    if (trainings := _trainings(spec, tables)) is not None:
        result |= {**evaluation.judged(trainings, result["potential"]), "trainings": trainings}
    return result | {name: tables[name] for name in ("shared_texts", "pretraining", "models") if name in tables}


ANALYSIS = Analysis(TransferSpec, (_first_cells, _second_cells, _model_cells), _combine, _later_seconds)


def save_best_model(tables: Tables, target: str, folder: str | Path) -> Path:
    """Copy the best transferred Hugging Face model of a checked run. The folder can then be named as an encoder."""
    kept = tables["models"].set_index("target")["model"] if "models" in tables else {}
    if target not in kept:
        raise InputError(f"No model is kept for '{target}' here. Check the advice with a Hugging Face model first.")
    return copy_model(kept[target], folder)
