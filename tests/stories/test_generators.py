import pandas as pd

from core.stories.evaluation import ranked_generators
from core.warnings import collecting_warnings


def test_a_totals_row_and_a_capital_letter_make_no_generator():
    stories = pd.DataFrame(
        {"generator": ["small", "Small", "small", "large", ""], "story": [*"abcd", ""], "rating": [1.0, 2, 3, 4, 10]}
    )
    with collecting_warnings() as warnings:
        lines = ranked_generators("set", stories.assign(context="c"), pd.DataFrame(), 0)
    assert lines[["generator", "mean"]].to_numpy().tolist() == [["large", 4], ["small", 2]] and "'Small'" in warnings[0]
