"""Two results side by side."""

import streamlit as st

from core.figures import figures_of
from core.figures.export import column_title
from core.runs import Result
from core.runs.differences import differences
from pages.components.display import chart, table
from pages.components.frame import plain


def compare(first: Result, second: Result) -> None:
    results = {"A": first, "B": second}
    for column, (letter, result) in zip(st.columns(2, gap="large"), results.items(), strict=True):
        column.markdown(f"**{letter}: {plain(result.about.title)}**")
        column.markdown("  \n".join(map(plain, figures_of(result.spec.analysis).finding(result.tables).splitlines())))
    if first.spec.analysis != second.spec.analysis:
        st.caption("These are different analyses, so their settings are not compared.")
    elif (differing := differences(first, second)).empty:
        st.caption("Their specs are the same.")
    else:
        columns = {"setting": "What differs", "first": "A", "second": "B"}
        caption = "Each figure below has its own axes and intervals. A gap between the runs is not tested."
        table(differing, "differences", columns, caption=caption)
    printed = {letter: figures_of(each.spec.analysis).headline(each.tables) for letter, each in results.items()}
    for column, (letter, result) in zip(st.columns(2, gap="large"), results.items(), strict=True):
        if not printed[letter]:
            continue
        for plate in figures_of(result.spec.analysis).gallery(result.tables)[:1]:
            with column:
                st.markdown(f"**{letter}: {plain(plate.title)}**")
                chart(plate.figure, printed[letter][0], f"figure_{letter}")
        # Below the columns, since half the width would hide the numbers.
        st.markdown(f"**{letter}: {plain(result.about.title)}**")
        table(printed[letter][0], f"table_{letter}", {name: column_title(name) for name in printed[letter][0]})
