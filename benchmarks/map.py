"""Time Explore's map: computing it from cached vectors, and using it in Chromium.

    ENCODERSCOPE_DATA=FOLDER python -m benchmarks.map compute    5,000 trec questions on MiniLM
    python -m benchmarks.map browser [--points N] [--port P]     made-up texts and vectors, and the shipped example

The first gives processor time. The second gives wall-clock time, so keep the machine idle.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
import psutil
from tenacity import retry, stop_after_delay, wait_fixed

import encoderscope as es
from benchmarks.noise.data import WORDS
from benchmarks.studies.suite import data_folder

TEXTS, REPEATS = 5000, 7
_SENTENCES = [f"The {team} won the cup after a late goal on Sunday." for team in WORDS[: REPEATS + 1]]
# Each returns the milliseconds from an action until the frame after its effect.
_UNTIL = """async (act, isDone) => {
  const started = performance.now();
  act();
  do await new Promise(requestAnimationFrame); while (!isDone());
  return performance.now() - started;
}"""
_SELECT = f"""(root, share) => {{
  const map = root.textMap, count = Math.round(share * map.scene.rows.length);
  const words = `${{count.toLocaleString("en")}} of`;
  const says = () => document.querySelector(".st-key-map_rows").textContent.includes(words);
  return ({_UNTIL})(() => map.selectWhere(point => point < count), says);
}}"""
_REDRAW = """root => {
  const started = performance.now();
  root.textMap.panels[0].draw();
  return performance.now() - started;
}"""
_TYPE = f"""(box, text) => ({_UNTIL})(
  () => box.dispatchEvent(new KeyboardEvent("keydown", {{key: "Enter", keyCode: 13, bubbles: true}})),
  () => document.querySelector(".typed-answer")?.textContent.includes(text))"""


def time_computing() -> None:
    """Print the time of a run on one layer, and what each further layer adds."""
    data_folder()
    task = es.load_task("trec")
    task = task.capped(TEXTS - int((~task.in_split("train")).sum()), splits=("train",))
    list(es.encode_task(task, es.resolve_encoder(layers="all")))
    seconds = []
    for layers in "last", "all":
        started = time.process_time()
        result = es.explore(task, encoder=es.DEFAULT_ENCODER, layer=layers, again=True, progress=False)
        seconds.append(time.process_time() - started)
    further = len(result.tables["layers"]) - 1
    print(f"{len(task.rows):,} texts: {seconds[0]:.1f} s for one layer, with its condensed set and labels to check")
    print(f"Each of {further} further layers: {(seconds[1] - seconds[0]) / further:.1f} s")


def made_up_run(points: int) -> str:
    """Map texts of 20 random words, whose vectors lie in 40 clusters of 8 classes, and return the run's name."""
    rng = np.random.default_rng(0)
    clusters = rng.integers(0, 40, points)
    vectors = 2 * rng.standard_normal((40, 32))[clusters] + rng.standard_normal((points, 32))
    texts = [
        f"{WORDS[cluster]}topic {' '.join(rng.choice(WORDS, 20))} {number}" for number, cluster in enumerate(clusters)
    ]
    by_text = dict(zip(texts, vectors, strict=True))

    def made_up(batch: list[str]) -> np.ndarray:
        return np.array([by_text.get(text, np.ones(32)) for text in batch])

    started = time.process_time()
    table = pd.DataFrame({"text": texts, "label": [f"class {cluster % 8}" for cluster in clusters]})
    name = es.explore(table, encoder=made_up, condensed=False, progress=False).run
    print(f"{points:,} points of 32 dimensions: computed in {time.process_time() - started:.0f} s of processor time")
    return name


@contextmanager
def dashboard(port: int) -> Iterator[psutil.Process]:
    """Yield the process of a dashboard on this workspace."""
    command = [sys.executable, "-m", "core.cli", "app", "--port", str(port)]
    server = subprocess.Popen(
        command, env=os.environ | {"STREAMLIT_SERVER_HEADLESS": "true"}, stdout=subprocess.DEVNULL
    )
    try:
        yield psutil.Process(server.pid)
    finally:
        server.kill()


def time_browsing(points: int, port: int) -> None:
    """Print how quickly the page answers, on the example and on a large map, and the memory that it takes."""
    from playwright.sync_api import sync_playwright

    runs = {"The example": "explore", f"{points:,} points": made_up_run(points)}
    with dashboard(port) as server, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
        tab = browser.new_page(viewport={"width": 1440, "height": 900})
        tab.set_default_timeout(180_000)

        def report(what: str, measure: Callable[[int], Any]) -> None:
            """Repeat a measurement, leaving out the first time, which loads what it needs."""
            times, spent = [], 0.0
            for number in range(REPEATS + 1):
                tab.wait_for_selector('[data-test-script-state="notRunning"]')
                before = sum(server.cpu_times()[:2])
                times.append(measure(number))
                tab.wait_for_timeout(500)
                spent += sum(server.cpu_times()[:2]) - before if number else 0
            print(f"  {what}: {np.median(times[1:]):.0f} ms (the server's processor: {1000 * spent / REPEATS:.0f} ms)")

        def type_a_sentence(number: int) -> float:
            box = tab.get_by_label("Type a sentence")
            box.fill(_SENTENCES[number])
            return box.evaluate(_TYPE, _SENTENCES[number])

        for title, run in runs.items():
            retry(stop=stop_after_delay(60), wait=wait_fixed(1))(tab.goto)(f"http://127.0.0.1:{port}/Explore?run={run}")
            tab.wait_for_selector(".st-key-map_rows .wrapped")
            print(title)
            report("A redraw of the map", lambda _: tab.locator(".map").evaluate(_REDRAW))
            report("A selection's table", lambda number: tab.locator(".map").evaluate(_SELECT, 0.1 + 0.01 * number))
            if run == "explore":
                report("A typed sentence", type_a_sentence)
            chromium = [each for each in psutil.Process().children(recursive=True) if "chrom" in each.name()]
            megabytes = sum(each.memory_full_info().pss for each in chromium) / 1e6
            print(f"  Memory: Chromium {megabytes:,.0f} MB, the server {server.memory_info().rss / 1e6:,.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["compute", "browser"])
    parser.add_argument("--points", type=int, default=50_000)
    parser.add_argument("--port", type=int, default=8611)
    parser.add_argument("--workspace", help="Reuse the vectors and runs of this workspace, in place of an empty one.")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home:
        os.environ["ENCODERSCOPE_HOME"] = arguments.workspace or home
        if arguments.what == "compute":
            time_computing()
        else:
            time_browsing(arguments.points, arguments.port)


if __name__ == "__main__":
    main()
