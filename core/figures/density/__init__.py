"""What the density analysis shows."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.density.dimensions import USUAL_SIZE
from core.density.summary import summary_at
from core.figures.density import charts
from core.figures.density.findings import (
    basis_finding,
    curve_names,
    leader_finding,
    lines_of,
    reader_names,
    summary_finding,
)
from core.figures.phrases import PROBING_TERMS, with_interval
from core.figures.view import Blocks, Chart, Note, Tab, Table, View

METHOD = (
    "Dimensions are added one at a time, and an L2 logistic probe is fitted on those chosen so far. The condensed "
    "feature set is the smallest of these sets whose gain over the base rate on dev is the retention ratio's share of "
    "the full probe's gain. The search is greedy, so its size is an upper bound. Probes are fitted on train, choices "
    "are made on dev, and figures are reported on test with 95% intervals. The method is that of “Measuring Density "
    "and Similarity of Task Relevant Information in Neural Representations”. The default departs from it by ranking "
    "candidates with a score test on train and by choosing the full probe's penalty on dev; the spec's preset says "
    "which was used."
)
TERMS = {
    **PROBING_TERMS,
    "Gain": "Accuracy less the base rate. The full gain is that of the probe on all dimensions.",
    "Condensed set": "The fewest dimensions found that keep most of the full gain: 80% by default.",
    "No signal": "Even the probe on all dimensions does not clearly beat the base rate.",
}
_CURVES_AT_ONCE, _FEW_CURVES = 12, 6


def _summary(view: View) -> pd.DataFrame:
    return summary_at(view.tables["summary"], view.tables["curve"], view.option("retention"))


def _shown(view: View) -> tuple[str, pd.DataFrame]:
    """The curves on screen and what they are called: all where that is few enough, else by task or by encoder."""
    summary = _summary(view)
    readers, tasks = reader_names(summary), summary["task"]
    if readers.nunique() == 1 or tasks.nunique() == 1:
        return "", summary
    by_reader = {f"All tasks on {name}": summary[readers == name] for name in readers.unique()}
    by_task = {f"All encoders on {name}": summary[tasks == name] for name in tasks.unique()}
    every = min(list(by_reader), list(by_task), key=len) if len(summary) > _CURVES_AT_ONCE else []
    choices = {"Everything": summary, **by_reader, **by_task}
    name = view.pick("show", "Show", choices.keys(), next(iter(every), None), every=every)
    return name * (name in by_reader), choices[name]


def first_line(view: View) -> str:
    name, shown = _shown(view)
    return f"{name.replace('All tasks on', 'On')}: " * bool(name) + summary_finding(shown, view.tables["curve"])


def headline(tables: Tables) -> list[pd.DataFrame]:
    columns = ["task", "encoder", "layer", "status", "base_rate", "full_accuracy", "cfs_size", "cfs_accuracy"]
    return [tables["summary"][columns]]


def _axes(view: View, shown: pd.DataFrame) -> dict[str, Any]:
    help = (
        "Retained gain is (accuracy − base rate) / (full accuracy − base rate). "
        "Ratio is accuracy / full accuracy, which is high even for a probe that only guesses the commonest class."
    )
    titles = {name: reading.title for name, reading in charts.READINGS.items()}
    usual = "accuracy" if (shown["status"] == "no_signal").all() else "gain"
    reading = view.pick("reading", "Reading", titles, usual, help=help, widget="buttons")
    return {"reading": charts.READINGS[reading], "log_axis": view.toggle("log", "Log axis")}


def _curves(view: View) -> Blocks:
    (_, shown), curve, names = _shown(view), view.tables["curve"], curve_names(view.tables["summary"])
    axes, bands = _axes(view, shown), view.toggle("bands", "95% bands", len(shown) <= _FEW_CURVES)
    colours = view.task_colours(view.tables["summary"]["task"])
    caption = (
        "Test rows, which chose nothing. A diamond marks the size that dev chose, so it can lie off the retention line."
    )
    caption += " Curves without signal show only under Accuracy." * bool((shown["status"] == "no_signal").any())
    yield Chart(
        "curves",
        "Dimensions against accuracy",
        charts.curves_figure(shown, curve, bands=bands, task_colours=colours, **axes),
        curve.merge(shown[["task", "encoder", "layer"]]),
        caption,
        click=lambda point: {"curve": names[point[0]], "dimension": point[1], "tab": "One dimension"},
    )
    yield Note("Click a point to see its dimension.", "hint")
    lines = shown.assign(
        reader=reader_names(shown),
        full=with_interval(shown, "full_accuracy"),
        size=[_size(line) for line in shown.to_dict("records")],
        kept=with_interval(shown, "cfs_gain", ".0%"),
    )
    several = lines["reader"].nunique() > 1
    columns = {"task": "Task", **({"reader": "Encoder"} if several else {}), "base_rate": "Base rate"}
    columns |= {"full": "All dimensions", "size": "Set size", "cfs_accuracy": "Set's accuracy", "kept": "Gain kept"}
    caption = (
        f"Test figures with 95% intervals{'' if several else ', on ' + lines['reader'].iloc[0]}. "
        "A set's size is an upper bound: a better search might find a smaller set."
    )
    yield Table("summary", "The condensed sets", lines, columns, caption, shown)


def _size(line: dict) -> str:
    size, low, high = line["cfs_size"], line["cfs_size_low"], line["cfs_size_high"]
    if line["status"] != "reached":
        return line["status"].replace("_", " ")
    if pd.isna(low):
        return str(size)
    return f"{size} ({low} or more)" if pd.isna(high) else f"{size} ({low} to {high})"


def _layers(view: View) -> Blocks:
    summary, leaderboard = _summary(view), view.tables["leaderboard"]
    if reader_names(summary).nunique() == 1:
        yield Note("This run has one encoder and one layer. To compare, add encoders, or set Layers to all.", "hint")
        return
    shades = {"accuracy": "Accuracy", "size": "Set size"}
    sizes = view.pick("heatmap", "Heatmap", shades, every=shades, widget="buttons") == "size"
    caption = "The probe on all dimensions, on test. Shades are the share of the base rate's errors that it removes."
    caption = "The smallest set that keeps the retention ratio on dev." if sizes else caption
    yield Chart("layers", "Encoders and layers", charts.layers_figure(summary, sizes=sizes), summary, caption)
    tasks = summary["task"].unique()
    ranked = leaderboard[leaderboard["task"] == view.pick("task", "Leaderboard for", tasks, every=tasks)]
    yield Note(leader_finding(ranked))
    lines = ranked.assign(
        reader=reader_names(ranked),
        full=with_interval(ranked, "full_accuracy"),
        behind=["", *with_interval(ranked, "gap", "+.3f")[1:]],
        verdict=["leader", *ranked["too_close"].iloc[1:].map({True: "too small to trust", False: "clear"})],
    )
    columns = {"rank": "Rank", "reader": "Encoder", "dev_full_accuracy": "Dev accuracy", "full": "Test accuracy"}
    columns |= {"behind": "Gap to the leader", "verdict": "Gap is"}
    caption = "Ranked on dev. Gaps are paired on the same test rows, and widened for the number of rivals."
    yield Table("leaderboard", "Leaderboard", lines, columns, caption, ranked)


def one_curve(view: View) -> tuple[dict, Tables, str]:
    """The picked curve: its line of the summary, its part of each table, and its colour."""
    summary = _summary(view)
    names = curve_names(summary).tolist()
    name = view.pick("curve", "Curve", names, every=names if len(names) <= _FEW_CURVES else names[:1])
    line = summary.to_dict("records")[names.index(name)]
    parts = {name: own for name, table in view.tables.items() if len(own := lines_of(table, line))}
    return line, parts, view.task_colours(summary["task"])[line["task"]]


def _baselines(view: View) -> Blocks:
    line, own, colour = one_curve(view)
    if "baselines" not in own:
        yield Note("There are no baselines: the task has no signal, or none was asked for.", "hint")
        return
    axes = _axes(view, own["summary"])
    yield Note(basis_finding(own["baselines"]))
    figure = charts.baselines_figure(own["curve"], own["baselines"], line["retention"], colour=colour, **axes)
    caption = "Rotation and the untrained encoder get the same selection. Random curves are means of 5 draws."
    yield Chart("baselines", "Baselines", figure, own["baselines"], caption)


def _dimension(view: View) -> Blocks:
    line, own, colour = one_curve(view)
    picks = {dimension: f"{dimension} (pick {k})" for k, dimension in enumerate(own["curve"]["dimension"].tolist(), 1)}
    chosen = view.pick("dimension", "Dimension", picks)
    if "values" not in own:
        yield Note("This result came without its texts, labels and vectors. A run of your own shows them here.", "hint")
        return
    yield Note(f"on the test rows of {line['task']}", lead=f"Dimension {chosen}")
    values = own["values"][own["values"]["dimension"] == chosen]
    figure = charts.values_figure(values, is_pair=bool(line["pair_model"]), colour=colour)
    caption = "Boxes span the quartiles; whiskers the 5th to the 95th percentile."
    yield Chart("values", "One dimension by class", figure, values, caption)
    if "extremes" in own:
        columns = {"end": "End", "value": "Value", "label": "Label", "text": "Text"}
        yield Table(
            "extremes", "The texts at both ends", own["extremes"][own["extremes"]["dimension"] == chosen], columns
        )


def _stability(view: View) -> Blocks:
    line, own, colour = one_curve(view)
    for left in own["removal"].itertuples() if "removal" in own else ():
        first = f"{left.k} dimensions" if left.k > 1 else "dimension"
        yield Note(
            f"Without its first {first}, {line['task']} scores {left.test_accuracy:.3f} "
            f"({left.accuracy_low:.3f} to {left.accuracy_high:.3f}), against {line['full_accuracy']:.3f} with all "
            f"and a base rate of {line['base_rate']:.3f}."
        )
    if (stability := own.get("stability")) is None:
        yield Note("There are no resamples: the task has no signal, or none was asked for.", "hint")
        return
    lines = stability[
        stability["k"] == view.pick("size", "Set size", stability["k"].unique().tolist(), widget="buttons")
    ]
    caption = (
        "The selection, repeated on random halves of the training rows. Low bars mean that others would do as well."
    )
    yield Chart("stability", "Stability", charts.stability_figure(lines, colour=colour), lines, caption)


def kept_dimensions(view: View) -> pd.DataFrame:
    line, own, _ = one_curve(view)
    usual = int(line["cfs_size"]) if line["status"] == "reached" else min(USUAL_SIZE, len(own["curve"]))
    return own["curve"].head(view.pick("keep", "Dimensions to keep", own["curve"]["k"].tolist(), usual))


def _download(view: View) -> Blocks:
    columns = {"k": "Pick", "dimension": "Dimension", "dev_accuracy": "Dev accuracy", "test_accuracy": "Test accuracy"}
    yield Table("dimensions", "The chosen dimensions", kept_dimensions(view), columns, "Dimensions count from 0.")


FIGURES = [
    Tab("Curves", _curves),
    Tab("Encoders and layers", _layers),
    Tab("Special dimensions?", _baselines),
    Tab("One dimension", _dimension),
    Tab("Stability", _stability),
    Tab("Download", _download),
]
