import pytest
from playwright.sync_api import expect

pytestmark = pytest.mark.slow


def test_the_three_plots_fit_and_hovering_links_them(server, tab):
    tab.set_viewport_size({"width": 1440, "height": 900})
    tab.goto(f"{server}/Layer_flow")
    matrices = tab.locator(".heatmaplayer image")
    expect(matrices).to_have_count(2)
    expect(tab.get_by_label("Type a sentence").or_(tab.get_by_text("must be downloaded first")).first).to_be_visible()
    figure = tab.locator(".js-plotly-plot").bounding_box()
    assert figure["y"] + figure["height"] <= 900 and figure["x"] + figure["width"] <= 1440

    def middle_of_first_cell(box):
        return box["x"] + box["width"] / 24, box["y"] + box["height"] / 12

    cells = [middle_of_first_cell(each.bounding_box()) for each in matrices.all()]
    tab.mouse.move(*cells[0], steps=4)
    expect(tab.locator(".linked-cell")).to_have_count(2)
    expect(tab.locator(".linked-ribbon")).to_have_count(1)
    for frame, cell in zip(tab.locator(".linked-cell").all(), cells, strict=True):
        box = frame.bounding_box()
        assert (box["x"] + box["width"] / 2, box["y"] + box["height"] / 2) == pytest.approx(cell, abs=3)
    tab.mouse.move(0, 0)
    expect(tab.locator(".linked-cell, .linked-faded")).to_have_count(0)
