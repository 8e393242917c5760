import re

import pytest
from playwright.sync_api import expect

from core.density import DensitySpec
from core.runs import run
from core.runs.records import Run, all_runs
from core.tasks import list_tasks, load_task
from core.transfer import TransferSpec

pytestmark = pytest.mark.slow
IDLE = '[data-test-script-state="notRunning"]'


def test_from_upload_to_plot(download, server, tab, tmp_path):
    download("sentence-transformers/all-MiniLM-L6-v2")
    load_task("news_topics").rows[["text", "label"]].head(200).to_csv(tmp_path / "mine.csv", index=False)
    tab.goto(f"{server}/Tasks")
    tab.locator(".st-key-task_files input[type=file]").set_input_files(tmp_path / "mine.csv")
    tab.get_by_role("button", name="Save task").click()
    expect(tab.get_by_test_id("stAlertContentSuccess")).to_contain_text("mine")
    expect(tab.locator(IDLE)).to_be_visible()

    tab.locator(".st-key-navigation").get_by_role("link", name="Density").click()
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


def test_a_file_dropped_on_the_home_page_starts_a_study(download, server, tab, tmp_path):
    download("sentence-transformers/all-MiniLM-L6-v2")
    download("intfloat/e5-small-v2", weights=False)
    load_task("news_topics").rows[["text", "label"]].head(200).to_csv(tmp_path / "mine.csv", index=False)
    tab.goto(server)
    tab.locator(".st-key-home_files input[type=file]").set_input_files(tmp_path / "mine.csv")
    expect(tab.get_by_text("The Tasks page shows its rows")).to_be_visible()
    tab.get_by_role("button", name="Run a first study").click()
    tab.get_by_role("button", name="Cancel").click()
    expect(tab.get_by_text("The run was cancelled")).to_be_visible()
    (first,) = all_runs()
    assert first.analysis == "compare" and [task.name for task in first.spec().task_refs()] == ["mine"]
    assert {info.name: info.rows for info in list_tasks() if info.origin == "stored"} == {"mine": 200}


def test_back_a_reload_and_a_quick_click_keep_what_the_user_chose(planted, server, tab):
    name = run(DensitySpec(tasks=[planted({1: 4}, rows=300, width=8)], max_dims=3, resamples=0, baselines=())).run
    sidebar, dimensions = tab.get_by_test_id("stSidebar"), tab.get_by_role("tab", name="Dimensions")
    tab.goto(f"{server}/Density")
    tab.get_by_role("combobox", name="Reading").click()
    tab.get_by_role("option", name="Ratio").click()
    expect(tab).to_have_url(f"{server}/Density?run={name}&reading=ratio")
    dimensions.click()
    expect(tab).to_have_url(re.compile("tab=Dimensions"))
    # On a slow line a widget's script arrives after the page was drawn a second time.
    held = []
    tab.route("**/NumberInput.*.js", lambda route: held.append(route))
    tab.reload(wait_until="commit")
    expect(dimensions).to_have_attribute("aria-selected", "true")
    expect(tab.locator(IDLE)).to_be_visible()
    tab.go_back()
    expect(tab.locator(".ytitle")).to_have_text("Share of the full probe's accuracy")
    expect(tab.locator(IDLE)).to_be_visible()
    tab.unroute("**/NumberInput.*.js")  # which lets the held request go on

    sidebar.get_by_text("Advanced", exact=True).click()
    most = sidebar.get_by_role("spinbutton", name="Dimensions, at most")
    expect(most).to_have_value("3")
    most.fill("2")
    sidebar.get_by_role("button", name="Run").click()
    expect(tab).to_have_url(re.compile(rf"\?run=(?!{name})[\w-]+$"))
    assert Run(tab.url.rpartition("=")[2]).spec().max_dims == 2
    tab.go_back()
    expect(tab).to_have_url(re.compile(name))


def test_a_wide_heatmap_scrolls_and_a_cancel_right_after_run_holds(planted, server, tab):
    tasks = [planted({1: 4}, name=f"task{number}", rows=100, width=3, seed=number) for number in range(15)]
    name = run(TransferSpec(tasks=tasks)).run
    tab.set_viewport_size({"width": 900, "height": 1000})
    tab.goto(f"{server}/Transfer?run={name}&set.seed=1")
    cells = tab.locator(".js-plotly-plot").first.locator(".hm image")
    expect(cells).to_be_visible()
    expect(tab.locator(IDLE)).to_be_visible()
    assert cells.bounding_box()["width"] / 15 > 36
    assert tab.get_by_test_id("stMain").evaluate("main => main.scrollWidth <= main.clientWidth")

    tab.get_by_test_id("stSidebar").get_by_role("button", name="Run").click()
    tab.get_by_role("button", name="Cancel").click()
    expect(tab.get_by_text("The run was cancelled")).to_be_visible()
