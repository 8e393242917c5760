"""A real Dask scheduler and two worker processes, all on this machine's loopback address."""

import json
import shutil
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

import pytest
from filelock import FileLock

from core.cli import main
from core.density.analysis import ANALYSIS
from core.errors import InputError
from core.runs import cell_progress, cluster, run
from core.runs.cell_store import cell_folder
from core.runs.records import Run


@pytest.fixture
def dask(tmp_path, monkeypatch, wait_until):
    """The address, the scheduler and the workers. They are started without knowing of the workspace."""
    processes = []

    def start(*arguments):
        command = [sys.executable, "-m", "dask", *arguments, "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", str(tmp_path / "scheduler.json")]
        with monkeypatch.context() as patch:
            patch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "unused"))
            processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    def address():
        with suppress(OSError, ValueError):
            return json.loads((tmp_path / "scheduler.json").read_text())["address"]

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--nthreads", "1", "--no-nanny", "--local-directory", str(tmp_path))
        wait_until(address)
        yield address(), *processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def held_cells(spec, holding):
    """Workers wait in the middle of a cell while its lock is held here."""
    for cell in ANALYSIS.cells(0, spec, {}):
        cell_folder(cell).mkdir(exist_ok=True)
        holding.enter_context(FileLock(cell_folder(cell) / "cell.lock"))


@pytest.mark.slow
def test_a_run_outlives_a_worker_and_stops_resumably_with_its_scheduler(
    spec, dask, home, tmp_path, monkeypatch, wait_until, assert_same_tables, capsys
):
    address, scheduler, doomed, _ = dask
    shutil.copytree(home, tmp_path / "local")
    record, heard = Run.of(spec), []

    def in_the_background(pool):
        heard.clear()
        return pool.submit(run, spec, scheduler=address, progress=lambda _, message: heard.append(message))

    with ThreadPoolExecutor(1) as pool:
        with ExitStack() as holding:
            held_cells(spec, holding)
            running = in_the_background(pool)
            wait_until(lambda: any("2 under way" in message for message in heard) or running.done())
            doomed.kill()
            doomed.wait()
        remote = running.result()
        assert not remote.about.failures and not (tmp_path / "unused").exists()

        (tmp_path / "spec.json").write_text(spec.model_dump_json())
        monkeypatch.setattr(cluster, "__version__", "0.0.0")
        with pytest.raises(SystemExit):
            main(["run", str(tmp_path / "spec.json"), "--again", "--scheduler", address])
        assert "Install the same version" in capsys.readouterr().err
        monkeypatch.setattr(cluster, "__version__", remote.about.versions["encoderscope"])

        with ExitStack() as holding:
            held_cells(spec, holding)
            running = in_the_background(pool)
            wait_until(lambda: any("1 under way" in message for message in heard) or running.done())
            scheduler.kill()
            with pytest.raises(InputError, match="resume"):
                running.result(timeout=60)
    assert record.state().status == "failed"
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "local"))
    assert_same_tables(remote, run(spec))


def test_a_worker_that_does_not_see_the_workspace_says_so_and_writes_nothing(tmp_path):
    cells = tmp_path / "elsewhere" / "cells"
    with pytest.raises(InputError, match="does not see the workspace"):
        cell_progress.finish_and_post(dict, (), cells / "key", None, cells / ".progress")
    assert not any(tmp_path.iterdir())


def test_a_wrong_address_is_explained(toy, monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with pytest.raises(InputError, match="tcp://HOST:PORT"):
        run(toy.spec(), scheduler="my cluster")
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        with pytest.raises(InputError, match="No Dask scheduler answers"):
            run(toy.spec(), scheduler=f"127.0.0.1:{silent.getsockname()[1]}")
    assert Run.of(toy.spec()).state().status == "failed" and not toy.computed
