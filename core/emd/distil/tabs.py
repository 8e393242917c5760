"""What a distillation shows. All of it copes with the tables of a run that is still under way."""

import pandas as pd

from core.analysis import Tables
from core.emd.distil import charts
from core.emd.distil.findings import (
    measure_name,
    model_names,
    pretrained_in_words,
    steps_in_words,
    student_finding,
    text_in_words,
    training_name,
)
from core.emd.distil.spec import MEASURE_NAMES, METHOD_NAMES, PRETRAINED
from core.emd.distil.summary import KEYS, caveats, chosen_training, lines_of, students_of, with_architectures
from core.emd.flow import tabs as flow
from core.emd.flow.charts import sankey
from core.emd.flow.findings import KIND_NAMES
from core.emd.flow.matrix_charts import distance_matrix
from core.figures.phrases import PROBING_TERMS, with_interval
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, having

METHOD = (
    "A student is cut from a fine-tuned teacher, or starts from a pretrained model. It learns from the teacher's "
    "predictions and, by BERT-EMD (Li et al. 2020), from its embeddings, hidden states and attention, with the layers "
    "matched by the earth mover's distance at every step. Under the scaled recipe a cut student's attention is not "
    "matched so: each head follows the head that it was cut from. Every taught method has the same texts, steps and "
    "seeds, and no unlabelled text or variation equals a dev or test text. Without a teacher, the same student learns "
    "from the labels of the training rows alone, mostly in fewer steps. The weights that score best on dev are kept, "
    "and scores are from the test rows. The 95% intervals cover the choice of test rows and, with several seeds, the "
    "seed of the training. Speed is measured on batches of dev texts that are already tokenized, with the models "
    "taking turns."
)
TERMS = {
    **flow.TERMS,
    "Cost attention": "After each step, the layers that were cheap to move get more weight in the flow.",
    "Architecture": "A narrow student is named by its layers, its width and its feed-forward size.",
    "Divergence": "How far a model's probabilities are from the teacher's on the test rows: the mean KL, in nats.",
    "Base rate": PROBING_TERMS["Base rate"],
}


def first_line(view: View) -> str:
    return student_finding(with_architectures(view.tables))


def cautions(view: View) -> list[str]:
    return caveats(view.tables)


def headline(tables: Tables) -> list[pd.DataFrame]:
    columns = ["method", "architecture", "seeds", "score", "score_low", "score_high", "spread", "base_rate", "kept"]
    more = ["lead", "lead_low", "lead_high", "divergence", "speed_up", "parameters"]
    texts = ["training_rows", "unlabelled_rows", "variations", "kept_out"]
    plan = [tables["plan"][texts].head(1)] if "plan" in tables else []
    return [with_architectures(tables)["summary"].filter([*columns, *more]), *plan]


def _quality(view: View) -> Blocks:
    tables = with_architectures(view.tables)
    summary, measure = tables["summary"], measure_name(tables)
    if has_speed := "speed_up" in summary:
        base_rate = summary["base_rate"].iloc[0]
        caption = f"A disc's area is the model's size, and a bar its 95% interval. The base rate is {base_rate:.2f}."
        yield Chart(
            "trade_off", "Quality against speed and size", charts.trade_off(summary, measure), summary, caption, True
        )
    caption = "Means with 95% intervals; a ring is one seed. To compare two methods, read the paired lead in the table."
    figure = charts.by_method(summary, tables["trainings"], measure)
    yield Chart("by_method", "Quality by method", figure, tables["trainings"], caption, has_speed)
    notes = [pretrained_in_words(line) for _, line in summary[summary["method"] == PRETRAINED].iterrows()]
    if "plan" in tables:
        notes = [text_in_words(tables["plan"].iloc[0]), steps_in_words(tables["trainings"]), *notes]
        yield Note(" ".join(filter(None, notes)), "caption")
    yield _models(summary, measure)


def _models(summary: pd.DataFrame, measure: str) -> Table:
    shown = summary.assign(
        method=summary["method"].map(METHOD_NAMES),
        score=with_interval(summary, "score"),
        lead=with_interval(summary.filter(like="lead") * 100, "lead", "+.1f"),
        kept=100 * summary["kept"],
        **{name: summary[name] / 1e6 for name in ("parameters", "bytes") if name in summary},
        **({"speed_up": with_interval(summary, "speed_up", ".1f")} if "speed_up" in summary else {}),
    )
    optional: dict[str, str | Column] = {
        "spread": Column("Seeds' SD", "The standard deviation between seeds."),
        "kept": Column("Kept, %", "The student's score over the teacher's.", "%.1f"),
        "lead": Column(f"Lead of {shown['method'].iloc[1]}, points", "Paired on the same rows and seeds."),
        "speed_up": Column("Speed, ×", "Over the teacher's, in batches and without the tokenizer (95% interval)."),
        "parameters": Column("Size, M", "Millions of parameters.", "%.1f"),
        "bytes": Column("MB", "The size of the weights.", "%.1f"),
        "divergence": Column("Divergence", TERMS["Divergence"]),
        **{name: name.capitalize() for name, title in MEASURE_NAMES.items() if title != measure},
    }
    columns = {name: each for name, each in optional.items() if name in summary and summary[name].notna().any()}
    line, seeds = summary.iloc[0], summary["seeds"].max()
    caption = f"{line['test_rows']:,} test rows, on which the best constant answer scores {line['base_rate']:.3f}. " + (
        f"Means of up to {seeds} seeds." if seeds > 1 else "With one seed, the intervals cover the test rows alone."
    )
    columns = {"method": "Method", "architecture": "Architecture", "score": f"Test {measure} (95%)", **columns}
    return Table("summary", "The models", shown, columns, caption, summary)


def _disagreements(view: View) -> Blocks:
    tables = view.tables
    name = training_name(chosen_training(tables["trainings"]))
    if "classes" in tables:
        classes = tables["classes"]
        names = tables["labels"]["label"] if "labels" in tables else None
        classes = classes.assign(
            label=[f"Class {each + 1}" if names is None else names[each] for each in classes["class"]]
        )
        differ, rows = classes["disagreements"].sum(), classes["rows"].sum()
        caption = (
            f"The student ({name}) and its teacher differ on {differ:,} of {rows:,} test rows, here by true class."
        )
        caption += " This result was shared without its texts and the names of its classes." * (names is None)
        yield Chart("disagreements", "Disagreements by class", charts.disagreement_bars(classes), classes, caption)
    if "disagreements" in tables:
        rows = tables["disagreements"]
        titles = {"text": "Text", "text_b": "Second text", "label": "Label", "teacher": "Teacher", "student": "Student"}
        columns = {
            each: title for each, title in {**titles, "divergence": "Divergence", "row": "Row"}.items() if each in rows
        }
        caption = f"The test rows on which the student ({name}) is furthest from its teacher come first."
        yield Table("disagreeing_rows", "Disagreements by row", rows, columns, caption)


def _pick_training(view: View, tables: Tables, table: str, name: str) -> pd.Series:
    """At first the one under way, and once all have finished the one that is best on dev."""
    trainings = {training_name(line): line for _, line in tables[table][KEYS].drop_duplicates().iterrows()}
    finished = tables.get("trainings", pd.DataFrame(columns=KEYS))
    done = {training_name(line) for _, line in finished.iterrows()}
    start = next((each for each in trainings if each not in done), None)
    if start is None:
        start = training_name(chosen_training(finished) if len(students_of(finished)) else finished.iloc[0])
    return trainings[view.pick(name, "Training shown", trainings.keys(), start if start in trainings else None)]


def _training(view: View) -> Blocks:
    training = _pick_training(view, tables := with_architectures(view.tables), "losses", "training")
    losses = lines_of(tables["losses"], training)
    caption = f"{training_name(training)}."
    caption += " The total is the prediction loss plus a multiple of the layer terms." * (losses["term"].nunique() > 2)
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
    training = _pick_training(view, tables := with_architectures(view.tables), "flows", "flow_of")
    flows = lines_of(tables["flows"], training)
    weights, steps = lines_of(tables["weights"], training), sorted(map(int, flows["step"].unique()))
    kept = lines_of(tables["trainings"], training)["kept_step"].tolist() if "trainings" in tables else []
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
        figure = sankey(lines, weights[weights["step"] == step], names=model_names(tables), title=KIND_NAMES[kind])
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
            "The mean since the step logged before; the scaled recipe divides by the variance. Bluer is closer.",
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
    Tab("Disagreements", _disagreements, lambda tables: tables.keys() & {"classes", "disagreements"}),
    Tab("Training", _training, having("losses")),
    Tab("The flow, step by step", _flow, having("losses", "flows")),
]
