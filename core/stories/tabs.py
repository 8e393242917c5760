"""What the stories analysis shows."""

from collections.abc import Iterable

import pandas as pd

from core.analysis import Tables
from core.figures.phrases import with_interval
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, having, part
from core.stories import charts, findings
from core.stories.evaluation import MEASURES, PEOPLE
from core.stories.findings import (
    TRAINED,
    ablation_lines,
    across_corpora,
    family,
    finding,
    leading_metric,
    lines_of,
    main_lines,
    metric_name,
    scores_of,
    set_names,
)
from core.stories.scorer import weakness
from core.stories.scoring import UNION
from core.stories.store import TYPED_STORY

METHOD = (
    "UNION (Guan and Huang 2020) trains an encoder to tell human stories from copies spoiled by repetition, "
    "substitution, reordering and negation, and scores a story by the chance that a person wrote it. By default the "
    "copies include harder variants than the paper's, and a further loss tells which sentences were changed. The "
    "default scorer also learns to rank each story above its copy, and counts its sentences' logits in the score. The "
    "checkpoint is chosen on held-out spoiled stories; no metric computed here sees a rating. The 95% intervals and "
    "the paired tests resample whole contexts. They cover the choice of stories, not the seed of a training."
)


def chosen_set(view: View) -> str:
    """A typed story is what its run was made for. A run that only trains has no set."""
    names = sorted(set_names(view.tables), key=lambda name: name != TYPED_STORY) or [""]
    return view.pick("set", "Set of stories", names, every=names, widget="buttons")


def first_line(view: View) -> str:
    return finding(view.tables, chosen_set(view))


def cautions(view: View) -> list[str]:
    trained = view.tables.get("trainings")
    return [] if trained is None else weakness(trained.set_index("metric")["auc"].get(UNION))


def headline(tables: Tables) -> list[pd.DataFrame]:
    shown = []
    if "trainings" in tables:
        shown.append(tables["trainings"][["metric", "encoder", "passages", "steps", "kept_step", "held_out", "auc"]])
    for name in set_names(tables):
        generators = main_lines(tables, "generators", name)
        if len(rated := main_lines(tables, "correlations", name)):
            figures = ["spearman", "spearman_low", "spearman_high", "spearman_p", "pearson", "kendall"]
            shown.append(rated[["set", "metric", "stories", *figures]])
            generators = generators[generators["metric"].isin([leading_metric(rated), PEOPLE])]
        if len(parts := ablation_lines(tables, name)):
            shown.append(parts[["set", "metric", "spearman", "difference", "difference_low", "difference_high"]])
        if rated.empty or generators["generator"].nunique() > 1:
            shown.append(generators[["set", "metric", "generator", "stories", "mean", "mean_low", "mean_high", "rank"]])
        sentences = lines_of(tables, "sentences", name)
        if len(sentences) and generators["stories"].max() == 1 and sentences["row"].nunique() == 1:
            shown.append(sentences[["text", "score_without", "rebuilt"]])
    return shown


def _named(metrics: Iterable[str]) -> dict[str, str]:
    return {metric: metric_name(metric) for metric in metrics}


def _ratings(view: View) -> Blocks:
    tables, name = view.tables, chosen_set(view)
    if (lines := main_lines(tables, "correlations", name)).empty:
        yield Note(f"The stories of {name} have no ratings.", "hint")
        return
    measures = {each: each.title() for each in MEASURES}
    measure = view.pick("measure", "Correlation", measures, findings.HEADLINE, widget="buttons")
    caption = "Lines are 95% intervals over the choice of stories. Zero is no agreement."
    yield Chart("agreement", "Agreement with people", charts.agreement_dots(lines, measure), lines, caption)
    lines = lines.sort_values(measure, ascending=False)
    yield from _one_metric(view, name, lines, measure)
    if len(errors := main_lines(tables, "by_error", name)):
        yield Note("By kind of error", "heading")
        caption = (
            "Pearson on the stories with one kind of error, named by 40% of their raters or more, together with those "
            "in which no rater found any. Hover for the counts: small groups give wide intervals."
        )
        yield Chart("by_error", "By kind of error", charts.error_grid(lines[["metric"]].merge(errors)), errors, caption)
    yield Note("Correlations", "heading")
    shown = lines.assign(
        **{each: with_interval(lines, each) for each in MEASURES}, metric=lines["metric"].map(metric_name)
    )
    columns: dict[str, str | Column] = {
        "metric": "Metric",
        "stories": "Stories",
        **{each: each.title() for each in MEASURES},
    }
    columns[f"{measure}_p"] = Column(f"p, {measure.title()}", form="%.1e")
    caption = "With 95% intervals. The p-value is against no correlation, and takes the stories as independent."
    yield Table("correlations", "Correlations", shown, columns, caption, lines)


def _one_metric(view: View, name: str, lines: pd.DataFrame, measure: str) -> Blocks:
    yield Note("One metric against another" if len(lines) > 1 else "Up close", "heading")
    metric = view.pick("metric", "Metric", _named(lines["metric"]), leading_metric(lines))
    others = sorted((each for each in lines["metric"] if each != metric), key=lambda each: family(each) == TRAINED)
    other = view.pick("against", "Against", _named(others)) if others else None
    if other and (paired := findings.paired_line(view.tables, name, metric, other, measure)) is not None:
        yield Note(findings.of_pair(paired))
    bins, drift, scores = (
        *(lines_of(view.tables, each, name) for each in ("bins", "drift")),
        scores_of(view.tables, name),
    )
    bins, points = bins[bins["metric"] == metric], None
    caption = "The stories are sorted by score and cut into fifths. A good metric's line rises."
    if "stories" in view.tables and len(scores := scores[scores["metric"] == metric]):
        points = scores.merge(lines_of(view.tables, "stories", name)[["row", "rating"]]).dropna()
        caption += " Points are shaken up and down a little."
    yield Chart(
        "scatter", "Ratings by score", charts.scatter(bins, points), bins if points is None else points, caption, True
    )
    caption = (
        "Quality drift: the stories are reweighted towards bad ones (left) and good ones (right). A flat line holds up."
    )
    yield Chart(
        "quality_drift",
        "Quality drift",
        charts.drift_curves(drift, [metric, *filter(None, [other])]),
        drift,
        caption,
        True,
    )


def _generators(view: View) -> Blocks:
    every = lines_of(view.tables, "generators", chosen_set(view))
    metrics = list(every["metric"].unique())
    usual = PEOPLE if PEOPLE in metrics else leading_metric(every)
    lines = every[every["metric"] == view.pick("rank_by", "Rank by", _named(metrics), usual)]
    yield Chart(
        "generators",
        "Generators",
        charts.generator_dots(lines),
        lines,
        "Lines are 95% intervals over the choice of contexts.",
    )
    columns: dict[str, str | Column] = {
        "rank": "Rank",
        "generator": "Generator",
        "stories": "Stories",
        "shown": "Mean (95% interval)",
    }
    columns["p_next"] = Column("p, against the next", "A bootstrap test, paired where the two had the same contexts.")
    yield Table("ranking", "Their ranking", lines.assign(shown=with_interval(lines, "mean")), columns, download=every)
    if len(metrics) > 1 and every["generator"].nunique() > 1:
        yield Note("Do the metrics agree on the order?", "heading")
        ranks = every.pivot(index="metric", columns="generator", values="rank").loc[metrics]
        order = list(dict.fromkeys([*lines["generator"], *ranks.columns]))
        # The columns go by number, since a generator may have any name.
        ranks = ranks[order].astype("Int64").set_axis([f"rank_{at}" for at in range(len(order))], axis=1)
        titles = {"name": "Metric"} | dict(zip(ranks.columns, order, strict=True))
        yield Table(
            "ranks",
            "Ranks by each metric",
            ranks.assign(name=ranks.index.map(metric_name)),
            titles,
            "1 is best.",
            every,
        )


def _stories(view: View) -> Blocks:
    tables, name = view.tables, chosen_set(view)
    if (scores := scores_of(tables, name)).empty:
        return
    metrics = sorted(scores["metric"].unique(), key=lambda metric: not metric.startswith(UNION))
    shown = wide = scores.pivot(index="row", columns="metric", values="score")[metrics].reset_index()
    columns = {"row": "Row"}
    if "stories" in tables:
        wide = lines_of(tables, "stories", name).merge(wide, how="left")
        shown = wide.assign(whole=wide["context"] + " " + wide["story"])
        columns |= {"generator": "Generator"} if wide["generator"].any() else {}
        columns |= {"whole": "Story"} | ({"rating": "Rating"} if wide["rating"].notna().any() else {})
    yield Note("Scores", "heading")
    yield Table("scores", "Scores", shown, columns | _named(metrics), "Higher is better for each.", wide)
    yield Note("Click a header to sort, and double-click a story to read it whole.", "hint")


def _training(view: View) -> Blocks:
    tables = view.tables
    metrics = list(tables["curves"]["metric"].unique())
    done = tables["trainings"].set_index("metric") if "trainings" in tables else pd.DataFrame()
    start = next((each for each in metrics if each not in done.index), metrics[0])
    metric = view.pick(
        "scorer", "Scorer", _named(metrics), start, every=[m for m in metrics if m not in findings.ablated(tables)]
    )
    if metric in done.index:
        line = done.loc[metric]
        yield Note(
            f"{line['encoder']} saw {line['examples']:,} examples in {line['steps']:,} steps, drawn from "
            f"{line['passages']:,} passages of {line['corpora']}. The weights of step {line['kept_step']:,} were "
            f"kept, with an AUC of {line['auc']:.3f} on {line['held_out']:,} held-out pairs."
        )
    own = part(tables, metric=metric)
    caption = "AUC is the chance that a held-out human story scores above a spoiled one. Its best point is kept."
    yield Chart("training", "The training", charts.training_curves(own["curves"]), own["curves"], caption)
    if "detection" in own:
        lines = own["detection"].rename(columns={"low": "caught_low", "high": "caught_high"})
        columns = {"technique": "Spoiled by", "pairs": "Pairs", "shown": "Original scores higher (95% interval)"}
        caption = "Held-out stories, each beside a copy that one technique alone spoiled. Chance is 50%."
        yield Table(
            "detection",
            "What it detects",
            lines.assign(shown=with_interval(lines, "caught", ".0%")),
            columns,
            caption,
            lines,
        )
    if metric == UNION and "blend" in tables:
        blend = tables["blend"].iloc[0]
        yield Note(
            f"With perplexity, the score is sigmoid({blend['union']:.2f} × UNION's logit {blend['perplexity']:+.2f} × "
            f"log perplexity {blend['bias']:+.2f}). Its AUC is {blend['auc']:.3f} on the pairs that it was fitted on.",
            "caption",
        )
    yield from _comparisons(tables, chosen_set(view))


def _comparisons(tables: Tables, name: str) -> Blocks:
    found = (ablation_lines(tables, each) for each in sorted(set_names(tables), key=lambda each: each != name))
    if (lines := next((each for each in found if len(each)), None)) is not None:
        yield Note("What each part is worth", "heading")
        basis = tables["trainings"].query("is_ablation").iloc[0]
        caption = (
            f"{basis['encoder']} on {basis['examples']:,} examples, tested on {lines['set'].iloc[0]}. Each scorer saw "
            "as many examples. The paired 95% intervals cover the choice of stories and not the seed, which can move "
            "a short training as much as any part."
        )
        yield Chart("ablations", "What each part is worth", charts.ablation_dots(lines), lines, caption)
        shown = lines.assign(
            name=lines["metric"].str.partition(":")[2],
            shown=with_interval(lines, "spearman"),
            change=with_interval(lines, "difference", "+.3f"),
        )
        columns = {"name": "Scorer", "shown": "Spearman", "change": "Less the whole method", "p_value": "p"}
        yield Table("ablation_table", "Ablations", shown, columns, download=lines)
    if len(lines := across_corpora(tables)):
        yield Note("From one corpus to another", "heading")
        columns = {
            "name": "Scorer",
            "set": "Tested on",
            "shown": "Spearman (95% interval)",
            "corpora": "Trained on",
            "encoder": "Encoder",
            "examples": "Examples",
        }
        yield Table(
            "across_corpora",
            "From one corpus to another",
            lines.assign(name=lines["metric"].map(metric_name), shown=with_interval(lines, "spearman")),
            columns,
            download=lines,
        )


def _is_training(tables: Tables) -> bool:
    return "curves" in tables and set(tables["curves"]["metric"]) > set(tables.get("trainings", {}).get("metric", ()))


# Two tabs hold marked-up text, which the page alone draws.
FIGURES = [
    Tab("Training under way", _training, _is_training),
    Tab("Against ratings", _ratings, having("correlations")),
    Tab(
        "Generators", _generators, lambda tables: "generators" in tables and (tables["generators"]["stories"] > 1).any()
    ),
    Tab("Sentence by sentence", lambda view: iter(()), having("generators"), reported=False),
    Tab("Stories", _stories, having("generators")),
    Tab("Training", _training, lambda tables: "curves" in tables and not _is_training(tables)),
    Tab("Spoiled copies", lambda view: iter(()), lambda tables: tables.keys() & {"spoiled", "curves"}, reported=False),
]
