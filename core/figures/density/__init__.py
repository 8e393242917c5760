"""The figures and findings of the density analysis."""

import pandas as pd
import plotly.graph_objects as go

from core.analysis import Tables
from core.figures.density.curves import READINGS, baselines_figure, curves_figure
from core.figures.density.findings import basis_finding, summary_finding
from core.figures.density.layers import layers_figure
from core.figures.density.names import lines_of, reader_names
from core.figures.shapes import Plate

METHOD = (
    "Dimensions are added one at a time, and an L2 logistic probe is fitted on those chosen so far. The condensed "
    "feature set is the smallest of these sets whose gain over the base rate on dev is the retention ratio's share of "
    "the full probe's gain. The search is greedy, so its size is an upper bound. Probes are fitted on train, choices "
    "are made on dev, and figures are reported on test with 95% intervals. The method is that of “Measuring Density "
    "and Similarity of Task Relevant Information in Neural Representations”. The default departs from it by ranking "
    "candidates with a score test on train and by choosing the full probe's penalty on dev; the spec's preset says "
    "which was used."
)
_MOST_CURVES, _CURVES_WITH_BANDS, _MOST_PLATES = 12, 6, 6

_PRINTED = ["task", "encoder", "layer", "status", "base_rate", "full_accuracy", "cfs_size", "cfs_accuracy"]


def finding(tables: Tables) -> str:
    return summary_finding(tables["summary"], tables["curve"])


def headline(tables: Tables) -> list[pd.DataFrame]:
    return [tables["summary"][_PRINTED]]


def main_figure(tables: Tables) -> go.Figure:
    summary = tables["summary"]
    return _curves(summary[summary["encoder"] == summary["encoder"].iloc[0]][:_MOST_CURVES], tables["curve"], "").figure


def gallery(tables: Tables) -> list[Plate]:
    summary, several = tables["summary"], reader_names(tables["summary"]).nunique() > 1
    groups = [("", summary)]
    if len(summary) > _MOST_CURVES and several:
        by = summary["task"] if summary["task"].nunique() < reader_names(summary).nunique() else reader_names(summary)
        groups = list(summary.groupby(by, sort=False))
    plates = [_curves(lines, tables["curve"], name) for name, lines in groups]
    if several:
        caption = "The probe on all dimensions, on test. Shades are the share of the base rate's errors removed."
        plates.append(Plate("Accuracy by encoder and layer", layers_figure(summary), caption))
        caption = "The smallest set that keeps the retention ratio on dev. A better search might find a smaller one."
        plates.append(Plate("Size of the condensed set", layers_figure(summary, sizes=True), caption))
    for line in summary.to_dict("records") if "baselines" in tables and len(summary) <= _MOST_PLATES else ():
        if len(own := lines_of(tables["baselines"], line)):
            figure = baselines_figure(lines_of(tables["curve"], line), own, line["retention"])
            where = f"{line['task']} on {line['encoder']}, layer {line['layer']}" if several else line["task"]
            plates.append(Plate(f"Baselines: {where}", figure, basis_finding(own)))
    return plates


def _curves(lines: pd.DataFrame, curve: pd.DataFrame, name: str) -> Plate:
    is_silent = lines["status"] == "no_signal"
    reading = READINGS["Accuracy" if is_silent.all() else "Retained gain"]
    caption = "Test rows, which chose nothing. A diamond marks the size that dev chose."
    caption += " Curves without signal are left out." * bool(is_silent.any() and not is_silent.all())
    figure = curves_figure(lines, curve, reading=reading, bands=len(lines) <= _CURVES_WITH_BANDS)
    return Plate("Dimensions against accuracy" + f": {name}" * bool(name), figure, caption)
