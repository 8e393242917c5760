"""A seeded walk over all pages. For a long one: ENCODERSCOPE_WALK_STEPS=40 ENCODERSCOPE_WALK_SEED=1"""

import os
import random
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qs, urlparse

import pytest
from playwright.sync_api import TimeoutError as TookTooLong
from playwright.sync_api import expect

from core.compare import CompareSpec
from core.density import DensitySpec
from core.runs import cancel, examples, load_result, run
from core.runs.records import Run, all_runs
from core.tasks import save_task
from pages.components.frame import ANALYSIS_PAGES, PAGES, script_of

pytestmark = pytest.mark.slow
STEPS = int(os.environ.get("ENCODERSCOPE_WALK_STEPS", "2"))
SEED = int(os.environ.get("ENCODERSCOPE_WALK_SEED", "0"))
SETTLED = '[data-test-script-state="notRunning"]:not(:has([data-stale="true"]))'
ERRORS = '[data-testid="stException"], [data-testid="stAlertContentError"]'


class Walker:
    def __init__(self, tab, finished):
        self.tab, self.finished, self.rng, self.depth = tab, finished, random.Random(SEED), 0
        self.main, self.sidebar = tab.get_by_test_id("stMain"), tab.get_by_test_id("stSidebar")
        self.seed = self.sidebar.locator('input[aria-label="Seed"]')

    def click_any(self, found):
        """A page that watches a run may replace an element under the click, as it would for a user."""
        with suppress(TookTooLong):
            if count := found.count():
                found.nth(self.rng.randrange(count)).click(timeout=5000)
                return True
        return False

    def choose_in(self, box):
        if self.click_any(box):
            self.tab.wait_for_timeout(300)
            self.click_any(self.tab.get_by_role("option"))
            self.tab.keyboard.press("Escape")

    def switch_tab(self):
        self.click_any(self.main.get_by_role("tab"))

    def change_a_control(self):
        if self.rng.random() < 0.5 and self.click_any(self.main.get_by_role("radio")):
            return
        self.choose_in(self.main.locator('[data-testid="stSelectbox"] input:visible'))

    def edit_the_form(self):
        if not self.seed.is_visible():
            self.click_any(self.sidebar.locator('details:has(input[aria-label="Seed"]) > summary'))
        with suppress(TookTooLong):
            self.seed.fill(str(self.rng.randrange(3)), timeout=5000)
            self.seed.press("Enter")

    def run(self):
        self.click_any(self.sidebar.locator('button[kind="primary"]:enabled'))

    def run_and_cancel(self):
        before = self.tab.url
        self.run()
        button = self.main.get_by_role("button", name="Cancel")
        with suppress(TookTooLong):
            button.wait_for(timeout=3000)
        if self.click_any(button):
            expect(button).to_be_hidden()
            assert not Run(self.shown()).state().is_active, before

    def reload(self):
        self.tab.reload()

    def go_back(self):
        if self.tab.evaluate("navigation.currentEntry.index") > self.depth:
            self.tab.go_back()

    def open_another_run(self):
        self.choose_in(self.main.get_by_role("combobox", name="Result shown"))

    def shown(self):
        return parse_qs(urlparse(self.tab.url).query)["run"][0]

    def press(self, name, place=None):
        return self.click_any((place or self.main).get_by_role("button", name=name))

    def tick_a_run(self):
        with suppress(TookTooLong):
            place = {"x": 16, "y": 53 + 35 * self.rng.randrange(4)}
            self.main.get_by_test_id("stDataFrame").first.click(position=place, delay=50, timeout=5000)

    def run_again(self):
        self.tab.goto(f"{self.tab.url.partition('?')[0]}?run={self.rng.choice(sorted(self.finished))}")
        self.settle()
        if self.press("Run again"):
            self.press("Compute anew", self.tab)

    def start_a_study(self):
        self.press("Run a first study")

    def cancel(self):
        self.press("Cancel")

    def settle(self):
        self.tab.wait_for_timeout(400)
        expect(self.landmark).to_have_count(1)
        expect(self.tab.locator(SETTLED)).to_be_attached()

    def check(self):
        self.settle()
        assert not self.tab.locator(ERRORS).all_inner_texts()
        query = parse_qs(urlparse(self.tab.url).query)
        is_unedited = not any(name.startswith("set.") for name in query)
        if self.seed.count() and is_unedited and "run" in query and self.shown() not in examples.list_examples():
            self.assert_the_form_shows(Run(self.shown()).spec())

    def assert_the_form_shows(self, spec):
        expect(self.seed).to_have_value(str(spec.seed), timeout=10_000)
        fields = self.sidebar.locator("input[type=number]")
        typed = dict(fields.evaluate_all("fields => fields.map(each => [each.ariaLabel, each.value])"))
        for title, words in spec.settings().items():
            assert not typed.get(title) or float(typed[title]) == float(words), title


def test_no_walk_meets_an_error_a_wrong_form_or_a_lost_run(planted, server, tab):
    tasks = [planted({number: 4}, name=f"task{number}", rows=200, width=6) for number in (1, 2)]
    for task in tasks:
        save_task(task)
    specs = [DensitySpec(tasks=tasks, resamples=2, seed=seed) for seed in (1, 2)] + [CompareSpec(tasks=tasks, seed=1)]
    walker = Walker(tab, finished := {run(spec).run for spec in specs})
    anywhere = [walker.reload, walker.go_back]
    on_an_analysis = [walker.switch_tab, walker.change_a_control, walker.edit_the_form, walker.open_another_run]
    on_an_analysis += [walker.run, walker.run_and_cancel]
    pages = {page.title: (walker.seed, on_an_analysis) for page in ANALYSIS_PAGES.values()}
    pages["Runs"] = (
        walker.main.get_by_test_id("stDataFrame").first,
        [walker.tick_a_run, walker.run_again, walker.cancel],
    )
    pages |= dict.fromkeys(["Tasks", "Encoders"], (walker.main.get_by_role("tablist").first, []))
    pages["Encoderscope"] = (
        walker.main.get_by_role("button", name="Run a first study"),
        [walker.start_a_study, walker.cancel],
    )
    assert pages.keys() == PAGES.keys()
    for page, (walker.landmark, actions) in pages.items():
        script = Path(script_of(page))
        tab.goto(f"{server}/{script.stem if script.parent.name else ''}")
        walker.check()
        expect(tab.get_by_role("heading", name=page, exact=True)).to_be_visible()
        expect(tab.get_by_test_id("stPageLink").first).to_be_visible()
        walker.depth = tab.evaluate("navigation.currentEntry.index")
        for action in walker.rng.choices([*actions, *anywhere], k=STEPS if actions else 0):
            print(page, action.__name__, tab.url)  # pytest shows the walk if it fails
            action()
            walker.check()
            assert all(Run(name).folder.is_dir() for name in finished)
            finished |= {each.id for each in all_runs() if each.state().status == "finished"}
        for each in all_runs():
            cancel(each.id)
    assert all(load_result(name).tables for name in finished)
