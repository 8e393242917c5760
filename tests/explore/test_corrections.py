import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from core.access import READ_ONLY
from core.analysis import TaskRef
from core.errors import InputError
from core.explore import ExploreSpec, suspects
from core.explore.corrections import Decision, LabelReview
from core.explore.source_file import keep_upload
from core.figures.export import to_csv
from core.runs import Result
from core.runs.results import About
from core.tasks import ReadOptions, Task, load_task, open_task, save_task

ROWS = 60


def review_of(ref, **fields):
    """Return the review of a task, with a ranking only where it has vectors, so that nothing is encoded."""
    spec = ExploreSpec.model_construct(tasks=(ref,))
    tables = {"suspects": pd.DataFrame({"task": [ref.name], "task_row": 0})}
    if ref.own_vectors:
        tables = suspects.compute(*suspects.jobs(spec))
    return LabelReview(Result("run", spec, tables, [], **fields))


def from_file(path, options=None, **fields):
    return review_of(TaskRef.of(load_task(path, options), path, options), **fields)


@pytest.fixture
def table():
    """A file as users have them: the label first, an unlabelled row, a formula, and zeros in front of an id."""
    cells = pd.DataFrame(
        {
            "Sentiment": ["Good", "Bad"] * (ROWS // 2),
            "id": [f"{row:04}" for row in range(ROWS)],
            "Review": [f"This is what review number {row} has to say " for row in range(ROWS)],
            "note": "",
        }
    )
    cells.loc[1, "Sentiment"], cells.loc[2, "note"] = "", "=1+1"
    return cells


@pytest.fixture
def path(table, tmp_path):
    table.to_csv(tmp_path / "reviews.csv", index=False)
    return tmp_path / "reviews.csv"


def corrected_by_hand(review, table):
    """Change the file's row 2 and drop its row 5, in the review and in the table. The task lacks the file's row 1."""
    review.change(1, "Bad")
    review.drop(4)
    review.keep(0)
    table.loc[2, "Sentiment"] = "Bad"
    return table.drop(5)


def test_the_corrected_file_differs_only_in_the_decisions(path, table):
    original, review = path.read_bytes(), from_file(path)
    expected = corrected_by_hand(review, table)
    pd.testing.assert_frame_equal(review.corrected_table(), expected)
    written = pd.read_csv(io.BytesIO(to_csv(review.corrected_table())), dtype=str)
    assert written["note"][2] == "'=1+1"
    assert path.read_bytes() == original


def test_an_upload_comes_back_as_it_was(path, table):
    task = load_task(path)
    save_task(task)
    keep_upload(task, ".csv", path.read_bytes(), ReadOptions())
    path.unlink()
    review = review_of(TaskRef.of(load_task("reviews")))
    expected = corrected_by_hand(review, table)
    pd.testing.assert_frame_equal(review.corrected_table(), expected)


@pytest.mark.parametrize("cause", ["edited", "imported"])
def test_without_its_file_the_table_is_rebuilt(cause, path, table):
    review = from_file(path, about=About(imported=cause == "imported"))
    if cause == "edited":
        table[::-1].to_csv(path, index=False)
    expected = corrected_by_hand(review, table).drop(1)
    rebuilt = review.corrected_table()
    assert list(rebuilt) == ["Review", "label", "split", "id", "note"]
    assert rebuilt["label"].to_dict() == expected["Sentiment"].to_dict()
    assert rebuilt["id"].to_dict() == expected["id"].to_dict()


@pytest.mark.parametrize(
    ("columns", "label", "expected"),
    [
        ({"label": ["TRUE", "FALSE", "FALSE"]}, "FALSE", ["FALSE"]),
        ({"label": ["-1", "1", "0"]}, 1, ["1"]),
        ({"score": ["0,5", "1,25", "3,5"]}, 2.5, ["2,5"]),
        ({"labels": ["x|y", "y", "z"]}, ["z", "x"], ["x|z"]),
        ({"x": ["1", "0", "0"], "y": ["1", "1", "0"], "z": ["0", "0", "1"]}, ["x", "z"], ["1", "0", "1"]),
    ],
)
def test_a_new_label_is_written_as_the_file_writes_them(columns, label, expected, table, tmp_path):
    cells = table[["Review"]].assign(**{name: each * (ROWS // 3) for name, each in columns.items()})
    cells.to_csv(tmp_path / "data.tsv", sep="\t", index=False)
    label_type = "scores" if "score" in columns else "multilabel" if isinstance(label, list) else None
    review = from_file(tmp_path / "data.tsv", ReadOptions(label=",".join(columns), label_type=label_type))
    review.change(0, label)
    cells.loc[0, list(columns)] = expected
    pd.testing.assert_frame_equal(review.corrected_table(), cells)
    assert load_task(review.save_as("new").name).rows["label"][0] != review.task.rows["label"][0]


def test_decisions_belong_to_the_content_and_can_be_undone(path):
    review = from_file(path)
    review.drop(3)
    review.change(0, "Bad")
    review.change(1, "Good")
    renamed = review_of(TaskRef.of(replace(load_task(path), name="another name")))
    assert renamed.decisions() == {3: Decision("drop"), 0: Decision("change", "Bad"), 1: Decision("keep")}
    renamed.undo(0)
    assert list(review.decisions()) == [3, 1]


def test_a_new_task_leaves_the_original_and_warns_of_corrected_test_rows(path):
    save_task(load_task(path))
    review = from_file(path)
    with pytest.raises(InputError, match="No row has been changed"):
        review.save_as("new")
    dropped = review.task.rows.query("split == 'test'").index[0]
    review.drop(dropped)
    with pytest.raises(InputError, match="already called"):
        review.save_as("reviews")
    review.save_as("new")
    saved = open_task("new")
    pd.testing.assert_frame_equal(saved.task.rows, review.task.rows.drop(dropped).reset_index(drop=True))
    ids = review.task.provenance.other_columns["id"].drop(dropped)
    assert saved.task.provenance.other_columns["id"].tolist() == ids.tolist()
    assert "test_labels_corrected" in [each.kind for each in saved.warnings]
    assert load_task("reviews").digest == review.task.digest


def test_bad_input_gets_its_cause_and_loses_nothing(path, monkeypatch):
    review = from_file(path)
    review.drop(3)
    with pytest.raises(InputError, match="no label 'Fine'"):
        review.change(3, "Fine")
    with pytest.raises(InputError, match="no row 999"):
        review.keep(999)
    monkeypatch.setenv(READ_ONLY, "1")
    for attempt in (lambda: review.undo(3), lambda: review.save_as("new")):
        with pytest.raises(InputError, match="read-only"):
            attempt()
    assert review.decisions() == {3: Decision("drop")}


@pytest.fixture
def biased():
    """A task in which most training and validation rows of one class have the other's label, and those rows."""
    rng = np.random.default_rng(0)
    truth, split = rng.integers(2, size=500), np.array(["train", "train", "train", "dev", "test"] * 100)
    wrong = np.flatnonzero((truth == 1) & (split != "test") & (rng.random(500) < 0.7))
    labels = np.where(np.isin(np.arange(500), wrong), "no", np.array(["no", "yes"])[truth])
    vectors = (rng.standard_normal((500, 4)) + 3 * truth[:, None]).astype(np.float32)
    return review_of(TaskRef.of(Task("biased", pd.DataFrame({"split": split, "label": labels}), vectors))), wrong


def test_true_corrections_raise_the_score(biased):
    review, wrong = biased
    for row in wrong:
        review.change(row, "yes")
    effect = review.effect()
    assert effect.before < 0.7 < 0.97 < effect.after
    assert 0 < effect.low < effect.after - effect.before < effect.high
    assert (effect.test_rows, effect.edited_rows) == (100, len(wrong))


def test_moving_test_labels_toward_the_probe_changes_no_score(biased):
    review, _ = biased
    untouched = review.effect()
    mistakes = review.suspects.query("split == 'test' and label != suggested").index
    assert len(mistakes) > 20
    for number, row in enumerate(mistakes):
        (review.change if number % 2 else review.drop)(row)
    assert review.effect() == untouched
    assert untouched.low < untouched.difference == 0 < untouched.high
