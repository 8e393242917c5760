import numpy as np
import pytest

import encoderscope as es
from core.analysis import TaskRef
from core.cli.analyses import _show_decisions
from core.study import plan_study
from core.tasks import Task, load_task


@pytest.mark.parametrize(("repeats", "max_length"), [(20, 512)])
def test_only_long_texts_are_cut(repeats, max_length, tiny_model, monkeypatch):
    monkeypatch.setattr("core.study.DEFAULT_TEACHER", f"untrained:{tiny_model}")
    monkeypatch.setattr("core.study.RIVAL", "./no-such-folder")
    rows = load_task("news_topics").rows
    study = plan_study(TaskRef.of(Task("mine", rows.assign(text=rows["text"] * repeats))), encoder=tiny_model)
    assert [spec.analysis for spec in study.specs] == ["compare", "density", "transfer", "controls", "flow"]
    assert {spec.encoders[0].max_length for spec in study.specs[:4]} == {max_length}
    assert [each.layers for each in study.specs[0].encoders] == [(0, 1, 2)]


def test_scores_leave_out_transfer_alone(tiny_model, monkeypatch):
    monkeypatch.setattr("core.study.DEFAULT_TEACHER", f"untrained:{tiny_model}")
    monkeypatch.setattr("core.study.RIVAL", "./no-such-folder")
    rows = load_task("news_topics").rows
    study = plan_study(TaskRef.of(Task("mine", rows.assign(label=rows.index / 10))), encoder=tiny_model)
    assert [spec.analysis for spec in study.specs] == ["compare", "density", "controls", "flow"]
    assert study.left_out[0].startswith("Compare goes without ./no-such-folder.")
    assert study.left_out[1].startswith("Transfer is left out.") and "--bins" in study.left_out[1]


@pytest.mark.parametrize("shift", [0, 3])
def test_a_probe_is_saved_only_where_there_is_signal(shift, tmp_path, capsys):
    labels = np.arange(300) % 2
    vectors = np.random.default_rng(0).standard_normal((300, 4)) + shift * labels[:, None]
    _show_decisions(es.compare((vectors, labels), label_curve=False), tmp_path / "probe")
    assert (tmp_path / "probe" / "probe.json").is_file() == bool(shift)
    assert ("no probe to save" in capsys.readouterr().out) != bool(shift)
