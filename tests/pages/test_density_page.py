import re

import pytest

import encoderscope as es
from core.density import DensitySpec
from core.runs import run
from core.runs.records import Run, list_runs
from core.tasks import save_task


def test_it_opens_on_the_example(open_page, text_of):
    app = open_page("pages/Density.py")
    assert not app.error
    assert "Example" in text_of(app.caption)
    assert "On snli, " in text_of(app.markdown)


@pytest.mark.slow
def test_run_draws_the_users_task_and_the_ratio_moves_without_a_new_run(open_page, press_run, text_of, planted, widget):
    save_task(planted({3: 3, 8: 3}, name="![](x) $a$"))
    app = press_run(open_page("pages/Density.py"))
    assert not app.error
    assert re.search(r"On !\[\]\(x\) \$a\$, 2 of 30 dimensions reach \d+% accuracy", text_of(app.markdown))
    assert not any("![](x)" in element.value for element in app.markdown)
    widget(app.main, "Retention ratio").set_value(0.2).run()
    assert "1 of 30 dimensions reaches" in text_of(app.markdown)
    assert len(list_runs("density")) == 1


def test_a_typed_sentence_is_shaded_by_any_neuron_and_starts_no_run(open_page, small_bert, keyword_task, widget):
    options = {"max_dims": 2, "baselines": "none", "resamples": 0}
    result = es.density(keyword_task(rows=150), encoder=small_bert(1), site="mlp", **options)
    app = open_page("pages/Density.py", run=result.run)
    widget(app.main, "Type a sentence").set_value("a good story").run()
    app.main.number_input[0].set_value(63).run()
    assert not app.error and len(list_runs("density")) == 1
    assert any("neuron 63 of layer 1" in each.value for each in app.caption)
    assert len(app.get("plotly_chart")) == 3


@pytest.mark.slow
def test_compare_labels_a_sentence_with_the_probe_that_is_picked(open_page, small_bert, keyword_task, widget, text_of):
    result = es.compare(keyword_task(rows=150), encoder=small_bert(1), layer="all", label_curve=False)
    app = open_page("pages/Compare.py", run=result.run)
    for word in "good", "bad":
        widget(app.main, "Type a sentence").set_value(f"a {word} story").run()
        assert f"**Label:** {word}" in text_of(app.markdown)
    app, probes = open_page("pages/Compare.py", run=result.run, tab="Decisions"), set()
    for name in widget(app.main, "Probe to take").options:
        widget(app.main, "Probe to take").set_value(name).run()
        probes |= {each.proto.id for each in app.get("download_button") if each.proto.label == "Download the probe"}
    assert len(probes) == 2


def test_no_signal_is_said_in_words(open_page, text_of, planted):
    app = open_page("pages/Density.py", run=run(DensitySpec(tasks=[planted({}, name="noise", seed=1)], max_dims=2)).run)
    assert not app.error
    assert "No signal for noise" in text_of(app.markdown)


def test_a_failed_run_shows_its_cause(open_page, text_of, planted):
    record = Run.of(spec := DensitySpec(tasks=[planted({})]))
    record.create(spec)
    record.update(status="failed", message="There is no model x. Check its name.")
    app = open_page("pages/Density.py")
    assert text_of(app.error) == "There is no model x. Check its name."
    assert "Try again" in [button.label for button in app.button]


def test_without_a_task_run_is_off(open_page, text_of, widget):
    app = widget(open_page("pages/Density.py").sidebar, "Tasks").set_value([]).run()
    assert app.sidebar.button[0].disabled
    assert "No task is picked" in text_of(app.info)


@pytest.mark.slow
def test_the_downloads_are_those_of_the_curve_and_size_on_screen(open_page, planted, widget):
    tasks = [planted({3: 3}, name="one"), planted({8: 3}, name="two")]
    app = open_page(
        "pages/Density.py", run=run(DensitySpec(tasks=tasks, max_dims=4, baselines=[])).run, tab="Take away"
    )

    def buttons():
        return {each.proto.label: each.proto.id for each in app.get("download_button")}

    first = buttons()
    widget(app.main, "Dimensions to keep").set_value(3).run()
    second = buttons()
    widget(app.main, "Task").set_value("two").run()
    assert "Download the vectors with 1 dimension" in first
    assert second["Download the vectors with 3 dimensions"] != buttons()["Download the vectors with 3 dimensions"]
    assert first["Download the probe"] == second["Download the probe"] != buttons()["Download the probe"]
