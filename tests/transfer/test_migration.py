"""The shipped examples were stored in format 1, two of them by its first release."""

import pandas as pd
import pytest

from core.figures.drawing import chart_names, charts_of, finding_of
from core.figures.view import View
from core.migrations import transfer as migration
from core.runs import load_result
from core.transfer.evaluation import evaluate
from core.warnings import collecting_warnings


@pytest.mark.parametrize("name", ["transfer", "transfer-choice"])
def test_early_verdicts_and_correlations_become_those_of_todays_code(name):
    tables = load_result(name).tables
    with collecting_warnings():
        today = evaluate(tables["trainings"], tables["potential"])
    for table in "gains", "correlations", "agreement":
        pd.testing.assert_frame_equal(tables[table][list(today[table])], today[table], check_dtype=False, atol=1e-7)
    assert not tables["metrics"]["picked_on_dev"].any()


def test_an_early_gain_at_the_base_rate_no_longer_helps():
    assert "No model beats the base rate of 52.7%" in finding_of(load_result("transfer-choice"))


def test_a_removed_method_still_draws():
    result = load_result("transfer-tuned")
    assert "removed_methods" in {warning.kind for warning in result.warnings}
    drawn = list(charts_of(View(result, {"method": "consensus", "source": "sick"})))
    assert [chart.name for chart in drawn] == chart_names(result)
    assert set(drawn[0].data["method"]) == {"consensus"}


def test_removed_options_are_dropped_and_reported():
    stored = {"budget": 3, "keep_shared": True, "check": {"model": {"name": "m"}, "draws": 0}, "minutes": 1}
    assert [each.caution for each in migration.warnings(stored)] == [True, False]
    migrated = migration.spec(stored)
    assert migrated == {"check": {"model": {"name": "m"}, "draws": 1}, "minutes": 1, "tune": None, "check_targets": []}
