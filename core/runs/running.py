"""Run a spec here and now, or hand it to a worker process."""

import os
import subprocess
import sys
import threading
import uuid
from concurrent.futures import Executor
from contextlib import suppress
from pathlib import Path
from typing import Any

import core
from core.access import require_writable
from core.analysis import Spec
from core.errors import InputError
from core.progress import Listener
from core.runs.cell_store import waiting_for
from core.runs.cluster import checked_address
from core.runs.records import Run
from core.runs.results import Result
from core.runs.upkeep import delete_own_models
from core.runs.working import Cancelled, work_on
from core.storage import workspace


def run(
    spec: Spec,
    *,
    progress: Listener | None = None,
    executor: Executor | None = None,
    scheduler: str | None = None,
    again: bool = False,
) -> Result:
    """Compute in this process, or on the Dask cluster at `scheduler`. The dashboard shows the result too.

    `progress` gets the share done and a message. Cells that were computed before are read, unless `again` is set.
    """
    require_writable()
    if executor and scheduler:
        raise InputError("Both an executor and a scheduler are given. Leave one out.")
    record, tell = Run.of(spec), progress or (lambda fraction, message: None)
    settings = {"scheduler": checked_address(scheduler) if scheduler else None}
    record.folder.mkdir(exist_ok=True)
    with waiting_for(record.lock(), lambda: tell(0, "Another process is working on this very run")):
        with record.deciding():
            _create(record, spec, again, settings)
        try:
            work_on(record, progress, executor)
        except Cancelled:
            raise InputError("The run was cancelled from the dashboard. Run it again to carry on.") from None
        return record.result()


def submit(spec: Spec, *, scheduler: str | None = None, again: bool = False) -> str:
    """Start a worker that outlives the caller, and return the run's name. Those on this machine take turns."""
    require_writable()
    record = Run.of(spec)
    settings = {"scheduler": checked_address(scheduler) if scheduler else None, "takes_turns": not scheduler}
    with record.deciding():
        with suppress(InputError):
            if record.state().is_active:
                return record.id
        _create(record, spec, again, settings)
    submitted = record.saved_state().submitted
    search_path = os.pathsep.join(filter(None, [str(Path(core.__file__).parents[1]), os.environ.get("PYTHONPATH")]))
    with (record.folder / "worker.log").open("w", encoding="utf-8") as log:
        worker = subprocess.Popen(
            [sys.executable, "-P", "-m", "core.runs.worker", record.id],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env={**os.environ, "ENCODERSCOPE_HOME": str(workspace()), "PYTHONPATH": search_path},
            start_new_session=True,
            # Windows has no sessions, and would pass the server's Ctrl+C on.
            creationflags=getattr(subprocess, "DETACHED_PROCESS", 0),
        )
    threading.Thread(target=_see_off, args=(worker, record, submitted), daemon=True).start()
    return record.id


def _create(record: Run, spec: Spec, again: bool, settings: dict[str, Any]) -> None:
    if again:
        delete_own_models(record)
        settings = {**settings, "attempt": uuid.uuid4().hex, "seconds": 0.0}
    record.create(spec, **settings)


def _see_off(worker: subprocess.Popen, record: Run, submitted: float) -> None:
    """Without the wait it would linger as a zombie. One that dies before it takes the lock has to be noted here."""
    worker.wait()
    with suppress(InputError, OSError):
        if (state := record.saved_state()).status == "starting" and state.submitted == submitted:
            record.update(status="interrupted")


def cancel(run_id: str) -> None:
    """Stop a run. Its finished cells and vectors stay, so running it again carries on from there."""
    require_writable()
    record = Run(run_id)
    if record.state().is_active:
        record.cancel_flag.touch()
