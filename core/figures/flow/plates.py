"""The main figures of a layer flow."""

import plotly.graph_objects as go

from core.analysis import Tables
from core.figures.flow.costs import cost_bars
from core.figures.flow.matrices import distance_matrix
from core.figures.flow.sankey import sankey
from core.figures.flow.words import KIND_NAMES, leading_task, lines_of, model_names
from core.figures.shapes import Plate

METHOD = (
    "Every layer of the teacher is compared with every layer of the student on a task's test texts, in hidden states "
    "and in attention. The flow is the cheapest way to move the teacher's layer weights onto the student's over those "
    "distances, and its mean cost is the earth mover's distance (EMD), as in BERT-EMD (Li et al. 2020). The default "
    "distances are 1 − linear CKA and 1 − the correlation of attention scores, which do not depend on a layer's scale; "
    "the published preset uses squared errors. No model is trained. The 95% intervals cover the choice of test texts."
)


def main_figure(tables: Tables) -> go.Figure:
    task = leading_task(tables)
    weights = tables["weights"][tables["weights"]["task"] == task]
    figure = sankey(lines_of(tables["flow"], task, "hidden"), weights, names=model_names(tables))
    return figure.update_yaxes(range=[1.1, -0.1])


def gallery(tables: Tables) -> list[Plate]:
    plates = []
    for task in dict.fromkeys([leading_task(tables), *tables["flow"]["task"]]):
        weights = tables["weights"][tables["weights"]["task"] == task]
        for kind, name in KIND_NAMES.items():
            if len(lines := lines_of(tables["flow"], task, kind)):
                place = f"{name.lower()} on {task}"
                plates += [
                    Plate(
                        f"Flow of {place}",
                        sankey(lines, weights, names=model_names(tables)),
                        "A ribbon is the weight that a teacher layer sends to a student layer.",
                    ),
                    Plate(f"Distances of {place}", distance_matrix(lines, title=""), "Bluer is closer."),
                    Plate(
                        f"Costs of {place}",
                        cost_bars(lines_of(tables["costs"], task, kind)),
                        "An even spread is the cost of no correspondence. Skip and last leave teacher layers out, so "
                        "they can cost less than the EMD. ± is a 95% interval.",
                    ),
                ]
    return plates
