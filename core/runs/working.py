"""Work on a run while keeping its record."""

import platform
import time
from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager, nullcontext, suppress
from importlib import metadata

from core import __version__
from core.errors import explain
from core.progress import Listener, listening
from core.runs.cell_store import full_disk, is_full_disk
from core.runs.cluster import connected
from core.runs.execution import execute
from core.runs.records import Run
from core.runs.results import save_tables
from core.runs.upkeep import sweep

_SAVE_EVERY_SECONDS = 0.3
_FRACTION_FOR_A_FORECAST = 0.03
_RESERVED_BYTES = 32_000
_LIBRARIES = ("numpy", "scipy", "pandas", "scikit-learn", "torch", "transformers", "POT")


class Cancelled(BaseException):
    """Not an Exception, so that no cell takes it for a failure of its own and carries on."""


def versions() -> dict[str, str]:
    found = {"encoderscope": __version__, "Python": platform.python_version()}
    for library in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            found[library] = metadata.version(library)
    return found


def work_on(record: Run, progress: Listener | None = None, executor: Executor | None = None) -> None:
    """The caller holds the run's lock."""
    state, reserve = record.saved_state(), record.folder / "reserve"
    started = time.monotonic() - state.seconds

    def end(**changes: object) -> None:
        reserve.unlink(missing_ok=True)
        record.drop_partials()
        record.update(seconds=time.monotonic() - started, seconds_left=None, **changes)

    try:
        # Given back at the end, so that there is room to say that the disk is full.
        reserve.write_bytes(bytes(_RESERVED_BYTES))
        record.update(status="running", message="Starting", versions=versions())
        place = connected(state.scheduler) if state.scheduler else nullcontext(executor)
        with _recording_progress(record, progress, state.seconds), place as executor:
            tables, warnings, failures = execute(
                record.spec(),
                executor,
                record.save_partial,
                on_models=lambda keys: record.update(models=sorted({*keys, *(state.models or ())})),
                attempt=state.attempt,
            )
        save_tables(record.folder / "tables", tables, failures + warnings)
        end(status="finished", fraction=1.0, message="", failures=failures, attempt=None)
    except (Cancelled, KeyboardInterrupt):
        end(status="cancelled")
        raise
    except Exception as error:
        cause = full_disk() if is_full_disk(error) else error
        with suppress(OSError):
            end(status="failed", message=explain(cause))
        if cause is error:
            raise
        raise cause from error
    sweep()


@contextmanager
def _recording_progress(record: Run, progress: Listener | None, earlier_seconds: float) -> Iterator[None]:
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
            record.update(
                fraction=furthest, message=message, seconds_left=left, seconds=earlier_seconds + now - started
            )
        if progress:
            progress(furthest, message)

    with listening(listen):
        yield
