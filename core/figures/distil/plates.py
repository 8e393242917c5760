"""The main figures of a distillation."""

import plotly.graph_objects as go

from core.analysis import Tables
from core.emd.distil.summary import chosen_training, lines_of
from core.figures.distil.curves import dev_curves, loss_curves
from core.figures.distil.quality import by_method, trade_off
from core.figures.distil.words import measure_name, model_names, training_name
from core.figures.flow.sankey import sankey
from core.figures.flow.words import KIND_NAMES
from core.figures.shapes import Plate

METHOD = (
    "A student learns from a fine-tuned teacher's predictions and, by BERT-EMD (Li et al. 2020), from its embeddings, "
    "hidden states and raw attention scores, with the layers matched by the earth mover's distance at every step. "
    "Every method has the same rows, steps and seeds. The weights that score best on dev are kept, and scores are from "
    "the test rows. The 95% intervals cover the choice of test rows and, with several seeds, the seed. Speed is "
    "measured on dev texts in float32, with the models taking turns."
)
TRADE_OFF = "A disc's area is the number of parameters. Dashes are the other methods. Bars are 95% intervals."
BY_METHOD = "Means with 95% intervals; a ring is one seed. To compare two methods, read the paired lead in the table."
LOSSES = "The total is the prediction loss plus beta times the three layer terms."
DEV = "Means over the seeds. Each training keeps the weights of its best point."


def main_figure(tables: Tables) -> go.Figure:
    return by_method(tables["summary"], tables["trainings"], measure_name(tables))


def gallery(tables: Tables) -> list[Plate]:
    summary, measure = tables["summary"], measure_name(tables)
    plates = [Plate("Quality by method", main_figure(tables), BY_METHOD)]
    if "speed_up" in summary:
        plates.insert(0, Plate("Quality against speed and size", trade_off(summary, measure), TRADE_OFF))
    if (chosen := chosen_training(tables["trainings"])) is None:
        return plates
    name = training_name(chosen)
    plates += [
        Plate("Dev quality in training", dev_curves(tables["dev"], measure, summary["dev_score"].iloc[0]), DEV),
        Plate(f"Losses of {name}", loss_curves(lines_of(tables["losses"], chosen)), LOSSES),
    ]
    if "flow" in tables:
        weights = lines_of(tables["weights"], chosen)
        for kind, lines in tables["flow"].groupby("kind", sort=False):
            figure = sankey(lines, weights[weights["step"] == chosen["kept_step"]], names=model_names(tables))
            plates.append(Plate(f"Flow of {KIND_NAMES[kind].lower()}: {name}", figure, "At the step that was kept."))
    return plates
