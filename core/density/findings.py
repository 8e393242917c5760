"""The density results in words, and what their curves are called."""

from collections import Counter

import numpy as np
import pandas as pd

from core.density.dimensions import USUAL_SIZE
from core.density.summary import KEYS
from core.encoders.sites import UNITS
from core.figures.phrases import listed, points
from core.figures.theme import short_encoders
from core.probes.names import METRICS
from core.tasks.reading import counted


def reader_names(table: pd.DataFrame) -> pd.Series:
    """The encoder of each line, with the layer where the table has several of that encoder."""
    pairs = list(zip(table["encoder"].tolist(), table["layer"].tolist(), strict=True))
    layers = Counter(encoder for encoder, _ in set(pairs))
    short = short_encoders(layers)
    names = [short[encoder] + f" at layer {layer}" * (layers[encoder] > 1) for encoder, layer in pairs]
    return pd.Series(names, table.index, dtype="str")


def lines_of(table: pd.DataFrame, line: dict) -> pd.DataFrame:
    """The part of a table that belongs to one line of the summary. A floor has no layer."""
    keys = [key for key in KEYS if key in table and pd.notna(line[key])]
    return table[np.logical_and.reduce([table[key].isin([line[key]]).to_numpy() for key in keys])]


def unit_of(line: dict) -> str:
    """What the curve counts. Format 1 knew only dimensions."""
    return UNITS.get(line.get("site", ""), "dimension")


def has_shares(curve: pd.DataFrame) -> bool:
    """Whether the full probe's gain on test is clear enough to take shares of."""
    return bool(np.isfinite(curve["gain_low"]).all())


def size_in_words(line: dict) -> str:
    size, low, high = line["cfs_size"], line["cfs_size_low"], line["cfs_size_high"]
    if line["status"] != "reached":
        return line["status"].replace("_", " ")
    if pd.isna(low):
        return str(size)
    return f"{size} ({low} or more)" if pd.isna(high) else f"{size} ({low} to {high})"


def curve_finding(line: dict, curve: pd.DataFrame, reader: str = "") -> str:
    """Every figure in it is one of the test rows, as the chart's are."""
    metric, name = METRICS[line["metric"]], line["task"] + f" ({reader})" * bool(reader)
    units = f"{unit_of(line)}s"
    against = f"{metric} {line['full_score']:.3f} against a base rate of {line['base_score']:.3f}"
    if line["status"] == "no_signal":
        return f"No signal for {name}: all {line['width']:,} {units} give {against}, and no clear lead on dev."
    if not has_shares(curve):
        return f"For {name} the gain on test is too small to take shares of: all {units} give {against}."
    gain = "the gain" + f" in {metric}" * (metric != "accuracy")
    if line["status"] == "reached":
        keep = "keeps" if line["cfs_size"] == 1 else "keep"
        return f"{line['cfs_size']:,} of {line['width']:,} {units} {keep} {line['cfs_gain']:.0%} of {gain} on {name}."
    last = curve.iloc[-1]
    return (
        f"The search stopped at {last['k']:,} of {line['width']:,} {units}, which keep {last['gain']:.0%} of {gain} "
        f"on {name}. The dev rows, which choose the set, had not reached {line['retention']:.0%}."
    )


def next_step(line: dict) -> str:
    """How far the finding can be trusted, and what to do with it."""
    if line["status"] == "no_signal":
        if line["full_score_low"] > line["base_score"]:
            return (
                f"The probe leads on test, but the {line['dev_rows']:,} dev rows could not confirm a signal, and they "
                "are the ones that choose the set. Add rows, above all of the rare classes."
            )
        return (
            "Even the probe on all dimensions does not clearly beat guessing, so there is no set to look for. "
            "Try other layers or another encoder, add rows, or check the labels."
        )
    if line["status"] == "not_reached":
        return "Raise or remove the cap on dimensions, or run with this retention ratio, to find the set."
    low, high, retention = line["cfs_size_low"], line["cfs_size_high"], line["retention"]
    sizes = f"{low} or more" if pd.isna(high) else f"{low} to {high}" if low < high else f"just {low}"
    text = f"The dev rows chose {line['cfs_size']} to keep {retention:.0%}, and are consistent with {sizes}. "
    if np.isfinite(line["cfs_gain_low"]):
        verdict = "clearly less" if line["cfs_gain_high"] < retention else "less" * (line["cfs_gain"] < retention)
        text += f"On test it keeps {verdict + ', ' if verdict else ''}{line['cfs_gain']:.0%} "
        text += f"({line['cfs_gain_low']:.0%} to {line['cfs_gain_high']:.0%}). "
        text += "Above 100% means that it beat the probe on all dimensions there. " * (line["cfs_gain"] > 1.005)
    if pd.notna(line.get("full_r2")):
        text += f"All dimensions give R² {line['full_r2']:.3f} and Spearman {line['full_spearman']:.3f}. "
    return text + (
        f"The set's {METRICS[line['metric']]} is {line['cfs_score']:.3f}, against {line['full_score']:.3f} with all "
        f"{unit_of(line)}s and a base rate of {line['base_score']:.3f}. To store smaller vectors, see "
        "Compare first: other forms often keep more in the same bytes."
    )


def basis_finding(baselines: pd.DataFrame, unit: str = "dimension") -> str:
    """For one curve. The size is fixed beforehand: the largest lead of many sizes would flatter the real axes."""
    rotated = baselines[
        (baselines["baseline"] == "rotation") & (baselines["k"] <= (1 if unit == "head" else USUAL_SIZE))
    ]
    if rotated.empty:
        return "Only the rotation baseline can tell whether the task sits in special dimensions, and it was not run."
    line = rotated.iloc[-1]
    lead = f"with {counted(line['k'], unit)}, the real axes differ from random rotations by "
    lead += points(line["lead"], line["lead_low"], line["lead_high"])
    if line["lead_low"] > 0:
        return f"{line['task']} sits in special {unit}s: {lead}."
    if line["lead_high"] < 0:
        return f"{line['task']} does not sit in special {unit}s, and looks denser in other bases: {lead}."
    return f"As far as these rows can tell, {line['task']} would look as dense in any basis: {lead}."


def rivals_finding(ranked: pd.DataFrame) -> str:
    """For one task's part of a leaderboard: how the others stand to its first line."""
    others = ranked.assign(name=reader_names(ranked)).iloc[1:]
    if len(ahead := others[others["gap_low"] > 0]):
        return f"But test favours {listed(ahead['name'])}, so dev and test disagree."
    close = others[others["too_close"]]
    return f"Too close to call: {listed(close['name'])}." if len(close) else "All others are clearly behind."


def leader_finding(ranked: pd.DataFrame) -> str:
    first = ranked.iloc[0]
    return (
        f"For {first['task']}, {reader_names(ranked).iloc[0]} leads on dev and scores {first['full_score']:.3f} "
        f"on test (base rate {first['base_score']:.3f}). {rivals_finding(ranked)}"
    )


def rows_used(line: dict) -> str:
    return f"{line['train_rows']:,} training, {line['dev_rows']:,} dev and {line['test_rows']:,} test rows"
