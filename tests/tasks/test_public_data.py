"""Public data sets, as their publishers wrote them. These tests skip where the data is absent."""

import csv
import gzip
import json

import pandas as pd
import pytest

from core.tasks import SPLITS, read_task

pytestmark = pytest.mark.slow


def test_native_files_have_their_expected_rows_and_labels(real_data):
    expected = json.loads((real_data / "native" / "expected.json").read_text())
    expected = {name: facts for name, facts in expected.items() if not facts.get("note", "").startswith("stories")}
    assert len(expected) >= 20
    for name, facts in expected.items():
        task = read_task(real_data / "native" / name).task
        labels = task.rows["label"]
        assert (len(labels), task.is_pair) == (facts["rows"], facts["pair"]), name
        if facts.get("regression"):
            figures = [facts["label_min"], facts["label_max"], facts["label_mean"]]
            assert [labels.min(), labels.max(), labels.mean()] == pytest.approx(figures, abs=1e-4), name
        else:
            counts = {label.removesuffix(".0"): count for label, count in facts["label_counts"].items()}
            assert labels.value_counts().to_dict() == counts, name


def test_task_folders_equal_a_plain_cut_at_the_tabs(real_data):
    # IMDB alone would take as long as all the others.
    folders = sorted(path for path in (real_data / "tasks").iterdir() if path.is_dir() and path.name != "imdb")
    assert folders
    for folder in folders:
        task = read_task(folder).task
        plain = pd.concat(
            pd.read_csv(folder / f"{split}.tsv.gz", sep="\t", quoting=csv.QUOTE_NONE, dtype=str, na_filter=False)
            .rename(columns={"text_a": "text", "score": "label"})
            .assign(split=split)
            for split in SPLITS
        )
        for column, cells in task.rows.items():
            wanted = plain[column].astype(cells.dtype) if column == "label" else plain[column].str.normalize("NFC")
            assert cells.tolist() == wanted.tolist(), (folder.name, column)


@pytest.mark.parametrize("name", ["en/en_ewt-ud-test", "fr/fr_gsd-ud-test", "es/es_gsd-ud-test"])
def test_treebanks_give_every_word_with_its_tag(real_data, name):
    path = real_data / "ud" / f"{name}.conllu.gz"
    lines = [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().split("\n")]
    words = [(row.text[row.start : row.end], row.label) for row in read_task(path).task.rows.itertuples()]
    assert words == [(cells[1], cells[3]) for cells in lines if cells[0].isdecimal()]
