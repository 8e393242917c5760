from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from core.density import DensitySpec, reduced_vectors, summary_at
from core.encoders import resolve_encoders
from core.errors import InputError
from core.figures.density.findings import basis_finding, leader_finding, summary_finding
from core.runs import run
from core.tasks import load_task

BARE = {"baselines": (), "resamples": 0}


def tables_of(*tasks, **options):
    return run(DensitySpec(tasks=tasks, **{"max_dims": 10, **options})).tables


def peer_accuracy(task, dimensions, split, C=1):
    X, y = task.vectors[:, dimensions], task.rows["label"].to_numpy(dtype=str)
    train, held = task.in_split("train"), task.in_split(split)
    return (
        make_pipeline(StandardScaler(), LogisticRegression(C=C, tol=1e-8))
        .fit(X[train], y[train])
        .score(X[held], y[held])
    )


def test_every_figure_agrees_with_scikit_learn(planted):
    task = planted({7: 4, 3: 2.5, 20: 1.5})
    tables = tables_of(task)
    (line,), curve = tables["summary"].to_dict("records"), tables["curve"]
    order = curve["dimension"].tolist()
    assert order[:3] == [7, 3, 20]
    for k in 1, 2, 5:
        assert curve["dev_accuracy"][k - 1] == pytest.approx(peer_accuracy(task, order[:k], "dev"), abs=0.004)
        assert curve["test_accuracy"][k - 1] == pytest.approx(peer_accuracy(task, order[:k], "test"), abs=0.004)
    assert line["full_accuracy"] == pytest.approx(peer_accuracy(task, list(range(30)), "test", line["C"]), abs=0.004)
    assert line["base_rate"] == task.rows["label"][task.in_split("test")].value_counts(normalize=True).max()
    gain = (curve["test_accuracy"] - line["base_rate"]) / (line["full_accuracy"] - line["base_rate"])
    np.testing.assert_allclose(curve["gain"], gain)
    np.testing.assert_allclose(curve["ratio"], curve["test_accuracy"] / line["full_accuracy"])
    assert ((curve["gain_low"] <= gain) & (gain <= curve["gain_high"])).all()
    enough = line["dev_base_rate"] + 0.8 * (line["dev_full_accuracy"] - line["dev_base_rate"])
    assert line["cfs_size"] == curve["k"][curve["dev_accuracy"] >= enough].min()
    rest = sorted(set(range(30)) - set(order))
    left = tables["removal"].set_index("k")["test_accuracy"][10]
    assert left == pytest.approx(peer_accuracy(task, rest, "test", line["C"]), abs=0.004)
    assert left < 0.6
    assert tables["stability"].query("k == 10")["share"].head(3).tolist() == [1, 1, 1]


@pytest.mark.parametrize("preset", ["default", "published"])
def test_test_rows_choose_nothing(planted, preset):
    task = planted({1: 2, 2: 1, 3: 1}, width=8)
    flipped = task.rows["label"].mask(task.in_split("test"), task.rows["label"].map({"yes": "no", "no": "yes"}))
    one, other = (
        tables_of(each, preset=preset, max_dims=4, **BARE)
        for each in (task, replace(task, rows=task.rows.assign(label=flipped)))
    )
    assert one["curve"][["dimension", "dev_accuracy"]].equals(other["curve"][["dimension", "dev_accuracy"]])
    assert one["summary"][["C", "status", "cfs_size"]].equals(other["summary"][["C", "status", "cfs_size"]])
    assert other["summary"]["full_accuracy"][0] == pytest.approx(1 - one["summary"]["full_accuracy"][0])


def test_no_signal_and_not_reached_give_no_size(planted):
    tables = tables_of(planted({}, name="noise", seed=1), planted(dict.fromkeys(range(25), 1), name="wide"), max_dims=3)
    assert tables["summary"]["status"].tolist() == ["no_signal", "not_reached"]
    assert tables["summary"]["cfs_size"].isna().all()
    assert tables["curve"].query("task == 'noise'")["gain"].isna().all()
    finding = summary_finding(tables["summary"], tables["curve"])
    assert "No signal for noise" in finding
    assert "For wide, the search stopped at 3 dimensions" in finding


def test_another_retention_ratio_needs_no_new_run(planted):
    task = planted({dimension: 3 / (1 + dimension) for dimension in range(8)})
    tables = tables_of(task, **BARE)
    for retention in 0.5, 0.95:
        fresh = tables_of(task, retention=retention, stop_at_retention=True, **BARE)
        size = summary_at(tables["summary"], tables["curve"], retention)["cfs_size"][0]
        assert size == fresh["summary"]["cfs_size"][0] == len(fresh["curve"])


def test_special_dimensions_are_told_from_a_direction_in_any_basis(planted):
    special = planted({5: 6}, width=100, rows=3000)
    basis = np.linalg.qr(np.random.default_rng(1).standard_normal((100, 100)))[0].astype(np.float32)
    assert "sits in special dimensions" in basis_finding(tables_of(special, resamples=0)["baselines"])
    turned = tables_of(replace(special, vectors=special.vectors @ basis), resamples=0)
    assert "as dense in any basis" in basis_finding(turned["baselines"])


def test_layers_baselines_and_texts_on_a_real_model(tiny_model):
    encoders = resolve_encoders([tiny_model, "no/such/model"], layers="all")
    spec = DensitySpec(tasks=["news_topics"], encoders=encoders, max_dims=4, resamples=2)
    result = run(spec)
    tables = result.tables
    assert tables["summary"]["layer"].tolist() == [0, 1, 2]
    assert any("no/such/model failed" in warning for warning in result.warnings)
    at_four = tables["baselines"].query("layer == 2 and k == 4").set_index("baseline")
    assert set(at_four.index) == {"random", "rotation", "pca", "untrained"}
    assert at_four["lead_low"]["untrained"] > 0
    assert tables["leaderboard"]["dev_full_accuracy"].is_monotonic_decreasing
    assert "Too close to call" in leader_finding(tables["leaderboard"])

    first = int(tables["curve"].query("layer == 2")["dimension"].iloc[0])
    arrays = reduced_vectors(spec, task="news_topics", encoder=tiny_model, layer=2, dimensions=[first])
    highest = np.where(arrays["split"] == "test", arrays["X"][:, 0], -np.inf).argmax()
    shown = tables["extremes"].query(f"layer == 2 and dimension == {first} and end == 'highest'")
    assert shown["text"].iloc[0] == load_task("news_topics").rows["text"][highest]


def test_scores_are_refused_with_the_cure(planted):
    task = planted({})
    with pytest.raises(InputError, match="--bins"):
        tables_of(replace(task, rows=task.rows.assign(label=task.vectors[:, 0].astype(float))))
