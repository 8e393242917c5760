"""On every page, in an empty workspace, the spec that Run submits is the one that the form shows."""

import re

import pytest
from playwright.sync_api import expect

from core.runs import cancel
from core.runs.records import Run
from pages.components.frame import ANALYSIS_PAGES
from pages.components.pickers import names_in

pytestmark = pytest.mark.slow
IDLE = '[data-test-script-state="notRunning"]:not(:has([data-stale="true"]))'
READ_THE_FORM = """sidebar => Object.fromEntries([...sidebar.querySelectorAll(
    '[data-testid=stNumberInput], [data-testid=stCheckbox], [data-testid=stMultiSelect], [data-testid=stSelectbox]'
)].map(widget => {
    const input = widget.querySelector('input');
    const label = widget.querySelector('[data-testid=stWidgetLabel]').textContent;
    const picked = widget.textContent.replace(label, '') + input.value;
    return [label.trim(), input.type === 'checkbox' ? input.checked : input.type === 'number' ? input.value : picked];
}))"""


def test_run_submits_the_form_on_every_page(download, server, tab):
    download("sentence-transformers/all-MiniLM-L6-v2")
    sidebar = tab.get_by_test_id("stSidebar")
    tab.goto(server)
    for analysis, page in ANALYSIS_PAGES.items():
        tab.locator(".st-key-navigation").get_by_role("link", name=page.title, exact=True).click()
        expect(tab.get_by_role("heading", name=page.title, exact=True)).to_be_visible()
        expect(tab.locator(IDLE)).to_be_attached()
        for section in sidebar.locator("details:not([open]) > summary").element_handles():
            section.click()
        seed = sidebar.get_by_role("spinbutton", name="Seed", exact=True)
        seed.fill("7")
        seed.press("Enter")
        expect(tab).to_have_url(re.compile(r"set\.seed=7"))
        expect(tab.locator(IDLE)).to_be_attached()
        shown = sidebar.evaluate(READ_THE_FORM)

        sidebar.get_by_role("button", name=re.compile(r"\bRun$")).click()
        expect(tab).to_have_url(re.compile(rf"\?run={analysis}-[0-9a-f]{{12}}$"))
        name = tab.url.rpartition("=")[2]
        cancel(name)
        spec = Run(name).spec()
        values = spec.option_values()
        compared = [each for each in spec.options().values() if each.title in shown]
        assert spec.seed == 7 and len(compared) >= 3, analysis
        for option in compared:
            value, on_screen = values[option.name], shown[option.title]
            if isinstance(on_screen, bool):
                assert on_screen == value, (analysis, option.name)
            elif option.is_number and not option.many:
                assert (float(on_screen) if on_screen else None) == value, (analysis, option.name)
            elif value != option.default and not option.optional:
                labels = [(option.choices or {}).get(each, each.rpartition("/")[2]) for each in names_in(value)]
                assert all(label in on_screen for label in labels), (analysis, option.name)
