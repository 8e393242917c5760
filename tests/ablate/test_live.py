"""A typed text gets the answers that the run gave its test rows, before and after each removal."""

from dataclasses import replace

import pytest
import torch
import transformers

import encoderscope as es
from core.ablate import fitted, live
from core.runs.privacy import without_texts
from core.storage import workspace

QUIET = {"progress": False}


def changed_rows(result, layer, method):
    flips = result.tables["flips"].merge(result.tables["texts"], on="row")
    return flips[(flips["layer"] == layer) & (flips["method"] == method)]


@pytest.mark.parametrize(
    ("by", "options", "removals"),
    [
        ("sentiment", {"units": 2}, [(0, "erase"), (2, "erase"), (1, "units")]),
        ("topic", {"scrub": True, "methods": "erase", "layer": 0}, [(0, "erase")]),
    ],
)
def test_a_test_text_flips_as_it_did_in_the_run(circuit, reviews, by, options, removals):
    result = es.ablate(reviews(by), model=circuit, **options, **QUIET)
    stored = set(workspace().rglob("*"))
    for layer, method in removals:
        flips = changed_rows(result, layer, method)
        assert len(flips) > 10
        for text, before, after in flips[["text", "before", "after"]].head(8).itertuples(index=False):
            assert live.before_and_after(result, layer, method, text)["predicted"].tolist() == [before, after]
    assert set(workspace().rglob("*")) == stored


def test_the_answer_before_is_the_models_own(circuit, reviews):
    result, text = es.ablate(reviews("sentiment"), model=circuit, layer=1, max_length=16, **QUIET), "the film was good"
    model = transformers.AutoModelForSequenceClassification.from_pretrained(circuit)
    with torch.no_grad():
        logits = model(**transformers.AutoTokenizer.from_pretrained(circuit)(text, return_tensors="pt")).logits
    before = live.before_and_after(result, 1, "erase", text).loc["before"]
    assert (before["predicted"], before["probability"]) == ("good", pytest.approx(logits.softmax(1).max().item()))
    assert [block.title for block in live.answer(result, 1, "erase", text)] == ["Before", "After erasing at layer 1"]
    assert "left out" in live.answer(result, 1, "erase", "the " * 20)[-1].text
    with pytest.raises(es.InputError, match="no removal 'erase' at layer 2"):
        live.answer(result, 2, "erase", text)
    with pytest.raises(es.InputError, match="does not hold its fitted removals"):
        live.answer(without_texts(result), 1, "erase", text)


def test_scores_come_back_on_the_tasks_scale(circuit, reviews):
    task = reviews("topic")
    task = replace(task, rows=task.rows.assign(label=task.rows["label"].map({"film": 10.0, "plot": 50.0})))
    result = es.ablate(task, model=circuit, layer=0, **QUIET)
    row = changed_rows(result, 0, "erase").iloc[0]
    typed = live.before_and_after(result, 0, "erase", row["text"])["predicted"]
    assert typed.tolist() == pytest.approx([float(row["before"]), float(row["after"])], abs=0.05)


def test_a_pair_is_read_as_one_input(small_bert, keyword_task):
    result = es.ablate(keyword_task(pair=True), model=small_bert(1), layer=1, methods="erase", **QUIET)
    row = changed_rows(result, 1, "erase").iloc[0]
    typed = live.before_and_after(result, 1, "erase", *row["text"].split(" ‖ "))
    assert typed["predicted"].tolist() == [row["before"], row["after"]]


def test_removals_that_are_too_large_are_not_stored(circuit, reviews, monkeypatch):
    monkeypatch.setattr(fitted, "MAX_STORED_VALUES", 10)
    result = es.ablate(reviews("sentiment"), model=circuit, layer=0, **QUIET)
    assert live.why_no_answer(result) and "removals_not_stored" in {warning.kind for warning in result.warnings}


@pytest.mark.slow
def test_the_opening_example_ships_no_weights_and_fits_them_again(home):
    result = es.load_result("ablate-starter")
    assert not {"removals", "head"} & result.tables.keys()
    row = changed_rows(result, 6, "erase").iloc[0]
    assert live.before_and_after(result, 6, "erase", row["text"])["predicted"].tolist() == [row["before"], row["after"]]
    assert not list(home.glob("runs/*"))
