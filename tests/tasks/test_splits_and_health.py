import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.tasks import SPLITS, Task
from core.tasks.health import check_health
from core.tasks.splits import make_splits, text_numbers


def table(labels, **texts):
    return pd.DataFrame({"text": [f"text {n}" for n in range(len(labels))], **texts, "label": labels})


@pytest.mark.parametrize("sizes", [[500, 500], [980, 20], [20] * 77])
def test_a_file_sorted_by_label_is_split_in_proportion(read, sizes):
    task = read(table(np.repeat([f"class_{n}" for n in range(len(sizes))], sizes)).to_csv()).task
    shares = pd.crosstab(task.rows["label"], task.rows["split"], normalize="index")[list(SPLITS)]
    np.testing.assert_allclose(shares, [[0.7, 0.15, 0.15]] * len(sizes))


@given(seed=st.integers(0, 1000), is_pair=st.booleans(), is_regression=st.booleans())
def test_no_text_is_on_two_sides(seed, is_pair, is_regression):
    rng = np.random.default_rng(seed)
    sides = ["text", "text_b"][: 1 + is_pair]
    numbers = {side: rng.integers(900 if is_pair else 100, size=200) for side in sides}
    texts = {side: [rng.choice(["text {}", "Text  {}"]).format(n) for n in numbers[side]] for side in sides}
    splits = make_splits(table(rng.random(200) if is_regression else rng.choice(["a", "b"], 200), **texts), seed=seed)
    seen = [{n for side in sides for n in numbers[side][splits == split]} for split in SPLITS]
    assert sum(map(len, seen)) == len(set.union(*seen))
    assert 0.6 < np.mean(splits == "train") < 0.8


def test_pairs_that_cannot_be_kept_apart_say_so():
    warnings, rows = [], table(["a", "b"] * 50, text_b="One claim for all.")
    assert set(make_splits(rows, warnings=warnings)) == set(SPLITS)
    assert warnings[0].kind == "chained_pairs"


def test_the_seed_alone_decides_the_splits(read, rows, tsv):
    first, again, other = (read(tsv(rows), split_seed=seed).task.digest for seed in (None, 0, 1))
    assert first == again != other


def test_a_missing_dev_split_comes_from_train(read, rows, tsv):
    splits = read({"train.tsv": tsv(rows[:30]), "test.tsv": tsv(rows[30:])}).task.rows["split"]
    assert (set(splits[:30]), set(splits[30:])) == ({"train", "dev"}, {"test"})


def test_a_smaller_cap_is_a_stratified_part_of_a_larger(read):
    task = read(table(["common"] * 900 + ["rare"] * 100).to_csv()).task
    small, large = task.capped(50), task.capped(100)
    assert set(small.rows.index) < set(large.rows.index)
    assert small.label_counts()["count"].tolist() == [45, 5] * 3


def test_health_counts_what_was_planted():
    clean = table(["a", "b"] * 30).assign(split=list(SPLITS) * 20)
    assert check_health(Task("clean", clean)) == []
    planted = [
        ("TEXT 0", "a", "train"),  # a duplicate
        ("text 3", "a", "train"),  # a conflict, which makes two rows doubtful
        ("text 6", "a", "test"),  # an overlap, which is a duplicate too
        ("a new text", "typo", "dev"),
    ]
    rows = pd.concat([clean, pd.DataFrame(planted, columns=clean.columns)], ignore_index=True)
    found = {finding.check: finding for finding in check_health(Task("planted", rows))}
    counts = {check: finding.count for check, finding in found.items()}
    assert counts == {"duplicates": 2, "conflicts": 2, "overlap": 1, "rare classes": 1, "missing classes": 1}
    assert list(found["overlap"].examples.index) == [6, 62]


def test_health_notices_a_side_of_a_pair_in_two_splits():
    rows = table(["a", "b"] * 30, text_b=[f"other {n}" for n in range(60)]).assign(split=list(SPLITS) * 20)
    rows.loc[2, "text_b"] = "text 0"
    assert [(finding.check, finding.count) for finding in check_health(Task("pairs", rows))] == [("shared texts", 1)]


@given(st.lists(st.text("aAsSß éÉ\t\xa0\x1fσςΣ\u212ak\u3000", max_size=3), min_size=1, max_size=60))
def test_texts_are_the_same_whatever_their_case_and_spacing(texts):
    expected = pd.factorize(pd.Series([" ".join(text.casefold().split()) for text in texts]))[0]
    assert list(text_numbers(pd.DataFrame({"text": texts}))[:, 0]) == list(expected)
