"""Story scores in words: what the metrics are called, which lines belong together, and the finding."""

import pandas as pd

from core.analysis import Tables
from core.figures.phrases import listed
from core.figures.theme import NEUTRAL, PALETTE
from core.stories.evaluation import PEOPLE
from core.stories.scoring import BLENDED, UNION
from core.stories.spec import WHOLE_METHOD

WHOLE = f"{UNION}:{WHOLE_METHOD}"
TRAINED, BASELINE, FROM_FILE = "UNION scorers", "Baselines computed here", "Scores in the file"
FAMILY_COLOURS = {TRAINED: PALETTE[0], BASELINE: PALETTE[1], FROM_FILE: NEUTRAL}
_NAMES = {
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
HEADLINE = "spearman"
"""Pearson depends on the scale of a metric's scores, and the published UNION's are nearly all 0 or 1."""
_LEVEL = 0.05


def metric_name(metric: str) -> str:
    kind, colon, name = metric.partition(":")
    if not colon:
        return _NAMES.get(metric, metric)
    return f"UNION, {name}" if kind == UNION else f"{name} (file)"


def family(metric: str) -> str:
    return TRAINED if metric.startswith(UNION) else FROM_FILE if metric.startswith("file:") else BASELINE


def lines_of(tables: Tables, table: str, name: str) -> pd.DataFrame:
    """One set's lines, or none."""
    lines = tables.get(table, pd.DataFrame(columns=["set", "metric"]))
    return lines[lines["set"] == name]


def scores_of(tables: Tables, name: str) -> pd.DataFrame:
    """Those that were computed here, and those that the file brought."""
    parts = [main_lines(tables, table, name) for table in ("scores", "file_scores")]
    return pd.concat([each for each in parts if len(each)] or parts[:1])


def set_names(tables: Tables) -> list[str]:
    return list(tables["generators"]["set"].unique()) if "generators" in tables else []


def ablated(tables: Tables) -> list[str]:
    return list(tables["trainings"].query("is_ablation")["metric"]) if "trainings" in tables else []


def main_lines(tables: Tables, table: str, name: str) -> pd.DataFrame:
    """Without the ablations, which have a figure of their own."""
    lines = lines_of(tables, table, name)
    return lines[~lines["metric"].isin(ablated(tables))]


def leading_metric(lines: pd.DataFrame) -> str:
    """Fixed by kind, not by result: the best of many would flatter."""
    metrics = list(lines["metric"].unique())
    return next((each for each in (UNION, "minus_log_perplexity") if each in metrics), metrics[0])


def ablation_lines(tables: Tables, name: str) -> pd.DataFrame:
    """Each ablation's correlation, and its paired difference from the whole method's."""
    lines = lines_of(tables, "correlations", name)
    lines = lines[lines["metric"].isin(ablated(tables))]
    if len(lines) < 2 or "comparisons" not in tables:
        return lines[:0]
    paired = lines_of(tables, "comparisons", name).query("other == @WHOLE and measure == @HEADLINE")
    return lines.merge(paired[["metric", "difference", "difference_low", "difference_high", "p_value"]], how="left")


def across_corpora(tables: Tables) -> pd.DataFrame:
    """The scorers that met several rated sets, beside what they were trained on."""
    if "trainings" not in tables or "correlations" not in tables:
        return pd.DataFrame()
    lines = tables["trainings"][["metric", "corpora", "encoder", "examples"]].merge(tables["correlations"])
    return lines[lines.duplicated("metric", keep=False)]


def _with_interval(line: pd.Series, column: str, form: str = "z.3f") -> str:
    value, low, high = (line[column + end] for end in ("", "_low", "_high"))
    return f"{value:{form}}" + (f" (95% interval {low:{form}} to {high:{form}})" if pd.notna(low) else "")


def finding(tables: Tables, name: str | None = None) -> str:
    """Of one set, or a line for each."""
    return "\n".join(_of_set(tables, each) for each in ([name] if name else set_names(tables))) or _of_training(tables)


def _of_set(tables: Tables, name: str) -> str:
    return _of_ratings(tables, name) if len(main_lines(tables, "correlations", name)) else of_generators(tables, name)


def _of_ratings(tables: Tables, name: str) -> str:
    lines = main_lines(tables, "correlations", name)
    line = lines.set_index("metric").loc[lead := leading_metric(lines)]
    text = (
        f"On {line['stories']:,} rated stories of {name}, {metric_name(lead)} correlates with people at Spearman "
        f"{_with_interval(line, HEADLINE)}."
    )
    others = lines[(lines["metric"] != lead) & (lines["metric"].map(family) != TRAINED)]
    if others.empty:
        return text
    best = others.loc[others[HEADLINE].idxmax()]
    text += f" The best other metric, {metric_name(best['metric'])}, has {best[HEADLINE]:z.3f}"
    if (paired := paired_line(tables, name, lead, best["metric"], HEADLINE)) is None:
        return f"{text}."
    verdict = "is beyond chance" if paired["p_value"] < _LEVEL else "could be chance"
    return f"{text}; the difference {verdict} ({_p(paired['p_value'])})."


def _p(value: float) -> str:
    return f"p = {value:.3f}" if value < 0.1 else f"p = {value:.2f}"


def paired_line(tables: Tables, name: str, metric: str, other: str, measure: str) -> pd.Series | None:
    if "comparisons" not in tables:
        return None
    lines = lines_of(tables, "comparisons", name)
    lines = lines[(lines["metric"] == metric) & (lines["other"] == other) & (lines["measure"] == measure)]
    return lines.iloc[0] if len(lines) else None


def of_pair(line: pd.Series) -> str:
    verdict = "That is beyond chance." if line["p_value"] < _LEVEL else "That could be chance."
    is_beyond_one = bool(max(-line["difference_low"], line["difference_high"]) > 1)
    return (
        f"On the same {line['stories']:,} stories, the {line['measure'].title()} correlation of "
        f"{metric_name(line['metric'])} differs from that of {metric_name(line['other'])} by "
        f"{_with_interval(line, 'difference', '+z.3f')}, {_p(line['p_value'])}. {verdict}"
        + " A difference of two correlations can lie anywhere from −2 to 2."
        * is_beyond_one
    )


def of_generators(tables: Tables, name: str, metric: str | None = None) -> str:
    lines = lines_of(tables, "generators", name)
    metric = metric or leading_metric(lines)
    lines = lines[lines["metric"] == metric]
    first, by = lines.iloc[0], metric_name(metric)
    if len(lines) == 1:
        if first["stories"] == 1:
            return f"{by} gives {'the' if name == 'typed story' else 'the story in'} {name} {first['mean']:z.3f}."
        return f"{by} gives the {first['stories']:,} stories of {name} a mean of {_with_interval(first, 'mean')}."
    second = lines.iloc[1]
    if len(tied := lines[lines["mean"] == first["mean"]]) > 1:
        names = listed(tied["generator"].tolist())
        return f"On {name}, {by} ties {names} for first of {len(lines)} generators, at {first['mean']:z.3f}."
    text = (
        f"On {name}, {by} puts {first['generator']} first of {len(lines)} generators, at "
        f"{_with_interval(first, 'mean')}. Next is {second['generator']} at {second['mean']:z.3f}"
    )
    if pd.isna(first["p_next"]):
        return f"{text}; there are too few stories to test the gap."
    return f"{text}; the gap {'is beyond' if first['p_next'] < _LEVEL else 'could be'} chance ({_p(first['p_next'])})."


def _of_training(tables: Tables) -> str:
    if "trainings" not in tables:
        return f"The training has reached step {tables['curves']['step'].iloc[-1]:,}."
    line = tables["trainings"].iloc[0]
    return (
        f"After {line['examples']:,} examples, the scorer puts a human story above a spoiled one {line['auc']:.1%} of "
        f"the time, on {line['held_out']:,} held-out pairs, which also chose the checkpoint. Chance is 50%."
    )
