"""The answer of Controls, and the colours and names of its PDF."""

import pandas as pd
import pytest
from matplotlib.colors import to_hex

from core.controls import charts
from core.controls.findings import verdict
from core.figures.pdf.layout import redrawn
from core.figures.theme import NEUTRAL, PALETTE
from core.runs.examples import load_example

CLEAR = {"accuracy": 0.9, "selectivity": 0.4, "selectivity_low": 0.3, "selectivity_high": 0.5}
CLEAR |= {"mi_bound_low": 0.3, "information_gain_low": 0.3}
CHANCE = {"accuracy": 0.5, "selectivity": 0.0, "selectivity_low": -0.03, "selectivity_high": 0.03, "mi_bound_low": -0.1}


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, "Yes"),
        ({"selectivity_low": -0.01}, "Unclear"),
        ({"information_gain_low": -0.01}, "Unclear"),
        ({"mi_bound_low": -0.5}, "Unclear"),
        (CHANCE, "No"),
        (CHANCE | {"selectivity_high": 0.2}, "Unclear"),
        (CHANCE | {"accuracy": 0.95}, "Unclear"),
    ],
)
def test_yes_needs_every_gap_and_no_needs_a_narrow_interval(changes, expected):
    assert verdict(CLEAR | changes, "classes") == expected


def test_every_panel_of_the_pdf_by_layer_has_the_legends_colours_and_whole_names():
    layers, names = load_example("controls").tables["layers"], ["first-" + "long-" * 10 + "model", "second"]
    figure = redrawn(charts.by_layer(pd.concat([layers.assign(encoder=name) for name in names])))
    assert len(figure.axes) == 6
    for axes in figure.axes:
        colours = {to_hex(line.get_color()).upper() for line in axes.lines if line.get_linestyle() != "None"}
        assert colours - {NEUTRAL} == set(PALETTE[:2])
    legend = [text.get_text() for text in figure.legends[0].get_texts()]
    assert legend == [*names, "Labels' entropy, H(T)", "Code from label frequencies"]
