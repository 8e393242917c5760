"""Every table of rows gives the position in the user's file, and that file's other columns."""

import json

import numpy as np
import pandas as pd
import pytest

import encoderscope as es
from core.density.file_rows import TYPED, in_file_terms
from core.figures.drawing import tabs_of
from core.figures.view import Table, View
from core.runs.privacy import without_texts


@pytest.fixture
def file(keyword_task):
    """A table with an id, a column that has the name of one of ours, and every seventh row without a label."""
    rows = keyword_task(rows=240).rows
    rows = rows.assign(id=[f"id-{number}" for number in rows.index], layer="top")
    rows.loc[::9, "label"] = rows["label"].map({"good": "bad", "bad": "good"})
    rows.loc[::7, "label"] = ""
    return rows


def shown_tables(result):
    return [block for tab in tabs_of(result) for block in tab.draw(View(result)) if isinstance(block, Table)]


def assert_rows_are_those_of(file, table):
    table = table[table["row"] != TYPED]
    assert len(table) and table["id"].tolist() == file["id"][table["row"]].tolist()
    assert set(table["layer (file)"]) == {"top"} and (table["row"] != table["task_row"]).any()
    if "text" in table:
        assert table["text"].tolist() == file["text"][table["row"]].tolist()


def test_density_gives_rows_as_the_file_has_them(file, small_bert, tmp_path):
    file.to_csv(tmp_path / "mine.csv", index=False)
    options = {"max_dims": 2, "baselines": "none", "resamples": 0, "sentence": "a good story", "max_rows": 100}
    result = es.density(tmp_path / "mine.csv", encoder=small_bert(1), **options)
    of_rows = {name for name, table in result.tables.items() if "row" in table}
    assert of_rows >= {"predictions", "texts", "extremes", "traces"}
    for name in of_rows:
        assert_rows_are_those_of(file, result.tables[name])
    shown = [table for table in shown_tables(result) if "row" in table.data]
    assert len(shown) == 2
    for table in shown:
        assert {"row", "text", "id"} <= table.columns.keys()
        assert_rows_are_those_of(file, table.data)
    assert not of_rows & without_texts(result).tables.keys()
    assert "id-" + str(result.tables["texts"]["row"][0]) not in result.report(tmp_path / "report.html").read_text()

    where = result.tables["summary"].iloc[0][["task", "encoder", "layer"]].to_dict()
    arrays = es.reduced_vectors(result.spec, **where, dimensions=[0, 1])
    assert arrays["y"].tolist() == file["label"][arrays["row"]].tolist()
    assert json.loads(str(arrays["other_columns"]))["id"] == file["id"][arrays["row"]].tolist()
    np.savez(tmp_path / "reduced.npz", **arrays)
    assert es.load_task(tmp_path / "reduced.npz").vectors.shape == arrays["X"].shape


@pytest.mark.slow
def test_compare_gives_rows_as_each_task_s_own_file_has_them(file, small_bert, tmp_path):
    file.to_csv(tmp_path / "mine.csv", index=False)
    file.drop(columns=["id", "layer"]).assign(source="web").to_csv(tmp_path / "other.csv", index=False)
    result = es.compare([tmp_path / "mine.csv", tmp_path / "other.csv"], encoder=small_bert(1), label_curve=False)
    name = result.spec.tasks[0].name
    for table in result.tables["predictions"], result.tables["texts"]:
        assert_rows_are_those_of(file, table[table["task"] == name])
    for table in (table for table in shown_tables(result) if "row" in table.data):
        assert "id" in table.columns and "source" not in table.data
        assert_rows_are_those_of(file, table.data)


def test_positions_repeat_where_the_splits_are_separate_files(file, tmp_path):
    (tmp_path / "mine").mkdir()
    for split, rows in file.groupby("split"):
        rows.drop(columns="split").to_csv(tmp_path / "mine" / f"{split}.csv", index=False)
    task = es.load_task(tmp_path / "mine")
    table = pd.DataFrame({"task": task.name, "row": task.rows.index})
    found = in_file_terms({"rows": table}, [task])["rows"]
    positions = file.groupby("split").cumcount().set_axis(file["id"])
    assert found["row"].tolist() == positions[found["id"]].tolist()
    assert found["row"].duplicated().any() and found["task_row"].tolist() == task.rows.index.tolist()
