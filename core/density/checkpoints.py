"""A measure over the steps of a training, where a run's encoders are its checkpoints. Compare shows it too."""

import re
from collections.abc import Mapping

import pandas as pd

from core.density.charts import curves_figure
from core.figures.view import Chart

# As a Trainer, Pythia and OLMo, and MultiBERTs name them.
_STEP = re.compile(r"(?i)(.*)(?:[/\\@]checkpoint-|[-_@/\\]step[-_]?)(\d+)(k?)(?:-tokens\w+)?[/\\]?( \(\w+\))?")


def with_steps(lines: pd.DataFrame) -> pd.DataFrame:
    """The lines of the trainings that have two checkpoints or more, with the columns `training` and `step`."""
    found = {name: parts for name in lines["encoder"].unique() if (parts := _STEP.fullmatch(name))}
    lines = lines[lines["encoder"].isin(found)].assign(
        training=lambda own: [found[name][1] + (found[name][4] or "") for name in own["encoder"]],
        step=lambda own: [int(found[name][2]) * (1000 if found[name][3] else 1) for name in own["encoder"]],
    )
    return lines[lines.groupby(["task", "training"])["step"].transform("nunique") > 1]


def steps_chart(best: pd.DataFrame, column: str, title: str, floors: Mapping[str, float]) -> Chart:
    """`best` has one task's lines, one for each checkpoint."""
    lines = with_steps(best)
    figure = curves_figure(lines.assign(encoder=lines["training"]), "step", column, title, floors)
    caption = "Each checkpoint at its best layer on dev. Bands are 95% intervals, or the range of a set's size."
    figure.update_xaxes(title="Training step", tickformat=",")
    return Chart("training_steps", f"Over training: {lines['task'].iloc[0]}", figure, lines, caption)
