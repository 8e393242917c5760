"""How long a user waits: for `--help`, for the home page, and for a saved result to redraw. Needs Chromium.

python -m benchmarks.startup
"""

import argparse
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from statistics import median
from tempfile import TemporaryDirectory

from playwright.sync_api import Page, sync_playwright

from core.runs.examples import list_examples

_COMMAND = [sys.executable, "-m", "core.cli"]
_IDLE = '[data-test-script-state="notRunning"]'
_PLOT = ".js-plotly-plot .main-svg"
_STARTS, _CHANGES = 3, 6
# By the browser's clock: from the last click to the first chart that is drawn anew, and to the last one.
_STOPWATCH = """() => {
  window.drawn = [];
  document.addEventListener("click", () => { window.clicked = performance.now(); window.drawn = []; }, true);
  new MutationObserver(changes => {
    if (changes.some(change => change.target.closest?.(".js-plotly-plot .cartesianlayer")))
      window.drawn.push(performance.now() - window.clicked);
  }).observe(document.body, {subtree: true, childList: true, attributeFilter: ["d", "href", "transform"]});
}"""


def _choose(tab: Page, label: str, option: int) -> None:
    tab.get_by_test_id("stMain").get_by_role("combobox", name=label).click()
    tab.get_by_role("option").nth(option).click()


_CONTROLS: dict[str, Callable[[Page, int], None]] = {
    "Density": lambda tab, turn: tab.get_by_text(["Retained gain", "Ratio"][turn % 2], exact=True).first.click(),
    "Transfer": lambda tab, turn: _choose(tab, "Method", turn),
    "Controls": lambda tab, turn: _choose(tab, "Probe", turn),
    "Layer_flow": lambda tab, turn: tab.get_by_text("Last", exact=False).first.click(),
}


def help_seconds() -> float:
    started = time.perf_counter()
    subprocess.run([*_COMMAND, "--help"], check=True, capture_output=True)
    return time.perf_counter() - started


@contextmanager
def server(port: int) -> Iterator[str]:
    """On an empty workspace."""
    with TemporaryDirectory() as home:
        settings = os.environ | {"ENCODERSCOPE_HOME": home, "STREAMLIT_SERVER_HEADLESS": "true"}
        process = subprocess.Popen([*_COMMAND, "app", "--port", str(port)], env=settings, stdout=subprocess.DEVNULL)
        try:
            while process.poll() is None:
                with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                    break
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()
            process.wait()


def home_seconds(tab: Page, port: int) -> tuple[float, float]:
    """From the command to the page's words and links, and to its last thumbnail."""
    figures = len({name.partition("-")[0] for name in list_examples()})
    started = time.perf_counter()
    with server(port) as address:
        tab.goto(address, wait_until="commit")
        tab.wait_for_function("() => document.body?.innerText.includes('Every interval')", polling=20)
        words = time.perf_counter() - started
        tab.wait_for_function(f"() => document.querySelectorAll('.js-plotly-plot').length >= {figures}", polling=20)
        return words, time.perf_counter() - started


def redraw_seconds(tab: Page, address: str, page: str) -> tuple[float, float]:
    """Medians over changes to the page's main control: to the first figure, and to the last."""
    tab.goto(f"{address}/{page}")
    tab.wait_for_selector(_PLOT)
    tab.wait_for_selector(_IDLE)
    tab.wait_for_timeout(1500)
    tab.evaluate(_STOPWATCH)
    times = []
    for turn in range(1, _CHANGES + 1):
        _CONTROLS[page](tab, turn)
        tab.wait_for_timeout(1500)
        times.append(tab.evaluate("window.drawn"))
    return median(each[0] for each in times) / 1000, median(each[-1] for each in times) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8599)
    port = parser.parse_args().port
    print(f"--help: {median(help_seconds() for _ in range(5)):.2f} s")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        starts = []
        for _ in range(_STARTS):
            with browser.new_context(viewport={"width": 1440, "height": 1000}) as nothing_cached:
                starts.append(home_seconds(nothing_cached.new_page(), port))
        words, figures = map(median, zip(*starts, strict=True))
        print(f"Home page: {words:.1f} s after the command, and {figures:.1f} s with every thumbnail")
        with server(port) as address:
            tab = browser.new_page(viewport={"width": 1440, "height": 1000})
            for page in _CONTROLS:
                first, last = redraw_seconds(tab, address, page)
                print(f"{page}: the first figure is redrawn in {first * 1000:.0f} ms, the last in {last * 1000:.0f} ms")


if __name__ == "__main__":
    main()
