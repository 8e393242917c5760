"""Data held in memory gives the task that the same rows give as a file."""

import re

import datasets
import numpy as np
import pandas as pd
import pytest
import torch
from scipy.sparse import csr_array

from core.analysis import TaskRef
from core.density import DensitySpec
from core.errors import InputError
from core.tasks import ReadOptions, Task, load_task, read_task, save_task
from core.tasks.in_memory import read_data


@pytest.fixture
def frame(rows):
    return pd.DataFrame(rows, columns=["text", "label"])


SINGLES = {
    "frame": lambda frame: frame.set_axis(frame.index[::-1]),
    "other headings": lambda frame: frame.set_axis(["Review", "Sentiment"], axis=1),
    "no headings": lambda frame: frame.set_axis([0, 1], axis=1),
    "categories": lambda frame: frame.astype({"label": "category", "text": object}),
    "columns": lambda frame: frame.to_dict("list"),
    "columns as tuples": lambda frame: {name: tuple(cells) for name, cells in frame.items()},
    "lists": lambda frame: (list(frame["text"]), list(frame["label"])),
    "arrays": lambda frame: (frame["text"].to_numpy(str), frame[["label"]].to_numpy()),
    "series by position": lambda frame: (frame["text"].set_axis(frame.index[::-1]), frame["label"]),
    "dataset": datasets.Dataset.from_pandas,
    "task": lambda frame: Task("mine", frame),
}


@pytest.mark.parametrize("form", SINGLES)
@pytest.mark.parametrize("labels", [None, [0, 1, 2, 1] * 10, np.arange(40) / 7, [True, False] * 20])
def test_the_digest_is_that_of_a_csv(read, frame, form, labels):
    frame = frame if labels is None else frame.assign(label=labels)
    frame.loc[3, "text"], frame.loc[5, "text"] = None, " cafe\u0301 au\r\nlait "
    if form == "arrays":
        frame = frame.fillna("")
    assert read_data(SINGLES[form](frame)).task.digest == read(frame.to_csv(index=False)).task.digest


def test_pairs(read, frame):
    frame = frame.assign(text_b="Or " + frame["text"])
    first, second, labels = frame["text"], frame["text_b"], frame["label"]
    pairs = list(zip(first, second, strict=True))
    for data in [frame, (first, second, labels), (pairs, labels), (frame[["text", "text_b"]], labels)]:
        assert read_data(data).task.digest == read(frame.to_csv(index=False)).task.digest


@pytest.mark.parametrize(
    "held", [np.asarray, np.ndarray.tolist, list, torch.tensor, pd.DataFrame, csr_array, lambda x: pd.Series(list(x))]
)
def test_vectors_are_those_of_an_npz(tmp_path, held):
    vectors, labels = np.random.default_rng(0).normal(size=(40, 2)), np.arange(40) % 2
    np.savez(tmp_path / "own.npz", X=vectors, y=labels)
    assert read_data((held(vectors), torch.tensor(labels))).task.digest == read_task(tmp_path / "own.npz").task.digest


@pytest.mark.parametrize("form", ["frame", "lists", "columns", "dataset"])
def test_a_dict_of_splits_is_like_a_folder(read, frame, form):
    parts = {"TEST": frame[30:], "Train": frame[:20], "validation": frame[20:30]}
    reading = read_data(
        {"unsupervised": frame, **{key: SINGLES[form](part.reset_index(drop=True)) for key, part in parts.items()}}
    )
    assert reading.task.digest == read({key: part.to_csv(index=False) for key, part in parts.items()}).task.digest
    assert [(each.kind, each.cites) for each in reading.warnings] == [("parts_not_read", ("'unsupervised'",))]


def test_class_labels_become_their_names(frame, kinds):
    features = datasets.Features(text=datasets.Value("string"), label=datasets.ClassLabel(names=["neg", "pos"]))

    def dataset(labels):
        return datasets.Dataset.from_dict({"text": frame["text"], "label": labels}, features)

    train = dataset([0, 1] * 19 + [-1, 1]).select(range(39, -1, -1))
    reading = read_data(datasets.DatasetDict(train=train, test=dataset([-1] * 40)))
    assert list(reading.task.rows["label"]) == list(frame["label"].drop(38)[::-1])
    assert reading.dropped[["file", "line"]].to_numpy().tolist() == [["data (train)", 1]]
    assert "unlabelled_split" in kinds(reading)


def test_options_choose_columns(frame):
    frame = frame.rename(columns={"label": "mood"}).assign(author=np.arange(40) % 3)
    with pytest.raises(InputError, match=r"'mood', 'author'. Choose one with label=\.$"):
        read_data(frame)
    reading = read_data(frame, ReadOptions(label="author", sheet="first"), name="mine")
    assert (reading.task.name, reading.task.classes) == ("mine", ["0", "1", "2"])
    assert reading.warnings[0].kind == "unused_option"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (42, "type int.*DataFrame"),
        (["a text", "another"], "type list.*DataFrame"),
        (("a text", "pos"), "type tuple"),
        (pd.DataFrame(), "is empty"),
        (([], []), "is empty"),
        ({"text": ["a b", "c d"]}, r"only one column.* Add a label column\.$"),
        ({"text": "a b", "label": "pos"}, "has a str where"),
        ((["a b", "c d"], ["pos"]), "text has 2, label has 1"),
        ((["a b", "c d"], np.eye(2) / 2), "each row a label"),
        ((np.arange(4.0), [0, 1, 0, 1]), "not texts, pairs of texts or vectors"),
        ((np.eye(3), [0, 1]), "X has 3 rows"),
        ((np.array([[0, 1], [np.nan, 1]]), [0, 1]), "Row 1 .* NaN"),
        (([[0.5, 1.0], [pd.NA, 1.0]], [0, 1]), "Row 1 .* missing"),
        ((pd.DataFrame([[0, 1], [None, 1]], dtype="Int64"), [0, 1]), "Row 1 .* missing"),
        ((pd.Series([np.ones(2), pd.NA]), [0, 1]), "Row 1 .* missing"),
        ((pd.Series([pd.NA, np.ones(2)]), [0, 1]), "Row 0 .* missing"),
        (([["a", "b", "c"], ["d", "e"]], [0, 1]), "not texts, pairs of texts"),
        (([[1.0, 2.0], [3.0]], [0, 1]), "vectors of one width"),
        (([np.ones((2, 2)), np.ones((2, 3))], [0, 1]), "vectors of one width"),
        ({"text": [["a", "b"], ["c", "d", "e"]], "label": [0, 1]}, "lists or objects"),
        (
            {"text": ["a b", "c d"], "label": [0, 1], "split": ["train", "line 3"]},
            """Row 1 .* 'line 3'.*split_column="none".""",
        ),
        ({"first": pd.DataFrame(), "second": pd.DataFrame()}, "name no split"),
        ({"dev": pd.DataFrame(), "val": pd.DataFrame()}, "several parts for dev"),
        (Task("mine", pd.DataFrame({"sentence": ["a b"], "label": [0]})), "'text', 'label' among its columns"),
        (Task("mine", pd.DataFrame({"text": ["a b"], "label": [0], "start": [2], "end": [9]})), "mark a word"),
    ],
)
def test_refusals_speak_of_rows_and_keywords(data, message):
    with pytest.raises(InputError, match=message) as refusal:
        read_data(data)
    assert not re.search(r"\b(file|lines?|option)\b|--", str(refusal.value).replace("'line 3'", ""))


@pytest.mark.parametrize("kind", ["single", "word", "vectors"])
@pytest.mark.parametrize(
    "slip",
    [
        lambda rows: rows.replace({"split": {"dev": "validation"}}),
        lambda rows: rows.assign(split=rows["split"].str.title()),
        lambda rows: rows.astype({"label": int}),
        lambda rows: rows.astype({"label": "category", "split": "category"}),
        lambda rows: rows.set_axis(rows.index % 10),
    ],
)
def test_a_hand_made_task_is_mended_on_its_way_into_a_spec(frame, kind, slip):
    rows = frame.assign(label=["0", "1"] * 20, split=np.repeat(["train", "dev", "test"], [20, 10, 10]))
    rows = {"single": rows, "word": rows.assign(start=0, end=4), "vectors": rows.drop(columns="text")}[kind]
    vectors = np.random.default_rng(0).normal(size=(40, 3)) if kind == "vectors" else None
    clean, slipped = Task("mine", rows, vectors), Task("mine", slip(rows), vectors)
    ref = DensitySpec(tasks=[slipped]).tasks[0] if kind == "vectors" else TaskRef.of(slipped)
    assert ref.digest == save_task(slipped).digest == read_data(slipped).task.digest == clean.digest
    assert ref.load().classes == ["0", "1"] and ref.load().rows.index.is_unique


def test_a_valid_task_keeps_its_digest(frame):
    task = Task("mine", frame.assign(split="train", text=frame["text"] + " ", author="me"))
    assert TaskRef.of(task).digest == task.digest
    starter = load_task("paraphrases")
    assert (read_data(starter).task.digest, read_data(starter).task.note) == (starter.digest, starter.note)
