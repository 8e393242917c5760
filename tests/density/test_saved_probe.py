import csv
import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import precision_recall_fscore_support

import encoderscope as es
from core.ablate.saved_eraser import Eraser, write_eraser
from core.density import save_probe
from core.density.saved_probe import SETTINGS, WEIGHTS
from core.storage import workspace, zipped
from core.tasks import ReadOptions
from core.tasks.formats.plain_texts import read_rows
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
def predict(command):
    def call(*arguments):
        code, out, err = command("predict", *arguments, "--json")
        return json.loads(out)["tables"]["predictions"] if code == 0 else (code, err)

    return call


@pytest.mark.parametrize(
    "options", [{}, {"probe": "set", "retention": 0.3}, {"preset": "published", "max_dims": 1}], ids=str
)
@pytest.mark.slow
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
        ("new.txt", "the good film\nthe bad film\nvery good story\n\n"),
        ("new.csv", "Remark\r\nthe good film\r\nthe bad film\r\nvery good story\r\n"),
        (
            "new.csv",
            "My export\ntitle;REMARK\nbad plot;the good film\n\ngood plot;the bad film\nbad a;very good story\n",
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


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("new.txt", "\nthe good film\n \nthe bad film\n"),
        ("new.csv", 'text\n""\nthe good film\n""\nthe bad film\n'),
        ("new.csv", 'remark\r\n\r\n"the good\r\n\r\nfilm"\r\n\r\nthe bad film\r\n\r\n'),
        ("new.csv", 'My export\n""\nremark\n\nthe good film\n""\nthe bad film\n'),
        ("new.csv", "id,text\n1,\n2,the good film\n,\n4,the bad film\n"),
        ("new.jsonl", '{"id": 1}\n{"text": "the good film"}\n{"text": null}\n{"text": "the bad film"}\n'),
    ],
)
def test_a_row_without_a_text_keeps_its_place(name, content, saved, tmp_path, predict):
    (tmp_path / name).write_bytes(content.encode())
    found = [(each["row"], each["predicted"]) for each in predict(saved, tmp_path / name)]
    assert found == [(0, None), (1, "good"), (2, None), (3, "bad")]


CELLS = st.sampled_from(["", "a good film", "Well, a bad one.", 'a "good" plot', "two\n\nlines here", "007", "-1"])


@given(st.lists(st.tuples(CELLS, CELLS), max_size=6), st.booleans())
def test_a_written_table_is_read_back_cell_for_cell(tmp_path, rows, has_two_columns):
    rows = [row[: 1 + has_two_columns] for row in [("the first", "row"), *rows, ("the last film", "x")]]
    with (path := tmp_path / "new.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("text", "id")[: 1 + has_two_columns], *rows])
    cells = read_rows(path, ReadOptions(), is_pair=False, known_columns=["text"]).cells
    assert list(cells.itertuples(index=False, name=None)) == rows


def test_the_file_comes_back_with_every_column_and_no_clash(saved, tmp_path, command):
    rows = {"row": ["007", "-1"], "remark": ["=the good film", "the bad film"], "predicted": ["a", ""]}
    pd.DataFrame(rows).to_csv(file := tmp_path / "new.csv", index=False)
    for _ in range(2):  # the second replaces the first
        assert command("predict", saved, file, "--out", tmp_path / "out.csv")[0] == 0
    found = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert list(found)[:6] == ["row_2", *rows, "predicted_2", "probability_2"]
    assert found[list(rows)].to_dict("list") == rows | {"remark": ["'=the good film", "the bad film"]}
    assert found["predicted_2"].tolist() == ["good", "bad"]
    assert "the bad film" in command("predict", saved, file)[1]
    found.assign(checked="yes").to_csv(tmp_path / "out.csv", index=False, encoding="utf-8-sig")
    assert "--force" in command("predict", saved, file, "--out", tmp_path / "out.csv")[2]
    for target in file, saved / "probe.json":
        assert "never replaced" in command("predict", saved, file, "--out", target, "--force")[2]


def test_the_embeddings_of_a_parquet_file_come_back(saved, tmp_path):
    vectors = np.random.default_rng(0).standard_normal((2, 60)).tolist()
    pd.DataFrame({"remark": ["the good film", "a bad plot"], "vector": vectors}).to_parquet(tmp_path / "new.parquet")
    assert es.load_probe(saved).predict_file(tmp_path / "new.parquet")["vector"].map(json.loads).tolist() == vectors


@pytest.mark.parametrize("labels", [(False, True), (-1, 1), (2, 10), ("01", "1x")], ids=str)
def test_labels_come_back_as_they_were_given(labels, model, keyword_task, tmp_path, command):
    rows = keyword_task().rows
    rows["label"] = rows["label"].map(dict(zip(("bad", "good"), labels, strict=True)))
    es.density(rows, encoder=model, save_probe=tmp_path / "probe", **QUICK)
    probe, texts = es.load_probe(tmp_path / "probe"), ["the bad film", "the good film"]
    assert repr(probe.labels) == repr(probe.predict(texts).tolist()) == repr(list(labels))
    assert probe.predict_proba(texts).argmax(axis=1).tolist() == [0, 1]
    (tmp_path / "new.txt").write_text("\n\n".join(texts))
    command("predict", tmp_path / "probe", tmp_path / "new.txt", "--out", tmp_path / "out.csv")
    written = pd.read_csv(tmp_path / "out.csv", dtype=str, keep_default_na=False)
    assert written["predicted"].tolist() == [str(labels[0]), "", str(labels[1])]


def test_the_column_chosen_for_a_stored_task_is_the_one_labelled(model, keyword_task, tmp_path, predict):
    rows = keyword_task().rows.rename(columns={"text": "remark"})
    rows["text"] = rows["remark"].replace({"good": "bad", "bad": "good"}, regex=True)[::-1].to_numpy()
    rows.to_csv(file := tmp_path / "mine.csv", index=False)
    es.save_task(es.load_task(file, ReadOptions(text="remark")))
    es.density("mine", encoder=model, save_probe=tmp_path / "probe", **QUICK)
    assert (pd.DataFrame(predict(tmp_path / "probe", file))["predicted"] == rows["label"]).mean() > 0.95
    rows.rename(columns={"remark": "opinion"}).to_csv(file, index=False)
    assert "Name one column, with the option text" in predict(tmp_path / "probe", file)[1]
    assert len(predict(tmp_path / "probe", file, "--text", "opinion")) == len(rows)


@pytest.mark.parametrize("convert", [torch.Tensor.bfloat16, torch.Tensor.requires_grad_, torch.Tensor.long, list])
def test_a_probe_and_an_eraser_take_tensors(convert, planted, tmp_path):
    es.density(planted({1: 5}, width=4, rows=300), save_probe=tmp_path / "probe", **QUICK)
    vectors = torch.tensor([[0.0, 4, 0, 1], [0, -4, 2, 0]])
    assert es.load_probe(tmp_path / "probe").predict(convert(vectors.clone())).tolist() == ["yes", "no"]
    eraser = Eraser(np.zeros(4), np.eye(4)[[1]], np.eye(4)[[1]])
    assert eraser(convert(vectors.clone())).tolist() == [[0, 0, 0, 1], [0, 0, 2, 0]]


@pytest.fixture
def eraser_folder():
    axis = np.eye(4, dtype=np.float32)[[1]]
    write_eraser(Eraser(np.ones(4, dtype=np.float32), axis, axis), {}, "1")
    return workspace("models") / "1"


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize("factor", [0, np.nan])
def test_zeroed_or_undefined_weights_are_refused(factor, is_format_1, saved, eraser_folder):
    for kind, folder, load in ("probe", saved, es.load_probe), ("eraser", eraser_folder, es.load_eraser):
        if is_format_1:
            settings = json.loads((folder / f"{kind}.json").read_text()) | {"format": 1}
            del settings["checksum"]
            (folder / f"{kind}.json").write_text(json.dumps(settings))
        load(folder)
        arrays = safetensors.numpy.load((file := folder / f"{kind}.safetensors").read_bytes())
        file.write_bytes(safetensors.numpy.save({name: each * factor for name, each in arrays.items()}))
        with pytest.raises(es.InputError, match="damaged"):
            load(folder)


def test_erase_replaces_its_own_output_and_no_other_vectors(eraser_folder, tmp_path, command):
    vectors = np.random.default_rng(0).standard_normal((5, 4)).astype(np.float32)
    for name in "in.npy", "other.npy":
        np.save(tmp_path / name, vectors)
    codes = [
        command("erase", eraser_folder, tmp_path / "in.npy", "--out", tmp_path / name)[0]
        for name in ("out.npy", "out.npy", "other.npy", "in.npy")
    ]
    assert codes == [0, 0, 2, 2] and np.array_equal(np.load(tmp_path / "other.npy"), vectors)
    np.testing.assert_allclose(np.load(tmp_path / "out.npy")[:, 1], 1, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("pair", [False, True])
def test_a_student_labels_a_file_as_transformers_does(pair, small_bert, keyword_task, tmp_path, predict):
    import transformers

    rows = keyword_task(pair=pair, rows=100).rows
    options = {"student_layers": 1, "epochs": 1, "variations": 0, "baselines": False, "out": tmp_path / "student"}
    es.distil(rows, teacher=small_bert(2), **options)
    rows[:5].to_csv(tmp_path / "new.csv", index=False)
    found = pd.DataFrame(predict(tmp_path / "student", tmp_path / "new.csv"))
    student = transformers.AutoModelForSequenceClassification.from_pretrained(tmp_path / "student")
    sides = [texts.tolist() for _, texts in rows[:5].filter(like="text").items()]
    inputs = transformers.AutoTokenizer.from_pretrained(tmp_path / "student")(*sides, padding=True, return_tensors="pt")
    expected = student(**inputs).logits.softmax(dim=1)[:, student.config.label2id["good"]]
    np.testing.assert_allclose(found["probability of good"], expected.detach(), atol=1e-5)
    assert "no student" in predict(small_bert(1, labels=["a", "b"]), tmp_path / "new.csv")[1]


def test_another_encoder_or_kind_of_text_is_refused(saved, model, small_bert, tmp_path, predict):
    (file := tmp_path / "new.txt").write_text("the good film\n")
    (pairs := tmp_path / "pairs.csv").write_text("premise,hypothesis\nthe good film,a good plot\n")
    assert "fitted on single texts, and it is not clear" in predict(saved, pairs)[1]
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
    [
        ({"format": 3}, "later version"),
        ({"format": "x"}, "damaged"),
        ({"checksum": "0"}, "checksum"),
        ({"labels": ["a", "b", "c"]}, "damaged"),
        ({"dimensions": [99]}, "damaged"),
    ],
)
def test_a_changed_probe_is_refused(change, cause, saved):
    (saved / "probe.json").write_text(json.dumps(json.loads((saved / "probe.json").read_text()) | change))
    with pytest.raises(es.InputError, match=cause):
        es.load_probe(saved)


def test_a_folder_that_holds_something_is_refused_before_the_run(planted, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(es.InputError, match="would be overwritten"):
        es.density(planted({1: 2}), save_probe=tmp_path)


def test_a_lone_word_above_the_texts_is_asked_about(saved, tmp_path, predict):
    (file := tmp_path / "new.csv").write_text("blurb\nthe good film\n")
    assert "could be a heading or a text" in predict(saved, file)[1]
    assert [len(predict(saved, file, flag)) for flag in ("--header", "--no-header")] == [1, 2]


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
