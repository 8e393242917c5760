"""Finished cells in the workspace. Each is computed once, whichever run, process or machine asks for it."""

import errno
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from core.analysis import Cell, Tables, joined
from core.errors import InputError
from core.progress import report
from core.runs.results import INDEX, load_tables, save_tables
from core.storage import read_json, workspace
from core.warnings import WarningRecord, collecting_warnings

Finished = tuple[Tables, list[WarningRecord]]
"""A finished cell is its tables and its warnings."""
_POLL_SECONDS = 0.3
_NO_ROOM = [os.strerror(getattr(errno, name)) for name in ("ENOSPC", "EDQUOT") if hasattr(errno, name)]


class Cancelled(BaseException):
    """The run was cancelled. This is no Exception, so that no cell takes it for its own failure and carries on."""


class RunStopped(InputError):
    """A fault that would befall every other cell too. The run stops, to be resumed, and does not finish with holes."""


def is_full_disk(error: BaseException | None) -> bool:
    """Tell whether an error comes from a full disk. Only its message can say: safetensors passes on no error number."""
    return error is not None and (
        any(words in str(error) for words in _NO_ROOM) or is_full_disk(error.__cause__ or error.__context__)
    )


def full_disk() -> RunStopped:
    """Return the error that explains a full disk."""
    return RunStopped(
        f"The disk is full. Free some space for {workspace()}, such as by clearing the vector cache or deleting runs, "
        "then resume: what was finished is kept."
    )


def cell_folder(cell: Cell) -> Path:
    """Return the folder in which a cell is stored once it is finished."""
    return workspace("cells") / cell.key


def models_in(tables: Tables) -> list[str]:
    """Return the keys of the trained models that a cell's tables list."""
    return list(tables["models"]["model"]) if "models" in tables else []


def looks_finished(folder: Path, attempt: str | None = None) -> bool:
    """Tell whether a cell is finished from its list of tables alone, without reading them."""
    with suppress(OSError, InputError):
        return attempt in (read_json(folder / INDEX).get("attempt"), None)
    return False


def stored(folder: Path, attempt: str | None) -> Finished | None:
    """Return a finished cell's tables and warnings, or None if it must be computed.

    A cell that trained a model is finished for as long as that model is there, since its figures describe it.
    Any other must have been saved under `attempt`, the mark of a run that computes everything anew.
    """
    with suppress(InputError):
        tables, warnings = load_tables(folder)
        models = models_in(tables)
        if models:
            return (tables, warnings) if all((workspace("models") / key).is_dir() for key in models) else None
        return (tables, warnings) if looks_finished(folder, attempt) else None
    return None


@contextmanager
def waiting_for(lock: FileLock, tell: Callable[[], None]) -> Iterator[None]:
    """Hold a lock. `tell` is called while another process has it, and may raise to give up."""
    while True:
        with suppress(Timeout):
            lock.acquire(timeout=_POLL_SECONDS)
            break
        tell()
    try:
        yield
    finally:
        lock.release()


def finish(compute: Callable[..., Tables], arguments: tuple, folder: Path, attempt: str | None) -> Finished:
    """Compute a cell and save it in `folder`, unless another run has done so meanwhile."""
    try:
        folder.mkdir(exist_ok=True)
        with waiting_for(FileLock(folder / "cell.lock"), lambda: report(0, "Another run is computing this")):
            finished = stored(folder, attempt)
            if finished:
                return finished
            with collecting_warnings() as warnings:
                tables = compute(*arguments)
            save_tables(folder, joined([tables]), warnings, attempt=attempt)
            # Read back, so that a resumed run sees exactly the types that an unbroken one does.
            return load_tables(folder)
    except Exception as error:
        if is_full_disk(error):
            raise full_disk() from error
        raise
