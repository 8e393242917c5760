"""The findings of a stories run in words, with the metrics' names and the rows of its tables that they rest on."""

from collections.abc import Iterable

import pandas as pd

from core.analysis import Tables
from core.figures.phrases import listed
from core.stories.evaluation import PEOPLE
from core.stories.scoring import BLENDED
from core.stories.sets import FROM_FILE, STORY_COLUMNS
from core.stories.spec import UNION, WHOLE_METHOD
from core.stories.store import TYPED_STORY

SCORERS, BASELINES, FILE_SCORES = "UNION scorers", "Baselines computed here", "Scores in the file"
"""The three families of metrics."""
HEADLINE = "spearman"
"""The correlation that the finding quotes. Pearson's depends on the scale of a metric's scores."""
_METRIC_NAMES = {
    UNION: "UNION",
    BLENDED: "UNION with perplexity",
    "minus_log_perplexity": "Minus log perplexity",
    "bleu": "BLEU",
    "moverscore": "MoverScore",
    "disscore": "DisScore",
    "ruber_referenced": "RUBER, referenced",
    "ruber_unreferenced": "RUBER, unreferenced",
    "ruber_hybrid": "RUBER, hybrid",
    "distinct_4": "Distinct-4",
    PEOPLE: "People's rating",
}
_MEANINGS = {
    UNION: "The trained judge, UNION, scores a story near 1 if it reads like a person's, and near 0 if it repeats "
    "itself, contradicts itself or loses its thread.",
    "minus_log_perplexity": "Minus log perplexity is higher where a language model finds a story more predictable. "
    "That rewards fluency, but repetition too.",
    "bleu": "BLEU, from 0 to 1, counts the phrases that a story shares with one that a person wrote for its context.",
    "distinct_4": "Distinct-4 is the share of a story's runs of four words that are no repeats, so 1 is best.",
    PEOPLE: "People's ratings are on the scale of your file.",
}
_FAMILIAR_METRICS = (PEOPLE, UNION, "minus_log_perplexity", "bleu", "distinct_4")
_SIGNIFICANCE_LEVEL = 0.05


def metric_name(metric: str) -> str:
    """Return the name by which people know a metric of the tables."""
    kind, colon, name = metric.partition(":")
    if not colon:
        return _METRIC_NAMES.get(metric, metric)
    return f"UNION, {name}" if kind == UNION else f"{name} (file)"


def meaning_of(metric: str) -> str:
    """Say what a metric's score means."""
    return _MEANINGS.get(metric.partition(":")[0], f"{metric_name(metric)} is higher for a better story.")


def familiar_first(metrics: Iterable[str]) -> list[str]:
    """Return the metrics that most readers know, in a fixed order, and then the others."""
    metrics = list(dict.fromkeys(metrics))
    return list(dict.fromkeys([*(each for each in _FAMILIAR_METRICS if each in metrics), *metrics]))


def best_other_metric(rows: pd.DataFrame) -> pd.Series | None:
    """Return the row of `correlations` of the main metric's strongest rival, which is no trained scorer."""
    others = _rivals(rows)
    return others.loc[others[HEADLINE].idxmax()] if len(others) else None


def _rivals(rows: pd.DataFrame) -> pd.DataFrame:
    is_other = (rows["metric"] != main_metric(rows)) & (rows["metric"].map(family_of) != SCORERS)
    return rows[is_other & rows["has_direction"]]


def family_of(metric: str) -> str:
    """Tell whether a metric is a trained scorer, a baseline or a column of the user's file."""
    if metric.startswith(UNION):
        return SCORERS
    return FILE_SCORES if metric.startswith(FROM_FILE) else BASELINES


def set_names(tables: Tables) -> list[str]:
    """Return the names of the sets of stories that have results."""
    return list(tables["generators"]["set"].unique()) if "generators" in tables else []


def rows_of(tables: Tables, table: str, name: str) -> pd.DataFrame:
    """Return the rows of a table that belong to the named set. A missing table gives no rows."""
    rows = tables.get(table, pd.DataFrame(columns=["set", "metric"]))
    return rows[rows["set"] == name]


def ablation_metrics(tables: Tables) -> list[str]:
    """Return the metrics of the scorers that are ablations."""
    return list(tables["trainings"].query("is_ablation")["metric"]) if "trainings" in tables else []


def main_rows(tables: Tables, table: str, name: str) -> pd.DataFrame:
    """Return the rows of a set without those of the ablations, which have a figure of their own."""
    rows = rows_of(tables, table, name)
    return rows[~rows["metric"].isin(ablation_metrics(tables))]


def scores_of(tables: Tables, name: str) -> pd.DataFrame:
    """Return all scores of a set: those that were computed, and those from its file."""
    parts = [main_rows(tables, table, name) for table in ("scores", "file_scores")]
    return pd.concat([part for part in parts if len(part)] or parts[:1])


def other_columns(tables: Tables, name: str) -> pd.DataFrame:
    """Return the columns of a set's file that have no role, such as an id, indexed by row."""
    stories = rows_of(tables, "stories", name)
    return stories.drop(columns=list(STORY_COLUMNS)).set_axis(stories["row"]).dropna(axis="columns", how="all")


def main_metric(rows: pd.DataFrame) -> str:
    """Return the metric that the finding is about. It is fixed beforehand, since the best of many would flatter."""
    metrics = list(rows["metric"].unique())
    return next((metric for metric in (UNION, "minus_log_perplexity") if metric in metrics), metrics[0])


def ablation_rows(tables: Tables, name: str) -> pd.DataFrame:
    """Return each ablation's correlation, with its paired difference from the whole method's."""
    rows = rows_of(tables, "correlations", name)
    rows = rows[rows["metric"].isin(ablation_metrics(tables))]
    if len(rows) < 2 or "comparisons" not in tables:
        return rows[:0]
    paired = rows_of(tables, "comparisons", name)
    paired = paired[(paired["other"] == f"{UNION}:{WHOLE_METHOD}") & (paired["measure"] == HEADLINE)]
    return rows.merge(paired[["metric", "difference", "difference_low", "difference_high", "p_value"]], how="left")


def across_corpora(tables: Tables) -> pd.DataFrame:
    """Return the correlations of the scorers that were tested on several rated sets, with what they trained on."""
    if "trainings" not in tables or "correlations" not in tables:
        return pd.DataFrame()
    rows = tables["trainings"][["metric", "corpora", "encoder", "examples"]].merge(tables["correlations"])
    return rows[rows.duplicated("metric", keep=False)]


def comparison_row(tables: Tables, name: str, metric: str, other: str, correlation: str) -> pd.Series | None:
    """Return the paired test of two metrics' correlations on a set, if there is one."""
    if "comparisons" not in tables:
        return None
    rows = rows_of(tables, "comparisons", name)
    rows = rows[(rows["metric"] == metric) & (rows["other"] == other) & (rows["measure"] == correlation)]
    return rows.iloc[0] if len(rows) else None


def is_correlated(row: pd.Series) -> bool:
    """Tell whether the interval in a row of `correlations` excludes zero."""
    return bool(row[f"{HEADLINE}_low"] > 0 or row[f"{HEADLINE}_high"] < 0)


def is_significant(p_value: float) -> bool:
    return bool(p_value < _SIGNIFICANCE_LEVEL)


def _verdict(p_value: float) -> str:
    return "is beyond chance" if is_significant(p_value) else "could be chance"


def _p_in_words(p_value: float) -> str:
    if p_value < 0.001:
        return "p < 0.001"
    return f"p = {p_value:.3f}" if p_value < 0.1 else f"p = {p_value:.2f}"


def _with_interval(row: pd.Series, column: str, form: str = "z.3f") -> str:
    value, low, high = (row[column + end] for end in ("", "_low", "_high"))
    return f"{value:{form}}" if pd.isna(low) else f"{value:{form}} (95% interval {low:{form}} to {high:{form}})"


def finding(tables: Tables, name: str, rank_by: str | None = None) -> str:
    """Return the finding on the named set: about its ratings if it has any, else about its generators.

    A run that only trains has no set, and its finding is about the scorer. `rank_by` is the metric for the
    generators, if not the main one.
    """
    if not name:
        return _training_finding(tables)
    if len(main_rows(tables, "correlations", name)):
        return " ".join([_agreement_finding(tables, name), *_raters_in_words(tables, name)])
    return _ranking_finding(tables, name, rank_by)


def _agreement_finding(tables: Tables, name: str) -> str:
    rows = main_rows(tables, "correlations", name)
    metric = main_metric(rows)
    row = rows.set_index("metric").loc[metric]
    stories, correlation = f"{row['stories']:,} rated stories of {name}", f"{row[HEADLINE]:z.2f}"
    if is_correlated(row):
        verb = "agrees" if row[HEADLINE] > 0 else "disagrees"
        text = (
            f"On {stories}, {metric_name(metric)} {verb} with people: a rank correlation of {correlation}, where 1 is "
            "perfect and 0 is chance."
        )
    else:
        text = (
            f"On {stories}, {metric_name(metric)} does not clearly agree with people: its rank correlation of "
            f"{correlation} could be chance."
        )
    best, others = best_other_metric(rows), _rivals(rows)
    if best is None:
        return text
    text += f" The best other metric, {metric_name(best['metric'])}, has {best[HEADLINE]:z.2f}"
    if best["stories"] != row["stories"]:
        text += f" on {best['stories']:,} stories"
    paired = comparison_row(tables, name, metric, best["metric"], HEADLINE)
    if paired is None:
        return f"{text}."
    if paired["difference"] < 0 and len(others) > 1:
        # It is ahead after being picked as the best of several, which Bonferroni's correction allows for.
        p_value = min(1.0, paired["p_value"] * len(others))
        test = f"{_p_in_words(p_value)}, corrected for {len(others)} metrics"
    else:
        p_value = paired["p_value"]
        test = _p_in_words(p_value)
    return f"{text}; the difference {_verdict(p_value)} ({test})."


def _raters_in_words(tables: Tables, name: str) -> list[str]:
    """Return a sentence on how far a set's raters agree, if its stories have several ratings."""
    return [
        f"With {row.raters:.3g} ratings a story, the raters agree at Krippendorff's alpha {row.alpha:z.2f}."
        for row in rows_of(tables, "sets", name).itertuples()
        if pd.notna(row.alpha)
    ]


def comparison_in_words(row: pd.Series) -> str:
    """Describe a row of the table `comparisons`."""
    text = (
        f"On the same {row['stories']:,} stories, the {row['measure'].title()} correlation of "
        f"{metric_name(row['metric'])} differs from that of {metric_name(row['other'])} by "
        f"{_with_interval(row, 'difference', '+z.3f')}, {_p_in_words(row['p_value'])}. That {_verdict(row['p_value'])}."
    )
    if max(-row["difference_low"], row["difference_high"]) > 1:
        text += " A difference of two correlations can lie anywhere from −2 to 2."
    return text


def _ranking_finding(tables: Tables, name: str, rank_by: str | None) -> str:
    rows = rows_of(tables, "generators", name)
    rows = rows[rows["metric"] == (rank_by or main_metric(rows))]
    first = rows.iloc[0]
    metric = metric_name(first["metric"])
    if len(rows) == 1 and first["stories"] == 1:
        return f"{metric} gives {'the' if name == TYPED_STORY else 'the story in'} {name} {first['mean']:z.3f}."
    if len(rows) == 1:
        return f"{metric} gives the {first['stories']:,} stories of {name} a mean of {first['mean']:z.3f}."
    tied = rows["generator"][rows["mean"] == first["mean"]].tolist()
    if len(tied) > 1:
        return f"On {name}, {metric} ties {listed(tied)} for first of {len(rows)} generators, at {first['mean']:z.3f}."
    second, p_value = rows.iloc[1], first["p_next"]
    form = "z.2f" if first["mean"] - second["mean"] > 0.1 else "z.3f"
    best, following = (f"“{row['generator']}”, at {row['mean']:{form}}" for row in (first, second))
    if is_significant(p_value):
        lead = f"ranks first by {metric}, with a mean of {first['mean']:{form}}"
        if first["metric"] == UNION:
            score = f"{first['mean']:{form}} out of 1"
            lead = f"writes the stories that make most sense: a trained judge gives them {score}"
        return (
            f"Of {len(rows)} generators in {name}, “{first['generator']}” {lead}. Next is {following}, and the "
            f"difference is beyond chance ({_p_in_words(p_value)})."
        )
    doubt = "there are too few different stories to test that"
    if pd.notna(p_value):
        doubt = f"that could be chance ({_p_in_words(p_value)})"
    return (
        f"By {metric}, none of the {len(rows)} generators in {name} is clearly the best. The generator {best}, is "
        f"ahead of {following}, but {doubt}."
    )


def _training_finding(tables: Tables) -> str:
    if "trainings" not in tables:
        return f"The training has reached step {tables['curves']['step'].iloc[-1]:,}."
    row = tables["trainings"].iloc[0]
    return (
        f"After {row['examples']:,} examples, the scorer puts a human story above a spoiled one {row['auc']:.1%} of "
        f"the time, on {row['held_out']:,} held-out pairs. Chance is 50%."
    )
