"""What the transfer analysis shows."""

import pandas as pd

from core.analysis import Tables
from core.density import tabs as density
from core.figures.phrases import listed, with_interval
from core.figures.theme import escape, short_encoders, told_apart
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, having
from core.transfer import advice, checked
from core.transfer import method_charts as scores
from core.transfer.advice import SHARED_MARK, form_of, part_of, usual_encoder, usual_method
from core.transfer.checked import checked_targets, gains_finding, in_points, judged
from core.transfer.evaluation import ACCURACY, LOG_LOSS
from core.transfer.methods import ALL_ENCODERS, METHODS, PUBLISHED_METHODS, TUNED_GAIN
from core.transfer.results import OWN_RESULTS
from core.transfer.spec import LSTM, NO_TRANSFER

METHOD = (
    "Where the tasks have texts, a small encoder is tuned on each source. A source's tuned gain is LogME (You et al. "
    "2021) of the target's labels on that encoder, less LogME on the untouched one. Quick methods read frozen vectors: "
    "information transfer, weight similarity and set overlap, from “Measuring Density and Similarity of Task Relevant "
    "Information in Neural Representations”, and a consensus of others. These scores are predictions. Where they are "
    "checked, a model is pre-trained on each source, fine-tuned on the target and compared with no pre-training on the "
    "same rows. The best source is chosen on dev and reported on test. A source helps if its gain is significant after "
    "Holm's correction for the number of sources, and it beats the base rate. Intervals are 95% ones."
)
TERMS = {
    **density.TERMS,
    "Source and target": "The task to pre-train on, and the task that you care about.",
    "LogME": "How well a linear model on some features explains the target's labels, as log evidence for each row.",
    "Tuned gain": "How much LogME rises when the encoder is first tuned on the source. Zero is no source.",
    "Standard score": "How many standard deviations a source lies above the mean source of that target.",
    "Draw": "One sample of the target's training rows. Every source is trained on the same draws.",
}
_METRICS = {
    "spearman": Column("Spearman", "The correlation of the predicted ranks with the true ones.", "%.2f"),
    "reciprocal_rank": Column("Reciprocal rank", "One over the predicted rank of the truly best source.", "%.2f"),
    "precision_at_5": Column(
        "Precision@5", "The share of the predicted top five that is in the true top five.", "%.2f"
    ),
    "ndcg_at_5": Column("NDCG@5", "A source's gain is its score above the worst source's.", "%.2f"),
    **{
        f"regret_at_{k}": Column(
            f"Regret@{k}", f"Per cent of accuracy lost by trying the top {k} and keeping the best on dev.", "%.2f"
        )
        for k in (1, 3, 5)
    },
}
_SET_ENDS = {"reached": "", "not_reached": ", cut short of the retention ratio", "no_signal": ", and no signal"}


def _usual_target(tables: Tables) -> str:
    """The target with the most to show: a checked one, and of those the one with the surest gain."""
    if "gains" in tables and len(
        gains := tables["gains"][tables["gains"]["target"].isin(tables["potential"]["target"])]
    ):
        return gains.sort_values("gain_low", ascending=False, kind="stable")["target"].iloc[0]
    return tables["potential"].groupby("target", sort=False)["score"].count().idxmax()


def chosen(view: View) -> tuple[str, str, str]:
    """The target, the method and the encoder."""
    if view.chosen.keys() >= {"target", "method", "encoder"}:
        return view.chosen["target"], view.chosen["method"], view.chosen["encoder"]
    potential = view.tables["potential"]
    targets = potential["target"].unique()
    target = view.pick("target", "Advice for", told_apart(targets, 32), view.derived(_usual_target), every=targets)
    own = potential[potential["target"] == target]
    usual, offered = usual_method(own), set(own["method"])
    titles = {name: each.title + " (default)" * (name == usual) for name, each in METHODS.items() if name in offered}
    method = view.pick("method", "Method", titles, usual)
    encoders = short_encoders(own["encoder"][own["method"] == method])
    return target, method, view.pick("encoder", "Encoder", encoders, usual_encoder(own, method))


def first_line(view: View) -> str:
    target, method, encoder = chosen(view)
    part = part_of(view.tables["potential"], encoder, method)
    predicted = advice.advice_finding(part[part["target"] == target], view.tables.get("sets"))
    # What training showed outranks what was predicted.
    return f"{view.derived(gains_finding, target)} {predicted}".strip()


def _checked_on(view: View, target: str) -> str:
    """The model in words. A result of the first release names it in its spec alone."""
    agreement, check = view.tables["agreement"].set_index("target"), getattr(view.spec, "check", None)
    if "checked_on" in agreement:
        name = agreement["checked_on"][target]
    else:
        name = (check.model.name if check.model else LSTM) if check else OWN_RESULTS
    return "the published LSTM" if name == LSTM else short_encoders([name])[name]


def _untried(tables: Tables, target: str) -> list[str]:
    """The sources of a checked target that a search did not reach, or that the user's results lack."""
    if target not in checked_targets(tables):
        return []
    named, tried = (tables[name]["source"][tables[name]["target"] == target] for name in ("potential", "gains"))
    return list(named[~named.isin([*tried, NO_TRANSFER])].unique())


def cautions(view: View) -> list[str]:
    (target, method, encoder), tables = chosen(view), view.tables
    found = [f"The prediction is for {short_encoders([encoder])[encoder]}."] * (method == TUNED_GAIN)
    if target not in checked_targets(tables):
        found.append("It has not been checked: only real training tells whether any source helps.")
    elif (model := _checked_on(view, target)) == OWN_RESULTS:
        found.append("The advice was checked on your own results.")
    else:
        found = [] if model == short_encoders([encoder])[encoder] else found
        found.append(f"The advice was checked on {model}, and another model may rank the sources differently.")
    if untried := _untried(tables, target):
        found.append(f"The verdict leaves out {listed(untried)}, for which there is no result.")
    if (shared := tables.get("shared_texts")) is not None and len(shared := shared[shared["target"] == target]):
        is_left_out = method == TUNED_GAIN and shared["left_out"].all()
        effect = "Those rows are left out of the source." if is_left_out else "That may flatter a source."
        counts = [f"{line.source} ({line.rows:,} rows)" for line in shared.nlargest(len(shared), "rows").itertuples()]
        found.append(f"{target} shares texts with {listed(counts, 3)}. {effect}")
    sets = tables["sets"].query("role == 'target' and status == 'no_signal'") if "sets" in tables else {"task": []}
    if method != TUNED_GAIN and target in set(sets["task"]):
        found.append(f"A probe finds no clear signal in {target}, so scores that rest on its labels are mostly noise.")
    return found


def headline(tables: Tables) -> list[pd.DataFrame]:
    ranked = pd.concat(
        advice.with_no_source(part_of(own, usual_encoder(own, usual_method(own)), usual_method(own)))
        for _, own in tables["potential"].groupby("target", sort=False)
    )
    shown = [ranked[["target", "source", "method", "score", "score_low", "score_high", "rank", "tier"]]]
    own = judged(tables, checked_targets(tables))
    if "gains" in own:
        shown.append(own["gains"][["target", "source", "score", "gain", "gain_low", "gain_high", "loss", "effect"]])
        shown.append(own["agreement"][["target", "checked_on", "measure", "spearman", "p_value", "predictable"]])
    if "metrics" in own:
        measure = next(iter(_measures(own["metrics"])))
        shown.append(
            scores.metrics_table(own, _frozen_encoders(own["metrics"])[0], None, measure).assign(truth=measure)
        )
    return shown


def _measures(metrics: pd.DataFrame) -> dict[str, str]:
    """What the truth can be ranked by, with the default first."""
    has_loss = set(metrics["target"][metrics["measure"] == LOG_LOSS]) == set(metrics["target"])
    return {LOG_LOSS: "Log-loss", ACCURACY: "Accuracy"} if has_loss else {ACCURACY: "Accuracy"}


def _frozen_encoders(table: pd.DataFrame) -> list[str]:
    """Where no quick method ran, there is one empty name."""
    names = table["encoder"][(table["method"] != TUNED_GAIN) & (table["encoder"] != ALL_ENCODERS)]
    return list(names.unique()) or [""]


def _frozen_encoder(table: pd.DataFrame, encoder: str) -> str:
    return encoder if encoder in (names := _frozen_encoders(table)) else names[0]


def _shared_pairs(tables: Tables) -> set[tuple[str, str]]:
    return set(tables["shared_texts"].set_index(["source", "target"]).index) if "shared_texts" in tables else set()


def _predicted(view: View) -> Blocks:
    """A heatmap of one column says less than the ranked list, and then comes second."""
    parts = [_heatmap(view), _advice(view)]
    for part in parts if view.tables["potential"]["target"].nunique() > 1 else parts[::-1]:
        yield from part


def _advice(view: View) -> Blocks:
    target, method, encoder = chosen(view)
    part = part_of(view.tables["potential"], encoder, method)
    own = part[part["target"] == target]
    yield Note(f"Sources for {target}", "heading")
    caption = "With 95% intervals over the target's rows. Sources in one grey band are too close to rank."
    figure = advice.advice_figure(own, view.task_colours(own["source"][own["source"] != NO_TRANSFER]))
    yield Chart("advice", "Sources, as predicted", figure, own, caption)
    shown = advice.with_no_source(own)
    shown = shown.assign(shown=with_interval(shown, "score", form_of(method)))
    columns = {"rank": "Rank", "source": "Source", "shown": f"{METHODS[method].title} (95% interval)", "tier": "Band"}
    yield Table("ranking", "The predicted ranking", shown, columns, download=own)
    for note, lines in shown[shown["note"] != ""].groupby("note"):
        yield Note(f"n/a for {', '.join(lines['source'])}. {note}", "caption")


def _heatmap(view: View) -> Blocks:
    (target, method, encoder), shared = chosen(view), _shared_pairs(view.tables)
    part = part_of(view.tables["potential"], encoder, method)
    figure, sources, targets = advice.potential_figure(part, shared)
    caption = METHODS[method].meaning + " Shades compare sources within a column." * (method != TUNED_GAIN)
    yield Chart(
        "potential",
        "Predicted transfer",
        figure,
        part,
        f"{caption} Related tasks stand together." + f" {SHARED_MARK} marks pairs that share texts." * bool(shared),
        click=lambda cell: {"source": sources[cell[0]], "target": targets[cell[1]]},
    )
    own = part["source"][(part["target"] == target) & (part["source"] != NO_TRANSFER)]
    if source := view.pick("source", "Source", ["", *own], widget="none"):
        yield from _cell(view.tables, source, target, encoder)
    else:
        yield Note("Click a cell for its details, and for the advice on its target.", "hint")


def _cell(tables: Tables, source: str, target: str, encoder: str) -> Blocks:
    pair = tables["potential"][(tables["potential"]["source"] == source) & (tables["potential"]["target"] == target)]
    encoder = _frozen_encoder(pair, encoder)
    yield Note(f"with the quick methods on {encoder}" * bool(encoder), lead=f"{source} → {target}")
    sets = tables["sets"].set_index(["role", "task", "encoder"]) if "sets" in tables else pd.DataFrame()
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
    titled = scores.for_encoder(pair, encoder)
    pair = pair.loc[titled.index]
    values = [with_interval(pair.iloc[[row]], "score", form_of(name))[0] for row, name in enumerate(pair["method"])]
    columns = {"title": "Method", "shown": "Score (95% interval)", "rank": "Rank", "note": "Note"}
    yield Table("cell", "One pair", pair.assign(title=titled["method"], shown=values), columns, download=pair)


def _checked(view: View) -> Blocks:
    target = chosen(view)[0]
    if target in checked_targets(view.tables):
        yield from _gains(view, target)
    else:
        yield Note(f"The advice for {target} has not been checked.", "hint")
    if len(targets := checked_targets(view.tables)) > 1:
        yield from _gains_heatmap(view.tables, judged(view.tables, targets, with_methods=False)["gains"])


def _gains(view: View, target: str) -> Blocks:
    own = judged(view.tables, [target], with_methods=False)
    gains, scale = own["gains"], 100 if in_points(own["gains"]) else 1
    over = "the trainings and the test rows" if gains["covers_test_rows"].any() else "the runs, and not the test rows"
    caption = (
        f"Checked on {_checked_on(view, target)}. The 95% intervals cover {over}. The colours also allow for the "
        f"number of sources. {checked.agreement_finding(own['agreement'].iloc[0], gains)}"
    )
    yield Chart("gains", "Sources, in real training", checked.gains_figure(gains, own["trainings"]), gains, caption)
    ends = {end: scale * gains[end] for end in ("gain", "gain_low", "gain_high")}
    shown = gains.assign(
        source=gains["source"].replace({NO_TRANSFER: advice.NO_SOURCE}),
        shown=with_interval(gains.assign(**ends), "gain", "+.1f" if scale > 1 else "+.3f"),
        verdict=[checked.EFFECTS.get(effect, (effect.capitalize(),))[0] for effect in gains["effect"]],
    ).sort_values("gain", ascending=False)
    shown.loc[shown["effect"] == "", "shown"] = "–"
    columns: dict[str, str | Column] = {"source": "Source", "verdict": "Verdict"}
    columns |= {"shown": f"Gain{' in points' * (scale > 1)} (95% interval)", "score": "Test" if scale > 1 else "Score"}
    more = {"loss": "Log-loss", "dev_score": "Dev", "p_value": "p (Holm)", "runs": "Trainings"}
    columns |= {name: title for name, title in more.items() if gains[name].notna().any()}
    has_dropped = bool(getattr(view.spec, "minutes", None)) and gains["runs"].nunique() > 1
    caption = "The search dropped the sources with fewer trainings early." * has_dropped
    yield Table("verdicts", "The verdicts", shown, columns, caption, gains)


def _gains_heatmap(tables: Tables, gains: pd.DataFrame) -> Blocks:
    if (gains := gains[gains["source"] != NO_TRANSFER])["gain"].isna().all():
        return
    scale, form = (100, "+.1f") if gains.dropna(subset="score")["dev_score"].notna().all() else (1, "+.3f")
    texts = [
        "n/a" if pd.isna(line.gain) else format(scale * line.gain, form) + "*" * (line.effect in ("helps", "hurts"))
        for line in gains.itertuples()
    ]
    hovers = [
        f"<b>{escape(line.source)} → {escape(line.target)}</b><br>{checked.EFFECTS.get(line.effect, (line.effect,))[0]}"
        for line in gains.itertuples()
    ]
    lines = gains.assign(shade=scale * gains["gain"], text=texts, hover=hovers)
    title, shared = f"Real gain{' in points' * (scale > 1)}", _shared_pairs(tables)
    figure, _, targets = advice.pairs_figure(lines, title, shared, least_end=0.03 * scale)
    caption = "* marks a source that helps or hurts." + f" {SHARED_MARK} marks pairs that share texts." * bool(shared)
    yield Note("Every checked target", "heading")
    yield Chart("real_gains", "Real gains", figure, gains, caption, click=lambda cell: {"target": targets[cell[1]]})


def _against_real(view: View, gains: pd.DataFrame) -> Blocks:
    _, method, encoder = chosen(view)
    if (pairs := scores.against_real(part_of(view.tables["potential"], encoder, method), gains)).empty:
        return
    targets, scale = (
        list(pairs["target"].unique()),
        100 if gains.dropna(subset="score")["dev_score"].notna().all() else 1,
    )
    caption = "Each point is a source, in the colour of its target. A filled one clearly helps or hurts."
    if method == TUNED_GAIN:
        caption += f" The signs agree for {((pairs['predicted'] > 0) == (pairs['gain'] > 0)).sum()} of {len(pairs)}."
    figure = scores.against_real_figure(pairs, view.task_colours(targets), scale)
    title = "Predicted against real gain"
    yield Chart("against_real", title, figure, pairs, caption, click=lambda point: {"target": targets[point[0]]})


def _scored(view: View) -> Blocks:
    (target, method, encoder), own = chosen(view), judged(view.tables, checked_targets(view.tables))
    yield from _against_real(view, own["gains"])
    if "metrics" not in own:
        return
    encoder, scored = _frozen_encoder(own["metrics"], encoder), list(own["metrics"]["target"].unique())
    agrees = own["agreement"].set_index("target")["predictable"].fillna(False)
    scopes = {
        "All targets": scored,
        "This target": [target],
        "Targets whose seeds agree": [*filter(agrees.get, scored)],
    }
    scopes = {name: targets for name, targets in scopes.items() if targets and set(targets) <= set(scored)}
    yield Note("How well each method predicted", "heading")
    targets = scopes[
        view.pick("scope", "Score the methods on", scopes.keys(), every=list(scopes)[:2], widget="buttons")
    ]
    metrics = own["metrics"][own["metrics"]["target"].isin(targets)]
    measure = view.pick("measure", "Rank the truth by", _measures(metrics), widget="buttons")
    caption = "Lower regret is better. A method counts as chance on a target where it does not apply."
    if not all(in_points(own["gains"][own["gains"]["target"] == each]) for each in targets):
        caption += " Your own results have no dev score, so their regret picks by the score itself, which flatters it."
    columns: dict[str, str | Column] = {"method": "Method", **_METRICS, "targets": "Targets"}
    table = scores.metrics_table(own, encoder, targets, measure)
    yield Table("metrics", "How well each method predicted", table, columns, caption, metrics)
    if metrics["method"].isin(PUBLISHED_METHODS).any():
        table = scores.published_table(own, _frozen_encoders(metrics), targets, measure)
        columns = {"encoder": "Encoder", "method": "Method"} | {name: _METRICS[name] for name in table.columns[2:]}
        yield Table("published", "The paper's two methods", table, columns, "The paper's Table 2, for these tasks.")
    if len(tried := scores.for_encoder(own["tried"][own["tried"]["target"] == target], encoder)):
        scale = 100 if in_points(own["gains"][own["gains"]["target"] == target]) else 1
        figure = scores.tried_figure(tried, [METHODS[name].title for name in (method, *PUBLISHED_METHODS)], scale)
        caption = "Of the sources tried, the best on dev is kept. " * (scale > 1)
        yield Note(f"The best gain so far for {target}", "heading")
        yield Chart("tried", "The best gain so far", figure, tried, caption + "Click a method in the legend to add it.")


FIGURES = [
    Tab("Predicted", _predicted),
    Tab("Real training", _checked),
    Tab("Predicted against real", _scored, having("gains")),
]
