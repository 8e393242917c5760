"""What the density analysis shows."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.density import charts
from core.density.checkpoints import steps_chart, with_steps
from core.density.choices import described_picks, one_curve, picked_line, shown_summary, titled
from core.density.dimensions import USUAL_SIZE
from core.density.findings import (
    basis_finding,
    curve_finding,
    has_shares,
    leader_finding,
    lines_of,
    next_step,
    reader_names,
    rows_used,
    size_in_words,
    unit_of,
)
from core.density.prediction_tabs import prediction_blocks
from core.density.summary import KEYS, best_lines, steps_of, with_scores
from core.density.unit_tabs import one_unit, unit_map
from core.figures.phrases import PROBING_TERMS, with_interval
from core.figures.theme import short_encoders
from core.figures.view import Blocks, Chart, Note, Tab, Table, View, having
from core.probes.names import METRICS, OF_SCORES
from core.tasks.reading import counted

METHOD = (
    "Dimensions are added step by step, and an L2 logistic probe, or for scores a ridge probe, is fitted on those "
    "chosen so far. The condensed "
    "feature set is the smallest of these sets whose gain over the base rate on dev is the retention ratio's share of "
    "the full probe's gain. The search is greedy, so a smaller set may exist. Probes are fitted on train, choices "
    "are made on dev, and figures are reported on test with 95% intervals. The method is that of “Measuring Density "
    "and Similarity of Task Relevant Information in Neural Representations”. The default departs from it by ranking "
    "candidates with a score test on train and by choosing the probes' penalties on dev; the spec's preset and "
    "choose_c say which was used."
)
TERMS = {
    **PROBING_TERMS,
    "Gain": "The score less the base rate. The full gain is that of the probe on all dimensions.",
    "Condensed set": "The fewest dimensions found that keep most of the full gain on dev: 80% by default.",
    "No signal": "Even the probe on all dimensions does not clearly beat the base rate.",
}


def _has_rivals(tables: Tables) -> bool:
    return bool(tables["summary"]["task"].duplicated().any())


def first_line(view: View) -> str:
    line = picked_line(view, every_task=True)
    return curve_finding(line, lines_of(view.tables["curve"], line), line["reader"] * _has_rivals(view.tables))


def headline(tables: Tables) -> list[pd.DataFrame]:
    figures = [
        "metric",
        "base_score",
        "full_score",
        "cfs_size",
        "cfs_size_low",
        "cfs_size_high",
        "cfs_score",
        "cfs_gain",
    ]
    ranking = [*KEYS, "rank", "dev_full_score", "full_score", "gap", "gap_low", "gap_high", "too_close"]
    summary = with_scores(tables["summary"])[[*KEYS, "status", *figures]]
    return [summary, with_scores(tables["leaderboard"])[ranking]] if _has_rivals(tables) else [summary]


def _axes(view: View, metrics: pd.Series, *, with_shares: bool) -> dict[str, Any]:
    help = (
        "Retained gain is (score − base rate) / (full score − base rate). "
        "Ratio is score / full score, which is high even for a probe that only guesses the commonest class."
    )
    readings = charts.readings_for(metrics)
    titles = {name: each.title for name, each in readings.items() if with_shares or name != "gain"}
    reading = view.pick(
        "reading", "Reading", titles, "gain" if with_shares else "accuracy", help=help, widget="buttons"
    )
    return {"reading": readings[reading], "is_log": view.toggle("log", "Log axis", True)}


def _curve(view: View) -> Blocks:
    line, own, colour = one_curve(view)
    axes = _axes(view, pd.Series([line["metric"]]), with_shares=has_shares(own["curve"]))
    figure = charts.curve_figure(
        line, own["curve"], bands=view.toggle("bands", "95% band", True), colour=colour, **axes
    )
    caption = f"The curve is of the test rows, which chose nothing. There are {rows_used(line)}."
    caption += " The diamond is the size that dev chose, with its range." * (line["status"] == "reached")
    opens = set(described_picks(own)["dimension"])
    yield Chart(
        "curves",
        titled("Dimensions against the score", line),
        figure,
        own["curve"],
        caption,
        click=lambda point: {"dimension": point[0], "tab": "One dimension"} if point[0] in opens else {},
    )
    yield Note(next_step(line))
    if len(view.tables["summary"]) == 1:
        yield _summary_table(shown_summary(view))


def _panels(view: View) -> Blocks:
    summary, curve = shown_summary(view), steps_of(view.tables["curve"])
    shown, has_layers = summary, summary.duplicated(["task", "encoder"]).any()
    is_clear = curve["gain_low"].between(-1e9, 1e9).groupby([curve[key] for key in KEYS]).all()
    axes = _axes(view, summary["metric"], with_shares=bool(is_clear.any()))
    if not (every_layer := has_layers and view.toggle("layers", "Every layer")):
        shown = pd.concat([best_lines(own) for _, own in summary.groupby("encoder", sort=False)]).sort_index()
    shown = shown.assign(
        legend=shown["reader"] if every_layer else shown["encoder"].map(short_encoders(shown["encoder"]))
    )
    bands = view.toggle("panel_bands", "95% bands", shown["legend"].nunique() <= 2)
    caption = "Test rows. A diamond is the size that dev chose."
    caption += " Each encoder is shown at its best layer on dev." * bool(has_layers and not every_layer)
    if axes["reading"].column == "test_score":
        caption += " The dotted line is the base rate."
    else:
        caption += " Shares are of each curve's own full probe, so they do not say which encoder is better."
        caption += " Curves without a clear gain show only as scores." * (not is_clear.all())
    yield Chart(
        "panels",
        "Every task",
        charts.panels_figure(shown, curve, bands=bands, **axes),
        curve.merge(shown[KEYS]),
        caption,
        click=lambda point: {"task": summary["task"][point[0]], "curve": summary["reader"][point[0]], "tab": "Curve"},
    )
    yield _summary_table(summary)


def _summary_table(summary: pd.DataFrame) -> Table:
    lines = summary.assign(
        metric=summary["metric"].map(METRICS),
        full=with_interval(summary, "full_score"),
        size=[size_in_words(line) for line in summary.to_dict("records")],
        kept=with_interval(summary, "cfs_gain", ".0%"),
    )
    columns = {"task": "Task", "reader": "Encoder", "metric": "Metric", "train_rows": "Training rows"}
    columns = {name: title for name, title in columns.items() if lines[name].nunique() > 1 or name == "task"}
    columns |= {"base_score": "Base rate", "full": "All dimensions", **both_metrics(lines, "full_")}
    columns |= {"size": "Set size", "cfs_score": "Set's score"}
    caption = (
        "Test figures with 95% intervals. A size's range comes from dev, and a better search might find a smaller set."
    )
    return Table("summary", "The condensed sets", lines, columns | {"kept": "Gain kept"}, caption, summary)


def both_metrics(lines: pd.DataFrame, prefix: str) -> dict[str, str]:
    """For scores, the column of the one of R² and Spearman that made no choice."""
    others = [metric for metric in OF_SCORES if prefix + metric in lines and lines[prefix + metric].notna().any()]
    return {prefix + each: METRICS[each] for each in others if not lines["metric"].isin([each, METRICS[each]]).all()}


def leaderboard_table(ranked: pd.DataFrame, score: str, more: dict[str, Any] | None = None) -> Table:
    """For one task. `score` names the column of the test scores."""
    lines = ranked.assign(
        reader=reader_names(ranked),
        tested=with_interval(ranked, score),
        behind=["", *with_interval(ranked, "gap", "+.3f")[1:]],
        verdict=["leader", *ranked["too_close"].iloc[1:].map({True: "too small to trust", False: "clear"})],
    )
    columns = {"rank": "Rank", "reader": "Encoder", f"dev_{score}": "Dev", "tested": "Test"}
    columns |= both_metrics(ranked, score.removesuffix("score"))
    columns |= {"behind": "Gap to the leader", "verdict": "Gap is", **(more or {})}
    caption = (
        f"The metric is {METRICS[ranked['metric'].iloc[0]]}, and the ranks come from dev. Gaps are paired on the same "
        "test rows, and widened for the number of rivals."
    )
    return Table("leaderboard", f"Leaderboard: {ranked['task'].iloc[0]}", lines, columns, caption, ranked)


def _layers(view: View) -> Blocks:
    line, summary, leaderboard = picked_line(view), shown_summary(view), with_scores(view.tables["leaderboard"])
    ranked, own = leaderboard[leaderboard["task"] == line["task"]], summary[summary["task"] == line["task"]]
    if len(ranked) > 1:
        yield Note(leader_finding(ranked))
    shades = {"accuracy": "Score", "size": "Set size"}
    sizes = view.pick("heatmap", "Show", shades, every=shades, widget="buttons") == "size"
    caption = (
        "The smallest set that keeps the retention ratio on dev." if sizes else "The probe on all dimensions, on test."
    )
    shown = [*KEYS, "status", "retention", "cfs_size"] if sizes else [*KEYS, "metric", "base_score", "full_score"]
    shown += [f"{shown[-1]}_low", f"{shown[-1]}_high"]
    if not own["encoder"].duplicated().any():
        caption += " Shades are the share of the base rate's errors that it removes." * (not sizes)
        yield Chart("layers", "Encoders", charts.layers_figure(summary, sizes=sizes), summary[shown], caption)
    else:
        scored = "full_score", f"Test {METRICS[line['metric']]}", {"base rate": line["base_score"]}
        figure = charts.by_layer_figure(own, *(("cfs_size", "Dimensions", {}) if sizes else scored))
        yield Chart("layers", f"Layers: {line['task']}", figure, own[shown], caption)
    yield leaderboard_table(ranked, "full_score")


def _over_training(view: View) -> Blocks:
    line, summary = picked_line(view), shown_summary(view)
    own = summary[summary["task"] == line["task"]]
    if len(with_steps(best := pd.concat([best_lines(each) for _, each in own.groupby("encoder", sort=False)]))):
        shades = {"score": "Score", "size": "Set size"}
        if view.pick("over_steps", "Show", shades, every=shades, widget="buttons") == "size":
            yield steps_chart(best, "cfs_size", "Dimensions", {})
        else:
            yield steps_chart(best, "full_score", f"Test {METRICS[line['metric']]}", {"base rate": line["base_score"]})


def probe_in_words(line: dict) -> str:
    size = counted(line["probe_size"], unit_of(line))
    return f"all {size}" if line["probe_size"] == line["width"] else f"the condensed set of {size}"


def _predictions(view: View) -> Blocks:
    line, summary = picked_line(view), shown_summary(view)
    others = summary[(summary["task"] == line["task"]) & (summary["reader"] != line["reader"])]
    rivals = others.sort_values("dev_full_score", ascending=False).set_index("reader").to_dict("index")
    if "predictions" in view.tables:
        yield Note(
            f"These are the answers of the probe that you can take away. It reads {probe_in_words(line)}.", "caption"
        )
    yield from prediction_blocks(view, line, rivals)


def _baselines(view: View) -> Blocks:
    line, own, colour = one_curve(view)
    if "baselines" not in own:
        yield Note("There are no baselines: the task has no signal, or none was asked for.", "hint")
        return
    yield Note(basis_finding(own["baselines"], unit_of(line)))
    axes = _axes(view, pd.Series([line["metric"]]), with_shares=has_shares(own["curve"]))
    figure = charts.baselines_figure(line, own["curve"], own["baselines"], colour=colour, **axes)
    caption = "Rotation and the untrained encoder get the same selection. Random curves are means of 5 draws."
    yield Chart("baselines", titled("Baselines", line), figure, own["baselines"], caption)


def _stability(view: View) -> Blocks:
    line, own, colour = one_curve(view)
    for left in own["removal"].itertuples() if "removal" in own else ():
        first = f"{left.k} dimensions" if left.k > 1 else "dimension"
        yield Note(
            f"Without its first {first}, {line['task']} scores {left.test_score:.3f} "
            f"({left.score_low:.3f} to {left.score_high:.3f}), against {line['full_score']:.3f} with all "
            f"and a base rate of {line['base_score']:.3f}."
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
    yield Chart("stability", titled("Stability", line), charts.stability_figure(lines, colour=colour), lines, caption)


def kept_dimensions(view: View) -> pd.DataFrame:
    """A line for each pick up to the size on screen. Only the sizes that were tried have scores."""
    line, own, _ = one_curve(view)
    sizes = own["curve"]["k"].tolist()
    usual = int(line["cfs_size"]) if line["status"] == "reached" else min(USUAL_SIZE, sizes[-1])
    picks = own["picks"][[*KEYS, "k", "dimension"]].head(view.pick("keep", "Dimensions to keep", sizes, usual))
    return picks.merge(own["curve"], "left")


def _take_away(view: View) -> Blocks:
    columns = {"k": "Pick", "dimension": "Dimension", "dev_score": "Dev score", "test_score": "Test score"}
    title = titled("The chosen dimensions", picked_line(view))
    yield Table("dimensions", title, kept_dimensions(view), columns, "Dimensions count from 0.")


FIGURES = [
    Tab("Curve", _curve),
    Tab("All curves", _panels, lambda tables: len(tables["summary"]) > 1),
    Tab("Encoders and layers", _layers, _has_rivals),
    Tab("Over training", _over_training, lambda tables: len(with_steps(tables["summary"]))),
    Tab("Predictions", _predictions, lambda tables: "probe_size" in tables["summary"]),
    Tab("Special dimensions?", _baselines),
    Tab("Where is it?", unit_map, having("units")),
    Tab("One dimension", one_unit),
    Tab("Stability", _stability),
    Tab("Take away", _take_away),
]
