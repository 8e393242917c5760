"""Take a spec through its cells. A finished cell is saved at once; a failed one does not stop the others."""

import logging
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

from core.analysis import Analysis, Cell, Spec, Tables, joined
from core.analysis.spec import brief
from core.errors import InputError, explain
from core.progress import collecting_warnings, previewing, report, step
from core.runs.registry import analysis_named
from core.runs.results import has_tables, load_tables, save_tables
from core.storage import workspace
from core.tasks.health import check_health

_WORKER_START_SECONDS = 3
# More would wait for the interpreter's lock.
_MOST_THREADS = 4
_PARTIAL_EVERY_SECONDS = 3
_PARTIAL_SHARE_OF_TIME = 0.03


class InlineExecutor(Executor):
    """One cell at a time in this thread: a single cell already keeps every core busy."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


def _cell_folder(cell: Cell) -> Path:
    return workspace("cells") / cell.key


def _seconds(cell: Cell) -> float:
    with suppress(InputError):  # the cell itself will say what is wrong
        return 0.0 if has_tables(_cell_folder(cell)) else cell.seconds()
    return 0.0


def _is_light(cell: Cell) -> bool:
    with suppress(InputError):
        return not has_tables(_cell_folder(cell)) and cell.is_light()
    return False


@contextmanager
def _thread_a_core() -> Iterator[Executor]:
    from threadpoolctl import threadpool_info, threadpool_limits

    cores = max((library["num_threads"] for library in threadpool_info()), default=1)
    pool = ThreadPoolExecutor(min(cores, _MOST_THREADS))
    with threadpool_limits(1, user_api="blas"):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)


def estimate_seconds(spec: Spec) -> float:
    """A rough time for what is not computed yet."""
    analysis = analysis_named(spec.analysis)
    return _WORKER_START_SECONDS + sum(map(_seconds, analysis.stages[0](spec, {}))) + analysis.later_seconds(spec)


def _finished_cell(compute: Callable[..., Tables], arguments: tuple, folder: Path) -> tuple[Tables, list[str]]:
    with suppress(InputError):
        tables, warnings = load_tables(folder)
        # A cell that trained a model lists it in its `models` table, and is not done without it.
        if "models" not in tables or all((workspace("models") / key).is_dir() for key in tables["models"]["model"]):
            return tables, warnings
    with collecting_warnings() as warnings:
        tables = compute(*arguments)
    save_tables(folder, joined([tables]), warnings)
    # Read back, so that a resumed run sees exactly the types that an unbroken one does.
    return load_tables(folder)


def _partial_reporter(spec: Spec, analysis: Analysis, on_partial: Callable[[Tables], None] | None) -> Callable:
    """Combines what is finished, as often as that costs little."""
    due = time.monotonic() + _PARTIAL_EVERY_SECONDS

    def offer(earlier: list[Tables], futures: dict[int, Future], unfinished: Callable[[], Tables] = dict) -> None:
        nonlocal due
        if not (on_partial and analysis.shows_partial) or (started := time.monotonic()) < due:
            return
        parts = earlier + [each.result()[0] for each in futures.values() if each.done() and not each.exception()]
        with suppress(Exception), collecting_warnings():  # a preview must never cost the run
            on_partial(analysis.combine(spec, joined([*parts, unfinished()])))
        due = time.monotonic() + max(_PARTIAL_EVERY_SECONDS, (time.monotonic() - started) / _PARTIAL_SHARE_OF_TIME)

    return offer


def execute(
    spec: Spec, executor: Executor | None = None, on_partial: Callable[[Tables], None] | None = None
) -> tuple[Tables, list[str], list[str]]:
    """The tables, the warnings, and a line for each failure. Raises if nothing at all could be computed."""
    analysis, executor = analysis_named(spec.analysis), executor or InlineExecutor()
    parts: list[Tables] = []
    warnings = [f"{ref.name}: {found.message}" for ref in spec.task_refs() for found in check_health(ref.load())]
    failed: dict[str, list[str]] = {}
    done, offer_partial = 0.0, _partial_reporter(spec, analysis, on_partial)
    for number, stage in enumerate(analysis.stages):
        cells = stage(spec, joined(parts))
        costs = [_seconds(cell) + 0.01 for cell in cells]
        later = analysis.later_seconds(spec) if number < len(analysis.stages) - 1 else 0
        scale = (1 - done) / (sum(costs) + later + 0.01)
        futures: dict[int, Future] = {}
        light = [place for place, cell in enumerate(cells) if type(executor) is InlineExecutor and _is_light(cell)]
        for place, (cell, cost) in enumerate(zip(cells, costs, strict=True)):
            if place not in light:
                with step(done, done + cost * scale, cell.label), previewing(partial(offer_partial, parts, futures)):
                    report(0, "Starting")
                    futures[place] = executor.submit(_finished_cell, cell.compute, cell.arguments, _cell_folder(cell))
                done += cost * scale
                offer_partial(parts, futures)
        with _thread_a_core() if light else nullcontext(executor) as threads:
            for place in light:
                cell = cells[place]
                futures[place] = threads.submit(_finished_cell, cell.compute, cell.arguments, _cell_folder(cell))
            for place in light:
                report(done, cells[place].label)
                futures[place].exception()
                done += costs[place] * scale
        for place, cell in enumerate(cells):
            if (error := futures[place].exception()) is None:
                tables, raised = futures[place].result()
                parts.append(tables)
                warnings += raised
            else:
                logging.getLogger(__name__).info("%s failed", cell.label, exc_info=error)
                failed.setdefault(explain(error), []).append(cell.label)
        if not any(parts):
            raise InputError(" ".join(failed or warnings) or "There is nothing to compute. Name a task and an encoder.")
    failures = [f"{brief(labels)} failed. {cause}" for cause, labels in failed.items()]
    try:
        with collecting_warnings() as raised:
            tables = analysis.combine(spec, joined(parts))
    except InputError as error:
        raise InputError(" ".join([*failures, str(error)])) from error
    return tables, list(dict.fromkeys(warnings + raised)), failures
