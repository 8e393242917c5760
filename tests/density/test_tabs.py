"""Density's main figure, its sentence, and the answer for a typed text."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import transformers

import encoderscope as es
from core.density import live
from core.density.charts import spread_apart
from core.density.choices import one_curve
from core.density.tabs import first_line
from core.figures.drawing import chart_named, tabs_of
from core.figures.view import View


@pytest.fixture(scope="module")
def example():
    return es.load_result("density")


def test_the_main_figure_names_every_task_and_a_click_chooses_one(example):
    chart = chart_named(example, choices={"task": "trec", "reading": "accuracy"})
    tasks = set(example.tables["summary"]["task"])
    curves = {trace.name: trace for trace in chart.figure.data if trace.name}
    assert curves.keys() == tasks and len(tabs_of(example)) <= 5
    assert set(chart.figure.data[-1].text) == tasks - {"trec"} | {"<b>trec</b>"}
    stored = example.tables["curve"].query("task == 'sst2' and encoder == 'intfloat/e5-small-v2'")
    assert list(curves["sst2"].y) == stored["test_score"].tolist()
    assert chart.click(curves["sst2"].customdata[3]) == {"task": "sst2", "curve": "e5-small-v2"}


def test_the_sentence_follows_the_reading(example):
    scores = "On snli, 30 of e5-small-v2's 384 dimensions reach 66% accuracy. All of them reach 73%, and guessing 34%"
    said = {reading: first_line(View(example, {"reading": reading})) for reading in ("accuracy", "ratio", "gain")}
    assert said["accuracy"] == f"{scores}."
    assert said["gain"] == f"{scores}, so those 30 go 83% of the way."
    assert said["ratio"] == f"{scores}, so those 30 reach 91% of the full accuracy."


@pytest.mark.parametrize("seed", range(5))
def test_names_keep_their_order_and_their_distance(seed):
    places = np.random.default_rng(seed).beta(0.5, 2, 12)
    moved = spread_apart(places, 0.05, 0, 1)
    assert np.diff(moved[np.argsort(places)]).min() >= 0.05 - 1e-9
    assert moved.min() >= 0 and moved.max() <= 1


def test_a_typed_sentence_gets_the_model_s_own_states_in_any_dimension(small_bert, keyword_task):
    folder, text = small_bert(2), "a very good story"
    result = es.density(keyword_task(rows=150), encoder=folder, layer=1, max_dims=1, baselines="none", resamples=0)
    view = View(result)
    row, parts, _ = one_curve(view)
    encoder, probe = live.encoder_of(view, row), live.probe_at_hand(view, parts)
    with torch.inference_mode():
        inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
        states = transformers.AutoModel.from_pretrained(folder)(**inputs, output_hidden_states=True).hidden_states[1][0]
    for unit in 0, 17, 31:
        shaded, answer, _ = live.shaded_sentence(text, unit, encoder, row, parts, probe)
        np.testing.assert_allclose(shaded.data["value"], states[:, unit], atol=1e-5)
    assert answer.text == probe.predict([text])[0]
    with pytest.raises(es.InputError, match="no dimension 32"):
        list(live.shaded_sentence(text, 32, encoder, row, parts))

    shared = replace(result, about=result.about.model_copy(update={"imported": True}))
    assert live.probe_at_hand(View(shared), parts) is None
