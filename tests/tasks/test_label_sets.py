"""Several labels a row, in every way that people write them."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import InputError
from core.tasks import ReadOptions, load_task, read_task, save_task
from core.tasks.formats.lists import list_in
from core.tasks.in_memory import read_data

NAMES = ["art", "law", "sea life", "war"]
SETS = [sorted(NAMES[at] for at in chosen) for chosen in [[0], [1], [2, 0], [3], [0, 1, 3], [2], [1, 2]] * 6]
TEXTS = [f"This is the text of row {row}." for row in range(len(SETS))]


def sets_of(task):
    return list(map(json.loads, task.rows["label_set"]))


def read(tmp_path, labels, name="task.csv", **options):
    frame = pd.DataFrame({"text": TEXTS, **(labels if isinstance(labels, dict) else {"topics": labels})})
    if name.endswith(".csv"):
        frame.to_csv(tmp_path / name, index=False)
    elif name.endswith(".jsonl"):
        frame.to_json(tmp_path / name, orient="records", lines=True)
    else:
        frame.to_parquet(tmp_path / name)
    return read_task(tmp_path / name, ReadOptions(**options))


@pytest.mark.parametrize(
    "write",
    [",".join, "; ".join, "|".join, "#".join, lambda chosen: ", ".join(chosen[::-1]), repr, json.dumps, np.array, set],
)
def test_names_in_a_cell(tmp_path, write):
    task = read(tmp_path, [str(write(chosen)) for chosen in SETS]).task
    assert sets_of(task) == SETS and task.classes == NAMES


@pytest.mark.parametrize("name", ["task.jsonl", "task.parquet"])
def test_lists_in_a_file_that_has_them(tmp_path, name, kinds):
    reading = read(tmp_path, [[], *SETS[1:]], name)
    assert sets_of(reading.task) == [[], *SETS[1:]] and "rows_with_no_label" in kinds(reading)
    assert sets_of(read(tmp_path, [[], *SETS[1:]], name, ignore_labels="none").task) == SETS[1:]


def test_a_column_for_each_label(tmp_path):
    flags = {name: [int(name in chosen) for chosen in SETS] for name in NAMES}
    reading = read(tmp_path, {"id": range(len(SETS)), **flags})
    assert sets_of(reading.task) == SETS
    assert read_task(tmp_path / "task.csv", reading.chosen).task.digest == reading.task.digest
    assert read(tmp_path, flags, label="ART, war").task.classes == ["art", "war"]
    assert read(tmp_path, flags, label="war").task.classes == ["0", "1"]
    one_each = read(tmp_path, {name: [int(name == chosen[0]) for chosen in SETS] for name in NAMES}).task
    assert one_each.rows["label"].tolist() == [chosen[0] for chosen in SETS] and not one_each.is_multilabel
    with pytest.raises(InputError, match="Several of 0 and 1"):
        read(tmp_path, flags | {"paper": ["Post", "Times"] * 21})
    with pytest.raises(InputError, match=r"Line 2 .* '7' in the column 'law'"):
        read(tmp_path, flags | {"law": [7, *flags["law"][1:]]}, label="art,law")


def test_ids_are_labels_unless_they_could_be_decimals(tmp_path):
    ids = [[str(4 + 9 * NAMES.index(name)) for name in chosen] for chosen in SETS]
    for mark in ", ":
        assert sets_of(read(tmp_path, list(map(mark.join, ids))).task) == list(map(sorted, ids))
    two = [",".join(chosen[:2]) for chosen in ids]
    with pytest.raises(InputError, match=r"could be a decimal number.*scores.*multilabel"):
        read(tmp_path, two)
    assert read(tmp_path, two, label_type="multilabel").task.classes == ["13", "22", "31", "4"]
    assert read(tmp_path, two, label_type="scores").task.is_regression


@pytest.mark.parametrize(
    "classes",
    [
        ["Arts, Culture", "Sport", "Law, Order"],
        ["sport|golf", "sport|polo", "sport"],
        ["1,5", "2", "2,5"],
        ["[18 - 25]", "[26 - 40]", "[41 - 99]"],
        ["Yes", "Yes, somewhat", "No, somewhat"],
        ["[Arts, Culture]", "[Law]", "[Sea, Air]"],
    ],
)
def test_a_separator_inside_a_class_makes_no_list(tmp_path, classes):
    assert not read(tmp_path, {"label": classes * 14}).task.is_multilabel


def test_mixtures_stay_classes_on_request(tmp_path):
    for write in ",".join, repr:
        assert len(read(tmp_path, list(map(write, SETS)), label_type="classes").task.classes) == 7


def test_in_memory_and_in_the_store():
    from datasets import ClassLabel, Dataset, Features, List, Value

    ids = [[NAMES.index(name) for name in chosen] for chosen in SETS]
    features = Features({"text": Value("string"), "labels": List(ClassLabel(names=NAMES))})
    for data in (TEXTS, SETS), Dataset.from_dict({"text": TEXTS, "labels": ids}, features):
        assert sets_of(task := read_data(data).task) == SETS
    matrix = np.array([[at in chosen for at in range(4)] for chosen in ids])
    for data in (TEXTS, matrix), (np.random.default_rng(0).normal(size=(len(ids), 3)), matrix.astype(float)):
        assert sets_of(read_data(data).task) == [list(map(str, chosen)) for chosen in ids]
    assert save_task(task).is_multilabel and load_task("data").digest == task.digest == read_data(task).task.digest
    assert task.label_counts().groupby("label")["count"].sum().tolist() == [18, 18, 18, 12]


@given(st.lists(st.text(min_size=1).filter(lambda text: "…" not in text), min_size=1, max_size=4))
def test_a_list_is_read_back_as_python_and_json_write_it(items):
    assert list_in(repr(items)) == list_in(json.dumps(items)) == items


@pytest.mark.parametrize(
    "write",
    [
        json.dumps,
        repr,
        lambda flags: ",".join(str(int(on)) for on in flags),
        lambda flags: " ".join(str(int(on)) for on in flags),
        lambda flags: repr([2 * on - 1 for on in flags]),
        lambda flags: repr(tuple(np.flatnonzero(flags).tolist())),
        lambda flags: repr(list(np.flatnonzero(flags))),
        lambda flags: repr([np.str_(at) for at in np.flatnonzero(flags)]),
    ],
)
def test_flags_and_places_in_a_cell(tmp_path, write):
    task = read(tmp_path, {"labels": [write([name in chosen for name in NAMES]) for chosen in SETS]}).task
    assert sets_of(task) == [[str(NAMES.index(name)) for name in chosen] for chosen in SETS]


def test_what_only_looks_like_several_labels(tmp_path):
    flags = {name: [int(name in chosen) for chosen in SETS] for name in NAMES}
    assert read(tmp_path, flags | {"target": flags["art"]}).task.classes == ["0", "1"]
    assert read(tmp_path, {"spam": flags["art"], "checked": 0}).task.classes == ["0", "1"]
    with pytest.raises(InputError, match="several people's ratings"):
        read(tmp_path, {"labels": [[0, 2, 0], [1, 1, 2], [2, 2, 2]] * 14}, "task.jsonl")
    assert [] not in sets_of(read(tmp_path, list(map(repr, SETS)), ignore_labels="art").task)


def test_a_table_of_vectors_cannot_smuggle_the_labels_in(tmp_path):
    from core.encoders import import_vectors

    noise = np.random.default_rng(0).normal(size=(len(SETS), 3))
    for labels, column in (SETS, [int("law" in chosen) for chosen in SETS]), (noise[:, 0] + 1, noise[:, 0] + 1):
        pd.DataFrame({"a": noise[:, 1], "b": noise[:, 2], "c": column}).to_csv(tmp_path / "v.csv", index=False)
        with pytest.raises(InputError, match="'c' holds the task's labels"):
            import_vectors("v", read_data((TEXTS, labels)).task, tmp_path / "v.csv")


def test_joined_names_that_stay_classes_do_not_do_so_silently(tmp_path):
    reading = read(tmp_path, ["good,sport", "bad,money"] * 21)
    assert reading.task.classes == ["bad,money", "good,sport"] and "multilabel" in str(reading.warnings)
    assert read(tmp_path, ["good,sport", "bad,money"] * 21, label_type="multilabel").task.is_multilabel


def test_an_empty_flag_is_0_only_where_no_row_says_0(tmp_path):
    flags = {name: [str(int(name in chosen)) for chosen in SETS] for name in NAMES}
    sparse = {name: [cell.strip("0") for cell in cells] for name, cells in flags.items()}
    assert sets_of(read(tmp_path, sparse, label=",".join(NAMES)).task) == SETS
    flags["war"][0] = ""
    with pytest.raises(InputError, match=r"Line 2 .* empty"):
        read(tmp_path, flags)
    assert sets_of(read(tmp_path, flags, label_type="multilabel").task) == SETS


@pytest.mark.parametrize("cell", ["", "-1"])
def test_a_row_of_flags_that_nobody_labelled_is_dropped(tmp_path, cell):
    flags = {name: [cell, *(str(int(name in chosen)) for chosen in SETS[1:])] for name in NAMES}
    assert sets_of(read(tmp_path, flags, label=",".join(NAMES)).task) == SETS[1:]


def test_an_empty_cell_among_joined_labels_is_the_users_choice(tmp_path):
    cells = ["", *map(";".join, SETS[1:])]
    with pytest.raises(InputError, match="empty in 1 row"):
        read(tmp_path, cells)
    assert sets_of(read(tmp_path, cells, label_type="multilabel").task) == [[], *SETS[1:]]
    assert sets_of(read(tmp_path, cells, ignore_labels="none").task) == SETS[1:]


def test_a_hash_that_ends_a_name_is_no_separator(tmp_path):
    task = read(tmp_path, ["C#", "Go", "C##Go", "F#", "C##F#", "Go"] * 7).task
    assert task.classes == ["C#", "F#", "Go"] and sets_of(task)[4] == ["C#", "F#"]


def test_rows_of_zeros_beside_exclusive_flags_are_not_dropped_unasked(tmp_path):
    flags = {"spam": [1, 0, 0] * 14, "abuse": [0, 1, 0] * 14}
    with pytest.raises(InputError, match="empty in 14 rows"):
        read(tmp_path, flags)
    assert sets_of(read(tmp_path, flags, label_type="multilabel").task)[:3] == [["spam"], ["abuse"], []]
    assert len(read(tmp_path, flags, ignore_labels="none").task.rows) == 28
