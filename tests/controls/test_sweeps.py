import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm

from core.analysis import joined
from core.cli import main
from core.controls import ControlsSpec, plan, sweep
from core.controls.online_code import block_ends
from core.controls.summary import CRITERIA, summarise
from core.errors import InputError
from core.figures.drawing import finding_of
from core.migrations import controls as migration
from core.runs import estimate_seconds, parse_spec, run
from core.warnings import collecting_warnings

QUICK = {"widths": [8], "steps": [64], "learning_rates": [0.02], "description_length": False}


def sweep_of(task, **options):
    return run(ControlsSpec(tasks=[task], **QUICK | options))


def kinds(result):
    return {warning.kind for warning in result.warnings}


def test_a_control_never_scores_like_the_real_task_on_separable_data(planted):
    tables = sweep_of(planted(4)).tables
    fits, criteria = tables["fits"].set_index("control"), tables["criteria"]
    assert fits.loc["real", "test_accuracy"].min() > 0.99
    assert fits.drop("real")["test_accuracy"].max() < 0.6
    assert (criteria["selectivity_low"] > 0.35).all()
    assert criteria["information_gain"].max() == pytest.approx(1, abs=0.06)
    assert tables["controls"].query("meaningful")["control"].tolist() == ["example_labels", "example_noise"]


def test_on_noise_every_criterion_is_near_zero(planted):
    result = sweep_of(planted(0, rows=2000), description_length=True)
    tables = result.tables
    assert tables["criteria"][[*CRITERIA, "mi_bound"]].abs().max().max() < 0.04
    assert tables["layers"]["compression"].item() == pytest.approx(1, abs=0.02)
    assert finding_of(result).startswith("No, ")


def test_skewed_labels_on_noise_are_not_compressed(planted):
    task = planted(0, rows=2000)
    task.rows["label"] = np.where(np.random.default_rng(0).random(len(task.rows)) < 0.1, "rare", "common")
    line = sweep_of(task, description_length=True).tables["layers"].iloc[0]
    assert line["compression"] == pytest.approx(1, abs=0.03)
    assert line["uniform_compression"] == pytest.approx(1 / 0.469, rel=0.12)  # the entropy of 1 in 10, in bits


def test_the_bound_and_the_code_meet_the_true_information_of_a_gaussian_channel(planted):
    left = quad(lambda x: norm.pdf(x, 1) * np.log2(1 + np.exp(-2 * x)), -10, 10)[0]
    layer = sweep_of(planted(1, rows=3000), steps=[256], description_length=True).tables["layers"].iloc[0]
    assert layer["mi_bound_low"] < 1 - left < layer["mi_bound_high"]
    assert layer["mi_bound"] == pytest.approx(layer["label_entropy"] - layer["cross_entropy"])
    assert layer["description_length"] / 3000 == pytest.approx(left, abs=0.05)
    assert layer["uniform_length"] == 3000
    assert layer["frequency_length"] == pytest.approx(3000, rel=0.01)


def test_criteria_are_the_signed_gaps_and_picks_are_made_on_dev(planted):
    tables = sweep_of(planted(0.5, rows=100), seeds=3, early_stopping=False).tables
    criteria = tables["criteria"].set_index("probe")
    fits = tables["fits"].set_index(["control", "probe"]).sort_index()
    real, task, function = (fits.loc[name] for name in ("real", "example_labels", "example_noise"))
    picks = tables["picks"].set_index("criterion")
    picks_on_test = []
    for name, control, figure, sign in (
        ("selectivity", task, "accuracy", 1),
        ("t_ent", task, "cross_entropy", -1),
        ("f_acc", function, "accuracy", 1),
        ("information_gain", function, "cross_entropy", -1),
    ):
        dev, test = (sign * (real[f"{split}_{figure}"] - control[f"{split}_{figure}"]) for split in ("dev", "test"))
        np.testing.assert_allclose(criteria[name], test[criteria.index])
        assert criteria[name].between(criteria[f"{name}_low"], criteria[f"{name}_high"]).all()
        assert dev[picks.loc[name, "probe"]] == pytest.approx(dev.max())
        assert picks.loc[name, name] == pytest.approx(test[picks.loc[name, "probe"]])
        picks_on_test.append(test.idxmax())
    assert picks_on_test != picks.loc[list(CRITERIA), "probe"].tolist()


def test_an_overfitted_control_is_called_out(planted):
    task, options = planted(0.8, rows=100, width=30), {"kinds": ["mlp"], "widths": [64], "weight_decays": [0]}
    free = sweep_of(task, early_stopping=False, **options)
    probe = free.tables["criteria"].iloc[0]
    assert probe["flattered"]
    assert probe["information_gain"] - probe["mi_bound"] == pytest.approx(probe["control_excess"])
    assert "flattered_gain" in kinds(free)
    assert not sweep_of(task, **options).tables["criteria"]["flattered"].any()


def test_each_encoder_is_told_to_quote_its_own_bound(planted):
    options = {"kinds": ["mlp"], "widths": [64], "weight_decays": [0], "early_stopping": False}
    parts = [sweep_of(planted(signal, rows=100, width=30), **options).tables for signal in (1.2, 3)]
    tables = joined(
        {name: table.assign(encoder=f"e{n}") for name, table in part.items()} for n, part in enumerate(parts)
    )
    with collecting_warnings() as warnings:
        layers = summarise(tables, seed=0)["layers"]
    assert layers["mi_bound"].diff().iloc[1] > 0.2
    for warning, layer in zip(warnings, layers.itertuples(), strict=True):
        assert f" {layer.encoder} " in warning and f"{layer.mi_bound:.2f} bits" in warning and not warning.caution


def test_repeats_add_no_certainty_and_no_compression(planted, repeated_noise):
    once, repeated = (
        sweep_of(task, kinds=["linear"], description_length=True).tables["layers"].iloc[0]
        for task in (planted(0, rows=100, width=64), repeated_noise)
    )
    for name in "accuracy", "selectivity":
        assert repeated[f"{name}_high"] - repeated[name] > 0.7 * (once[f"{name}_high"] - once[name])
    assert repeated["compression"] < 1.03


def test_a_block_of_the_online_code_takes_whole_groups():
    assert block_ends(100, np.arange(10).repeat(10)) == [10, 20, 30, 50, 100]


@pytest.mark.parametrize(("rows", "steps"), [(1000, 1024), (320_000, 10_000)])
def test_the_default_steps_reach_every_training_row_twice(planted, rows, steps):
    runs = plan.planned_runs(ControlsSpec(tasks=[planted(1)]), train_rows=rows)
    assert {run.checkpoints for run in runs} == {(steps,)}


@pytest.mark.parametrize(("seeds", "is_faithful"), [([0, 1, 2], True), ([2, 0, 1, 1], True), ([5, 6, 9], False)])
def test_a_stored_list_of_seeds_becomes_a_count(seeds, is_faithful):
    assert migration.spec({"seeds": seeds})["seeds"] == 3
    assert (migration.warnings({"seeds": seeds}) == []) == is_faithful


def test_diverged_probes_are_marked_counted_and_left_out(planted):
    result = sweep_of(planted(1), kinds=["mlp"], learning_rates=[0.01, 0.02, 0.03, 1e30])
    criteria, agreement = result.tables["criteria"], result.tables["agreement"]
    assert criteria["diverged"].tolist() == (criteria["learning_rate"] > 1).tolist()
    assert criteria.query("diverged")["accuracy"].isna().all()
    assert agreement[["probes", "diverged"]].drop_duplicates().to_numpy().tolist() == [[6, 2]]
    assert "probes_diverged" in kinds(result)
    assert "Every probe on planted diverged" in finding_of(sweep_of(planted(1), learning_rates=[1e30]))


@pytest.mark.parametrize("preset", ["default", "published"])
def test_a_label_unseen_in_training_has_a_finite_loss(planted, preset):
    task = planted(3)
    task = replace(task, rows=task.rows.assign(label=task.rows["label"].mask(task.rows.index >= 890, "new")))
    result = sweep_of(task, preset=preset, kinds=["linear"], weight_decays=[0], description_length=True)
    assert np.isfinite(result.tables["fits"].filter(like="cross_entropy")).all(axis=None)
    assert np.isfinite(result.tables["layers"]["description_length"]).all()
    assert result.tables["criteria"]["accuracy"].item() <= 290 / 300
    assert "labels_not_in_train" in kinds(result)


def test_a_probe_has_the_same_figures_in_any_sweep(planted):
    wide = {"kinds": ["linear", "low_rank", "mlp"], "dropouts": [0, 0.3], "train_sizes": [50, None], "steps": [20, 40]}
    whole = sweep_of(planted(1), **wide).tables["criteria"].set_index("probe")
    drawn = sweep_of(planted(1), **wide, sample=5).tables["criteria"].set_index("probe")
    assert (len(whole), len(drawn)) == (64, 5)
    pd.testing.assert_frame_equal(drawn, whole.loc[drawn.index], atol=1e-5)


def test_sizes_beyond_the_data_count_once(planted):
    result = sweep_of(planted(1), kinds=["linear"], weight_decays=[0], train_sizes=[100, 300, 5000, None])
    assert result.tables["criteria"]["train_size"].tolist() == [100, 300]
    assert "train_size_reduced" in kinds(result)


def test_an_interrupted_sweep_resumes(planted, monkeypatch):
    monkeypatch.setattr(plan, "_PORTION_PROBES", 2)
    spec, train, calls = ControlsSpec(tasks=[planted(1)], **QUICK), sweep._fit_portion, []

    def stop_at_the_second(*arguments):
        calls.append(arguments[2])
        if len(calls) == 2:
            raise KeyboardInterrupt
        return train(*arguments)

    monkeypatch.setattr(sweep, "_fit_portion", stop_at_the_second)
    before = estimate_seconds(spec)
    with pytest.raises(KeyboardInterrupt):
        run(spec)
    assert estimate_seconds(spec) < before
    assert len(run(spec).tables["criteria"]) == 4
    assert calls[0] not in calls[1:]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"learning_rates": []}, "0 probes, since it has no learning rates"),
        ({"kinds": ["mlp"], "widths": []}, "0 probes, since it has no kinds"),
        ({"seeds": 1000, "steps": range(1, 101)}, "1,200,000 probes"),
        ({"seeds": [0, 1]}, "is a count"),
        ({"dropouts": [1]}, "dropouts"),
        ({"controls": ["placebo"]}, "example_noise"),
    ],
)
def test_a_bad_grid_is_refused(planted, options, message):
    with pytest.raises(InputError, match=message):
        ControlsSpec(tasks=[planted(1)], **options)


def test_the_published_preset_survives_json_and_yields_option_values(planted):
    spec = ControlsSpec(tasks=[planted(1)], preset="published", seeds=2)
    assert (spec.size, spec.batch_size, spec.control_task) == (2520, 32, "example_labels")
    assert parse_spec(json.loads(spec.model_dump_json())) == spec


@given(st.integers(1, 400), st.integers(0, 9), st.integers(1, 10_000))
def test_portions_hold_each_sampled_probe_once(sample, seed, seeds):
    spec = ControlsSpec.model_construct(seeds=seeds, steps=[10, 1000], sample=sample, seed=seed)
    runs = [run for portion in plan.portions(plan.planned_runs(spec, train_rows=99)) for run in portion.runs]
    probes = [(run.settings, steps) for run in runs for steps in run.checkpoints]
    assert len(probes) == len(set(probes)) == min(sample, 24 * seeds)


@given(st.integers(8, 10**6))
def test_the_online_code_sends_every_label_once(rows):
    ends = block_ends(rows)
    assert ends[-1] == rows
    assert ends[0] >= 2
    assert (np.diff(ends) > 0).all()


def test_the_command(planted, tmp_path, capsys):
    task, path = planted(3), str(tmp_path / "own.npz")
    np.savez(path, X=task.vectors, y=task.rows["label"].to_numpy(dtype=int))

    def command(*flags):
        with pytest.raises(SystemExit) as stop:
            main(["controls", path, "--no-description-length", "--steps", "32", "--learning-rates", "0.03", *flags])
        return stop.value.code, capsys.readouterr()

    code, printed = command("--kinds", "linear", "--seeds", "3", "--train-sizes", "50,all", "--json")
    criteria = json.loads(printed.out)["tables"]["criteria"]
    assert (code, len(criteria)) == (0, 12)
    assert {"probe", "accuracy", "cross_entropy", "selectivity", "information_gain"} <= set(criteria[0])
    assert command("--kinds", "linear")[1].out.startswith("Yes, the set of vectors encodes")
    for flags, message in (["--widths", "wide"], "'wide' in widths"), (["--dropouts", ""], "0 probes"):
        code, printed = command(*flags)
        assert code == 2
        assert message in printed.err
