"""Rows keep their positions and their other columns, and labels come back as the user gave them."""

import io
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.analysis import TaskRef
from core.errors import InputError
from core.tasks import load_task, save_task
from core.tasks.identity import label_values, text_columns_of, with_file_rows
from core.tasks.in_memory import read_data


def file_rows(task):
    return with_file_rows(task.rows.assign(row=task.rows.index), task)


@pytest.fixture
def frame(rows):
    return pd.DataFrame(rows, columns=["Review", "label"]).assign(id=[f"k{n}" for n in range(40)])


def workbook(frame):
    frame.to_excel(buffer := io.BytesIO(), index=False, startrow=2)
    return buffer.getvalue()


FORMS = {
    "csv": lambda frame: "My title\n\n" + frame.to_csv(index=False).replace("k7\n", "k7\n\n"),
    "json lines": lambda frame: frame.to_json(orient="records", lines=True).replace("\n", "\n\n"),
    "parquet": lambda frame: frame.to_parquet(),
    "workbook": workbook,
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=5)
@given(gaps=st.dictionaries(st.integers(0, 39), st.sampled_from([["Review"], ["label"], slice(None)]), max_size=6))
def test_a_row_is_found_at_its_position_in_the_file(read, frame, form, gaps):
    frame = frame.copy()
    frame.loc[2, "Review"] = "It began well.\n\nIt ended better."
    for row, columns in gaps.items():
        frame.loc[row, columns] = ""
    table = file_rows(read(FORMS[form](frame)).task)
    assert table["row"].tolist() == [row for row in range(40) if row not in gaps]
    assert table[["text", "id"]].to_numpy().tolist() == frame.loc[table["row"], ["Review", "id"]].to_numpy().tolist()


def test_broken_rows_count(read, frame):
    for lines, header in (frame.to_csv(index=False), 1), (frame.to_json(orient="records", lines=True), 0):
        lines = lines.splitlines()
        lines[3 + header] += ",too,long"
        assert file_rows(read("\n".join(lines)).task)["row"].tolist()[:5] == [0, 1, 2, 4, 5]


def test_rows_of_split_files_say_which_file_they_are_from(read, frame):
    table = file_rows(read({"train.csv": frame[:30].to_csv(), "dev.csv": frame[30:].to_csv()}).task)
    assert table["row"].tolist() == [*range(30), *range(10)]
    assert table["file"].tolist() == ["train.csv"] * 30 + ["dev.csv"] * 10


def test_each_word_has_the_row_and_columns_of_its_sentence():
    words = pd.DataFrame(
        {"id": [*"abc"], "tokens": [["x", "y"], ["z"], ["v", "w"]], "tags": [[*"AB"], [*"AB"], [*"BA"]]}
    )
    words = pd.concat([words, words[:1], words[:1], words[:1]])
    table = file_rows(read_data(words).task)
    assert table[["row", "id"]].to_numpy().tolist()[:4] == [[0, "a"], [0, "a"], [2, "c"], [2, "c"]]


def test_vectors_keep_their_positions():
    task = read_data((np.arange(30.0)[:, None], [None, *"ab" * 14, "a"])).task
    assert file_rows(task)["row"].tolist() == task.vectors[:, 0].tolist()


def test_a_run_keeps_the_columns_that_it_was_made_with(read, frame):
    first = read(frame.to_csv(index=False)).task
    second = read(pd.concat([frame[:1].assign(label=""), frame.assign(id="new")]).to_csv(index=False)).task
    bare = replace(first, provenance=None)
    assert first.digest == second.digest == bare.digest
    refs = [TaskRef.of(task) for task in (first, second, bare)]
    save_task(second)
    tables = [file_rows(TaskRef(**json.loads(ref.model_dump_json())).load()) for ref in refs]
    assert tables[0][["row", "id"]].iloc[5].tolist() == [5, "k5"]
    assert tables[1][["row", "id"]].iloc[5].tolist() == [6, "new"]
    assert "id" not in tables[2]
    assert TaskRef.of(load_task("task")).provenance == refs[1].provenance
    assert text_columns_of(refs[0].load()) == ["Review"]


def test_samples_keep_their_rows_and_renumbered_tasks_claim_none(read, frame):
    frame.loc[0, "label"] = ""
    task = read(frame.to_csv(index=False)).task
    for sample in task.capped(12), TaskRef.of(task.capped(12)).load(), read_data(task.capped(12)).task:
        table = file_rows(sample)
        assert table["text"].tolist() == frame["Review"][table["row"]].tolist()
    assert "id" not in file_rows(replace(task, rows=task.rows[::-1].reset_index(drop=True)))


def test_a_column_of_the_users_replaces_none_of_the_tables(read, frame):
    task = read(frame.rename(columns={"id": "row"}).to_csv(index=False)).task
    table = pd.DataFrame({"row": [4, 4, 1]})
    assert with_file_rows(table, task).to_dict("list") == {"row": [4, 4, 1], "row (file)": ["k4", "k4", "k1"]}
    assert list(with_file_rows(table, task, other_columns=False)) == ["row"]


def test_damaged_columns_are_reported_and_saving_again_mends_them(read, frame, home):
    save_task(task := read(frame.to_csv(index=False)).task)
    next(home.rglob("columns.parquet")).write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        load_task("task")
    save_task(task)
    assert file_rows(load_task("task"))["id"].tolist() == frame["id"].tolist()


@pytest.mark.parametrize(
    "values", [[False, True], [-1, 1], [2, 10], [0.0, 1.0], ["-1", "1"], ["False", "True"], ["01", "02"], ["a", "b"]]
)
@pytest.mark.parametrize("held", [list, np.array, pd.Series])
def test_labels_come_back_with_their_type(frame, values, held):
    for inputs in frame["Review"], np.arange(40.0)[:, None]:
        task = TaskRef.of(read_data((inputs, held(values * 20))).task).load()
        returned = list(label_values(task).values())
        assert [(each, type(each)) for each in returned] == [(each, type(each)) for each in values]


@pytest.mark.parametrize(("cells", "values"), [(["-1", "1"], [-1, 1]), (["FALSE", "TRUE"], ["FALSE", "TRUE"])])
def test_labels_of_a_file_come_back_as_they_were_written(read, frame, cells, values):
    assert list(label_values(read(frame.assign(label=cells * 20).to_csv()).task).values()) == values


def test_labels_keep_the_users_order(read, frame):
    flags = pd.DataFrame({"war": [1, 0, 1, 0] * 10, "art": [1, 1, 0, 0] * 10, "law": [False, True] * 20})
    for data in (frame["Review"], flags), (np.arange(40.0)[:, None], flags), flags.assign(text=frame["Review"]):
        task = read_data(data).task
        assert list(label_values(task)) == ["war", "art", "law"]
        assert task.rows["label"].tolist()[:4] == ["art, war", "art, law", "war", "law"]
    sizes = pd.Categorical(["small", "big"] * 20, ["small", "big"])
    for data in (frame["Review"], sizes), frame.assign(label=sizes):
        assert list(label_values(read_data(data).task)) == ["small", "big"]


def test_sets_are_several_labels(frame):
    task = read_data((frame["Review"], [{"b", "a"}, {"a"}, frozenset({"c", "b"}), set()] * 10)).task
    assert task.rows["label_set"].tolist()[:4] == ['["a", "b"]', '["a"]', '["b", "c"]', "[]"]
