"""The density results in words, and what their curves are called."""

from collections import Counter

import numpy as np
import pandas as pd

from core.density.dimensions import USUAL_SIZE
from core.density.summary import KEYS
from core.figures.phrases import listed, points, span
from core.figures.theme import short_encoders


def reader_names(table: pd.DataFrame) -> pd.Series:
    """The encoder of each line, with the layer where the table has several of that encoder."""
    pairs = list(zip(table["encoder"].tolist(), table["layer"].tolist(), strict=True))
    layers = Counter(encoder for encoder, _ in set(pairs))
    short = short_encoders(layers)
    names = [short[encoder] + f", layer {layer}" * (layers[encoder] > 1) for encoder, layer in pairs]
    return pd.Series(names, table.index, dtype="str")


def curve_names(table: pd.DataFrame) -> pd.Series:
    """Only as much as tells the lines apart."""
    readers = reader_names(table)
    if readers.nunique() == 1:
        return table["task"]
    return readers if table["task"].nunique() == 1 else table["task"] + " on " + readers


def lines_of(table: pd.DataFrame, line: dict) -> pd.DataFrame:
    """The part of a table that belongs to one line of the summary."""
    return table[np.logical_and.reduce([np.asarray(table[key].array == line[key], dtype=bool) for key in KEYS])]


def summary_finding(summary: pd.DataFrame, curve: pd.DataFrame) -> str:
    summary = summary.assign(name=curve_names(summary))
    if len(summary) > 1 and summary["task"].nunique() == 1:
        summary["name"] = summary["task"] + " with " + summary["name"]
    by_status = dict(list(summary.groupby("status")))
    share, sentences = f"{summary['retention'].iloc[0]:.0%}", []
    unit = "tasks" if reader_names(summary).nunique() == 1 else "curves"

    def which(lines: pd.DataFrame) -> str:
        few = len(lines) <= (3 if unit == "tasks" else 1)
        return listed(lines["name"]) if few else f"{len(lines)} of {len(summary)} {unit}"

    if (reached := by_status.get("reached")) is not None:
        width = f" of {reached['width'].iloc[0]:,}" if reached["width"].nunique() == 1 else ""
        kept = reached["cfs_gain"][np.isfinite(reached["cfs_gain_low"])]
        keep = "keeps" if reached["cfs_size"].max() == 1 else "keep"
        on_test = f"; on test, {span(kept, '.0%')}" if len(kept) else ""
        sizes = span(reached["cfs_size"], "d")
        sentences.append(f"{sizes}{width} dimensions {keep} {share} of the gain on dev for {which(reached)}{on_test}.")
    if (short := by_status.get("not_reached")) is not None:
        tried = span(curve.merge(short[KEYS]).groupby(KEYS)["k"].max(), "d")
        sentences.append(f"For {which(short)}, the search stopped at {tried} dimensions, short of {share} of the gain.")
    if (silent := by_status.get("no_signal")) is not None:
        sentences.append(
            f"No signal for {which(silent)}: even the probe on all dimensions does not clearly beat the base rate."
        )
    if len(unsure := summary[np.isinf(summary["cfs_gain_low"])]):
        sentences.append(f"For {which(unsure)} the gain on test is too small to measure a share of.")
    return " ".join(sentences)


def basis_finding(baselines: pd.DataFrame) -> str:
    """For one curve. The size is fixed beforehand: the largest lead of many sizes would flatter the real axes."""
    rotated = baselines[(baselines["baseline"] == "rotation") & (baselines["k"] <= USUAL_SIZE)]
    if rotated.empty:
        return "Only the rotation baseline can tell whether the task sits in special dimensions, and it was not run."
    line = rotated.iloc[-1]
    lead = f"with {line['k']} dimensions, the real axes differ from random rotations by "
    lead += points(line["lead"], line["lead_low"], line["lead_high"])
    if line["lead_low"] > 0:
        return f"{line['task']} sits in special dimensions: {lead}."
    if line["lead_high"] < 0:
        return f"{line['task']} does not sit in special dimensions, and looks denser in other bases: {lead}."
    return f"As far as these rows can tell, {line['task']} would look as dense in any basis: {lead}."


def leader_finding(ranked: pd.DataFrame) -> str:
    """For one task's part of the leaderboard."""
    ranked = ranked.assign(name=reader_names(ranked))
    first, others = ranked.iloc[0], ranked.iloc[1:]
    lead = (
        f"For {first['task']}, {first['name']} leads on dev and scores {first['full_accuracy']:.3f} on test "
        f"(base rate {first['base_rate']:.3f})."
    )
    if others.empty:
        return f"{lead} It had no rival: add encoders, or set Layers to all."
    if len(ahead := others[others["gap_low"] > 0]):
        return f"{lead} But test favours {listed(ahead['name'])}, so dev and test disagree."
    close = others[others["too_close"]]
    return f"{lead} " + (
        f"Too close to call: {listed(close['name'])}." if len(close) else "All others are clearly behind."
    )
