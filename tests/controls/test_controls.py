from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from core.controls import ControlsSpec
from core.controls.data import ProbeData
from core.controls.spec import CONTROLS
from core.encoders import resolve_encoder
from core.runs import run

QUICK = {"kinds": ["linear"], "weight_decays": [0.01], "steps": [64], "learning_rates": [0.01]}
EVERY_CONTROL = {**QUICK, "controls": CONTROLS, "description_length": False}


def test_a_word_keeps_its_label_and_vector_across_splits(word_task, tiny_model):
    data = ProbeData(ControlsSpec(tasks=[word_task], encoders=[tiny_model]).jobs()[0])
    words = data._words()

    def values_a_word(values):
        return pd.Series(values).groupby(words).nunique()

    assert len(set(words)) == 14
    assert (values_a_word(data.labels("word_labels")) == 1).all()
    assert (data.labels("word_labels") != data.labels()).any()
    assert (values_a_word(data.labels("example_labels")) > 1).all()
    assert (values_a_word(data.inputs("word_vectors")[:, 0]) == 1).all()
    assert len(set(data.inputs("word_vectors")[:, 0])) == 14
    assert len(set(data.inputs("example_noise")[:, 0])) == len(words)


def test_random_labels_follow_the_label_distribution_and_scaling_sees_only_train(planted):
    task = planted(0, rows=2000)
    vectors = task.vectors + 5 * task.in_split("test")[:, None].astype(np.float32)
    task = replace(task, rows=task.rows.assign(label=np.where(task.rows.index % 10, "common", "rare")), vectors=vectors)
    data = ProbeData(ControlsSpec(tasks=[task]).jobs()[0])
    assert data.labels("example_labels").mean() == pytest.approx(0.1, abs=0.015)
    assert data.inputs()[data.layout.train].mean() == pytest.approx(0, abs=1e-4)
    assert data.inputs()[data.layout.test].mean() == pytest.approx(5, abs=0.2)


def test_repeats_share_their_random_label_and_their_noise(repeated_noise):
    data = ProbeData(ControlsSpec(tasks=[repeated_noise]).jobs()[0])
    examples = pd.factorize(data.inputs()[:, 0])[0]
    for values in data.labels("example_labels"), data.inputs("example_noise")[:, 0]:
        assert (pd.Series(values).groupby(examples).nunique() == 1).all()
    assert len(set(data.inputs("example_noise")[:, 0])) == 300
    assert data.labels("example_labels").mean() == pytest.approx(0.5, abs=0.1)


def test_a_word_task_on_two_layers_with_every_control(word_task, tiny_model):
    encoder = resolve_encoder(tiny_model, layers=[0, 2])
    tables = run(ControlsSpec(tasks=[word_task], encoders=[encoder], **EVERY_CONTROL)).tables
    fits = tables["fits"].set_index(["layer", "control"])
    assert tables["controls"]["trained"].all()
    assert tables["controls"].query("in_criteria")["control"].tolist() == ["word_labels", "word_vectors"]
    assert tables["layers"]["layer"].tolist() == [0, 2]
    # The label is a function of the word, so whatever knows the word does as well as the encoder.
    assert fits.loc[2].loc[["real", "word_labels", "word_vectors", "embedding"], "test_accuracy"].min() > 0.95
    assert fits.loc[2].loc[["example_labels", "example_noise"], "test_accuracy"].max() < 0.6
    assert fits.loc[(0, "embedding"), "entropy_gap"] == pytest.approx(0, abs=1e-5)
    assert fits.loc[(2, "untrained"), "test_cross_entropy"] != fits.loc[(2, "real"), "test_cross_entropy"]


def test_intervals_of_a_word_task_resample_sentences(word_task, tiny_model):
    once = word_task.rows.drop_duplicates("text").assign(label=np.random.default_rng(0).choice(["a", "b"], 60))

    def width(rows):
        spec = ControlsSpec(tasks=[replace(word_task, rows=rows)], encoders=[tiny_model], **EVERY_CONTROL)
        probe = run(spec).tables["criteria"].iloc[0]
        return probe["accuracy_high"] - probe["accuracy_low"]

    # Nine copies of each word add no evidence; resampling words would make the interval a third as wide.
    assert width(once.loc[once.index.repeat(9)].reset_index(drop=True)) > 0.7 * width(once.reset_index(drop=True))


@pytest.mark.parametrize("task", ["question_types", "paraphrases"])
def test_sentences_and_pairs_get_the_controls_that_apply(task, tiny_model):
    encoder = resolve_encoder(tiny_model, pooling="cls")
    options = {**EVERY_CONTROL, "control_task": "word_labels", "max_rows": 60}
    result = run(ControlsSpec(tasks=[task], encoders=[encoder], **options))
    controls = result.tables["controls"]
    assert controls.query("not meaningful")["control"].tolist() == ["word_labels", "embedding"]
    assert set(result.tables["fits"]["control"]) == {"real", *controls.query("meaningful")["control"]}
    assert "control_replaced" in {warning.kind for warning in result.warnings}
    features, classes = (4 * 128, 2) if task == "paraphrases" else (128, 4)
    assert result.tables["criteria"]["parameters"].item() == (features + 1) * classes


def test_a_failing_encoder_does_not_stop_the_others(tiny_model, tmp_path):
    result = run(ControlsSpec(tasks=["question_types"], encoders=[str(tmp_path), tiny_model], max_rows=40, **QUICK))
    assert result.tables["layers"]["encoder"].tolist() == [tiny_model]
    assert "failure" in {warning.kind for warning in result.warnings}
