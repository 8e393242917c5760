from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from core.errors import InputError
from core.figures.drawing import finding_of
from core.probes.features import Scaler
from core.runs import run
from core.tasks import Task, load_task
from core.transfer import TransferSpec, logme
from core.transfer.advice import part_of, related_order
from core.transfer.methods import ALL_ENCODERS, QUICK_METHODS


@pytest.fixture
def family(planted):
    plants = {"a": {0: 3, 1: 3}, "b": {10: 3, 11: 3}, "a2": {0: 3, 1: 3}, "b2": {10: 3, 11: 3}, "noise": {}}
    return [
        planted(strengths, name=name, seed=seed, rows=1000) for seed, (name, strengths) in enumerate(plants.items())
    ]


def test_the_planted_relative_comes_first_and_a_source_without_signal_is_explained(family):
    potential = run(TransferSpec(tasks=family, budget=2)).tables["potential"]
    assert len(potential) == 5 * 4 * len(QUICK_METHODS)
    for_a = potential[potential["target"] == "a"].set_index(["method", "source"])
    for method in "information_transfer", "equal_budget", "lift", "weight_similarity", "set_overlap", "logme":
        assert for_a["rank"][method, "a2"] == 1
        assert for_a["tier"][method, "b"] > 1
        assert np.isnan(for_a["score"][method, "noise"])
        assert "no signal" in for_a["note"][method, "noise"]
    assert for_a["score"]["set_overlap"][["a2", "b"]].tolist() == [1, 0]
    assert for_a["score_low"]["lift", "a2"] > 0
    assert for_a["rank"]["source_size"].tolist() == [1, 1, 1, 1]
    order = related_order(part_of(potential, "own vectors", "logme"))
    assert abs(order.index("a") - order.index("a2")) == abs(order.index("b") - order.index("b2")) == 1


def test_the_published_methods_agree_with_scikit_learn(family):
    target, source = family[0], replace(family[2], vectors=family[2].vectors + np.float32(0.2))
    tables = run(TransferSpec(tasks=[target, source], targets=["a"])).tables
    score = tables["potential"].set_index("method")["score"]
    dimensions = [int(each) for each in tables["sets"].set_index("task")["dimensions"]["a2"].split()]
    X, y, train, dev = target.vectors, target.rows["label"].to_numpy(dtype=str), *map(target.in_split, ("train", "dev"))
    peer = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[train][:, dimensions], y[train])
    assert score["information_transfer"] == pytest.approx(peer.score(X[dev][:, dimensions], y[dev]))
    ours, theirs = X[train].mean(axis=0), source.vectors[train].mean(axis=0)
    assert score["cosine"] == pytest.approx(ours @ theirs / np.linalg.norm(ours) / np.linalg.norm(theirs), abs=1e-5)

    published = run(TransferSpec(tasks=[target, source], targets=["a"], preset="published", budget=1)).tables
    weights = [
        np.abs(LogisticRegression(tol=1e-8).fit(task.vectors[train], task.rows["label"][train]).coef_[0])
        for task in (target, source)
    ]
    expected = 1 / np.linalg.norm(weights[0] / weights[0].sum() - weights[1] / weights[1].sum())
    assert published["potential"].set_index("method")["score"]["weight_similarity"] == pytest.approx(expected, rel=0.01)


def test_no_ranking_reads_a_test_row(family):
    def spoiled(task):
        test = task.in_split("test")
        return Task(
            task.name, task.rows.assign(label=task.rows["label"].mask(test, "no")), task.vectors * ~test[:, None]
        )

    one, other = (
        run(TransferSpec(tasks=tasks)).tables["potential"] for tasks in (family[:3], [*map(spoiled, family[:3])])
    )
    pd.testing.assert_frame_equal(one, other)


def test_vectors_of_another_width_leave_the_rest_standing(family, planted):
    potential = run(TransferSpec(tasks=[*family[:2], planted({0: 3}, name="narrow", width=5)])).tables["potential"]
    transfer = potential[(potential["method"] == "information_transfer") & (potential["target"] == "a")]
    assert transfer["score"].notna().tolist() == [True, False]
    assert "width" in transfer["note"].iloc[1]


def test_texts_on_two_encoders(tiny_model):
    films = load_task("film_reviews")
    copy = Task("shouted", films.rows.assign(text=films.rows["text"].str.upper()))
    tasks, encoders = [films, copy, "paraphrases", "question_types"], [tiny_model, f"sif:{tiny_model}"]
    result = run(
        TransferSpec(tasks=tasks, encoders=encoders, targets=["question_types", "film_reviews"], max_dims=10, tune=None)
    )
    potential = result.tables["potential"].set_index(["target", "encoder", "method", "source"]).sort_index()
    assert potential["rank"]["film_reviews", ALL_ENCODERS, "consensus", "shouted"] == 1
    assert potential["score"]["film_reviews", tiny_model, "cosine", "shouted"] == pytest.approx(1)
    assert np.isnan(potential["score"]["question_types", tiny_model, "weight_similarity", "paraphrases"])
    assert result.tables["shared_texts"][["source", "rows"]].to_numpy().tolist() == [
        ["shouted", films.in_split("train").sum()]
    ]
    assert any("shouted and film_reviews share texts" in warning for warning in result.warnings)
    assert "For film_reviews, the predicted best is shouted" in finding_of(result)


@pytest.mark.parametrize(
    ("count", "options", "message"),
    [(1, {}, "Add a second task"), (2, {"targets": ["c"]}, "Choose from a, b"), (2, {"budget": 0}, "budget")],
)
def test_a_bad_spec_is_explained(family, count, options, message):
    with pytest.raises(InputError, match=message):
        TransferSpec(tasks=family[:count], **options)


def test_the_light_map_is_what_pytorchs_own_layers_learn():
    import torch

    rng = np.random.default_rng(0)
    vectors = (3 * rng.normal(size=(80, 5)) + 1).astype(np.float32)
    labels, scaler = (vectors[:, 0] > vectors[:, 1]).astype(int), Scaler()
    weights, offset = logme.fit_map(vectors, scaler.rows(vectors, labels, 2), scaler.alive, seed=0)

    first, last, generator = torch.nn.Linear(5, 16), torch.nn.Linear(16, 2), torch.Generator().manual_seed(0)
    for layer in first, last:
        layer.weight.data = torch.randn(layer.weight.T.shape, generator=generator).T / layer.in_features**0.5
        layer.bias.data.zero_()
    groups = [{"params": [first.weight, last.weight], "weight_decay": 0.01}, {"params": [first.bias, last.bias]}]
    peer, inputs = torch.optim.Adam(groups, lr=0.02), torch.from_numpy((vectors - vectors.mean(0)) / vectors.std(0))
    for _ in range(120):
        peer.zero_grad()
        torch.nn.functional.cross_entropy(last(first(inputs).tanh()), torch.from_numpy(labels)).backward()
        peer.step()
    np.testing.assert_allclose(vectors @ weights + offset, first(inputs).detach(), atol=1e-3)


def test_shared_words_by_hand(tiny_model):
    def task(name, train, dev):
        texts = [f"{text} {name}{row}" for row, text in enumerate([train] * 10 + [dev] * 5 + ["unseen"] * 5)]
        splits = ["train"] * 10 + ["dev"] * 5 + ["test"] * 5
        return Task(name, pd.DataFrame({"split": splits, "text": texts, "label": ["x", "y"] * 10}))

    tasks = [task("a", "The cat the CAT sat", "dog"), task("b", "the dog unseen", "cat sat")]
    potential = run(TransferSpec(tasks=tasks, encoders=[tiny_model], max_dims=2, budget=2, tune=None)).tables[
        "potential"
    ]
    shared = potential[potential["method"] == "shared_words"].set_index("target")["score"]
    assert shared.to_dict() == pytest.approx({"a": (10 / 4 + 5 / 2) / 15, "b": (10 / 4 + 5 * 2 / 3) / 15})


def test_a_lone_target_is_read_only_as_far_as_its_cap(family):
    sets = run(TransferSpec(tasks=family[:3], targets=["a"], target_rows=100, budget=2)).tables["sets"]
    assert sets.query("task == 'a'")[["role", "train_rows"]].to_numpy().tolist() == [["target", 100]]
