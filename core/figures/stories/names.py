"""What the metrics are called, and which lines of a result belong together."""

import pandas as pd

from core.analysis import Tables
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
    PEOPLE: "People's rating",
}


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
    """Each ablation's Pearson correlation, and its paired difference from the whole method's."""
    lines = lines_of(tables, "correlations", name)
    lines = lines[lines["metric"].isin(ablated(tables))]
    if len(lines) < 2 or "comparisons" not in tables:
        return lines[:0]
    paired = lines_of(tables, "comparisons", name).query("other == @WHOLE and measure == 'pearson'")
    return lines.merge(paired[["metric", "difference", "difference_low", "difference_high", "p_value"]], how="left")


def across_corpora(tables: Tables) -> pd.DataFrame:
    """The scorers that met several rated sets, beside what they were trained on."""
    if "trainings" not in tables or "correlations" not in tables:
        return pd.DataFrame()
    lines = tables["trainings"][["metric", "corpora", "encoder", "examples"]].merge(tables["correlations"])
    return lines[lines.duplicated("metric", keep=False)]
