import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import precision_recall_fscore_support

import encoderscope as es
from core.cli import main
from core.density import save_probe
from core.density.saved_probe import SETTINGS, WEIGHTS
from core.storage import zipped
from core.warnings import collecting_warnings
from tests.small_models import WORDS

QUICK = {"baselines": "none", "resamples": 0, "max_dims": 6}


@pytest.fixture(scope="module")
def model(small_bert):
    return small_bert(2)


@pytest.fixture
def word_file(tmp_path):
    table = np.random.default_rng(0).standard_normal((len(WORDS), 8))
    (path := tmp_path / "words.vec").write_text(
        "\n".join(f"{w} {' '.join(map(str, v))}" for w, v in zip(WORDS, table, strict=True))
    )
    return path


@pytest.fixture
def saved(model, keyword_task, tmp_path):
    rows = keyword_task().rows.rename(columns={"text": "remark"}).assign(title="the story was a film")
    es.density(rows, encoder=model, text="remark", save_probe=tmp_path / "probe", **QUICK)
    return tmp_path / "probe"


@pytest.fixture
def predict(capsys):
    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["predict", *map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        return json.loads(out)["tables"]["predictions"] if stop.value.code == 0 else (stop.value.code, err)

    return call


@pytest.mark.parametrize(
    "options", [{}, {"probe": "set", "retention": 0.3}, {"preset": "published", "max_dims": 1}], ids=str
)
@pytest.mark.parametrize("kind", ["texts", "pairs", "words", "sif", "sif of a model"])
def test_a_saved_probe_gives_the_runs_own_predictions(
    kind, options, model, word_file, keyword_task, tmp_path, monkeypatch
):
    task = keyword_task(pair=kind == "pairs")
    if kind == "words":
        starts = task.rows["text"].map(lambda text: max(text.find("good"), text.find("bad")))
        task = replace(task, rows=task.rows.assign(start=starts, end=starts + task.rows["label"].str.len()))
    encoder = {"sif": f"sif:{word_file}", "sif of a model": f"sif:{model}"}.get(kind, model)
    result = es.density(task, encoder=encoder, layer="all", save_probe=tmp_path / "probe", **QUICK | options)

    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "elsewhere"))
    probe = es.load_probe(tmp_path / "probe")
    line = result.tables["summary"].set_index("layer").loc[probe.encoder.layers[0]]
    assert line["dev_full_score"] == result.tables["summary"]["dev_full_score"].max()
    own = result.tables["predictions"].query(f"layer == {line.name}")
    rows = task.rows.loc[own["row"]].drop(columns=["split", "label"])
    assert own["row"].tolist() == np.flatnonzero(task.in_split("test")).tolist()
    assert probe.predict(rows).tolist() == own["predicted"].tolist()
    np.testing.assert_allclose(probe.predict_proba(rows).max(axis=1), own["probability"], atol=1e-3)
    assert probe.predict_proba(rows.head(1)).max() == pytest.approx(own["probability"].iloc[0], abs=1e-3)
    is_set = "probe" in options and line["status"] == "reached"
    assert (own["label"] == own["predicted"]).mean() == pytest.approx(
        line["cfs_accuracy" if is_set else "full_accuracy"]
    )
    assert len(probe.dimensions) == (line["cfs_size"] if is_set else line["width"])


def test_a_probe_on_vectors_and_its_scores_by_class(planted, tmp_path, predict):
    tasks = [planted({2: 2}, name="a/b"), planted({5: 2}, name="A b")]
    result = es.density(tasks, save_probe=tmp_path / "probes", **QUICK)
    own, classes = (result.tables[name].query("task == 'A b'") for name in ("predictions", "classes"))
    expected = precision_recall_fscore_support(own["label"], own["predicted"])
    np.testing.assert_allclose(classes[["precision", "recall", "f1", "rows"]].T, expected)
    np.save(tmp_path / "new.npy", tasks[1].vectors[own["row"]])
    assert [each["predicted"] for each in predict(tmp_path / "probes/A_b-2", tmp_path / "new.npy")] == own[
        "predicted"
    ].tolist()
    assert "A_b-2, a_b" in predict(tmp_path / "probes", tmp_path / "new.npy")[1]
    (tmp_path / "one.zip").write_bytes(
        zipped(save_probe(result.tables, tmp_path / "one", task="a/b"), SETTINGS, WEIGHTS)
    )
    probe = es.load_probe(tmp_path / "one.zip")
    assert probe.predict(5 * np.eye(30)[[2]]).tolist() == ["yes"]
    for wrong, cause in (
        (np.ones((2, 31)), "same encoder"),
        (["a text"], "fitted on vectors"),
        (np.ones((2, 2, 30)), "on vectors"),
    ):
        with pytest.raises(es.InputError, match=cause):
            probe.predict(wrong)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("new.txt", "the good film\n\nthe bad film\nvery good story\n"),
        ("new.csv", "Remark\r\nthe good film\r\nthe bad film\r\nvery good story\r\n"),
        (
            "new.csv",
            "My export\ntitle;REMARK\nbad plot;the good film\n;\ngood plot;the bad film\nbad a;very good story\n",
        ),
        ("new.jsonl", '{"text": "the good film"}\n{"text": "the bad film"}\n{"text": "very good story"}\n'),
    ],
)
def test_any_file_of_texts_gets_the_same_answers(name, content, saved, tmp_path, predict):
    (tmp_path / name).write_text(content)
    found = predict(saved, tmp_path / name)
    assert [(each["row"], each["predicted"]) for each in found] == [(0, "good"), (1, "bad"), (2, "good")]
    expected = es.load_probe(saved).predict_proba(["the good film", "the bad film", "very good story"])
    np.testing.assert_allclose([each["probability of bad"] for each in found], expected[:, 0], atol=1e-4)


def test_a_row_without_a_text_keeps_its_place_and_formulas_stay_text(saved, tmp_path, predict):
    (file := tmp_path / "new.csv").write_text("id,text\n1,=the good film\n2,\n3,the bad film\n")
    assert [each["predicted"] for each in predict(saved, file, "--out", tmp_path / "out.csv")][1:] == [None, "bad"]
    assert pd.read_csv(tmp_path / "out.csv")["text"][0] == "'=the good film"
    assert "is an input" in predict(saved, file, "--out", file)[1]


def test_another_encoder_or_kind_of_text_is_refused(saved, model, small_bert, tmp_path, predict):
    (file := tmp_path / "new.txt").write_text("the good film\n")
    (pairs := tmp_path / "pairs.csv").write_text("premise,hypothesis\nthe good film,a good plot\n")
    assert "fitted on single texts, and pairs.csv has pairs" in predict(saved, pairs)[1]
    assert predict(saved, pairs, "--text", "premise")[0]["predicted"] == "good"
    assert "would mean something else" in predict(saved, file, "--encoder", small_bert(3))[1]
    assert "would mean something else" in predict(saved, file, "--encoder", f"untrained:{model}")[1]
    assert predict(saved, file, "--encoder", shutil.copytree(model, tmp_path / "moved"))[0]["predicted"] == "good"
    for wrong in "one text", [("a", "b")], [None], np.ones((2, 32)):
        with pytest.raises(es.InputError, match="fitted on single texts"):
            es.load_probe(saved).predict(wrong)
    assert len(es.load_probe(saved).predict([])) == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"format": 3}, "later version"), ({"labels": ["a", "b", "c"]}, "damaged"), ({"dimensions": [99]}, "damaged")],
)
def test_a_changed_probe_is_refused(change, cause, saved):
    (saved / "probe.json").write_text(json.dumps(json.loads((saved / "probe.json").read_text()) | change))
    with pytest.raises(es.InputError, match=cause):
        es.load_probe(saved)


def test_a_folder_that_holds_something_is_refused_before_the_run(planted, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(es.InputError, match="would be overwritten"):
        es.density(planted({1: 2}), save_probe=tmp_path)


def test_a_lone_word_above_the_texts_is_pointed_out(saved, tmp_path):
    (file := tmp_path / "new.csv").write_text("blurb\nthe good film\n")
    with collecting_warnings() as warnings:
        es.load_probe(saved).predict_file(file)
    assert "'blurb', is taken as a text" in warnings[0]


def test_a_word_probe_reads_a_treebank_without_annotations(model, keyword_task, tmp_path, predict):
    rows = keyword_task().rows
    starts = rows["text"].map(lambda text: max(text.find("good"), text.find("bad")))
    task = replace(keyword_task(), rows=rows.assign(start=starts, end=starts + rows["label"].str.len()))
    es.density(task, encoder=model, save_probe=tmp_path / "probe", **QUICK)
    lines = ["\t".join([str(number), word, *"_" * 8]) for number, word in enumerate(["good", "bad"], 1)]
    (file := tmp_path / "new.conllu").write_text("\n".join(lines))
    assert [each["predicted"] for each in predict(tmp_path / "probe", file)] == ["good", "bad"]


def test_a_text_of_unknown_words_is_answered_with_a_warning(word_file, keyword_task, tmp_path):
    es.density(keyword_task(), encoder=f"mean:{word_file}", save_probe=tmp_path / "probe", **QUICK)
    with collecting_warnings() as warnings:
        assert len(es.load_probe(tmp_path / "probe").predict(["zzz qqq"])) == 1
    assert "no word" in warnings[0]


def test_a_file_of_row_numbers_is_refused(saved, tmp_path, predict):
    (file := tmp_path / "new.csv").write_text("id\n1\n2\n3\n")
    assert "numbers and no texts" in predict(saved, file)[1]
