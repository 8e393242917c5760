import io

import pandas as pd

from core.density import DensitySpec
from core.figures.density.charts import curves_figure, layers_figure
from core.figures.export import to_csv
from core.figures.theme import colours
from core.figures.transfer.advice import advice_figure, part_of, potential_figure
from core.runs import run
from core.transfer import TransferSpec


def test_names_with_markup_reach_no_figure_raw(planted):
    tasks = [planted({1: 4}, name="<i>$a$</i>"), planted({1: 4}, name="%{x}", seed=1)]
    density = run(DensitySpec(tasks=tasks, max_dims=2, baselines=(), resamples=0)).tables
    part = part_of(run(TransferSpec(tasks=tasks)).tables["potential"], "own vectors", "logme")
    figures = [curves_figure(density["summary"], density["curve"]), layers_figure(density["summary"])]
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
