import itertools
import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.noise.data import noise_task
from benchmarks.size_range import WEIGHTS, simulated_range, true_size
from core.density import DensitySpec, reduced_vectors, summary_at
from core.density.findings import basis_finding, leader_finding, next_step
from core.encoders import resolve_encoders
from core.errors import InputError
from core.figures.drawing import chart_named, finding_of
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
    (row,), curve = tables["summary"].to_dict("records"), tables["curve"]
    order = curve["dimension"].tolist()
    assert order[:3] == [7, 3, 20]
    for k, split in itertools.product([1, 2, 5], ["dev", "test"]):
        expected = peer_accuracy(task, order[:k], split, curve["C"][k - 1])
        assert curve[f"{split}_accuracy"][k - 1] == pytest.approx(expected, abs=0.004)
    assert row["full_accuracy"] == pytest.approx(peer_accuracy(task, list(range(30)), "test", row["C"]), abs=0.004)
    assert row["base_rate"] == task.rows["label"][task.in_split("test")].value_counts(normalize=True).max()
    gain = (curve["test_accuracy"] - row["base_rate"]) / (row["full_accuracy"] - row["base_rate"])
    np.testing.assert_allclose(curve["gain"], gain)
    np.testing.assert_allclose(curve["ratio"], curve["test_accuracy"] / row["full_accuracy"])
    assert ((curve["gain_low"] <= gain) & (gain <= curve["gain_high"])).all()
    enough = row["dev_base_rate"] + 0.8 * (row["dev_full_accuracy"] - row["dev_base_rate"])
    assert row["cfs_size"] == curve["k"][curve["dev_accuracy"] >= enough].min()
    rest = sorted(set(range(30)) - set(order))
    left = tables["removal"].set_index("k")["test_accuracy"][10]
    assert left == pytest.approx(peer_accuracy(task, rest, "test", row["C"]), abs=0.004)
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
    tasks = planted({}, name="noise", seed=1), planted(dict.fromkeys(range(25), 1), name="wide")
    tables = (result := run(DensitySpec(tasks=tasks, max_dims=3))).tables
    assert tables["summary"]["status"].tolist() == ["no_signal", "not_reached"]
    assert tables["summary"]["cfs_size"].isna().all()
    assert tables["curve"].query("task == 'noise'")["gain"].isna().all()
    finding = finding_of(result)
    assert "No signal for noise" in finding
    assert f"On wide, 3 of 30 dimensions reach {tables['curve']['test_score'].iloc[-1]:.0%} accuracy" in finding
    assert "The search stopped there" in finding


def test_another_retention_ratio_needs_no_new_run(planted):
    task = planted({dimension: 3 / (1 + dimension) for dimension in range(8)})
    tables = tables_of(task, **BARE)
    for retention in 0.5, 0.95:
        fresh = tables_of(task, retention=retention, stop_at_retention=True, **BARE)
        size = summary_at(tables["summary"], tables["curve"], retention)["cfs_size"][0]
        assert size == fresh["summary"]["cfs_size"][0] == len(fresh["curve"])


@pytest.mark.slow
def test_special_dimensions_are_told_from_a_direction_in_any_basis(planted):
    special = planted({5: 6}, width=100, rows=3000)
    basis = np.linalg.qr(np.random.default_rng(1).standard_normal((100, 100)))[0].astype(np.float32)
    assert "sits in special dimensions" in basis_finding(tables_of(special, resamples=0)["baselines"])
    turned = tables_of(replace(special, vectors=special.vectors @ basis), resamples=0)
    assert "as dense in any basis" in basis_finding(turned["baselines"])


@pytest.mark.slow
def test_layers_baselines_and_texts_on_a_real_model(tiny_model):
    encoders = resolve_encoders([tiny_model, "no/such/model"], layers="all")
    spec = DensitySpec(tasks=["news_topics"], encoders=encoders, max_dims=4, resamples=2)
    result = run(spec)
    tables = result.tables
    assert tables["summary"]["layer"].tolist() == [0, 1, 2]
    assert any(warning.kind == "failure" and "no/such/model" in warning for warning in result.warnings)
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
    about = json.loads(arrays["about"].item())
    assert (about["encoder"], about["layer"], about["revision"]) == (tiny_model, 2, encoders[0].revision)


@pytest.mark.slow
def test_without_a_cap_the_search_arrives_in_sparser_steps(planted):
    task = planted(dict.fromkeys(range(150), 0.5), width=200, rows=5000)
    result = run(DensitySpec(tasks=[task], baselines=["random"], resamples=1))
    (row,), curve, picks = (
        result.tables["summary"].to_dict("records"),
        result.tables["curve"],
        result.tables["picks"],
    )
    assert row["status"] == "reached" and 50 < row["cfs_size_low"] <= row["cfs_size"] <= row["cfs_size_high"] < 200
    assert curve["k"].head(50).tolist() == list(range(1, 51)) and len(curve) < 65
    assert (curve["k"].iloc[-1], curve["gain"].iloc[-1]) == (200, 1)
    assert sorted(picks["dimension"]) == list(range(200))
    assert curve["dimension"].tolist() == picks.set_index("k")["dimension"][curve["k"]].tolist()
    chosen, at_size = picks["dimension"].head(row["cfs_size"]).tolist(), curve.set_index("k").loc[row["cfs_size"]]
    assert row["cfs_accuracy"] == pytest.approx(peer_accuracy(task, chosen, "test", at_size["C"]), abs=0.004)
    assert f"{row['cfs_size']} of 200 dimensions reach {at_size['test_score']:.0%} accuracy" in finding_of(result)
    assert chart_named(result).figure.layout.xaxis.type == "log"
    assert summary_at(result.tables["summary"], curve, 1)["status"][0] == "reached"


def test_choosing_c_keeps_a_long_curve_from_overfitting(planted):
    task = planted(dict.fromkeys(range(150), 0.25), width=150, rows=4000)
    task = task.capped(250, splits=("train",))
    chosen, fixed = (tables_of(task, max_dims=120, choose_c=each, **BARE)["curve"].tail(40) for each in (True, False))
    assert (fixed["C"] == 1).all() and (chosen["C"] < 0.1).all()
    assert chosen["test_accuracy"].mean() > fixed["test_accuracy"].mean()


@pytest.mark.slow
def test_the_range_of_the_size_covers_the_planted_truth():
    assert true_size(np.array([5.0, 0.1, 0.1])) == 1
    truth = true_size(weights := WEIGHTS["falling"])
    ranges = [simulated_range(weights, 500, seed) for seed in range(20)]
    assert sum(low <= truth <= high for low, high in ranges) >= 18
    assert np.median([high / low for low, high in ranges]) < 5


def skewed(planted, strengths, **more):
    task = planted(strengths, rows=4000, **more)
    is_kept = (task.rows["label"] == "no") | (np.random.default_rng(0).random(4000) < 0.06)
    return replace(task, rows=task.rows[is_kept].reset_index(drop=True), vectors=task.vectors[is_kept])


def test_a_skewed_task_is_judged_by_its_rare_class_too(planted):
    task = skewed(planted, {4: 1.2})
    by_accuracy, by_default = (tables_of(task, **BARE, **each) for each in ({"metric": "accuracy"}, {}))
    assert by_accuracy["summary"]["status"][0] == "no_signal"
    row, rows = by_default["summary"].iloc[0], by_default["predictions"]
    assert (row["status"], row["metric"], row["base_score"]) == ("reached", "balanced_accuracy", 0.5)
    assert row["full_score"] == pytest.approx(by_default["classes"]["recall"].mean())
    assert row["full_accuracy"] == pytest.approx((rows["label"] == rows["predicted"]).mean())
    assert by_default["curve"]["dimension"][0] == 4


def test_a_metric_that_does_not_suit_the_task_is_refused(planted):
    task = planted({0: 2})
    three = replace(task, rows=task.rows.assign(label=np.array(["a", "b", "c"])[np.arange(1500) % 3]))
    with pytest.raises(InputError, match="AUROC needs two classes, and planted has 3"):
        tables_of(three, metric="AUROC")
    alike = replace(task, rows=task.rows.assign(label=task.rows["label"].mask(task.in_split("dev"), "no")))
    with pytest.raises(InputError, match="dev rows of planted all have one label"):
        tables_of(alike, metric="macro-f1")


@pytest.mark.slow
def test_a_sweep_opens_on_its_best_layer_and_keeps_names_whole(small_bert, keyword_task):
    encoders = resolve_encoders([model := small_bert(2), f"untrained:{model}"], layers="all", poolings=["mean"])
    result = run(DensitySpec(tasks=[keyword_task()], encoders=encoders, max_dims=4, **BARE))
    best = result.tables["leaderboard"].query("rank == 1")
    assert f"layer {best['layer'].max()} reach" in finding_of(result)
    figure = chart_named(result, "panels", {"layers": True}).figure
    assert -0.4 < figure.layout.yaxis.range[0] < figure.layout.yaxis.range[1] < 1.4
    assert not any("…" in trace.name for trace in figure.data if trace.name)


def test_a_run_without_signal_draws_its_scores_beside_the_base_rate(planted):
    figure = chart_named(run(DensitySpec(tasks=[planted({}, seed=1)], **BARE))).figure
    assert np.isfinite(figure.data[-1].y).all() and len(figure.data[-1].y) == 30
    assert {"base rate", "all dimensions"} <= {shape.label.text for shape in figure.layout.shapes}


def test_warnings_are_about_the_rows_that_were_used():
    def duplicates(**cap):
        warnings = run(DensitySpec(tasks=[noise_task(0, "repeats", rows=40)], max_dims=1, **cap, **BARE)).warnings
        return [int(each.split()[3]) for each in warnings if each.kind == "duplicate_rows"]

    assert duplicates() == [360]
    assert duplicates(max_rows=20)[0] < 60


def test_a_set_that_beats_all_dimensions_is_not_said_to_retain_over_100_percent(planted):
    row = tables_of(planted({1: 4}), **BARE)["summary"].to_dict("records")[0]
    text = next_step(row | {"cfs_gain": 1.09, "cfs_gain_low": 0.94, "cfs_gain_high": 1.2})
    assert "as well as all dimensions" in text and "94%" in text and "109%" not in text


def test_a_weak_signal_does_not_count_as_the_best_of_many_layers(planted):
    task = planted({0: 0.45}, width=2, rows=600, seed=12)
    alone = tables_of(task, **BARE)["summary"].iloc[0]
    assert alone["has_signal"] and 0.02 / 12 < alone["signal_p"] < 0.005
    among_many = tables_of(replace(task, vectors=task.vectors[:, None, None].repeat(12, axis=1)), **BARE)
    assert set(among_many["summary"]["status"]) == {"no_signal"}
    assert among_many["curve"]["gain"].isna().all() and "removal" not in among_many
