import io
from dataclasses import replace

import pandas as pd
import pytest

from core.density import DensitySpec
from core.figures.drawing import charts_of
from core.figures.export import to_csv
from core.figures.theme import colours
from core.figures.view import View
from core.runs import run
from core.transfer import TransferSpec
from core.transfer.charts import advice_figure, part_of, potential_figure


@pytest.mark.slow
def test_names_with_markup_reach_no_figure_raw(planted):
    tasks = [planted({1: 4}, name="<i>$a$</i>"), planted({1: 4}, name="%{x}", seed=1)]
    labelled = replace(tasks[0], rows=tasks[0].rows.replace({"yes": "<i>$a$</i>", "no": "%{x}"}))
    density = run(DensitySpec(tasks=[labelled, tasks[1]], max_dims=2, baselines=(), resamples=0))
    part = part_of(run(TransferSpec(tasks=tasks)).tables["potential"], "own vectors", "logme")
    figures = [chart.figure for chart in charts_of(View(density)) if chart.name != "units"]  # it has only numbers
    assert len(figures) == 4
    for figure in *figures, potential_figure(part)[0], advice_figure(part[part["target"] == "%{x}"]):
        shown = figure.update_traces(legendgroup="").update_layout(template=None).to_dict()
        assert "&lt;i&gt;" in str(shown)
        assert not any(markup in str(shown) for markup in ("<i>", "$a$", "%{x}"))


def test_a_spreadsheet_runs_no_label_and_keeps_negative_numbers():
    table = pd.DataFrame({"label": ["=1+1", "@home", "né", None], "gain": [-0.5, 1, 2, 3]})
    read = pd.read_csv(io.BytesIO(to_csv(table)))
    assert read["label"].tolist()[:3] == ["'=1+1", "'@home", "né"]
    assert read["gain"][0] == -0.5


def test_a_task_keeps_its_colour_beside_other_tasks():
    known = ["a", "b", "c"]
    assert colours(["c"], known)["c"] == colours(["b", "c"], known)["c"] != colours(["b"], known)["b"]
