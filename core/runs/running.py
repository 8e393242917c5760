"""Run a spec here and now, or hand it to a worker process, keeping its record either way."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, suppress
from pathlib import Path

import core
from core.analysis import Spec
from core.errors import InputError, explain
from core.progress import Listener, listening
from core.runs.execution import execute
from core.runs.records import Run
from core.runs.results import Result, save_tables
from core.storage import workspace

_SAVE_EVERY_SECONDS = 0.3
_FRACTION_FOR_A_FORECAST = 0.03


class Cancelled(BaseException):
    """Not an Exception, so that no cell takes it for a failure of its own and carries on."""


def run(spec: Spec, *, progress: Listener | None = None, executor: Executor | None = None) -> Result:
    """Compute in this process. The result is stored, so the dashboard shows it too.

    `progress` gets the share done and a message. Cells that were computed before are read, not repeated.
    """
    record = Run.of(spec)
    record.folder.mkdir(exist_ok=True)
    with record.lock():
        record.create(spec)
        try:
            work_on(record, progress, executor)
        except Cancelled:
            raise InputError("The run was cancelled from the dashboard. Run it again to carry on.") from None
    return record.result()


def work_on(record: Run, progress: Listener | None = None, executor: Executor | None = None) -> None:
    """The caller holds the run's lock."""
    record.update(status="running", message="Starting")
    try:
        with _recording_progress(record, progress):
            tables, warnings, failures = execute(record.spec(), executor, record.save_partial)
        save_tables(record.folder / "tables", tables, failures + warnings)
        record.drop_partials()
    except (Cancelled, KeyboardInterrupt):
        record.update(status="cancelled")
        raise
    except Exception as error:
        with suppress(OSError):
            record.update(status="failed", message=explain(error))
        raise
    record.update(status="finished", fraction=1.0, message="", seconds_left=None, failures=failures)


@contextmanager
def _recording_progress(record: Run, progress: Listener | None) -> Iterator[None]:
    started, saved, furthest = time.monotonic(), 0.0, 0.0

    def listen(fraction: float, message: str) -> None:
        nonlocal saved, furthest
        furthest, now = min(max(furthest, float(fraction)), 1.0), time.monotonic()
        if now - saved < _SAVE_EVERY_SECONDS:
            return
        if record.cancel_flag.exists():
            raise Cancelled
        saved = now
        left = (now - started) * (1 - furthest) / furthest if furthest > _FRACTION_FOR_A_FORECAST else None
        # Windows refuses the rename while a page is reading the file; the next report makes up for it.
        with suppress(PermissionError):
            record.update(fraction=furthest, message=message, seconds_left=left)
        if progress:
            progress(furthest, message)

    with listening(listen):
        yield


def submit(spec: Spec) -> str:
    """Start a worker that outlives the caller, and return the run's name. Workers take turns."""
    record = Run.of(spec)
    with suppress(InputError):
        if record.state().is_active:
            return record.id
    record.create(spec)
    search_path = os.pathsep.join(filter(None, [str(Path(core.__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    with (record.folder / "worker.log").open("w", encoding="utf-8") as log:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "core.runs.worker", record.id],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**os.environ, "ENCODERSCOPE_HOME": str(workspace()), "PYTHONPATH": search_path},
            start_new_session=True,
        )
    threading.Thread(target=worker.wait, daemon=True).start()  # or it would linger as a zombie
    return record.id


def cancel(run_id: str) -> None:
    """Stop a run. Its finished cells and vectors stay, so running it again carries on from there."""
    record = Run(run_id)
    if record.state().is_active:
        record.cancel_flag.touch()
