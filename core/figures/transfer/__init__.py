"""What the transfer analysis shows."""

import pandas as pd

from core.analysis import Tables
from core.figures import density
from core.figures.phrases import with_interval
from core.figures.theme import short_encoders, told_apart
from core.figures.transfer.advice import (
    advice_figure,
    advice_finding,
    form_of,
    part_of,
    potential_figure,
    usual_encoder,
)
from core.figures.transfer.checked import (
    agreement_finding,
    for_encoder,
    gains_figure,
    gains_finding,
    metrics_table,
    tried_figure,
)
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View
from core.transfer.methods import ALL_ENCODERS, DEFAULT_METHOD, METHODS, PUBLISHED_METHOD

METHOD = (
    "Each source is scored for each target without training the encoder. The advice is a consensus of LogME (You et "
    "al. 2021), shared words and the source's size. Information transfer, weight similarity and set overlap, from "
    "“Measuring Density and Similarity of Task Relevant Information in Neural Representations”, are computed beside "
    "it. These scores are predictions. Where they are checked, a model is pre-trained on each source, fine-tuned on "
    "the target and compared with no pre-training over several seeds; the best source is chosen on dev and reported "
    "on test, and each method's ranking is scored beside a random order. Intervals are 95% ones."
)
TERMS = {
    **density.TERMS,
    "Source and target": "The task to pre-train on, and the task that you care about.",
    "Standard score": "How many standard deviations a source lies above the mean source of that target.",
    "LogME": "How well a small layer that was fitted to the source explains the target's labels.",
}
_METRICS = {
    "reciprocal_rank": Column("Reciprocal rank", "One over the predicted rank of the truly best source.", "%.2f"),
    "precision_at_5": Column(
        "Precision@5", "The share of the predicted top five that is in the true top five.", "%.2f"
    ),
    "ndcg_at_5": Column("NDCG@5", "A source's gain is its score above the worst source's.", "%.2f"),
    **{
        f"regret_at_{k}": Column(
            f"Regret@{k}", f"Per cent lost by trying only the top {k}. The best may be no transfer.", "%.2f"
        )
        for k in (1, 3, 5)
    },
}
_SET_ENDS = {"reached": "", "not_reached": ", cut short of the retention ratio", "no_signal": ", and no signal"}


def chosen(view: View) -> tuple[str, str, str]:
    """The target, the method and the encoder."""
    potential = view.tables["potential"]
    scored = potential[potential["method"] == "cosine"].groupby("target", sort=False)["score"].count()
    target = view.pick("target", "Advice for", told_apart(scored.index, 32), scored.idxmax(), every=scored.index)
    titles = {name: each.title + " (default)" * (name == DEFAULT_METHOD) for name, each in METHODS.items()}
    method, own = view.pick("method", "Method", titles, DEFAULT_METHOD), potential[potential["target"] == target]
    encoders = short_encoders(own["encoder"][own["method"] == method])
    return target, method, view.pick("encoder", "Encoder", encoders, usual_encoder(own, method))


def first_line(view: View) -> str:
    target, method, encoder = chosen(view)
    part = part_of(view.tables["potential"], encoder, method)
    predicted = advice_finding(part[part["target"] == target], view.tables["sets"])
    return f"{predicted} {gains_finding(view.tables, target)}".strip()


def cautions(view: View) -> list[str]:
    target, sets, found = chosen(view)[0], view.tables["sets"], []
    if not gains_finding(view.tables, target):
        found.append("Only real training tells whether any source helps.")
    if (shared := view.tables.get("shared_texts")) is not None:
        shared = shared[shared["target"] == target]
        found += [
            f"{line.source} trains on texts of {line.rows:,} of the target's rows ({line.held_out_rows:,} in dev or "
            "test), which may flatter it."
            for line in shared.nlargest(1 if len(shared) > 2 else 2, "rows").itertuples()
        ]
        if len(shared) > 2:
            found.append(f"So do {len(shared) - 1} more sources: see the warnings at the foot of the page.")
    if ((sets["role"] == "target") & (sets["task"] == target) & (sets["status"] == "no_signal")).any():
        found.append(f"A probe finds no clear signal in {target}, so scores that rest on its labels are mostly noise.")
    return found


def headline(tables: Tables) -> list[pd.DataFrame]:
    advice = pd.concat(
        part_of(own, usual_encoder(own), DEFAULT_METHOD).sort_values("rank")
        for _, own in tables["potential"].groupby("target", sort=False)
    )
    shown = [advice[["target", "source", "method", "score", "score_low", "score_high", "rank", "tier"]]]
    if "gains" in tables:
        shown.append(tables["gains"][["target", "source", "score", "gain", "gain_low", "gain_high", "effect"]])
    if "metrics" in tables:
        shown.append(tables["agreement"][["target", "spearman", "p_value", "predictable"]])
        shown.append(metrics_table(tables["metrics"], tables["metrics"]["encoder"].iloc[0]))
    return shown


def _predicted(view: View) -> Blocks:
    """A heatmap of one column says less than the ranked list, and then comes second."""
    parts = [_heatmap(view), _advice(view)]
    for part in parts if view.tables["potential"]["target"].nunique() > 1 else parts[::-1]:
        yield from part


def _advice(view: View) -> Blocks:
    target, method, encoder = chosen(view)
    part = part_of(view.tables["potential"], encoder, method)
    advice = part[part["target"] == target]
    yield Note(f"Sources for {target}", "heading")
    caption = "With 95% intervals over the target's rows. Sources in one grey band are too close to rank."
    yield Chart(
        "advice", "Sources, as predicted", advice_figure(advice, view.task_colours(advice["source"])), advice, caption
    )
    shown = advice.sort_values("rank")
    shown = shown.assign(shown=with_interval(shown, "score", form_of(method)))
    columns = {"rank": "Rank", "source": "Source", "shown": f"{METHODS[method].title} (95% interval)", "tier": "Band"}
    yield Table("ranking", "The predicted ranking", shown, columns, download=advice)
    for note, lines in advice[advice["note"] != ""].groupby("note"):
        yield Note(str(note), "caption", f"n/a for {', '.join(lines['source'])}.")


def _heatmap(view: View) -> Blocks:
    target, method, encoder = chosen(view)
    figure, sources, targets = potential_figure(part := part_of(view.tables["potential"], encoder, method))
    yield Chart(
        "potential",
        "Predicted transfer",
        figure,
        part,
        f"{METHODS[method].meaning} Shades compare sources within a column. Related tasks stand together.",
        click=lambda cell: {"source": sources[cell[0]], "target": targets[cell[1]]},
    )
    if source := view.pick("source", "Source", ["", *part["source"][part["target"] == target]], widget="none"):
        yield from _cell(view.tables, source, target, encoder)
    else:
        yield Note("Click a cell for its details, and for the advice on its target.", "hint")


def _a_real_encoder(potential: pd.DataFrame, target: str, encoder: str) -> str:
    return potential["encoder"][potential["target"] == target].iloc[0] if encoder == ALL_ENCODERS else encoder


def _cell(tables: Tables, source: str, target: str, encoder: str) -> Blocks:
    pair = tables["potential"][(tables["potential"]["source"] == source) & (tables["potential"]["target"] == target)]
    pooled, encoder = pair[pair["encoder"] == ALL_ENCODERS], _a_real_encoder(pair, target, encoder)
    yield Note(f"on {encoder}", lead=f"{source} → {target}")
    sets = tables["sets"].set_index(["role", "task", "encoder"])
    keys = {"source": ("source", source, encoder), "target": ("target", target, encoder)}
    if all(key in sets.index for key in keys.values()):
        lines = {role: sets.loc[key] for role, key in keys.items()}
        for role, line in lines.items():
            size = f"The {role}'s set has {line['cfs_size']} dimensions{_SET_ENDS[line['status']]}."
            yield Note(", ".join(line["dimensions"].split()), "caption", size)
        common = [
            each for each in lines["source"]["dimensions"].split() if each in lines["target"]["dimensions"].split()
        ]
        yield Note(
            f"They share {len(common)}{': ' * bool(common)}{', '.join(common)}. On dev, the target scores "
            f"{lines['target']['dev_full_accuracy']:.3f} with all dimensions, at a base rate of "
            f"{lines['target']['dev_base_rate']:.3f}."
        )
    pair = pd.concat([pooled, pair[pair["encoder"] == encoder]])
    scores = [with_interval(pair.iloc[[row]], "score", form_of(name))[0] for row, name in enumerate(pair["method"])]
    shown = pair.assign(title=for_encoder(pair, encoder)["method"], shown=scores)
    columns = {"title": "Method", "shown": "Score (95% interval)", "rank": "Rank", "note": "Note"}
    yield Table("cell", "One pair", shown, columns, download=pair)


def _checked(view: View) -> Blocks:
    (target, method, encoder), tables = chosen(view), view.tables
    if "gains" not in tables or target not in set(tables["gains"]["target"]):
        yield Note(f"The advice for {target} has not been checked.", "hint")
        return
    gains, trainings = (tables[name][tables[name]["target"] == target] for name in ("gains", "trainings"))
    agreement = tables["agreement"].set_index("target")
    caption = f"Means with 95% intervals over the seeds. {agreement_finding(agreement.loc[target], gains)}"
    yield Chart("gains", "Sources, in real training", gains_figure(gains, trainings), gains, caption)
    if "metrics" not in tables:
        return
    encoder, scored = _a_real_encoder(tables["potential"], target, encoder), list(tables["metrics"]["target"].unique())
    scopes = {"This target": [target], "All targets": scored}
    scopes["Targets whose seeds agree"] = [name for name in scored if agreement["predictable"].fillna(False)[name]]
    scopes = {name: targets for name, targets in scopes.items() if targets and set(targets) <= set(scored)}
    scope = view.pick("scope", "Score the methods on", scopes.keys(), every=list(scopes)[:2], widget="buttons")
    metrics = tables["metrics"][tables["metrics"]["target"].isin(scopes[scope])]
    caption = "Lower regret is better. A method counts as chance on a target where it does not apply."
    columns: dict[str, str | Column] = {"method": "Method", **_METRICS, "targets": "Targets"}
    yield Table("metrics", "How well each method predicted", metrics_table(metrics, encoder), columns, caption, metrics)
    if len(tried := for_encoder(tables["tried"][tables["tried"]["target"] == target], encoder)):
        figure = tried_figure(tried, [METHODS[method].title, METHODS[PUBLISHED_METHOD].title])
        yield Chart("tried", "The best gain so far", figure, tried, "Click a method in the legend to add it.")


FIGURES = [Tab("Predicted", _predicted), Tab("Real training", _checked)]
