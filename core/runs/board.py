"""How a run and its cells in other threads, processes or machines hear of each other: through a shared folder.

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
from core.runs.cell_store import Finished, RunStopped, finish
from core.runs.results import load_tables, save_tables
from core.storage import read_json, remove, scratch_beside, workspace, write_json

_POST_EVERY_SECONDS = 0.5
_PREVIEW_EVERY_SECONDS = 3
_OPEN = "open"


class _Abandoned(BaseException):
    """Not an Exception, so that no cell takes it for a failure of its own and carries on."""


@contextmanager
def open_board() -> Iterator[Path]:
    board = scratch_beside(workspace("cells") / "board")
    board.mkdir()
    try:
        keep_open(board)
        yield board
    finally:
        remove(board / _OPEN)
        remove(board)


def keep_open(board: Path) -> None:
    """So that a long wait for workers is not taken for what a killed process left behind."""
    (board / _OPEN).touch()
    board.touch()


def require_sight_of(board: Path) -> None:
    if not (board / _OPEN).exists():
        raise RunStopped(
            f"The worker on {socket.gethostname()} does not see the workspace {board.parents[1]}. "
            "Put ENCODERSCOPE_HOME on storage that every worker has under the same path, then resume."
        )


def posted_progress(board: Path) -> dict[str, tuple[float, str]]:
    """By the keys of the cells that have started."""
    posts = {}
    for path in board.glob("[!.]*.json"):
        with suppress(OSError, InputError):
            post = read_json(path)
            posts[path.stem] = (post["fraction"], post["message"])
    return posts


def posted_preview(board: Path, key: str) -> Tables:
    with suppress(InputError):
        return load_tables(board / key)[0]
    return {}


def finish_and_post(
    compute: Callable[..., Tables], arguments: tuple, folder: Path, attempt: str | None, board: Path
) -> Finished:
    require_sight_of(board)
    post, posted, previewed = board / f"{folder.name}.json", 0.0, time.monotonic()

    def listen(fraction: float, message: str) -> None:
        nonlocal posted
        if time.monotonic() - posted >= _POST_EVERY_SECONDS:
            if not (board / _OPEN).exists():
                raise _Abandoned
            posted = time.monotonic()
            with suppress(OSError):
                write_json(post, {"fraction": float(fraction), "message": message})

    def show(make_tables: Callable[[], Tables]) -> None:
        nonlocal previewed
        if time.monotonic() - previewed >= _PREVIEW_EVERY_SECONDS and (board / _OPEN).exists():
            with suppress(Exception):  # a preview must never cost the run
                save_tables(board / folder.name, joined([make_tables()]), [])
            previewed = time.monotonic()

    try:
        with listening(listen), previewing(show):
            listen(0, "Starting")
            return finish(compute, arguments, folder, attempt)
    except _Abandoned:
        raise RunStopped("The run has stopped, and this cell with it. Resume it.") from None
    finally:
        with suppress(OSError):
            remove(post)
