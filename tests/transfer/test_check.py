import shutil

import numpy as np
import pandas as pd
import pytest

from core.encoders import encode_texts
from core.errors import InputError
from core.runs import run
from core.tasks import Task
from core.transfer import Training, TransferSpec, read_measurements, save_best_model
from core.transfer.checked import gains_finding
from core.transfer.spec import NO_TRANSFER


def keyword_task(name, rows, seed, *, stem="word"):
    """The label is the parity of a keyword. A few dozen rows meet few of the keywords; a source meets all."""
    rng = np.random.default_rng(seed)
    keywords = rng.integers(80, size=rows)
    texts = [f"the {stem}{keyword} of {name} {rng.choice(['a', 'b', 'c'])}" for keyword in keywords]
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


def test_real_training_finds_the_source_that_helps(spec_for, home):
    spec = spec_for(check=Training(seeds=2))
    tables = run(spec).tables
    gains = tables["gains"].set_index("source")
    assert gains["gain"]["kin"] > 0.2 > abs(gains["gain"]["alien"])
    assert len(tables["pretraining"]) == 2 * 2
    scored = tables["metrics"].set_index(["method", "metric"]).loc["shared_words", "reciprocal_rank"]
    assert (scored["value"], scored["chance"]) == (1, 0.75)
    assert ", kin is best on dev" in gains_finding(tables, tables["gains"]["target"].iloc[0])

    for folder in "cells", "cache":
        shutil.rmtree(home / folder)
    pd.testing.assert_frame_equal(run(spec).tables["trainings"], tables["trainings"])


def test_a_diverged_training_is_explained_and_the_predictions_stand(spec_for):
    result = run(spec_for(check=Training(seeds=1, learning_rate=1e30)))
    assert set(result.tables["trainings"]["status"]) == {"diverged"}
    assert result.tables["gains"]["effect"].tolist() == ["", "diverged", "diverged"]
    assert any("Lower the learning rate" in warning for warning in result.warnings)
    assert result.tables["potential"]["score"].notna().any()


def test_the_best_transferred_model_becomes_an_encoder(spec_for, tiny_model, tmp_path):
    check = Training(model=tiny_model, seeds=1, draws=0, source_epochs=1, target_epochs=1)
    tables = run(spec_for(check=check, max_rows=64)).tables
    transferred = tables["trainings"][tables["trainings"]["source"] != NO_TRANSFER]
    assert tables["models"]["dev_score"][0] == transferred["dev_score"].max()
    folder = save_best_model(tables, "small", tmp_path / "best")
    tuned, original = (encode_texts(["the word3"], str(name))[2] for name in (folder, tiny_model))
    assert 0 < np.abs(tuned - original).max() < 1
    (folder / "config.json").write_text("{}")
    with pytest.raises(InputError, match="overwritten"):
        save_best_model(tables, "small", folder)


def test_results_from_elsewhere_are_scored(spec_for, tmp_path):
    lines = ["My runs", "Target;Source;Score", "small;none;0,5", "small;kin;0,8", "small;alien;0,4", "small;gone;1"]
    (tmp_path / "mine.csv").write_text("\r\n".join(lines), encoding="utf-16")
    result = run(spec_for(measured=read_measurements(tmp_path / "mine.csv")))
    assert result.tables["gains"]["gain"].tolist() == pytest.approx([0, 0.3, -0.1])
    regret = result.tables["metrics"].set_index(["method", "metric"]).loc["shared_words", "regret_at_1"]
    assert (regret["value"], regret["chance"]) == pytest.approx((0, 25))
    assert any("'gone'" in warning for warning in result.warnings)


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
