import pypdfium2
import pytest

import encoderscope as es
from core.figures.drawing import charts_of
from core.figures.pdf.layout import redrawn
from core.figures.pdf.paper import pdf_of
from core.figures.theme import escape
from core.figures.view import View
from core.runs import load_result
from core.runs.examples import list_examples


def page_of(content):
    (page,) = pypdfium2.PdfDocument(content)
    return page


@pytest.mark.slow
@pytest.mark.parametrize("example", list_examples())
def test_every_chart_of_the_examples_can_be_redrawn(example):
    for chart in charts_of(View(load_result(example))):
        figure = redrawn(chart.figure)
        assert figure.get_figwidth() in (3.03, 6.3)
        assert any(axes.has_data() for axes in figure.axes), chart.name


def test_the_names_of_many_curves_stay_inside_the_axes_and_clear_markers_stay_clear():
    figure = redrawn(next(charts_of(View(load_result("density")))).figure)
    figure.draw_without_rendering()
    (axes,) = figure.axes
    assert len(axes.texts) > 12 and all(text.get_window_extent().x0 > axes.bbox.x0 for text in axes.texts)
    assert axes.collections[0].get_facecolor()[:, 3].max() == 0


def test_the_pdf_has_the_charts_own_numbers(planted):
    result = es.density(planted({1: 2, 2: 1}), max_dims=5, baselines="none", resamples=0)
    (axes,) = redrawn(result.figure()).axes
    assert axes.lines[0].get_xydata().tolist() == result.tables["curve"][["k", "gain"]].to_numpy().tolist()
    assert axes.get_xscale() == "log"


def test_it_is_a_column_wide_with_whole_names_that_stay_text(planted, tmp_path):
    name = "a-long-name_of-$x^2$-<b>an-encoder</b>-that-goes-on-and-on"
    result = es.density(planted({1: 2}), max_dims=3, baselines="pca", resamples=0)
    assert page_of(result.pdf(tmp_path / "figure.pdf").read_bytes()).get_width() == pytest.approx(
        72 * 7.7 / 2.54, abs=1
    )
    figure = result.figure("baselines").update_traces(name=escape(name), selector={"name": "Principal components"})
    text = page_of(pdf_of(figure)).get_textpage().get_text_range()
    assert "".join(filter(str.isalnum, name)) in "".join(filter(str.isalnum, text)) and "$x^2$" in text
