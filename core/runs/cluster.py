"""Cells on Dask workers, which share the workspace with this machine."""

import logging
import os
import re
import socket
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager, suppress
from typing import Any

from core import __version__, access
from core.devices import DEVICE, on_device
from core.errors import InputError
from core.runs.cell_store import RunStopped
from core.storage import read_json, workspace, write_json

SCHEDULER = "ENCODERSCOPE_SCHEDULER"
_CONNECT_SECONDS = 10
_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[0-9A-Fa-f:]+\]):\d{1,5}")
# A cell sets the process's threads, random seeds and environment.
_one_cell_at_a_time = threading.Lock()


def checked_address(address: str) -> str:
    """Return a scheduler's address without spaces around it, or refuse one that is malformed."""
    address = address.strip()
    if not _ADDRESS.fullmatch(address) or not 0 < int(address.rpartition(":")[2]) < 2**16:
        raise InputError(
            f"'{address}' is not a scheduler's address. Give what `dask scheduler` prints: tcp://HOST:PORT."
        )
    return address


def dashboard_scheduler() -> str | None:
    """Return the address that the dashboard was started with, or else the one saved on the Runs page."""
    saved = None
    with suppress(OSError, InputError):
        saved = read_json(workspace() / "settings.json").get("scheduler")
    return os.environ.get(SCHEDULER) or (saved if isinstance(saved, str) else None)


def save_dashboard_scheduler(address: str | None) -> None:
    """Save the scheduler that the dashboard sends runs to. With None they run on this machine."""
    if access.is_shared():
        raise InputError("A scheduler can run any code on this server, so only its owner may name one: --scheduler.")
    write_json(workspace() / "settings.json", {"scheduler": checked_address(address) if address else None})


@contextmanager
def connected(address: str) -> Iterator[Executor]:
    """Connect to the Dask scheduler at an address, and yield an executor that sends cells to it."""
    address = checked_address(address)
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            "A scheduler needs Dask. Install it here and on the workers: pip install distributed"
        ) from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except OSError as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or run without a scheduler."
        ) from error
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # it logs tracebacks of what is explained here
    try:
        yield _Cluster(client)
    finally:
        with suppress(Exception):  # the scheduler may be gone
            client.close(timeout=2)


class _Cluster(Executor):
    """A Dask client as a standard executor, whose workers get this process's workspace and device."""

    def __init__(self, client: Any) -> None:
        self._client = client
        self._environment = {"ENCODERSCOPE_HOME": str(workspace()), access.SHARED: "1" if access.is_shared() else ""}
        self._device = os.environ.get(DEVICE)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        if self._client.status != "running":
            raise _lost()
        # The job is one object, or Dask would take a tuple that starts with a function for a task of its own.
        remote = self._client.submit(_Job(__version__, self._environment, fn, args, self._device), pure=False)
        local: Future = Future()
        local.add_done_callback(lambda _: remote.release())  # a task that has not started then never does
        remote.add_done_callback(lambda _: _pass_on(remote, local))
        return local


def _lost() -> RunStopped:
    """Return the error that explains a lost connection."""
    return RunStopped("The connection to the Dask scheduler was lost. Start it again, then resume the run.")


def _pass_on(remote: Any, local: Future) -> None:
    """Give the outcome of a Dask future to a standard one, with Dask's own failures explained."""
    from distributed import KilledWorker

    if local.done() or not local.set_running_or_notify_cancel():
        return
    try:
        local.set_result(remote.result())
    except KilledWorker:
        local.set_exception(
            InputError("Every worker that took it died. Start the workers with --memory-limit 0, or cap the rows.")
        )
    except BaseException as error:
        local.set_exception(error if remote.status == "error" else _lost())


class _Job:
    """A call that a Dask worker makes, after checking its version and taking over the caller's environment."""

    def __init__(
        self,
        version: str,
        environment: dict[str, str],
        work: Callable[..., Any],
        arguments: tuple,
        device: str | None = None,
    ) -> None:
        self.version, self.environment, self.work, self.arguments = version, environment, work, arguments
        self.device = device

    def __call__(self) -> Any:
        if self.version != __version__:
            raise RunStopped(
                f"The worker on {socket.gethostname()} has Encoderscope {__version__}, and the run needs "
                f"{self.version}. Install the same version on the workers, then resume."
            )
        with _one_cell_at_a_time, on_device(self.device):
            os.environ.update(self.environment)
            return self.work(*self.arguments)
