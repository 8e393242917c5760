import re
from pathlib import Path

from playwright.sync_api import expect

from core.tasks import load_task
from pages.components.frame import PAGES, script_of

IDLE = '[data-test-script-state="notRunning"]'


def test_a_deep_link_to_each_page_opens_before_the_home_page_has(server, tab):
    for title in reversed(PAGES):
        path = Path(script_of(title))
        tab.goto(f"{server}/{path.stem if path.parent.name else ''}")
        expect(tab.get_by_role("heading", name=title, exact=True)).to_be_visible()
        expect(tab.locator(IDLE)).to_be_visible()
        expect(tab.get_by_test_id("stPageLink").first).to_be_visible()
        assert tab.locator('[data-testid="stException"], [data-testid="stAlertContentError"]').count() == 0, title


def test_from_upload_to_plot(download, server, tab, tmp_path):
    download("sentence-transformers/all-MiniLM-L6-v2")
    load_task("news_topics").rows[["text", "label"]].head(200).to_csv(tmp_path / "mine.csv", index=False)
    tab.goto(f"{server}/Tasks")
    tab.locator(".st-key-task_files input[type=file]").set_input_files(tmp_path / "mine.csv")
    tab.get_by_role("button", name="Save task").click()
    expect(tab.get_by_test_id("stAlertContentSuccess")).to_contain_text("mine")
    expect(tab.locator(IDLE)).to_be_visible()

    tab.get_by_test_id("stSidebar").get_by_role("link", name="Density").click()
    tab.get_by_test_id("stSidebar").get_by_role("button", name="Run").click()
    expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
    # The example's elements linger until the page has been drawn anew.
    expect(tab.locator(".st-key-finding", has_text="mine").first).to_be_visible()
    expect(tab.get_by_role("button", name="Cancel")).to_be_hidden()
    expect(tab.locator(".st-key-finding")).to_have_count(1)
    expect(tab.locator(IDLE)).to_be_visible()
    curves = tab.locator(".js-plotly-plot").first
    expect(curves.locator(".legendtext")).to_have_text(["mine"])

    point = curves.locator(".scatterlayer .points .point").nth(2).bounding_box()
    tab.mouse.click(point["x"] + point["width"] / 2, point["y"] + point["height"] / 2, delay=100)
    expect(tab.locator('[class*="st-key-chart_values"]')).to_be_visible()
    expect(tab.get_by_role("combobox", name="Dimension", exact=True)).to_have_value(re.compile(r"\(pick 3\)"))
