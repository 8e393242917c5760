"""What a distillation shows. All of it copes with the tables of a run that is still under way."""

import pandas as pd

from core.analysis import Tables
from core.emd.distil.spec import MEASURE_NAMES, METHOD_NAMES, TEACHER
from core.emd.distil.summary import KEYS, chosen_training, lines_of
from core.figures import flow, released
from core.figures.distil import charts
from core.figures.distil.findings import measure_name, model_names, student_finding, training_name
from core.figures.flow.findings import KIND_NAMES
from core.figures.flow.flows import sankey
from core.figures.flow.matrices import distance_matrix
from core.figures.phrases import PROBING_TERMS, with_interval
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, having

METHOD = (
    "A student learns from a fine-tuned teacher's predictions and, by BERT-EMD (Li et al. 2020), from its embeddings, "
    "hidden states and raw attention scores, with the layers matched by the earth mover's distance at every step. "
    "Every method has the same rows, steps and seeds. The weights that score best on dev are kept, and scores are from "
    "the test rows. The 95% intervals cover the choice of test rows and, with several seeds, the seed. Speed is "
    "measured on dev texts in float32, with the models taking turns."
)
TERMS = {
    **flow.TERMS,
    "Cost attention": "After each step, the layers that were cheap to move get more weight in the flow.",
    "Beta": "The weight of the losses on layers, beside that on the teacher's predictions.",
    "Base rate": PROBING_TERMS["Base rate"],
}


def first_line(view: View) -> str:
    return student_finding(view.tables)


def headline(tables: Tables) -> list[pd.DataFrame]:
    columns = ["method", "layers", "seeds", "score", "score_low", "score_high", "spread", "base_rate", "kept"]
    return [tables["summary"].filter([*columns, "lead", "lead_low", "lead_high", "speed_up", "parameters"])]


def _quality(view: View) -> Blocks:
    tables, summary, measure = view.tables, view.tables["summary"], measure_name(view.tables)
    if has_speed := "speed_up" in summary:
        caption = "A disc's area is the number of parameters. Dashes are the other methods. Bars are 95% intervals."
        yield Chart(
            "trade_off", "Quality against speed and size", charts.trade_off(summary, measure), summary, caption, True
        )
    caption = "Means with 95% intervals; a ring is one seed. To compare two methods, read the paired lead in the table."
    figure = charts.by_method(summary, tables["trainings"], measure)
    yield Chart("by_method", "Quality by method", figure, tables["trainings"], caption, has_speed)
    shown = summary.assign(
        method=summary["method"].map(METHOD_NAMES),
        score=with_interval(summary, "score"),
        lead=with_interval(summary.filter(like="lead") * 100, "lead", "+.1f"),
        kept=100 * summary["kept"],
        parameters=summary["parameters"] / 1e6,
    )
    optional: dict[str, str | Column] = {
        "spread": Column("Seeds' SD", "The standard deviation between seeds."),
        "kept": Column("Kept, %", "The student's score over the teacher's.", "%.1f"),
        "lead": Column(f"Lead of {shown['method'].iloc[1]}, points", "Paired on the same rows and seeds."),
        **{name: name.capitalize() for name, title in MEASURE_NAMES.items() if title != measure},
        "speed_up": Column("Speed, ×", "Texts a second, over the teacher's, on the machine that trained it.", "%.1f"),
        "parameters": Column("Size, M", "Millions of parameters.", "%.1f"),
    }
    columns = {name: each for name, each in optional.items() if name in summary and summary[name].notna().any()}
    line, seeds = summary.iloc[0], summary["seeds"].max()
    caption = f"{line['test_rows']:,} test rows, on which the best constant answer scores {line['base_rate']:.3f}. " + (
        f"Means of up to {seeds} seeds." if seeds > 1 else "With one seed, the intervals cover the test rows alone."
    )
    columns = {"method": "Method", "layers": "Layers", "score": f"Test {measure} (95%)", **columns}
    yield Table("summary", "The models", shown, columns, caption, summary)


def _pick_training(view: View) -> pd.Series:
    """At first the one under way, and once all have finished the one that is best on dev."""
    trainings = {training_name(line): line for _, line in view.tables["losses"][KEYS].drop_duplicates().iterrows()}
    finished = view.tables.get("trainings", pd.DataFrame(columns=KEYS))
    done = {training_name(line) for _, line in finished.iterrows()}
    start = next((name for name in trainings if name not in done), None)
    if start is None:
        start = training_name(chosen_training(finished) if (finished["method"] != TEACHER).any() else finished.iloc[0])
    return trainings[view.pick("training", "Training shown", trainings.keys(), start)]


def _training(view: View) -> Blocks:
    tables, training = view.tables, _pick_training(view)
    losses = lines_of(tables["losses"], training)
    caption = f"{training_name(training)}."
    caption += " The total is the prediction loss plus beta times the three layer terms." * (
        losses["term"].nunique() > 2
    )
    yield Chart("losses", "Losses", charts.loss_curves(losses), losses, caption, True)
    if "dev" in tables:
        teacher = tables["summary"]["dev_score"].iloc[0] if "summary" in tables else None
        caption = "Means over the seeds. Each training keeps the weights of its best point."
        yield Chart(
            "dev",
            "Dev quality in training",
            charts.dev_curves(tables["dev"], measure_name(tables), teacher),
            tables["dev"],
            caption,
            True,
        )


def _flow(view: View) -> Blocks:
    if (flows := lines_of(view.tables["flows"], training := _pick_training(view))).empty:
        yield Note("This training compares no layers, so it has no flow.", "hint")
        return
    weights, steps = lines_of(view.tables["weights"], training), sorted(map(int, flows["step"].unique()))
    kept = lines_of(view.tables["trainings"], training)["kept_step"].tolist() if "trainings" in view.tables else []
    help = "It starts at the step whose weights were kept, or else at the latest."
    step = view.pick(
        "step",
        "Step",
        steps,
        next((int(each) for each in kept if each in steps), steps[-1]),
        help=help,
        widget="player",
    )
    kinds = dict(list(flows[flows["step"] == step].groupby("kind", sort=False)))
    for kind, lines in kinds.items():
        figure = sankey(lines, weights[weights["step"] == step], names=model_names(view.tables), title=KIND_NAMES[kind])
        yield Chart(
            f"flow_{kind}",
            "The flow",
            figure,
            flows[flows["kind"] == kind],
            f"{training_name(training)}, step {step}.",
            True,
        )
    for kind, lines in kinds.items():
        figure = distance_matrix(lines, title=f"{KIND_NAMES[kind]}: squared error")
        yield Chart(
            f"distance_{kind}",
            "Distances",
            figure,
            lines,
            "The mean since the step logged before. Bluer is closer.",
            True,
        )
    for model in "teacher", "student":
        lines = weights[weights["model"] == model]
        yield Chart(
            f"{model}_weights", f"The {model}'s layer weights", charts.weight_bands(weights, model), lines, half=True
        )
    yield Note(
        "Cost attention gives more weight to the layers that are cheap to move. Layer 1 is at the bottom.", "caption"
    )


FIGURES = [
    Tab("Quality", _quality, lambda tables: len(tables.get("summary", ())) > 1),
    Tab("Training", _training, having("losses")),
    Tab("The flow, step by step", _flow, having("losses", "flows")),
]
finding, gallery, main_figure = released.of_tables("distil")
__all__ = released.NAMES
