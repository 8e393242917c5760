import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from core.analysis import TaskSample
from core.explore import ExploreSpec, suspects
from core.explore.rows import points_of
from core.tasks import Task
from core.warnings import collecting_warnings

ROWS = 400
SPLIT = np.array(["train", "train", "train", "dev", "test"])[np.arange(ROWS) % 5]
WRONG = [0, 1, 3, 4, 52, 109]  # of every split


def ranked(task, **options):
    (job,) = suspects.jobs(ExploreSpec(tasks=[task], **options))
    return suspects.compute(job)


def clusters(seed=0, distance=6.0):
    """Return three classes with the labels of WRONG moved on by one, and the true labels."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(3, size=ROWS)
    vectors = (rng.standard_normal((ROWS, 10)) + distance * np.eye(10)[truth]).astype(np.float32)
    labels = (truth + np.isin(np.arange(ROWS), WRONG)) % 3
    names = np.array(["a", "b", "c"])
    return Task("clusters", pd.DataFrame({"split": SPLIT, "label": names[labels]}), vectors), names[truth]


@pytest.mark.parametrize("seed", range(3))
def test_wrong_labels_of_every_split_come_first_with_their_true_class(seed):
    task, truth = clusters(seed)
    table = ranked(task)["suspects"]
    assert sorted(table["row"]) == list(range(ROWS))
    assert table["probability"].is_monotonic_increasing
    top = table.head(len(WRONG))
    assert sorted(top["row"]) == WRONG
    assert top["suggested"].tolist() == truth[top["row"]].tolist()
    assert top["flagged"].all()
    assert table["flagged"].sum() <= len(WRONG) + 1


def test_test_labels_decide_nothing_about_other_rows():
    task, _ = clusters(distance=2)
    scrambled = task.rows["label"].mask(SPLIT == "test", np.roll(task.rows["label"], 1))
    first, second = ranked(task), ranked(replace(task, rows=task.rows.assign(label=scrambled)))
    others = [each["suspects"].query("split != 'test'").reset_index(drop=True) for each in (first, second)]
    pd.testing.assert_frame_equal(*others)
    pd.testing.assert_frame_equal(first["label_probes"], second["label_probes"])


def test_repeats_cannot_vouch_for_each_other():
    rng = np.random.default_rng(0)
    item = rng.integers(80, size=ROWS)
    item[SPLIT != "train"] = 60 + rng.integers(60, size=(SPLIT != "train").sum())
    vectors, labels = rng.standard_normal((120, 200), dtype=np.float32), rng.choice(["no", "yes"], 120)
    task = Task("noise", pd.DataFrame({"split": SPLIT, "label": labels[item]}), vectors[item])
    spec = ExploreSpec(tasks=[task])
    points = points_of(TaskSample(task=spec.tasks[0], max_rows=None, seed=0))
    assert not points.is_leak_free.all()
    folds = pd.Series(suspects.folds_of(points, 0))[SPLIT != "test"]
    assert folds.groupby(item[SPLIT != "test"]).nunique().max() == 1
    table = ranked(task)["suspects"]
    assert len(table) == ROWS  # with the copies that no probe is fitted on
    assert table["probability"].mean() < 0.6


def test_a_rare_class_without_signal_is_not_flagged():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"split": SPLIT, "label": rng.choice(["common", "rare"], ROWS, p=[0.9, 0.1])})
    assert not ranked(Task("noise", rows, rng.standard_normal((ROWS, 20), dtype=np.float32)))["suspects"].flagged.any()


def test_the_layer_with_the_signal_gets_the_weight():
    task, _ = clusters()
    noise = np.random.default_rng(1).standard_normal(task.vectors.shape, dtype=np.float32)
    layered = replace(task, vectors=np.stack([noise, task.vectors, np.ones_like(noise)], axis=1)[:, :, None])
    weights = ranked(layered)["label_probes"].set_index("layer")["weight"]
    assert list(weights.index) == [0, 1]
    assert weights[1] > 3 * weights[0]


def test_the_stack_of_two_classes_is_a_logistic_regression():
    rng = np.random.default_rng(0)
    margins = rng.standard_normal((2, 2000))
    labels = (margins.T @ [2.0, 0.7] + 0.5 + rng.logistic(size=2000) > 0).astype(int)
    weights, intercepts = suspects._fit_stack(np.stack([-margins / 2, margins / 2], axis=1), labels)
    peer = LogisticRegression(C=10).fit(margins.T, labels)
    assert weights == pytest.approx(peer.coef_[0], abs=0.01)
    assert intercepts[1] - intercepts[0] == pytest.approx(peer.intercept_[0], abs=0.01)


def test_scores_are_ranked_by_their_error():
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((ROWS, 5), dtype=np.float32)
    truth = 50.0 + 10 * vectors[:, 0].astype(float)
    scores = truth + rng.standard_normal(ROWS) + 25 * np.isin(np.arange(ROWS), WRONG)
    table = ranked(Task("scores", pd.DataFrame({"split": SPLIT, "label": scores}), vectors))["suspects"]
    flagged = table[table["flagged"]]
    assert sorted(flagged["row"]) == WRONG
    assert flagged["suggested"].astype(float).to_numpy() == pytest.approx(truth[flagged["row"]], abs=2)


def test_a_wrong_one_of_several_labels_is_found():
    rng = np.random.default_rng(0)
    truth = rng.random((ROWS, 3)) < 0.4
    given = truth.copy()
    given[WRONG, 1] ^= True
    sets = [[json.dumps(np.array(["x", "y", "z"])[row].tolist()) for row in each] for each in (given, truth)]
    rows = pd.DataFrame({"split": SPLIT, "label": sets[0], "label_set": sets[0]})
    table = ranked(Task("sets", rows, (10 * truth + rng.standard_normal((ROWS, 3))).astype(np.float32)))["suspects"]
    flagged = table[table["flagged"]]
    assert sorted(flagged["row"]) == WRONG
    assert flagged["suggested_set"].tolist() == [sets[1][row] for row in flagged["row"]]


@pytest.mark.parametrize("kind", ["single", "pair", "word"])
def test_texts_are_ranked_with_tf_idf(kind, keyword_task, small_bert):
    rows = keyword_task(pair=kind == "pair").rows
    if kind == "word":
        starts = np.array([f" {text} ".index(f" {word} ") for text, word in zip(rows.text, rows.label, strict=True)])
        rows = rows.assign(start=starts, end=starts + rows["label"].str.len())
    rows.loc[WRONG, "label"] = rows["label"][WRONG].map({"bad": "good", "good": "bad"})
    tables = ranked(Task("keyword", rows), encoders=[small_bert()])
    assert tables["label_probes"]["encoder"].tolist()[-1] == suspects.TF_IDF
    assert sorted(tables["suspects"]["row"].head(len(WRONG))) == WRONG
    assert tables["suspects"]["text"].tolist() == rows["text"][tables["suspects"]["row"]].tolist()


def test_too_few_rows_get_a_note_and_no_table():
    task, _ = clusters()
    with collecting_warnings() as warnings:
        assert ranked(task.take(np.arange(ROWS) < 20)) == {}
    assert [each.kind for each in warnings] == ["too_few_rows_to_check"]


def test_layers_are_spread_up_to_the_last():
    assert suspects.spread_layers(tuple(range(13))) == (3, 6, 9, 12)
    assert suspects.spread_layers(tuple(range(5))) == (1, 2, 3, 4)
    assert suspects.spread_layers((0, 6)) == (0, 6)
