"""Several annotators: the majority, the ties and the agreement."""

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import InputError
from core.tasks import ReadOptions, load_task, save_task
from core.tasks.annotators import agreement
from core.tasks.identity import agreement_of
from core.tasks.in_memory import read_data

# Worked by hand. The first four items have 11 answers that can be paired, 6 "yes" and 5 "no", which make
# 2 * 6 * 5 = 60 unequal ordered pairs. Within the items, the unequal pairs over (answers - 1) are 0, 4/2, 4/2 and 2/1.
# So alpha is 1 - 10 * 6 / 60 = 0, and the raw agreement is (1 + 1/3 + 1/3 + 0) / 4.
ANSWERS = [["yes"] * 3, ["yes", "no", "no"], ["yes", "No", "no "], ["yes", "no", ""], ["", "", "yes"]]
TEXTS = [f"Is train number {n} going to the coast?" for n in range(5)]
BY_HAND = {"annotators": 3, "items": 4, "ties": 1, "level": "nominal", "alpha": 0, "raw": 5 / 12}

FORMS = {
    "columns": (pd.DataFrame(ANSWERS, columns=["Rater 1", "Rater 2", "Rater 3"]).assign(text=TEXTS), {}),
    "named columns": (pd.DataFrame(ANSWERS, columns=["a", "b", "c"]).assign(text=TEXTS), {"annotators": "a,b,c"}),
    "lists": (pd.DataFrame({"text": TEXTS, "votes": ANSWERS}), {"annotators": "votes"}),
    "rows": (
        pd.DataFrame(
            [(TEXTS[n], f"w{who}", ANSWERS[n][who]) for n in range(5) for who in range(3)],
            columns=["text", "WorkerId", "label"],
        ),
        {},
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_majority_wins_and_ties_are_left_out(form, kinds):
    frame, options = FORMS[form]
    reading = read_data(frame, ReadOptions(**options))
    labels = dict(zip(reading.task.rows["text"], reading.task.rows["label"], strict=True))
    assert labels == {TEXTS[0]: "yes", TEXTS[1]: "no", TEXTS[2]: "no", TEXTS[4]: "yes"}
    assert (reading.dropped["reason"] == "a tie between the annotators").sum() == 1
    assert "annotator_agreement" in kinds(reading)
    assert read_data(frame, reading.chosen).task.digest == reading.task.digest
    save_task(reading.task)
    assert vars(agreement_of(load_task("data"))) == pytest.approx(BY_HAND)


def measured(rows, dtype):
    answers = pd.DataFrame(rows).stack().dropna().reset_index().set_axis(["who", "item", "answer"], axis=1)
    return agreement(answers["item"], answers["who"], answers["answer"].astype(dtype), ties=0)


def test_alpha_is_that_of_a_plain_count_over_all_pairs():
    rows = [[1, 2, 3, 3, None, 5], [1, 2, 4, 3, 2, 1], [None, 3, 3, 3, 2, None]]
    items = [[row[item] for row in rows if row[item]] for item in range(6)]
    pooled = [answer for item in items for answer in item]
    for dtype, distance in (str, lambda a, b: a != b), (float, lambda a, b: (a - b) ** 2):
        observed = sum(sum(distance(a, b) for a in item for b in item) / (len(item) - 1) for item in items)
        by_chance = sum(distance(a, b) for a in pooled for b in pooled) / (len(pooled) - 1)
        assert measured(pd.DataFrame(rows, dtype=float), dtype).alpha == pytest.approx(1 - observed / by_chance)


@given(st.lists(st.sampled_from("abc"), min_size=2, max_size=12), st.integers(2, 4))
def test_annotators_who_always_agree(answers, annotators):
    found = measured([answers] * annotators, str)
    assert (found.raw, found.alpha) == (1, 1 if len(set(answers)) > 1 else None)


def test_scores_get_their_mean():
    frame = pd.DataFrame({"text": TEXTS, "coder_a": [0.5, 1, 2, 3, 4], "coder_b": [1.5, 1, 3, None, 4]})
    task = read_data(frame).task
    assert task.rows["label"].tolist() == [1, 1, 2.5, 3, 4] and agreement_of(task).level == "interval"


def test_repeats_are_no_votes_unless_different_people_gave_them():
    frame = FORMS["rows"][0]
    for task in read_data(frame.assign(WorkerId="me")).task, read_data(frame, ReadOptions(annotators="none")).task:
        assert len(task.rows) == 12 and agreement_of(task) is None


def test_a_gold_label_is_preferred_to_the_annotators_columns():
    gold = ["a", "b", "a", "b", "a"]
    assert read_data(FORMS["columns"][0].assign(gold_label=gold)).task.rows["label"].tolist() == gold


def test_columns_that_might_be_annotators_are_asked_about():
    with pytest.raises(InputError, match="annotators="):
        read_data(FORMS["named columns"][0])
