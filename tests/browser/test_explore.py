import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import encoderscope as es

pytestmark = pytest.mark.slow
MARKUP = "<img src=x onerror=alert(1)>"


def on_screen(tab, panel=0):
    """Return where the points of a panel are in the window, once it is drawn and at rest."""
    tab.wait_for_selector('[data-test-script-state="notRunning"]')
    expect(tab.locator(".panel .title").nth(panel)).not_to_be_empty()
    box = tab.locator(".stage").nth(panel).bounding_box()
    points = tab.locator(".map").evaluate("(root, panel) => [...root.textMap.panels[panel].screen]", panel)
    return np.reshape(points, (-1, 2)) + np.array([box["x"], box["y"]])


def test_hover_lasso_click_slider_and_download(server, tab, small_bert):
    table = es.load_task("film_reviews").capped(40).rows.reset_index(drop=True)
    table = table.assign(text=f"{MARKUP} " + table["text"], ticket=[f"T{row}" for row in table.index])
    run = es.explore(table, encoder=small_bert(2), layer="all", label="label").run
    tab.goto(f"{server}/Explore?run={run}&layer=1")
    rows = tab.locator(".st-key-map_rows")
    expect(rows).to_contain_text("All 120 texts")
    points = on_screen(tab)

    tab.mouse.move(*points[7])
    expect(tab.locator(".tip")).to_contain_text(table["text"][7][:60])
    assert tab.locator(".tip img, .wrapped img").count() == 0

    # Mouse events are rounded to pixels, so the lasso's edge goes through the widest gap near the middle.
    middle = np.sort(points[:, 0])[30:90]
    edge = middle[np.diff(middle).argmax() :][:2].mean()
    (left, top), bottom = points.min(axis=0) - 8, points[:, 1].max() + 8
    tab.mouse.move(left, top)
    tab.mouse.down()
    for corner in (edge, top), (edge, bottom), (left, bottom):
        tab.mouse.move(*corner)
    tab.mouse.up()
    inside = np.flatnonzero(points[:, 0] < edge)
    expect(rows).to_contain_text(f"{len(inside)} of 120 texts")
    rows.get_by_role("button", name="Download").click()
    with tab.expect_download() as download:
        tab.get_by_role("button", name="CSV", exact=True).click()
    assert pd.read_csv(download.value.path())["ticket"].tolist() == [f"T{row}" for row in inside]
    tab.keyboard.press("Escape")

    tab.get_by_role("slider", name="Layer").press("ArrowRight")
    expect(tab).to_have_url(re.compile("layer=2"))
    expect(tab.locator(".panel .title")).to_contain_text("layer 2")
    expect(rows).to_contain_text(f"{len(inside)} of 120 texts")

    tab.mouse.click(*on_screen(tab)[7])
    expect(rows.locator("tbody tr")).to_have_count(11)
    expect(tab.locator(".links")).to_have_attribute("d", re.compile("(M[^M]+){11}"))
    tab.get_by_role("button", name="Reset").click()
    expect(rows).to_contain_text("All 120 texts")

    box = tab.get_by_label("Type a sentence")
    box.fill("a good film")
    box.press("Enter")
    expect(tab.locator(".regions .typed")).to_have_text("Your text")
    box.fill("")
    box.press("Enter")
    expect(tab.locator(".regions .typed")).to_have_count(0)
