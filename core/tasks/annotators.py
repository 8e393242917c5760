"""Several annotators' answers to one label for each item, with a measure of their agreement."""

import numpy as np
import pandas as pd

from core.tasks.provenance import Agreement
from core.tasks.task import LABEL_SET

_ITEM_COLUMNS = ("split", "text", "text_b", "start", "end")


def item_numbers(answers: pd.DataFrame) -> pd.Series:
    """Number the items that rows of answers are about. Rows with the same split and texts are about one item.

    An annotator who answered a text twice saw it as two items, so each annotator has one answer for each item.
    """
    same_input = answers.groupby([name for name in _ITEM_COLUMNS if name in answers], sort=False, dropna=False).ngroup()
    occurrence = answers.groupby([same_input, answers["annotator"]], sort=False).cumcount()
    return answers.groupby([same_input, occurrence], sort=False).ngroup()


def vote(answers: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame, Agreement | None]:
    """Reduce the answers to one row for each item: the most frequent answer, or the mean where they are scores.

    Args:
        answers: A row for each answer, with the columns of a task and `annotator`. A set of labels is one answer.

    Returns:
        The first row of each item that has a winner, with the winning label; the first row of each tied item; and the
        agreement, which is None where no item has several answers.
    """
    items = item_numbers(answers)
    if items.is_unique:
        return answers, answers.iloc[:0], None
    first_rows = answers[~items.duplicated()]
    first_items = items[first_rows.index]
    if pd.api.types.is_float_dtype(answers["label"]):
        means = answers["label"].groupby(items).mean()
        voted = first_rows.assign(label=first_items.map(means))
        return voted, answers.iloc[:0], agreement(items, answers["annotator"], answers["label"], ties=0)

    label_columns = [name for name in ("label", LABEL_SET) if name in answers]
    given = answers[label_columns[-1]]
    votes = given.groupby([items, given]).transform("size")
    is_leading = votes == votes.groupby(items).transform("max")
    leaders = given[is_leading].groupby(items[is_leading]).nunique()
    winners = answers.loc[is_leading, label_columns].groupby(items[is_leading]).first()
    is_tied = first_items.map(leaders) > 1
    voted = first_rows.assign(**{name: first_items.map(winners[name]) for name in label_columns})
    return voted[~is_tied], first_rows[is_tied], agreement(items, answers["annotator"], given, int(is_tied.sum()))


def agreement(items: pd.Series, annotators: pd.Series, answers: pd.Series, ties: int) -> Agreement:
    """Compute Krippendorff's alpha and the raw agreement, from the items that have at least two answers.

    With n such answers, m_u of them for item u, and D(S) the sum of the distances between all ordered pairs in S,

        alpha = 1 - (n - 1) * sum_u [D(answers of u) / (m_u - 1)] / D(all answers).

    The distance is 1 between different classes, and the squared difference between scores. See Krippendorff (2011),
    "Computing Krippendorff's Alpha-Reliability".

    Args:
        items: The item of each answer.
        annotators: Who gave each answer.
        answers: Classes as text, or scores as floats. All three have the same index.
        ties: The number of tied items, which is only recorded.
    """
    is_paired = items.duplicated(keep=False)
    items, answers = items[is_paired], answers[is_paired]
    sizes, total = answers.groupby(items).size(), len(answers)
    unequal_pairs = sizes**2 - (answers.groupby([items, answers]).size() ** 2).groupby(level=0).sum()
    are_scores = pd.api.types.is_float_dtype(answers)
    if are_scores:
        within = 2 * sizes**2 * answers.groupby(items).var(ddof=0)
        overall = 2 * total**2 * np.var(answers.to_numpy())
    else:
        within, overall = unequal_pairs, total**2 - (answers.value_counts() ** 2).sum()
    return Agreement(
        annotators=annotators.nunique(),
        items=len(sizes),
        ties=ties,
        level="interval" if are_scores else "nominal",
        alpha=float(1 - (total - 1) * (within / (sizes - 1)).sum() / overall) if answers.nunique() > 1 else None,
        raw=float(1 - (unequal_pairs / (sizes * (sizes - 1))).mean()),
    )
