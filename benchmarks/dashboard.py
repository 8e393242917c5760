"""The dashboard under load: many sessions during a run, the Runs page with many runs, and the server's memory.

python -m benchmarks.dashboard [sessions] [runs] [memory] [--sessions 10] [--in-chromium 1] [--reading 5]

Chromium takes several times as long to draw a page as the server to make it. So `--in-chromium 10` measures the
dashboard only on a machine with about a core for each session.
"""

import argparse
import asyncio
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import cycle, islice

import numpy as np
import pandas as pd
import psutil
from playwright.async_api import Browser, async_playwright

from benchmarks.dashboard_sessions import InChromium, OnTheWire
from core.analysis import TaskRef
from core.density import DensitySpec
from core.runs import cancel, run, submit
from core.runs.records import Run
from core.tasks import Task
from pages.components.frame import PAGES

_HOME, *_OTHER_PAGES = PAGES


@dataclass
class Dashboard:
    server: psutil.Process
    address: str
    browser: Browser
    errors: list[str] = field(default_factory=list)

    async def warmed_session(self, *, in_chromium: bool, pages: list[str]) -> InChromium | OnTheWire:
        """After a visit to these pages, by which server and browser have loaded the code for them."""
        opening = (
            InChromium.opened(self.browser, self.address, self.errors)
            if in_chromium
            else OnTheWire.opened(self.address, self.errors)
        )
        session = await opening
        for title in [*pages, _HOME]:
            await session.turn_to(title)
        return session


@asynccontextmanager
async def _dashboard(port: int) -> AsyncIterator[Dashboard]:
    with socket.create_server(("127.0.0.1", port)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "core.cli", "app", "--port", str(port)]
    server = psutil.Popen(command, env=os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"}, stdout=subprocess.DEVNULL)
    try:
        while server.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            await asyncio.sleep(0.1)
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
            yield (dashboard := Dashboard(server, f"127.0.0.1:{port}", browser))
            await browser.close()
        print(f"Errors on the pages and in the console: {len(dashboard.errors)}", *set(dashboard.errors), sep="\n")
    finally:
        server.kill()
        server.wait()


def _density(tasks: int, rows: int, width: int) -> DensitySpec:
    """On vectors of its own, so that nothing is downloaded."""
    vectors = np.random.default_rng(0).standard_normal((rows, width), dtype=np.float32)
    split = np.resize(["train", "train", "train", "dev", "test"], rows)
    labels = [vectors[:, n : n + 100].reshape(rows, 5, -1).sum(axis=2).argmax(axis=1).astype(str) for n in range(tasks)]
    made = [Task(f"task{n}", pd.DataFrame({"split": split, "label": each}), vectors) for n, each in enumerate(labels)]
    return DensitySpec(tasks=tuple(map(TaskRef.of, made)))


@contextmanager
def _a_run_going() -> Iterator[Run]:
    record = Run(submit(_density(48, 4000, 384)))
    try:
        yield record
        if (state := record.state()).status != "running":
            raise SystemExit(f"The run is {state.status}, so it was not going all the while. {state.message}")
        print(f"The run went on throughout, and reached {state.fraction:.0%}.")
    finally:
        cancel(record.id)
        while record.state().is_active:
            time.sleep(0.2)


def _cpu_seconds(server: psutil.Process) -> pd.Series:
    used = dict.fromkeys(["server", "worker", "browser"], 0.0)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            is_worker = "core.runs.worker" in process.cmdline()
            used["server" if process == server else "worker" if is_worker else "browser"] += sum(
                process.cpu_times()[:2]
            )
    return pd.Series(used)


async def _sessions(dashboard: Dashboard, options: argparse.Namespace) -> None:
    """Each session visits every page once, in an order of its own, and stays on each for a random while."""
    redraws = []

    async def wander(session: InChromium | OnTheWire, rng: np.random.Generator) -> None:
        for title in [*rng.permutation(_OTHER_PAGES).tolist(), _HOME]:
            seconds = await session.turn_to(title, after=rng.uniform(0, 2 * options.reading))
            redraws.append((type(session).__name__, title, seconds))

    with _a_run_going() as record:
        await dashboard.warmed_session(in_chromium=False, pages=_OTHER_PAGES)
        sessions = [
            await dashboard.warmed_session(in_chromium=drawn, pages=["Density"] * drawn)
            for drawn in (number < options.in_chromium for number in range(options.sessions))
        ]
        while (state := record.state()).is_active and not state.partial:
            await asyncio.sleep(0.2)
        before, started = _cpu_seconds(dashboard.server), time.perf_counter()
        await asyncio.gather(*map(wander, sessions, np.random.default_rng(0).spawn(len(sessions))))
        cores = (_cpu_seconds(dashboard.server) - before) / (time.perf_counter() - started)
    table = pd.DataFrame(redraws, columns=["session", "page", "seconds"])
    groups = pd.concat([table, table.assign(page="all")]).groupby(["session", "page"])["seconds"]
    print(groups.describe(percentiles=[0.5, 0.95])[["count", "50%", "95%", "max"]].round(2).to_string())
    print("Cores in use:", ", ".join(f"{name} {share:.2f}" for name, share in cores.items()))


async def _runs(dashboard: Dashboard, options: argparse.Namespace) -> None:
    """Copies of one real run, tables and all."""
    first = Run(run(_density(1, 500, 10)).run)
    for number in range(options.runs - 1):
        shutil.copytree(first.folder, Run(f"density-{number:012x}").folder)
    session, seconds = await InChromium.opened(dashboard.browser, dashboard.address, dashboard.errors), []
    for _ in range(11):
        seconds.append(await session.turn_to("Runs"))
        heading = await session.tab.locator(".st-key-finding").inner_text()
        await session.turn_to(_HOME)
    print(f"{heading} The first opening since the server started took {seconds[0]:.2f} s.")
    print(f"The next ten: median {np.median(seconds[1:]):.2f} s, longest {max(seconds[1:]):.2f} s.")


async def _memory(dashboard: Dashboard, options: argparse.Namespace) -> None:
    session = await dashboard.warmed_session(in_chromium=False, pages=_OTHER_PAGES)
    megabytes = [dashboard.server.memory_info().rss / 1e6]
    for title in islice(cycle([*_OTHER_PAGES, _HOME]), options.changes):
        await session.turn_to(title)
        megabytes.append(dashboard.server.memory_info().rss / 1e6)
    marks = np.linspace(0, options.changes, 9, dtype=int)
    print("Resident MB by page changes:", ", ".join(f"{mark}: {megabytes[mark]:.0f}" for mark in marks))
    later = megabytes[len(megabytes) // 2 :]
    slope = np.polyfit(range(len(later)), later, 1)[0]
    print(f"Peak {max(megabytes):.0f} MB. Trend over the second half: {100 * slope:+.1f} MB in 100 changes.")


_PARTS = {"sessions": _sessions, "runs": _runs, "memory": _memory}


async def _measure(options: argparse.Namespace) -> None:
    for part in options.parts or _PARTS:
        print(f"\n{part}")
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
            os.environ["ENCODERSCOPE_HOME"] = home
            async with _dashboard(options.port) as dashboard:
                await _PARTS[part](dashboard, options)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"Any of {', '.join(_PARTS)}; all by default.")
    parser.add_argument("--sessions", type=int, default=10)
    parser.add_argument("--in-chromium", type=int, default=1, help="The other sessions ask for pages and draw nothing.")
    parser.add_argument("--reading", type=float, default=5, help="Mean seconds that a session stays on a page.")
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--changes", type=int, default=200)
    parser.add_argument("--port", type=int, default=0, help="A free one by default.")
    if unknown := set((options := parser.parse_args()).parts) - set(_PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # or the run's worker would be left behind
    asyncio.run(_measure(options))


if __name__ == "__main__":
    main()
