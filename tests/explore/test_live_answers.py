import shutil

import numpy as np
import pandas as pd
import pytest

import encoderscope as es
from core import live as shared
from core.explore import live
from core.explore.choices import picked_panel
from core.figures.view import View
from core.runs.privacy import without_texts

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def nothing_loaded():
    shared._models.clear()


def answer(result, *texts):
    return live.answer(result, picked_panel(View(result)), *texts)


def test_a_test_row_gets_the_runs_own_answer_even_without_the_cache_and_nothing_is_stored(reviews, small_bert, home):
    result = es.explore(reviews, encoder=small_bert(2), layer="all", label="label")
    es.clear_cache()
    before, panel = sorted(home.rglob("*")), picked_panel(View(result))
    row = panel.rows_in(result.tables, "map").join(result.tables["rows"]["text"]).query("row == 9").iloc[0]
    found = answer(result, row["text"])
    assert (found.outputs.index[0], found.outputs.iloc[0]) == (
        row["predicted"],
        pytest.approx(row["probability"], 1e-3),
    )
    assert (found.nearest[0], found.similarities[0]) == (row["point"], pytest.approx(1, abs=1e-4))
    assert sorted(home.rglob("*")) == before
    with pytest.raises(es.InputError, match="without its texts"):
        answer(without_texts(result), "good")


def test_the_word_that_decides_the_label_drives_the_answer(reviews, small_bert):
    result = es.explore(reviews, encoder=f"mean:{small_bert(2)}", label="label")
    text = "the film was bad"
    found = answer(result, text)
    strongest = max(found.stretches, key=lambda each: each.effect)
    assert (found.outputs.index[0], text[strongest.start : strongest.end]) == ("bad", "bad")
    assert answer(result, "bad").stretches == []
    assert len(answer(result, "the film was bad " * 100).stretches) == 4


def test_pairs_and_words_are_answered(reviews, small_bert):
    table = pd.read_csv(reviews).dropna().iloc[2:].reset_index(drop=True)[["split", "text", "label"]]
    pairs = es.explore(table.assign(text_b=table["text"] + " film"), encoder=small_bert(2))
    assert {each.side for each in answer(pairs, "a good film", "the film").stretches} == {0, 1}
    words = es.explore(es.Task("words", table.assign(start=0, end=table["label"].str.len())), encoder=small_bert(2))
    found = answer(words, "the [good] film")
    assert [found.texts[0][each.start : each.end] for each in found.stretches] == ["the", "film"]
    assert np.isclose(found.outputs.sum(), 1)
    with pytest.raises(es.InputError, match="square brackets"):
        answer(words, "the good film")


def test_leaving_out_a_word_keeps_the_marked_word_marked():
    row = {"text": "they will book a room", "start": 10, "end": 14}
    for stretch in live._stretches(row, [row["text"]]):
        shorter = live._without(row, stretch)
        assert shorter["text"][shorter["start"] : shorter["end"]] == "book" and len(shorter["text"].split()) == 4


def test_a_model_that_is_gone_gets_its_cause(reviews, small_bert, tmp_path):
    model = shutil.copytree(small_bert(2), tmp_path / "model")
    result = es.explore(reviews, encoder=model, label="label")
    shutil.rmtree(model)
    with pytest.raises(es.InputError, match="model"):
        answer(result, "a good film")
