import numpy as np
import pandas as pd
import pytest

from benchmarks.shared_sides import noise_pairs
from core.analysis.pinning import TaskRef
from core.errors import InputError
from core.probes.splits import require_rows, row_groups
from core.tasks import Task
from core.tasks.health import check_health
from core.tasks.held_out import effective_groups, without_leaks

SPLIT_CYCLE = ["train", "train", "train", "dev", "test"]


def table(count=100, **columns):
    rows = {"split": np.resize(SPLIT_CYCLE, count), "label": np.resize(["a", "b"], count)}
    return pd.DataFrame(rows | {"text": [f"text {n}" for n in range(count)]} | columns)


def test_a_run_loads_a_task_without_copies_of_its_held_out_rows():
    rows = table()
    rows.loc[[0, 1, 8], "text"] = ["TEXT  4", "text 3", "text 9"]
    task = TaskRef.of(Task("copied", rows)).load()
    assert sorted(set(rows.index) - set(task.rows.index)) == [0, 1, 8]
    (note,) = [finding.message for finding in check_health(task.capped(15))]
    assert (note.kind, note.caution) == ("copies_left_out", False)
    assert "2 train rows and 1 dev row" in note


def test_vectors_stay_with_their_rows():
    vectors = np.arange(100.0)[:, None].repeat(3, axis=1)
    vectors[0] = vectors[4]
    task = without_leaks(Task("vectors", table().drop(columns="text"), vectors))
    assert list(task.vectors[:, 0]) == list(task.rows.index) == list(range(1, 100))


def test_a_swapped_pair_and_a_respaced_word_are_copies():
    pairs = table(text_b=[f"other {n}" for n in range(100)])
    pairs.loc[0, ["text", "text_b"]] = ["other 4", "text 4"]
    assert without_leaks(Task("pairs", pairs)).left_out == (1, 0, 0)
    words = table(start=0, end=4)
    words.loc[0, ["text", "start", "end"]] = ["  Text 4", 2, 6]
    words.loc[1, ["text", "start", "end"]] = ["text 4", 5, 6]
    assert list(without_leaks(Task("words", words)).rows.index[:2]) == [1, 2]


def test_a_split_of_copies_is_refused():
    rows = table()
    rows.loc[rows["split"] == "dev", "text"] = rows.loc[rows["split"] == "test", "text"].to_numpy()
    with pytest.raises(InputError, match=r"20 of the 20 dev rows .* copies of test rows"):
        without_leaks(Task("same", rows))


@pytest.mark.parametrize(("follows_side", "is_left_out"), [(0, False), (0.6, True), (1, True)])
def test_a_widely_shared_side_is_left_out_only_where_it_gives_the_label_away(follows_side, is_left_out):
    task = noise_pairs(0, follows_side)
    loaded = without_leaks(task)
    first_sides, is_train = loaded.vectors[:, 0, 0], loaded.in_split("train")
    assert np.isin(first_sides[is_train], first_sides[~is_train]).any() != is_left_out
    assert (~is_train).sum() == (~task.in_split("train")).sum()


def test_repeats_and_pairs_with_a_common_side_are_grouped():
    assert row_groups(Task("clean", table())) is None
    rows = table(text_b=[f"other {n}" for n in range(100)])
    rows.loc[[9, 14], "text_b"] = ["Text 4", "text 9"]
    groups = row_groups(Task("pairs", rows))
    assert groups[4] == groups[9] == groups[14]
    assert len(set(groups)) == 98


def test_one_chain_does_not_swallow_all_rows():
    rows = table(600, text=[f"question {n // 15}" for n in range(600)], text_b=[f"claim {n % 3}" for n in range(600)])
    task = Task("chained", rows)
    assert effective_groups(row_groups(task)[task.in_split("test")]) == pytest.approx(40)


@pytest.mark.parametrize("split", ["dev", "test"])
@pytest.mark.parametrize(
    ("label", "count", "cause"), [("a", 20, "all have one label"), ("hidden", 20, "placeholder"), ("-1", 2, "'-1'")]
)
def test_a_held_out_split_without_real_labels_is_refused(split, label, count, cause):
    rows = table()
    rows.loc[rows.index[rows["split"] == split][:count], "label"] = label
    with pytest.raises(InputError, match=cause):
        require_rows(Task("hidden", rows))
