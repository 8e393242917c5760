import json

import numpy as np
import pandas as pd
import pytest

from core.controls import ControlsSpec
from core.runs import examples, run
from core.tasks import SPLITS, Task, save_task

PAGE = "pages/Controls.py"
TABS = ["Real and control", "Layers", "Which probe", "Capacity", "All probes"]
QUICK = {"widths": [8], "steps": [32], "description_length": False}


@pytest.fixture
def task():
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 2
    vectors = rng.normal(size=(300, 30)) + 0.3 * labels[:, None]
    rows = pd.DataFrame({"split": np.repeat(SPLITS, 100), "label": labels.astype(str)})
    return Task("own", rows, vectors.astype(np.float32))


def show_tab(app, name):
    app.query_params["tab"] = name
    app.run()
    assert not app.exception
    assert not app.error
    return app


def traces(app):
    return [trace for chart in app.get("plotly_chart") for trace in json.loads(chart.proto.spec)["data"]]


def field(widgets, label):
    return next(widget for widget in widgets if widget.label.replace("\\", "") == label)


@pytest.mark.slow
def test_a_run_from_the_form_fills_every_tab(task, open_page, press_run, text_of):
    save_task(task)
    app = open_page(PAGE, **{"set.new": "1"})
    field(app.text_input, "Training steps").set_value("32, 64").run()
    assert "24 probes on each layer" in text_of(app.sidebar.caption)
    press_run(app)
    page = text_of(app.main.markdown)
    assert "of random labels" in page
    assert "Random label for each word (does not apply).**" in page
    for name in TABS:
        assert show_tab(app, name).main.dataframe or traces(app)
    assert len(app.main.dataframe[0].value) == 24


@pytest.mark.parametrize(
    ("label", "typed", "message"),
    [("Dropouts", "", "0 probes"), ("Widths", "wide", "not a number"), ("Widths", "1..4000", "560,140 probes")],
)
def test_a_bad_grid_disables_run_and_says_why(task, open_page, text_of, label, typed, message):
    save_task(task)
    app = open_page(PAGE, **{"set.new": "1"})
    field(app.selectbox, "Method").set_value("published").run()
    field(app.text_input, "Depths").set_value("1")
    field(app.text_input, label).set_value(typed).run()
    assert message in text_of(app.sidebar.info)
    assert field(app.button, "Run").disabled


def test_the_page_owns_up_to_flattery_and_divergence(task, open_page, text_of):
    options = {"kinds": ["mlp"], "learning_rates": [0.05, 1e30], "weight_decays": [0], "early_stopping": False}
    app = open_page(PAGE, run=run(ControlsSpec(tasks=[task], **QUICK, **options)).run)
    assert "1 of 2 probes diverged" in text_of(app.markdown)
    assert "information gain is flattered" in text_of(app.warning)
    for name in TABS[1:4]:
        show_tab(app, name)
    app = open_page(PAGE, run=run(ControlsSpec(tasks=[task], **QUICK, learning_rates=[1e30])).run)
    assert "Every probe on own diverged" in text_of(app.markdown)
    assert not app.error


def test_the_headline_answers_for_the_probe_that_is_picked(open_page, text_of):
    opening = text_of(open_page(PAGE).main.markdown)
    assert "encodes the question_types labels" in opening and ":material/warning:" not in opening
    page = text_of(open_page(PAGE, run="controls").main.markdown)
    assert "Yes, layer 6 of bert-base-multilingual-cased encodes" in page
    assert "a linear probe gets 93% right, and only 57% of random labels" in page
    probes = examples.load_example("controls").tables["criteria"].query("layer == 6 and kind == 'low_rank'")
    probe = probes.loc[probes["accuracy"].idxmin()]
    page = text_of(open_page(PAGE, run="controls", probe=probe["probe"]).main.markdown)
    assert f"a low-rank probe gets {probe['accuracy']:.0%} right" in page


def test_the_published_study_is_drawn_with_webgl(open_page):
    assert len(examples.load_example("controls-published").tables["criteria"]) >= 10_000
    app = show_tab(open_page(PAGE, run="controls-published"), "Which probe")
    assert {trace["type"] for trace in traces(app) if "text" in trace} == {"scattergl"}
