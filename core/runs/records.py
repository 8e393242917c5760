"""A run's folder: its spec, its state, and its tables once it has finished."""

import re
import shutil
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout
from pydantic import BaseModel

from core import __version__
from core.analysis import Spec, Tables
from core.errors import InputError
from core.runs.registry import parse_spec
from core.runs.results import Result, load_tables, save_tables
from core.storage import fingerprint, read_json, workspace, write_json

_START_UP_SECONDS = 60


class State(BaseModel):
    status: Literal["starting", "queued", "running", "finished", "failed", "cancelled", "interrupted"]
    title: str
    submitted: float
    fraction: float = 0.0
    message: str = ""
    """The current step, or the cause of a failure."""
    seconds_left: float | None = None
    failures: list[str] = []
    partial: int = 0
    """How many times the tables so far have been saved."""

    @property
    def is_active(self) -> bool:
        return self.status in ("starting", "queued", "running")


class Run:
    """A run is named after its spec, so asking for the same thing twice finds the first answer."""

    def __init__(self, run_id: str) -> None:
        if not re.fullmatch(r"[a-z_]+-[0-9a-f]+", run_id):
            raise InputError(f"'{run_id}' is not the name of a run. Names look like density-3f9a1c0b52de.")
        self.id = run_id
        self.folder = workspace("runs") / run_id

    @classmethod
    def of(cls, spec: Spec) -> "Run":
        return cls(f"{spec.analysis}-{fingerprint([__version__, spec.model_dump(mode='json')])[:12]}")

    def create(self, spec: Spec) -> None:
        self.cancel_flag.unlink(missing_ok=True)
        write_json(self.folder / "spec.json", spec.model_dump(mode="json"))
        self.save_state(State(status="starting", title=spec.title(), submitted=time.time()))

    @property
    def cancel_flag(self) -> Path:
        return self.folder / "cancel"

    def lock(self) -> FileLock:
        """Held by whoever works on the run. The system frees it when that process dies, however it dies."""
        return FileLock(self.folder / "worker.lock")

    def spec(self) -> Spec:
        if not (self.folder / "spec.json").is_file():
            raise InputError(f"There is no run {self.id} in this workspace. Check the name and ENCODERSCOPE_HOME.")
        return parse_spec(read_json(self.folder / "spec.json"))

    def state(self) -> State:
        state = self._saved_state()
        just_started = state.status == "starting" and time.time() - state.submitted < _START_UP_SECONDS
        if not state.is_active or just_started:
            return state
        with suppress(Timeout), self.lock().acquire(timeout=0):
            state = self._saved_state()  # it may have finished since the first look
            if state.is_active:
                return state.model_copy(update={"status": "interrupted"})
        return state

    def save_state(self, state: State) -> None:
        write_json(self.folder / "state.json", state.model_dump())

    def update(self, **changes: object) -> None:
        self.save_state(self._saved_state().model_copy(update=changes))

    def result(self) -> Result:
        return Result(self.id, self.spec(), *load_tables(self.folder / "tables"))

    def save_partial(self, tables: Tables) -> None:
        """Two folders take turns, so that a page never reads the one that is being written."""
        number = self._saved_state().partial + 1
        save_tables(self.folder / "partial" / str(number % 2), tables, [])
        self.update(partial=number)

    def partial_result(self, number: int) -> Result:
        return Result(self.id, self.spec(), *load_tables(self.folder / "partial" / str(number % 2)))

    def drop_partials(self) -> None:
        shutil.rmtree(self.folder / "partial", ignore_errors=True)

    def _saved_state(self) -> State:
        try:
            return State.model_validate(read_json(self.folder / "state.json"))
        except (OSError, ValueError) as error:
            raise InputError(f"The run {self.id} is missing or damaged. Start it again.") from error


def list_runs(analysis: str) -> dict[str, State]:
    """Newest first. A damaged run does not hide the others."""
    states = {}
    for folder in workspace("runs").glob(f"{analysis}-*"):
        with suppress(InputError):
            states[folder.name] = Run(folder.name).state()
    return dict(sorted(states.items(), key=lambda item: -item[1].submitted))


def load_result(run_id: str) -> Result:
    """The result of a finished run, by the name that `run` and the dashboard gave it."""
    return Run(run_id).result()
