"""Take a spec through its stages, and combine their tables."""

import logging
import time
from collections.abc import Callable
from concurrent.futures import Executor
from contextlib import suppress

from core.analysis import Spec, Tables, joined
from core.analysis.spec import brief
from core.errors import InputError, explain
from core.progress import collecting_warnings, step
from core.runs.cell_store import models_in
from core.runs.executors import InlineExecutor
from core.runs.registry import analysis_named
from core.runs.stage import Stage, seconds_left
from core.tasks.health import check_health

_WORKER_START_SECONDS = 3
_PARTIAL_EVERY_SECONDS = 3
_PARTIAL_SHARE_OF_TIME = 0.03


def estimate_seconds(spec: Spec) -> float:
    """A rough time for what is not computed yet."""
    analysis = analysis_named(spec.analysis)
    return _WORKER_START_SECONDS + sum(map(seconds_left, analysis.stages[0](spec, {}))) + analysis.later_seconds(spec)


def execute(
    spec: Spec,
    executor: Executor | None = None,
    on_partial: Callable[[Tables], None] | None = None,
    *,
    on_models: Callable[[list[str]], None] = lambda keys: None,
    attempt: str | None = None,
) -> tuple[Tables, list[str], list[str]]:
    """The tables, the warnings, and a line for each failure. Raises if nothing at all could be computed."""
    analysis = analysis_named(spec.analysis)
    warnings = [f"{ref.name}: {found.message}" for ref in spec.task_refs() for found in check_health(ref.load())]
    stages: list[Stage] = []
    failed: dict[str, list[str]] = {}
    models: set[str] = set()
    done, due = 0.0, time.monotonic() + _PARTIAL_EVERY_SECONDS

    def parts() -> list[Tables]:
        return [tables for stage in stages for tables in stage.tables()]

    def note_models() -> None:
        if new := {key for tables in parts() for key in models_in(tables)} - models:
            models.update(new)
            on_models(sorted(models))

    def on_change(unfinished: Callable[[], list[Tables]]) -> None:
        """Combines what there is, as often as that costs little."""
        nonlocal due
        note_models()
        if on_partial and analysis.shows_partial and (started := time.monotonic()) >= due:
            with suppress(Exception), collecting_warnings():  # a preview must never cost the run
                on_partial(analysis.combine(spec, joined([*parts(), *unfinished()])))
            due = time.monotonic() + max(_PARTIAL_EVERY_SECONDS, (time.monotonic() - started) / _PARTIAL_SHARE_OF_TIME)

    for number, cells_of in enumerate(analysis.stages, 1):
        stages.append(stage := Stage(cells_of(spec, joined(parts())), attempt, on_change))
        later = analysis.later_seconds(spec) if number < len(analysis.stages) else 0
        with step(done, done := done + (1 - done) * stage.seconds / (stage.seconds + later)):
            stage.work(executor or InlineExecutor())
        note_models()
        warnings += [warning for place in sorted(stage.finished) for warning in stage.finished[place][1]]
        for place, error in sorted(stage.errors.items()):
            logging.getLogger(__name__).info("%s failed", stage.cells[place].label, exc_info=error)
            failed.setdefault(explain(error), []).append(stage.cells[place].label)
        if not any(parts()):
            raise InputError(" ".join(failed or warnings) or "There is nothing to compute. Name a task and an encoder.")
    failures = [f"{brief(labels)} failed. {cause}" for cause, labels in failed.items()]
    try:
        with collecting_warnings() as raised:
            tables = analysis.combine(spec, joined(parts()))
    except InputError as error:
        raise InputError(" ".join([*failures, str(error)])) from error
    return tables, list(dict.fromkeys(warnings + raised)), failures
