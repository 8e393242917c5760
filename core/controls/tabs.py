"""What the controls analysis shows."""

import pandas as pd

from core.analysis import Tables
from core.controls import charts as layers
from core.controls import findings
from core.controls import probe_charts as probes
from core.controls.findings import CRITERION_NAMES, best_layer
from core.controls.spec import CONTROL_NAMES
from core.controls.summary import CRITERIA, with_compression
from core.controls.synthetic import stored_decompositions
from core.figures.phrases import PROBING_TERMS, with_interval
from core.figures.theme import short_encoders, told_apart
from core.figures.view import Blocks, Chart, Column, Note, Number, Tab, Table, View, having, part

METHOD = (
    "Each probe is trained on the real task, on a control task with random labels (Hewitt and Liang 2019), and on a "
    "control function with random vectors (Pimentel et al. 2020). Selectivity is the gap in accuracy to the control "
    "task, and information gain the gap in cross-entropy to the control function (Zhu and Rudzicz 2020). The labels' "
    "entropy less the probe's loss is a lower bound on the mutual information, and needs no control. Description "
    "length is the online code of Voita and Titov (2020). Probes are fitted on train, picked on dev, and reported on "
    "test with 95% intervals."
)
TERMS = {
    **PROBING_TERMS,
    "Control task": "The same vectors with random labels. What a probe scores there, it has learned by heart.",
    "Control function": "The same labels with vectors that are random, or that know no context.",
    "Loss": "Cross-entropy: how many bits a label still costs once the probe has seen the vector.",
    "H(T)": "The labels' entropy: their cost in bits without any vector.",
    "I(T; R)": "The mutual information of labels and vectors: the bits that the best possible probe would save.",
    "The four criteria": "Selectivity and t_ent are the gaps in accuracy and in loss to the control task. f_acc "
    "and information gain are those to the control function.",
}
_COLUMNS = {
    "accuracy": Column("Accuracy", "On test."),
    "cross_entropy": Column("Loss", "Cross-entropy on test, in bits."),
    "selectivity": Column("Selectivity", "Accuracy on the real task, less that on the control task."),
    "t_ent": Column("t_ent", "The control task's cross-entropy less the real task's, in bits."),
    "f_acc": Column("f_acc", "Accuracy on the real vectors, less that on the control function."),
    "information_gain": Column("Information gain", "The control function's cross-entropy less the real one, in bits."),
    "mi_bound": Column("Lower bound", "H(T) less the loss, in bits. The mutual information is at least this."),
    "accuracy_gap": Column("Accuracy gap", "The real accuracy less this control's, on test."),
    "entropy_gap": Column("Loss gap", "This control's cross-entropy less the real one, on test, in bits."),
    "spearman": Column("Spearman", "Over the probes, on test."),
    "description_length": Column("Description length", "Bits to send the training labels by the online code."),
    "flattered": Column(
        "Flattered", "Part of the information gain is only the control doing worse than the label frequencies."
    ),
    "compression": Column(
        "Compression", "The length of a code from the labels' frequencies over the description length.", "%.2f"
    ),
    "uniform_compression": Column(
        "Over uniform", "The same for the paper's uniform code. Skewed labels raise it with no signal at all.", "%.2f"
    ),
}
_COLOUR_BY = {
    "kind": "Kind",
    "width": "Width or rank",
    "weight_decay": "Weight decay",
    "learning_rate": "Learning rate",
    "steps": "Training steps",
    "dropout": "Dropout",
    "train_size": "Training size",
    "seed": "Seed",
}
_MOST_COLOURS = 12


def _one_layer(view: View) -> Tables:
    """The lines of the picked task, encoder and layer."""
    lines = view.derived(_probes_of_layers)
    tasks = told_apart(lines["task"].unique(), 36)
    lines = lines[lines["task"] == (task := view.pick("task", "Task shown", tasks, every=tasks))]
    encoders = short_encoders(lines["encoder"])
    lines = lines[lines["encoder"] == (encoder := view.pick("encoder", "Encoder shown", encoders, every=encoders))]
    help = "It starts at the layer with the lowest loss on dev."
    layer = view.pick("layer", "Layer shown", lines["layer"].unique().tolist(), best_layer(lines), help=help)
    return view.derived(_part_of, task, encoder, layer)


def _part_of(tables: Tables, task: str, encoder: str, layer: int) -> Tables:
    return part(tables, task=task, encoder=encoder, layer=layer)


def _probes_of_layers(tables: Tables) -> pd.DataFrame:
    return tables["criteria"].merge(tables["layers"][["task", "encoder", "layer"]])


def first_line(view: View) -> str:
    if (lines := view.tables.get("layers")) is None:
        return "No probe has finished."
    one, encoder, layer = _one_layer(view), view.chosen["encoder"], view.chosen["layer"]
    names_layer = bool(layer or lines["layer"].nunique() > 1)
    return findings.layer_finding(one, short_encoders(lines["encoder"])[encoder] + f" at layer {layer}" * names_layer)


def cautions(view: View) -> list[str]:
    if "layers" not in view.tables:
        return []
    line, kind = (one := _one_layer(view))["layers"].iloc[0], findings.label_type(one)
    diverged = (
        f"{line['diverged']:,} of {line['probes']:,} probes diverged. They are marked under All probes, and left out "
        "of the figures, the picks and the correlations."
    )
    return [*filter(None, [findings.CAUTIONS.get(kind), diverged * bool(line["diverged"])])]


def _measure(one: Tables) -> str:
    return {"scores": "R²", "multilabel": "Balanced accuracy"}.get(findings.label_type(one), "Accuracy")


def headline(tables: Tables) -> list[pd.DataFrame]:
    if "picks" not in tables:
        return []
    keys = [key for key in ("task", "encoder", "layer") if tables["layers"][key].nunique() > 1]
    figures = ["accuracy", "cross_entropy", "selectivity", "information_gain", "mi_bound"]
    layers = tables["layers"].filter([*keys, "base_rate", "label_entropy", *figures, "description_length"])
    return [layers, tables["picks"][[*keys, "criterion", "probe", *figures]]]


def _with_intervals(data: pd.DataFrame, *names: str) -> tuple[pd.DataFrame, dict[str, Column]]:
    """Add each figure as text with its 95% interval. The titles of those columns come second."""
    texts = {f"{n}_text": with_interval(data, n, ",.0f" if n == "description_length" else ".3f") for n in names}
    return data.assign(**texts), {f"{name}_text": _COLUMNS[name] for name in names}


def _real_and_control(view: View) -> Blocks:
    if "picks" not in (one := _one_layer(view)):
        return
    about, sound = one["tasks"].iloc[0], one["criteria"].query("not diverged").set_index("probe")
    names = [*one["picks"]["probe"], *sound.sort_values("dev_cross_entropy").index]
    name = view.pick(
        "probe", "Probe", names, help="The first has the lowest loss on dev. The criteria's picks come next."
    )
    fits, probe = one["fits"][one["fits"]["probe"] == name], sound.loc[name]
    figure = probes.real_beside_controls(
        fits, base_rate=about["base_rate"], label_entropy=about["label_entropy"], measure=_measure(one)
    )
    caption = (
        f"The probe {name}, trained anew for each bar. Whiskers are 95% intervals over {about['test_rows']:,} test "
    )
    caption += "words, resampled by sentence." if about["task_kind"] == "word" else "rows."
    yield Chart("real_and_control", "Real and control", figure, fits, caption)
    for column, unit in ("selectivity", ""), ("information_gain", " bits"), ("mi_bound", " bits"):
        if pd.isna(probe[column]):
            continue
        interval = f"{probe[f'{column}_low']:.3f} to {probe[f'{column}_high']:.3f}"
        yield Number(_COLUMNS[column].title, f"{probe[column]:.3f}{unit}", interval, _COLUMNS[column].help)
    task, function = (CONTROL_NAMES[about[kind]].lower() for kind in ("control_task", "control_function"))
    yield Note(
        f"Selectivity is the gap to the control “{task}”, and information gain the gap to “{function}”.", "caption"
    )
    if probe["flattered"]:
        yield Note(findings.on_flattery(probe), "warning")
    shown, gaps = _with_intervals(fits.assign(name=fits["control"].map(CONTROL_NAMES)), "accuracy_gap", "entropy_gap")
    columns: dict[str, str | Column] = {"name": "Fitted to", **gaps}
    for measure, title in ("accuracy", "R²" if _measure(one) == "R²" else "acc."), ("cross_entropy", "loss"):
        columns |= {f"{split}_{measure}": f"{split.capitalize()} {title}" for split in ("train", "dev", "test")}
    caption = "Losses are in bits. Where step 0 is kept, training never beat the label frequencies on dev."
    yield Table("fits", "The probe and its controls", shown, columns | {"kept_step": "Step kept"}, caption, fits)
    yield Note(f"Which controls mean something for {about['task']}", "heading")
    for control in one["controls"].sort_values("meaningful", ascending=False, kind="stable").itertuples():
        role = "" if control.trained else " (not run)"
        if not control.meaningful:
            role = " (does not apply)"
        elif control.in_criteria:
            role = f" (behind {'selectivity' if control.replaces == 'labels' else 'information gain'})"
        yield Note(control.note, lead=f"{CONTROL_NAMES[control.control]}{role}.")


def _which_probe(view: View) -> Blocks:
    if "picks" not in (one := _one_layer(view)):
        return
    lines, picks = one["criteria"], one["picks"]
    choices = {n: title for n, title in _COLOUR_BY.items() if n == "kind" or 1 < lines[n].nunique() <= _MOST_COLOURS}
    figure = probes.selectivity_against_gain(lines, picks, view.pick("colour", "Colour by", choices))
    caption = "Each point is a probe. Picks are made on dev and drawn on test, so a pick need not lie at the edge."
    yield Chart("selectivity_and_gain", "Which probe", figure, lines, caption)
    if flattered := int(lines["flattered"].sum()):
        yield Note(
            f"Information gain is flattered for {flattered:,} of {len(lines):,} probes: their control does worse than "
            f"the label frequencies, by up to {lines['control_excess'].max():.2f} bits, and that counts as gain. "
            "The lower bound needs no control and is free of this.",
            "warning",
        )
    yield Note("What each criterion picks", "heading")
    yield Note(findings.on_picks(picks))
    named = picks.assign(name=picks["criterion"].map(CRITERION_NAMES))
    shown, figures = _with_intervals(named, "accuracy", "selectivity", "information_gain", "mi_bound", "t_ent", "f_acc")
    flag = {"flattered": _COLUMNS["flattered"]} if picks["flattered"].any() else {}
    caption = (
        "Chosen on dev, reported on test, with 95% intervals. Selectivity and t_ent are the gaps in accuracy and in "
        "loss to the control task; f_acc and information gain are those to the control function."
    )
    yield Table(
        "picks",
        "What each criterion picks",
        shown,
        {"name": "Picked by", "probe": "Its pick", **flag, **figures},
        caption,
        picks,
    )
    yield Note("Do the criteria rank the probes alike?", "heading")
    yield Note(findings.on_agreement(agreement := one.get("agreement")))
    if agreement is not None:
        first = agreement.iloc[0]
        caption = (
            f"{first['probes']:,} probes from {first['runs']:,} training runs; {first['diverged']:,} diverged and are "
            "left out. Intervals resample whole runs. All four criteria contain the real probe's score, which makes "
            "them agree wherever the controls vary little."
        )
        yield Chart("spearman", "Do the criteria agree?", probes.correlations(agreement), agreement, caption)
        pairs = [findings.pair_name(line.first, line.second) for line in agreement.itertuples()]
        shown, figures = _with_intervals(agreement.assign(pair=pairs), "spearman")
        yield Table("agreement", "Their correlations", shown, {"pair": "Criteria", **figures}, download=agreement)


def _capacity(view: View) -> Blocks:
    if "picks" not in (one := _one_layer(view)):
        return
    about = one["tasks"].iloc[0]
    lines = probes.with_memorising(one["criteria"], one["fits"], about["control_task"])
    caption = (
        "Lines join each shape's best probe on dev; faint points are the others. The last panel is the control task's "
        "accuracy on its training rows at the last step: how much a probe of this size can learn by heart."
    )
    yield Chart(
        "capacity",
        "Capacity",
        probes.against_capacity(lines, base_rate=about["base_rate"], measure=_measure(one)),
        lines,
        caption,
    )


def _layers(view: View) -> Blocks:
    lines = with_compression(part(view.tables, task=_one_layer(view)["layers"]["task"].iloc[0])["layers"])
    if len(lines) == 1:
        yield Note("This run has one layer. To compare, pick more encoders, or set Layers to all.", "hint")
    caption = "Each layer's best probe on dev, with 95% intervals. Higher is better, except for description length."
    yield Chart("by_layer", "Layer by layer", layers.by_layer(lines), lines, caption)
    named = lines.assign(model=lines["encoder"].map(short_encoders(lines["encoder"])))
    shown, figures = _with_intervals(named, *lines.filter(["accuracy", "mi_bound", "description_length"]))
    figures |= {
        name: _COLUMNS[name]
        for name in lines.filter(["compression", "uniform_compression", "information_gain", "flattered"])
    }
    yield Table(
        "layers",
        "The layers",
        shown,
        {"model": "Encoder", "layer": "Layer", **figures, "probe": "Probe"},
        download=lines,
    )


def _loss(view: View) -> Blocks:
    yield Note(
        "A probe's loss is H(T) − I(T; R) + KL: the labels' entropy, less what the vectors say about them, plus the "
        "probe's own error. On real data the last two cannot be told apart, so what a probe recovers is a lower bound "
        "on I(T; R)."
    )
    lines = view.tables["layers"].dropna(subset="mi_bound")
    caption = "Each bar is H(T) on test, split by the best probe on dev."
    yield Chart("entropy", "The labels' entropy", layers.entropy_split(lines), lines, caption)


def _known_truth(view: View) -> Blocks:
    yield Note(
        "This is not your task, but a synthetic one with 2 bits a label, for which every term of the loss is known. "
        "A linear probe can read one bit; the other is an XOR and needs hidden units."
    )
    lines = stored_decompositions()
    noises, widths, rows = (lines[column].unique().tolist() for column in ("noise", "width", "train_rows"))
    noise = view.pick(
        "noise",
        "Label noise",
        noises,
        0.2,
        help="The chance that a label is replaced by a random one.",
        widget="slider",
    )
    width = view.pick("width", "Capacity", {n: f"{n} units" if n else "linear" for n in widths}, 16, widget="slider")
    size = view.pick("rows", "Training rows", rows, 1000, widget="slider")
    stops = view.toggle(
        "stopping", "Stop early on dev", help="Without it, large probes overfit, and so do their controls."
    )
    lines = lines[(lines["width"] == width) & (lines["train_rows"] == size) & (lines["early_stopping"] == stops)]
    terms = (line := lines[lines["noise"] == noise]).iloc[0]
    yield Number("True I(T; R)", f"{terms['mutual_information']:.3f}")
    yield Number("KL of the probe", f"{terms['kl']:.3f}")
    yield Number("Error of t_ent", f"{terms['t_ent_error']:+.3f}", help="The control task's KL less the probe's.")
    error = terms["information_gain_error"]
    yield Number("Error of information gain", f"{error:+.3f}", help="The control function's KL less the probe's.")
    caption = "Each bar is a loss. A criterion is a control's bar less the real one: I(T; R), if the KL terms cancel."
    yield Chart("exact_losses", "Exact losses", layers.exact_losses(terms), line, caption)
    yield Chart(
        "estimates",
        "Estimates",
        layers.estimates_against_noise(lines, noise),
        lines,
        "The three estimates at every noise.",
    )


def _all_probes(view: View) -> Blocks:
    lines = _one_layer(view)["criteria"].sort_values(["diverged", "dev_cross_entropy"])
    figures = {name: _COLUMNS[name] for name in ("accuracy", "cross_entropy", *CRITERIA, "mi_bound", "flattered")}
    caption = "Test figures, in order of the loss on dev. The download adds the intervals and the dev figures."
    yield Table(
        "criteria",
        "All probes",
        lines,
        {"probe": "Probe", **figures, "diverged": "Diverged", "parameters": "Parameters"},
        caption,
    )


FIGURES = [
    Tab("Real and control", _real_and_control, having("picks")),
    Tab("Which probe", _which_probe, having("picks")),
    Tab("Capacity", _capacity, having("picks")),
    Tab("Layers", _layers, having("picks")),
    Tab("The loss", _loss, lambda tables: "picks" in tables and tables["picks"]["mi_bound"].notna().any()),
    Tab("A known truth", _known_truth, having("picks"), reported=False),
    Tab("All probes", _all_probes, having("layers")),
]
