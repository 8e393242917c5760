"""The summary's intervals, and what the finding may claim."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from core.emd.distil import metrics
from core.emd.distil.findings import comparisons, methods_in_words, student_finding
from core.emd.distil.summary import mean_with_interval, paired_variance, summarise
from core.runs.examples import load_example
from core.tasks import Task


def tables_for(methods, *, seeds=3, repeats=1, steps=None):
    """Each method is (dev score, number of its 100 distinct test rows that it gets right)."""
    truth = np.repeat(np.arange(100) % 2, repeats)
    texts = np.repeat([f"text {row}" for row in range(100)], repeats)
    task = Task("t", pd.DataFrame({"split": "test", "text": texts, "label": np.array(["a", "b"])[truth]}))
    rows = []
    for method, (dev_score, right) in {"teacher": (1.0, 95), **methods}.items():
        outputs = np.eye(2)[np.where(np.arange(len(truth)) < right * repeats, truth, 1 - truth)]
        row = metrics.score_columns(outputs, task, "accuracy") | {"dev_score": dev_score, "method": method}
        row |= {"architecture": "1 layer", "layers": 1, "parameters": 1, "bytes": 4, "dev_outputs": row["outputs"]}
        row["steps"] = (steps or {}).get(method, 100)
        rows += [row | {"seed": seed} for seed in range(1 if method == "teacher" else seeds)]
    trainings = metrics.with_divergences(pd.DataFrame(rows), task)
    summary = summarise(trainings, metrics.groups_of_test_rows(task))
    return {"trainings": trainings, "summary": summary, "about": pd.DataFrame([{"task": "t", "measure": "accuracy"}])}


def verdicts(tables):
    return {each.rival["method"]: each.verdict for each in comparisons(tables)}


def test_a_verdict_on_the_methods_needs_three_seeds_and_equal_steps():
    methods = {"emd": (0.9, 90), "no_teacher": (0.7, 70)}
    assert verdicts(tables_for(methods)) == {"no_teacher": "ahead"}
    assert "is ahead of the same model without a teacher: +20.0" in student_finding(tables_for(methods), 0.02)
    for cause, tables in {
        "not the methods": tables_for(methods, seeds=1),
        "had 20 training steps": tables_for(methods, steps={"no_teacher": 20}),
    }.items():
        assert verdicts(tables) == {"no_teacher": None}
        assert cause in methods_in_words(tables) and "ahead" not in student_finding(tables, 0.02) + methods_in_words(
            tables
        )


def test_the_rival_is_chosen_on_the_validation_set():
    assert verdicts(tables_for({"emd": (0.9, 80), "skip": (0.7, 94), "last": (0.8, 79)})) == {"last": "unclear"}
    assert verdicts(tables_for({"emd": (0.9, 80), "skip": (0.8, 94), "last": (0.7, 60)})) == {"skip": "behind"}


def test_repeating_the_test_rows_narrows_no_interval():
    once, repeated = (tables_for({"emd": (0.9, 84), "skip": (0.8, 80)}, repeats=n)["summary"] for n in (1, 10))
    ends = once.filter(regex="_(low|high)$").columns
    pd.testing.assert_frame_equal(repeated[ends], once[ends], atol=0.003, rtol=0)
    assert repeated["lead_low"].iloc[2] < 0  # four wins to none: the exact sign test gives p = 0.125


@pytest.mark.parametrize("name", ["distil", "distil-pairs"])
def test_a_stored_run_with_a_shorter_baseline_gets_no_verdict(name):
    example = load_example(name)
    assert verdicts(example.tables) == {"no_teacher": None}
    assert "unequal_steps" in [each.kind for each in example.warnings]


def test_an_interval_widens_from_the_rows_to_the_seeds():
    values = np.array([0.70, 0.74, 0.75])
    seeds_alone = stats.t.interval(0.95, 2, values.mean(), stats.sem(values))
    assert mean_with_interval(values, 0)[1:] == pytest.approx(seeds_alone)
    assert mean_with_interval(values[:1], 0.01**2)[1:] == pytest.approx((0.6804, 0.7196), abs=1e-4)
    assert paired_variance(np.array([[0.0, 0.2]]), 10) == pytest.approx(0.01 + 0.01)
