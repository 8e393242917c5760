"""Cells in other threads, processes or machines report to their run through a shared folder.

A cell posts its progress and previews there, and stops once the folder is gone.
"""

import socket
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from core.analysis import Tables, joined
from core.errors import InputError
from core.progress import listening, previewing
from core.runs.cell_store import Cancelled, Finished, RunStopped, finish
from core.runs.results import load_tables, save_tables
from core.storage import read_json, remove, scratch_beside, workspace, write_json

_POST_EVERY_SECONDS = 0.5
_PREVIEW_EVERY_SECONDS = 3
_OPEN = "open"


@contextmanager
def open_folder() -> Iterator[Path]:
    """Make the shared folder for a block's cells, and remove it afterwards."""
    shared = scratch_beside(workspace("cells") / "progress")
    shared.mkdir()
    try:
        keep_open(shared)
        yield shared
    finally:
        remove(shared / _OPEN)
        remove(shared)


def keep_open(shared: Path) -> None:
    """Touch the folder, so that a long wait for workers is not taken for what a killed process left behind."""
    (shared / _OPEN).touch()
    shared.touch()


def posted_progress(shared: Path) -> dict[str, dict]:
    """Read the fraction and the message of each cell that has started, by its key."""
    posts = {}
    for path in shared.glob("[!.]*.json"):
        with suppress(OSError, InputError):
            posts[path.stem] = read_json(path)
    return posts


def posted_preview(shared: Path, key: str) -> Tables:
    """Read the tables that an unfinished cell has posted, if there are any."""
    with suppress(InputError):
        return load_tables(shared / key)[0]
    return {}


def finish_and_post(
    compute: Callable[..., Tables], arguments: tuple, folder: Path, attempt: str | None, shared: Path
) -> Finished:
    """Finish a cell, and meanwhile post its progress and previews in the `shared` folder."""
    if not (shared / _OPEN).exists():
        raise RunStopped(
            f"The worker on {socket.gethostname()} does not see the workspace {shared.parents[1]}. "
            "Put ENCODERSCOPE_HOME on storage that every worker has under the same path, then resume."
        )
    post, posted, previewed = shared / f"{folder.name}.json", 0.0, time.monotonic()

    def listen(fraction: float, message: str) -> None:
        nonlocal posted
        if time.monotonic() - posted >= _POST_EVERY_SECONDS:
            if not (shared / _OPEN).exists():
                raise Cancelled
            posted = time.monotonic()
            with suppress(OSError):
                write_json(post, {"fraction": float(fraction), "message": message})

    def show(make_tables: Callable[[], Tables]) -> None:
        nonlocal previewed
        if time.monotonic() - previewed >= _PREVIEW_EVERY_SECONDS and (shared / _OPEN).exists():
            with suppress(Exception):  # a preview must never cost the run
                save_tables(shared / folder.name, joined([make_tables()]), [])
            previewed = time.monotonic()

    try:
        with listening(listen), previewing(show):
            listen(0, "Starting")
            return finish(compute, arguments, folder, attempt)
    except Cancelled:
        raise RunStopped("The run has stopped, and this cell with it. Resume it.") from None
    finally:
        with suppress(OSError):
            remove(post)
