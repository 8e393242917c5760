"""Transfer, as the runner sees it: the quick methods, training on the sources, then on the targets, the best models."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path

from core.analysis import Analysis, Cell, Tables, TaskRef
from core.encoders.encoder import OWN_VECTORS
from core.errors import InputError
from core.storage import copy_model
from core.transfer import check, plan, profile, search, text_scores, tuning, vector_scores
from core.transfer.check import TrainingJob
from core.transfer.profile import RowsJob
from core.transfer.results import combine
from core.transfer.spec import NO_TRANSFER, TransferOptions, TransferSpec
from core.transfer.tuning_jobs import DrawsJob, PredictionJob, SourceJob
from core.transfer.verdicts import chosen_on_dev
from core.warnings import collecting_warnings


def _quick_jobs(spec: TransferSpec, tasks: list[TaskRef], train_rows: int | None) -> list[RowsJob]:
    """A search has none: encoding every task can take longer than it may."""
    names = set() if spec.minutes else {task.name for task in tasks}
    return [RowsJob(**dict(job), train_rows=train_rows) for job in spec.jobs() if job.task.name in names]


def _profile_cells(spec: TransferSpec, _: Tables) -> list[Cell]:
    # A lone target is nobody's source, and encoding all its rows would take most of the time for its advice.
    used = [source for source, _ in spec.pairs()]
    jobs = _quick_jobs(spec, used, None) + _quick_jobs(spec, spec.target_refs(), spec.target_rows)
    options, on_words = spec.only(TransferOptions), []
    cells = [
        Cell(job.label, profile.compute, (job, options), partial(profile.seconds, job), job.is_light, "profile")
        for job in dict.fromkeys(jobs)
    ]
    sources = text_scores.Sources(tasks=spec.source_refs())
    for target in filter(spec.sources_for, spec.target_refs()):
        job = RowsJob(
            task=target, encoder=OWN_VECTORS, max_rows=spec.max_rows, seed=spec.seed, train_rows=spec.target_rows
        )
        label = f"Words of {target.name}"
        on_words.append(Cell(label, text_scores.compute, (job, sources), lambda: 0.3, lambda: True, "words"))
    # The first of those reads every source's words for them all, so it should run beside cells of the other kind.
    return on_words[:1] + cells + on_words[1:]


def _score_cells(spec: TransferSpec, tables: Tables) -> list[Cell]:
    profiles, cells = profile.profiles_in(tables), []
    for job in _quick_jobs(spec, spec.target_refs(), spec.target_rows):
        keys = [(source.name, job.encoder.name, 0) for source in spec.sources_for(job.task)]
        sources = [profiles[key] for key in keys if key in profiles]
        if sources and (own := profiles.get((job.task.name, job.encoder.name, job.train_rows or 0))):
            label, arguments = f"Sources for {job.label}", (job, spec.only(TransferOptions), own, *sources)
            cells.append(
                Cell(label, vector_scores.compute, arguments, job.probing_seconds, job.is_light, "vector_scores")
            )
    return cells


def _target_jobs(spec: TransferSpec) -> list[PredictionJob | DrawsJob | TrainingJob]:
    return [*plan.prediction_jobs(spec), *plan.check_jobs(spec)]


def _sources_of(jobs: Iterable[PredictionJob | DrawsJob | TrainingJob]) -> list[SourceJob | TrainingJob]:
    return list(dict.fromkeys(job.source for job in jobs if job.source))


def _source_cells(spec: TransferSpec, _: Tables) -> list[Cell]:
    return [
        Cell(f"Tuning on {job.label}", tuning.tune, (job,), job.seconds, name="tuning")
        if isinstance(job, SourceJob)
        else Cell(f"Pre-training on {job.label}", check.pretrain, (job,), job.seconds, name="pretraining")
        for job in _sources_of(_target_jobs(spec))
    ]


def _target_cell(job: PredictionJob | DrawsJob | TrainingJob) -> Cell:
    if isinstance(job, PredictionJob):
        return Cell(f"Predicting {job.label}", tuning.predict, (job,), job.seconds, name="tuned_logme")
    if isinstance(job, DrawsJob):
        return Cell(f"Training on {job.label}, seed {job.seed}", tuning.fine_tune, (job,), job.seconds, name="draws")
    return Cell(f"Training on {job.label}", check.fine_tune, (job,), job.seconds, name="early_stopping")


def _target_cells(spec: TransferSpec, tables: Tables) -> list[Cell]:
    outcome, jobs = plan.outcomes(tables), _target_jobs(spec)
    return [_target_cell(job) for job in jobs if not job.source or outcome(job.source).get("status") == "finished"]


def _search_cells(number: int, spec: TransferSpec, tables: Tables) -> list[Cell]:
    return list(map(_target_cell, search.round_jobs(number, spec, tables))) if spec.minutes else []


def _model_cells(spec: TransferSpec, tables: Tables) -> list[Cell]:
    """Each target keeps one model: of the source that is best on dev, the training that is best on dev."""
    if not (spec.check and spec.check.model and "trainings" in tables):
        return []
    cells = []
    for target in spec.checked_refs():
        lines = tables["trainings"][tables["trainings"]["target"] == target.name]
        # The check with early stopping keeps a transferred model even where no transfer is better.
        if not (source := chosen_on_dev(lines if spec.check.draws else lines[lines["source"] != NO_TRANSFER])):
            continue
        best = lines.loc[lines["dev_score"][lines["source"] == source].idxmax()]
        label, place = f"Keeping the best model for {target.name}", (source, int(best["seed"]))
        if spec.check.draws:
            draw = plan.draws_jobs(spec, target)[place].model_copy(update={"draws": (int(best["draw"]),)})
            cells.append(Cell(label, tuning.keep_model, (draw,), draw.seconds, name="best_classifier"))
        else:
            job = plan.early_stopping_jobs(spec, target)[place]
            cells.append(Cell(label, check.keep_model, (job,), job.seconds, name="best_model"))
    return cells


def _later_seconds(spec: TransferSpec) -> float:
    jobs = _target_jobs(spec)
    seconds = sum(job.probing_seconds() for job in _quick_jobs(spec, spec.target_refs(), spec.target_rows))
    # A training on a target takes as long after one source as after another.
    usual = {(type(job), job.task.name): job.seconds() for job in jobs if not job.source}
    seconds += sum(usual[type(job), job.task.name] for job in jobs) + sum(job.seconds() for job in _sources_of(jobs))
    return max(60 * spec.minutes, seconds + 30 * spec.minutes) if spec.minutes else seconds


def _require_a_target(spec: TransferSpec) -> None:
    """Refuse a check for which every target is too small. Where only some are, their own cells say so."""
    if not (spec.check and spec.check.draws):
        return
    errors = []
    for target in spec.checked_refs():
        try:
            with collecting_warnings():
                DrawsJob.of(spec, spec.check, target, spec.seed).require_rows()
            return
        except InputError as error:
            errors.append(error)
    raise errors[0]


def save_best_model(tables: Tables, target: str, folder: str | Path) -> Path:
    """Copy the Hugging Face model that a check found best on dev. The folder can then be named as an encoder."""
    kept = tables["models"].set_index("target")["model"] if "models" in tables else {}
    if target not in kept:
        raise InputError(f"No model is kept for '{target}' here. Check the advice with a Hugging Face model first.")
    return copy_model(kept[target], folder)


def _save_only_model(tables: Tables, folder: Path) -> Path:
    if "models" not in tables:
        raise InputError("No training on the target finished, so there is no model to save. Run without --out for why.")
    return save_best_model(tables, tables["models"]["target"].iloc[0], folder)


_ROUNDS = [partial(_search_cells, number) for number in range(len(search.ROUNDS))]
ANALYSIS = Analysis(
    TransferSpec,
    (_profile_cells, _score_cells, _source_cells, _target_cells, *_ROUNDS, _model_cells),
    combine,
    _later_seconds,
    shows_partial=True,
    check=_require_a_target,
    save=_save_only_model,
)
