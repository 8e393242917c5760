import shutil

import numpy as np
import pandas as pd
import pytest

from benchmarks.noise.data import noise_task
from core.errors import InputError
from core.runs import run
from core.tasks import Task
from core.transfer import TransferSpec, TransferTraining, read_measurements
from core.transfer.findings import training_finding
from core.transfer.lstm_model import LstmClassifier
from core.warnings import collecting_warnings


def keyword_task(name, rows, seed, *, stem="word"):
    """The label is the parity of a keyword. A few dozen rows meet few of the keywords; a source meets all."""
    rng = np.random.default_rng(seed)
    keywords = rng.integers(80, size=rows)
    texts = [f"the {stem}{keyword} of {name} {' '.join(f'{row:04}')}" for row, keyword in enumerate(keywords)]
    split = np.array(["train", "train", "dev", "test"])[np.arange(rows) % 4]
    return Task(name, pd.DataFrame({"split": split, "label": (keywords % 2).astype(str), "text": texts}))


@pytest.fixture
def spec_for(tiny_model):
    tasks = [keyword_task("small", 400, 0), keyword_task("kin", 1000, 1), keyword_task("alien", 300, 2, stem="other")]
    fixed = {
        "tasks": tasks,
        "encoders": [f"mean:{tiny_model}"],
        "targets": ["small"],
        "target_rows": 24,
        "max_dims": 10,
        "tune": None,
    }
    return lambda **options: TransferSpec(**fixed | options)


@pytest.mark.slow
def test_real_training_finds_the_source_that_helps(spec_for, home):
    spec = spec_for(check=TransferTraining(seeds=2))
    tables = run(spec).tables
    gains = tables["gains"].set_index("source")
    assert gains["gain"]["kin"] > 0.2 > abs(gains["gain"]["alien"])
    assert len(tables["pretraining"]) == 2 * 2
    assert training_finding(tables, "small").startswith("Pre-training on kin")

    for folder in "cells", "cache":
        shutil.rmtree(home / folder)
    pd.testing.assert_frame_equal(run(spec).tables["trainings"], tables["trainings"])


def test_a_diverged_training_is_explained_and_the_predictions_stand(spec_for):
    result = run(spec_for(check=TransferTraining(seeds=1, learning_rate=1e30)))
    assert set(result.tables["trainings"]["status"]) == {"diverged"}
    assert result.tables["gains"]["effect"].tolist() == ["", "diverged", "diverged"]
    assert {"diverged", "source_diverged"} <= {warning.kind for warning in result.warnings}
    assert set(result.tables["potential"]["source"]) == {"kin", "alien"}


def test_a_source_with_the_targets_held_out_rows_does_not_help_on_random_labels(spec_for):
    target, other = (noise_task(seed, "plain", rows=300, texts=True) for seed in (0, 1))
    held_out = target.rows[~target.in_split("train")]
    copies = held_out.assign(split="train", text=held_out["text"].str.upper())
    leaky = Task("leaky", pd.concat([other.rows[:50], copies], ignore_index=True))
    check = TransferTraining(seeds=2, target_epochs=1)
    tables = run(spec_for(tasks=[target, leaky], targets=[target.name], check=check)).tables
    assert tables["pretraining"]["shared_rows"].tolist() == [120, 120]
    gain = tables["gains"].set_index("source").loc["leaky"]
    assert gain["effect"] == "unclear"
    assert gain["gain_low"] < 0 < gain["gain_high"]


def test_the_lstm_reads_whole_texts_and_says_when_it_is_told_not_to():
    rows = pd.DataFrame({"split": "train", "label": ["a", "b"], "text": ["so " * 130 + "good", "bad"]})
    with collecting_warnings() as raised:
        assert LstmClassifier(Task("long", rows), TransferTraining().max_length, None).lengths.tolist() == [131, 1]
        assert not raised
        assert LstmClassifier(Task("long", rows), 100, None).lengths.tolist() == [100, 1]
    assert [(each.kind, each.caution) for each in raised] == [("truncated_texts", True)]


def test_results_from_elsewhere_are_scored(planted, tmp_path):
    strengths = {"small": {0: 4}, "kin": {0: 4}, "alien": {9: 4}}
    tasks = [planted(each, name=name, seed=seed, rows=400) for seed, (name, each) in enumerate(strengths.items())]
    lines = ["My runs", "Target;Source;Score", "small;none;0,5", "small;kin;0,8", "small;alien;0,4", "small;gone;1"]
    (tmp_path / "mine.csv").write_text("\r\n".join(lines), encoding="utf-16")
    result = run(TransferSpec(tasks=tasks, targets=["small"], measured=read_measurements(tmp_path / "mine.csv")))
    assert result.tables["gains"]["gain"].tolist() == pytest.approx([0, 0.3, -0.1])
    scored = result.tables["metrics"].query("method == 'logme'").set_index("metric")[["value", "chance"]]
    assert scored.loc["regret_at_1"].tolist() == pytest.approx([0, 25])
    assert scored.loc["reciprocal_rank"].tolist() == [1, 0.75]
    assert [each.cites for each in result.warnings if each.kind == "unknown_pairs"] == [("'gone' to 'small'",)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("from,to,score\nkin,small,1", "needs a header"),
        ("source,target,score\nkin,small,good", "Line 2 .* no number"),
        ("source,target,score\nx,y,1", "None of your results"),
        ("source,target,score,seed\nkin,small,1,0\nkin,small,2,0", "twice"),
    ],
)
def test_bad_results_are_explained(spec_for, tmp_path, content, message):
    (tmp_path / "mine.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        spec_for(measured=read_measurements(tmp_path / "mine.csv"))
