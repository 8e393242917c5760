"""The tabs of a distillation's page and report. All of them can be drawn while the run is still under way."""

import pandas as pd

from core.analysis import Tables
from core.emd import tables as flow_tables
from core.emd.distil import charts
from core.emd.distil.findings import (
    metric_name,
    model_names,
    pretrained_in_words,
    student_finding,
    training_name,
    training_text_in_words,
)
from core.emd.distil.spec import METHOD_NAMES, METRIC_NAMES, PRETRAINED
from core.emd.distil.summary import KEYS, chosen_training, rows_of_training, students_of
from core.emd.matrix_charts import distance_matrix
from core.emd.ribbon_chart import sankey
from core.figures.phrases import PROBING_TERMS, with_interval
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, having

METHOD = (
    "A student is pruned from a fine-tuned teacher, or starts from a pretrained model. It learns from the teacher's "
    "predictions and, by BERT-EMD (Li et al. 2020), from its embeddings, hidden states and attention, with the layers "
    "matched by the earth mover's distance at every step. Under the scaled recipe a pruned student's attention is not "
    "matched in that way: each head follows the head that it was pruned from. All methods that use the teacher have "
    "the same texts, steps and seeds, and unlabelled or augmented texts that give away a dev or test text are left "
    "out. The baselines learn from the labels of the training rows alone, and the table gives every model's steps. "
    "Checkpoints are chosen on the validation set, and scores are from the test rows. The 95% intervals cover the "
    "choice of test rows and, with several seeds, the seed of the training. Speed is measured on batches of dev texts "
    "that are already tokenised, with the models taking turns."
)
TERMS = {
    **flow_tables.TERMS,
    "Cost attention": "After each step, the layers that were cheap to move get more weight in the flow.",
    "Architecture": "A student that is pruned in width is named by its layers, hidden size and feed-forward size.",
    "Divergence": "How far a model's probabilities are from the teacher's on the test rows: the mean KL, in nats.",
    "Base rate": PROBING_TERMS["Base rate"],
}


def first_line(view: View) -> str:
    """Return the finding."""
    return student_finding(view.tables)


def headline(tables: Tables) -> list[pd.DataFrame]:
    """Return the tables that the command prints."""
    scores = ["method", "architecture", "seeds", "score", "score_low", "score_high", "spread", "base_rate", "kept"]
    comparisons = ["lead", "lead_low", "lead_high", "divergence", "speed_up", "parameters"]
    printed = [tables["summary"].filter([*scores, *comparisons])]
    if "plan" in tables:
        printed.append(tables["plan"][["training_rows", "unlabelled_rows", "variations", "kept_out"]].head(1))
    return printed


def _quality(view: View) -> Blocks:
    tables = view.tables
    summary, metric = tables["summary"], metric_name(tables)
    was_timed = "speed_up" in summary
    if was_timed:
        base_rate = summary["base_rate"].iloc[0]
        caption = f"A disc's area is the model's size, and a bar its 95% interval. The base rate is {base_rate:.2f}."
        figure = charts.trade_off(summary, metric)
        yield Chart("trade_off", "Quality against speed and size", figure, summary, caption, half=True)
    caption = "Means with 95% intervals; a ring is one seed. To compare two methods, read the difference in the table."
    figure = charts.by_method(summary, tables["trainings"], metric)
    yield Chart("by_method", "Quality by method", figure, tables["trainings"], caption, half=was_timed)
    if "plan" in tables:
        pretrained = [pretrained_in_words(row) for _, row in summary[summary["method"] == PRETRAINED].iterrows()]
        yield Note(" ".join([training_text_in_words(tables["plan"].iloc[0]), *pretrained]), "caption")
    yield _table_of_models(summary, tables["trainings"], metric)


def _table_of_models(summary: pd.DataFrame, trainings: pd.DataFrame, metric: str) -> Table:
    if "steps" in trainings:  # a ready teacher and the quantised one have none
        summary = summary.merge(trainings.groupby(["architecture", "method"], as_index=False)["steps"].max(), "left")
    shown = summary.assign(
        method=summary["method"].map(METHOD_NAMES),
        score=with_interval(summary, "score"),
        lead=with_interval(summary.filter(like="lead") * 100, "lead", "+.1f"),
        kept=100 * summary["kept"],
        parameters=summary["parameters"] / 1e6,
        bytes=summary["bytes"] / 1e6,
    )
    if "speed_up" in summary:
        shown["speed_up"] = with_interval(summary, "speed_up", ".1f")
    difference = f"The score of {shown['method'].iloc[1]} minus this row's, paired on the same test rows and seeds."
    optional: dict[str, str | Column] = {
        "spread": Column("Seeds' SD", "The standard deviation between seeds."),
        "kept": Column("Retained, %", "The model's score over the teacher's.", "%.1f"),
        "lead": Column("Difference, points", difference),
        "speed_up": Column("Speed, ×", "Over the teacher's, in batches and without the tokenizer (95% interval)."),
        "parameters": Column("Size, M", "Millions of parameters.", "%.1f"),
        "bytes": Column("MB", "The size of the weights.", "%.1f"),
        "steps": Column("Steps", "The number of training steps.", "%.0f"),
        "divergence": Column("Divergence", TERMS["Divergence"]),
        **{name: name.capitalize() for name, title in METRIC_NAMES.items() if title != metric},
    }
    columns: dict[str, str | Column] = {
        "method": "Method",
        "architecture": "Architecture",
        "score": f"Test {metric} (95%)",
        **{name: column for name, column in optional.items() if name in summary and summary[name].notna().any()},
    }
    teacher, seeds = summary.iloc[0], summary["seeds"].max()
    caption = (
        f"{teacher['test_rows']:,} test rows, on which the best constant answer scores {teacher['base_rate']:.3f}."
    )
    if seeds > 1:
        caption += f" Means of up to {seeds} seeds."
    else:
        caption += " With one seed, the intervals cover the test rows alone, and describe these trained models."
    return Table("summary", "The models", shown, columns, caption, summary)


def _disagreements(view: View) -> Blocks:
    tables = view.tables
    name = training_name(chosen_training(tables["trainings"]))
    if "classes" in tables:
        classes = tables["classes"]
        differ, rows = classes["disagreements"].sum(), classes["rows"].sum()
        caption = f"The student ({name}) and its teacher differ on {differ:,} of {rows:,} test rows, by true class."
        if "labels" in tables:
            classes = classes.assign(label=classes["class"].map(tables["labels"]["label"]))
        else:
            classes = classes.assign(label=[f"Class {number + 1}" for number in classes["class"]])
            caption += " This result was shared without its texts and the names of its classes."
        yield Chart("disagreements", "Disagreements by class", charts.disagreement_bars(classes), classes, caption)
    if "disagreements" in tables:
        titles = {
            "text": "Text",
            "text_b": "Second text",
            "label": "Label",
            "teacher": "Teacher",
            "student": "Student",
            "divergence": "Divergence",
            "row": "Row",
        }
        columns = {column: title for column, title in titles.items() if column in tables["disagreements"]}
        caption = f"The test rows on which the student ({name}) is furthest from its teacher come first."
        yield Table("disagreeing_rows", "Disagreements by row", tables["disagreements"], columns, caption)


def _pick_training(view: View, table: str, control: str) -> pd.Series:
    """Offer the trainings in a table. The default is one that is under way, or else the best on the validation set."""
    trainings = {training_name(row): row for _, row in view.tables[table][KEYS].drop_duplicates().iterrows()}
    finished = view.tables.get("trainings", pd.DataFrame(columns=KEYS))
    finished_names = {training_name(row) for _, row in finished.iterrows()}
    default = next((name for name in trainings if name not in finished_names), None)
    if default is None:
        default = training_name(chosen_training(finished) if len(students_of(finished)) else finished.iloc[0])
    return trainings[view.pick(control, "Training shown", trainings.keys(), default if default in trainings else None)]


def _training(view: View) -> Blocks:
    tables, training = view.tables, _pick_training(view, "losses", "training")
    losses, caption = rows_of_training(tables["losses"], training), f"{training_name(training)}."
    if losses["term"].nunique() > 2:
        caption += " The total is the prediction loss plus a multiple of the layer terms."
    yield Chart("losses", "Losses", charts.loss_curves(losses), losses, caption, half=True)
    if "dev" in tables:
        teacher_score = tables["summary"]["dev_score"].iloc[0] if "summary" in tables else None
        figure = charts.dev_curves(tables["dev"], metric_name(tables), teacher_score)
        caption = "Means over the seeds. Each training ends with the weights of its best point."
        yield Chart("dev", "Validation score in training", figure, tables["dev"], caption, half=True)


def _flow(view: View) -> Blocks:
    tables, training = view.tables, _pick_training(view, "flows", "flow_of")
    flows, weights = rows_of_training(tables["flows"], training), rows_of_training(tables["weights"], training)
    steps = sorted(map(int, flows["step"].unique()))
    best = rows_of_training(tables["trainings"], training)["kept_step"].tolist() if "trainings" in tables else []
    default = next((int(step) for step in best if step in steps), steps[-1])
    help = "It starts at the checkpoint that was chosen on the validation set, or else at the latest step."
    step = view.pick("step", "Step", steps, default, help=help, widget="player")
    kinds = dict(list(flows[flows["step"] == step].groupby("kind", sort=False)))
    for kind, rows in kinds.items():
        title, caption = flow_tables.KIND_NAMES[kind], f"{training_name(training)}, step {step}."
        figure = sankey(rows, weights[weights["step"] == step], names=model_names(tables), title=title)
        yield Chart(f"flow_{kind}", "The flow", figure, flows[flows["kind"] == kind], caption, half=True)
    for kind, rows in kinds.items():
        figure = distance_matrix(rows, title=f"{flow_tables.KIND_NAMES[kind]}: squared error")
        caption = "The mean since the step logged before; the scaled recipe divides by the variance. Bluer is closer."
        yield Chart(f"distance_{kind}", "Distances", figure, rows, caption, half=True)
    for model in "teacher", "student":
        figure, rows = charts.weight_bands(weights, model), weights[weights["model"] == model]
        yield Chart(f"{model}_weights", f"The {model}'s layer weights", figure, rows, half=True)
    yield Note(
        "Cost attention gives more weight to the layers that are cheap to move. Layer 1 is at the bottom.", "caption"
    )


FIGURES = [
    Tab("Quality", _quality, lambda tables: len(tables.get("summary", ())) > 1),
    Tab("Disagreements", _disagreements, lambda tables: tables.keys() & {"classes", "disagreements"}),
    Tab("Training", _training, having("losses")),
    Tab("The flow, step by step", _flow, having("losses", "flows")),
]
