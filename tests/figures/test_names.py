from hypothesis import given
from hypothesis import strategies as st

from core.figures.theme import told_apart


def test_long_names_keep_the_words_that_differ():
    names = ["customer_feedback_billing_2025_final_v1", "customer_feedback_refunds_2025_final_v2", "sst2"]
    assert list(told_apart(names).values()) == ["…billing…v1", "…refunds…v2", "sst2"]
    assert told_apart(names[:1], 12) == {names[0]: "custom…al_v1"}


@given(st.lists(st.text("ab_ …", max_size=14), unique=True), st.integers(4, 10))
def test_no_two_names_read_the_same(names, limit):
    assert len(set(told_apart(names, limit).values())) == len(names)
