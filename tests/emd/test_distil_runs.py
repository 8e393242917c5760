"""Whole runs of a student that is cut in width and taught on extra text."""

import io
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

from core.emd import DistilSpec, save_student
from core.emd.distil import planning, timing
from core.emd.distil import tabs as figures
from core.emd.distil.findings import steps_in_words
from core.errors import InputError
from core.figures.drawing import chart_names, finding_of
from core.figures.view import View
from core.runs import run
from core.runs.bundles import bundle_bytes
from core.warnings import collecting_warnings
from tests.emd.test_distil import outputs_of, teacher  # noqa: F401

NARROW = {"student_width": 16, "variations": 200, "epochs": 1, "baselines": False}


@pytest.fixture
def spec_for(teacher, keyword_task):  # noqa: F811
    return lambda **options: DistilSpec(**{"task": keyword_task(), "teacher": teacher, **options})


@pytest.fixture
def steady_clock(monkeypatch):
    """Inference takes a time that follows from the parameters, and training a millisecond a token."""

    def inference(classifier, rows):
        return lambda: sum(each.numel() for each in classifier.model.bert.encoder.parameters())

    monkeypatch.setattr(planning, "inference", inference)
    monkeypatch.setattr(planning, "seconds_in_turns", lambda works, rounds: np.array([[work() for work in works]]))
    monkeypatch.setattr(planning, "_measure_costs", lambda job, _, shapes: planning._Costs(1e-3, [1e-3] * len(shapes)))


def test_a_frontier_with_its_baselines(spec_for, small_bert, steady_clock, tmp_path):
    (file := tmp_path / "more.txt").write_text("the good story was a film\nthe bad story was a film\n")
    result = run(
        spec := spec_for(speed_up=(3, 6), variations=200, epochs=1, unlabelled=[file], pretrained=small_bert())
    )
    tables, task = result.tables, spec.task.load()
    summary = tables["summary"]
    # A layer of the teacher has 8,544 parameters. At width 16 it has 2,488, 2,224 or 1,960, by its neurons.
    assert tables["plan"]["architecture"].tolist() == ["4 layers × 16 × 40", "2 layers × 16 × 32"]
    assert summary["method"].tolist() == [
        "teacher",
        "emd",
        "emd",
        "no_teacher",
        "no_teacher",
        "pretrained",
        "teacher_int8",
    ]
    assert summary["speed_up"].notna().all() and (summary["score"][summary["method"] != "pretrained"] > 0.9).all()
    assert tables["plan"][["unlabelled_rows", "variations"]].iloc[0].tolist() == [2, 200]
    assert figures.headline(tables)[1].iloc[0].tolist() == [240, 2, 200, tables["plan"]["kept_out"].iloc[0]]
    # 442 texts are 14 batches, and the 240 rows are 8 in each of 20 epochs.
    assert "14 steps of training, and a model on the labels 160" in steps_in_words(tables["trainings"])
    assert "the same student without a teacher" in finding_of(result)
    assert {"trade_off", "disagreements", "flow_hidden"} <= set(chart_names(result))

    line, rows = summary.iloc[2], task.rows[task.in_split("test")]
    folder = save_student(tables, tmp_path / "out", architecture=line["architecture"])
    (ours, config), theirs = outputs_of(folder, rows), outputs_of(spec.teacher.source, rows)[0]
    assert (config.num_hidden_layers, config.hidden_size, config.num_attention_heads) == (2, 16, 1)
    assert line["divergence"] == pytest.approx(entropy(softmax(theirs, 1), softmax(ours, 1), axis=1).mean(), abs=1e-4)
    script = f"import transformers as t; t.AutoModelForSequenceClassification.from_pretrained({str(folder)!r})"
    script = "import sys; sys.modules['core'] = sys.modules['encoderscope'] = None; " + script
    subprocess.run([sys.executable, "-I", "-c", script], check=True)

    with zipfile.ZipFile(io.BytesIO(bundle_bytes(result))) as bundle:
        assert not any("disagreements" in name or b"story was" in bundle.read(name) for name in bundle.namelist())


def test_the_cut_that_learns_from_labels_gets_small_steps_and_no_dropout(spec_for, monkeypatch):
    from core.emd.distil.objectives import FromLabels

    seen, logits = set(), FromLabels._logits

    def noting(objective, step):
        seen.add((objective.classifier.model.training, objective.parameter_groups()[0]["lr"]))
        return logits(objective, step)

    spec = spec_for(**NARROW | {"methods": ("no_teacher",), "learning_rate": 0.005, "variations": 0})
    monkeypatch.setattr(FromLabels, "_logits", noting)
    run(spec)
    assert seen == {(False, 0.001)}


def test_the_teaching_brings_a_student_nearer_to_its_teacher(spec_for):
    tables = run(spec_for(**NARROW | {"methods": ("skip", "no_teacher"), "epochs": 2, "student_layers": (2,)})).tables
    assert tables["summary"]["divergence_lead_low"].iloc[2] > 0
    losses = tables["losses"].query("method == 'skip'").pivot(index="step", columns="term", values="loss")
    terms = losses[["embedding", "hidden", "attention"]]
    assert losses["total"].tolist() == pytest.approx((25 * terms.sum(axis=1) + losses["prediction"]).tolist(), 1e-4)
    assert (terms.iloc[0] < 1).all() and terms["hidden"].iloc[-1] < terms["hidden"].iloc[0]


def test_an_uncut_student_starts_with_no_loss(spec_for):
    """Its states and its heads are the teacher's own, so any slip in how they are paired shows."""
    losses = run(spec_for(**NARROW | {"student_width": 32, "student_feed_forward": 63})).tables["losses"]
    assert losses.query("step == 1 and term != 'total'")["loss"].max() < 0.02


@pytest.mark.parametrize("task", [{"pair": True}, {"labels": (10.5, 30.5)}], ids=["pairs", "scores"])
def test_pairs_and_scores(small_bert, keyword_task, task):
    result = run(DistilSpec(task=keyword_task(**task), teacher=small_bert(), teacher_epochs=8, batch_size=16, **NARROW))
    assert (result.tables["summary"]["score"] > 0.9).all()


def test_a_pretrained_student_is_taught_on_extra_text_too(spec_for, small_bert):
    student = small_bert(2, 24, heads=3, splits_words=True)
    result = run(spec_for(student=student, variations=400, batch_size=16, baselines=False))
    assert result.tables["summary"]["score"].iloc[1] > 0.9
    assert set(result.tables["flow"]["kind"]) == {"hidden", "attention"}


def test_a_pretrained_student_is_never_deeper_than_its_teacher(spec_for, small_bert, steady_clock, monkeypatch):
    """At half the width, all six layers would be fast enough. The four that it gets share the teacher's name."""
    monkeypatch.setattr(timing, "inference", planning.inference)
    monkeypatch.setattr(timing, "seconds_in_turns", lambda works, n: np.tile([work() for work in works], (n, 1)))
    options = {"methods": ("skip",), "variations": 0, "epochs": 1, "baselines": False}
    result = run(spec_for(student=small_bert(6, 16), speed_up=(2, 2.1), **options))
    assert result.tables["summary"]["architecture"].tolist() == ["4 layers", "4 layers"]
    assert result.tables["summary"]["speed_up"].tolist() == pytest.approx([1, 8544 / 2224])
    assert not any("was then measured" in each for each in result.warnings)
    assert any("met by the same shape" in each for each in result.warnings)


def test_test_texts_behind_their_labels_are_warned_of(spec_for, keyword_task, tmp_path):
    rows = keyword_task().rows
    (file := tmp_path / "more.txt").write_text("\n".join("__label__" + rows["label"] + " " + rows["text"]))
    result = run(spec_for(**NARROW | {"unlabelled": [file], "variations": 0}))
    assert "may flatter the taught student" in (caution := figures.cautions(View(result))[0])
    assert caution in result.warnings


def test_more_minutes_buy_more_text_within_the_budget(spec_for, steady_clock, monkeypatch):
    from core.emd.distil.jobs import plan_job

    def variations(minutes):
        return planning.make_plan(plan_job(spec_for(minutes=minutes, baselines=False)))["plan"]["variations"].iloc[0]

    # A further minute is 15,000 tokens at 1 + 3 milliseconds each, and a variation has 6 to 8.
    assert 15_000 / 8.5 < variations(3) - variations(2) < 15_000 / 5.5
    monkeypatch.setenv("ENCODERSCOPE_TEACHER_GB", "0.001")
    with pytest.warns(UserWarning, match="more text than there is room for"):
        assert 0 < variations(3) < 1000


def test_bad_input_is_explained_before_training(spec_for, small_bert, keyword_task, tmp_path, monkeypatch):
    monkeypatch.setattr("core.emd.distil.training.train", lambda *a, **k: pytest.fail("training began"))
    (pairs := tmp_path / "pairs.csv").write_text("premise,hypothesis\nthe film,a story\n")
    (singles := tmp_path / "singles.txt").write_text("\n".join(keyword_task().rows["text"]))
    for message, options in {
        "speed-up of 900 cannot be reached": {"speed_up": (900,)},
        "minutes are too few": {"minutes": 0.01},
        "holds pairs of texts": {"unlabelled": [pairs]},
        "holds single texts": {"unlabelled": [singles], "task": keyword_task(pair=True)},
        "among the task's own rows": {"unlabelled": [singles]},
        "There is no file": {"unlabelled": [tmp_path / "absent.txt"]},
        "There is no file ~": {"unlabelled": ["~no_such_user/more.txt"]},
        "a multiple of 16": {"student_width": 20},
        "only 64 neurons": {"student_feed_forward": 65},
        "keeps its width": {"student_width": 16, "student": small_bert()},
        "Beta weighs the raw losses": {"beta": 0.1, "minutes": 5},
    }.items():
        with pytest.raises(InputError, match=message):
            run(spec_for(teacher=small_bert(), baselines=False, **options))


def test_a_baseline_that_cannot_be_cut_is_refused(spec_for, small_bert, tmp_path):
    import transformers

    folder = small_bert()
    transformers.T5Model(transformers.T5Config(vocab_size=99, d_model=8, d_ff=8, num_layers=3)).save_pretrained(folder)
    (vectors := tmp_path / "vectors.txt").write_text("the 0.1 0.2\nfilm 0.3 0.1\nwas 0.3 0.2\n")
    for model, message in (folder, "an encoder and a decoder"), (f"mean:{vectors}", "has no layers"):
        with pytest.raises(InputError, match=message):
            run(spec_for(pretrained=model))


def test_another_family_is_cut_in_depth_and_says_so(keyword_task, small_bert):
    import transformers

    folder = small_bert()
    size = {"hidden_size": 32, "num_hidden_layers": 3, "num_attention_heads": 2, "intermediate_size": 64}
    transformers.MPNetModel(transformers.MPNetConfig(vocab_size=99, **size)).save_pretrained(folder)
    options = {"variations": 50, "epochs": 1, "teacher_epochs": 1, "baselines": False}
    result = run(DistilSpec(task=keyword_task(rows=100), teacher=folder, **options))
    assert result.tables["summary"]["architecture"].tolist() == ["3 layers", "1 layer"]
    assert any("cut in depth alone" in warning for warning in result.warnings)


def test_which_calls_keep_the_raw_recipe(spec_for, small_bert):
    def kind(**options):
        spec = spec_for(**options)
        return spec.recipe, spec.variations, spec.baselines

    for options in {"student": small_bert()}, {"student_layers": [2]}, {"keep": "spread"}, {"beta": 0.01}:
        assert kind(**options) == kind(**options, preset="published") == ("raw", 0, False)
    assert kind(baselines=False) == kind(student_layers=[2], minutes=5, baselines=False) == ("scaled", None, False)
    assert kind(student_layers=[2], recipe="scaled", pretrained=small_bert()) == ("scaled", None, True)
    assert kind(student_layers=[2], baselines=False) == ("scaled", None, False)
    assert kind(preset="published", baselines=False) == ("published", None, False)


@pytest.mark.parametrize(
    ("cores", "taken", "is_busy"), [(2, 0.1, False), (2, 1.0, True), (8, 5.0, False), (8, 7.0, True)]
)
def test_timings_on_a_busy_machine_are_flagged(monkeypatch, cores, taken, is_busy):
    """The models use two threads, and other programs take some cores for the ten seconds of the timing."""
    now = [0.0]
    monkeypatch.setattr(timing, "time", SimpleNamespace(perf_counter=lambda: now[0], process_time=lambda: now[0]))
    monkeypatch.setattr(timing.psutil, "cpu_times", lambda: SimpleNamespace(user=now[0] * (1 + taken), system=0))
    monkeypatch.setattr(timing.psutil, "cpu_count", lambda: cores)
    monkeypatch.setattr(timing.torch, "get_num_threads", lambda: 2)
    with collecting_warnings() as warnings, timing.watching_for_other_work():
        now[0] += 10
    assert any("idle machine" in each for each in warnings) == is_busy
    with pytest.raises(InputError, match="Too few") as refusal, timing.watching_for_other_work():
        now[0] += 10
        raise InputError("Too few minutes.")
    assert ("idle machine" in str(refusal.value)) == is_busy
