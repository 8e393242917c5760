"""The finding and the tabs of an encoder's distillation."""

import pandas as pd
import plotly.graph_objects as go

from core.analysis import Tables
from core.emd.distil.animation import played_flow
from core.emd.distil.embeddings.jobs import METHOD_NAMES, STUDENT
from core.figures.charts import whiskers
from core.figures.phrases import with_interval
from core.figures.theme import NEUTRAL, PALETTE, short_encoders, styled
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, having
from core.probes.names import METRICS

_COLOURS = {STUDENT: PALETTE[0]}
_MEASURES = {
    "cosine": "Cosine to the teacher",
    "neighbours": "Neighbours retained",
    "kept": "Probe's score retained",
}


def is_of_an_encoder(tables: Tables) -> bool:
    """Tell whether these are the tables of an encoder's distillation, and not of a classifier's."""
    return "encoder_about" in tables


def _teacher_name(tables: Tables) -> str:
    (name,) = short_encoders(tables["encoder_about"]["teacher"]).values()
    return name


def first_line(view: View) -> str:
    """Return the finding: the student's speed, and how well its vectors stand in for the teacher's."""
    students = view.tables["fidelity"].query("method == @STUDENT") if "fidelity" in view.tables else pd.DataFrame()
    if students.empty:
        return "The student has not finished its training."
    row, teacher = students.iloc[0], _teacher_name(view.tables)
    speed = f"runs {row['speed_up']:.1f} times as fast as {teacher}" if "speed_up" in row else f"copies {teacher}"
    sentences = [f"The student {speed}, and finds {row['neighbours']:.0%} of its ten nearest neighbours."]
    probe = ""
    if "score" in row:
        scores = f"{row['score']:.3f} {METRICS[row['metric']]}, against {row['teacher_score']:.3f} on its own vectors"
        probe = f", and the teacher's probe gets {scores}"
    sentences.append(f"Its cosine to the teacher is {row['cosine']:.3f}{probe}.")
    return " ".join([*sentences, "It is fitted to this kind of text, and will do worse on any other."])


def headline(tables: Tables) -> list[pd.DataFrame]:
    """Return the table that the command prints."""
    columns = ["method", "architecture", "speed_up", "single_speed_up", "cosine", "neighbours", "score", "kept"]
    return [tables["fidelity"].filter(columns)] if "fidelity" in tables else []


def _fidelity_chart(models: pd.DataFrame) -> go.Figure:
    """Draw a bar for each model and measure. The teacher would have 1 on all of them."""
    measures, figure = [name for name in _MEASURES if name in models], go.Figure()
    for number, row in enumerate(models.to_dict("records")):
        values, low, high = (pd.Series([row[name + end] for name in measures]) for end in ("", "_low", "_high"))
        speed = f", {row['speed_up']:.1f} times as fast" if "speed_up" in row else ""
        figure.add_bar(
            x=[place + 0.36 * (number - (len(models) - 1) / 2) for place in range(len(measures))],
            y=values,
            width=0.33,
            name=f"{METHOD_NAMES[row['method']]} ({row['architecture']}{speed})",
            marker_color=_COLOURS.get(row["method"], NEUTRAL),
            error_y=whiskers(values, low, high),
            text=[f"{value:.3f}" for value in values],
            textposition="inside",
            insidetextanchor="middle",
            hoverinfo="y+name",
        )
    figure.update_xaxes(tickvals=list(range(len(measures))), ticktext=[_MEASURES[name] for name in measures])
    figure.update_yaxes(title="Teacher = 1", range=[0, 1.05])
    return styled(figure.update_layout(showlegend=True, barmode="overlay"), height=360)


def _vectors(view: View) -> Blocks:
    models = view.tables["fidelity"]
    first = models.iloc[0]
    caption = (
        f"On {first['test_rows']:,} held-out texts, with 95% intervals. Neighbours are searched for among the "
        f"teacher's vectors of {first['stored_texts']:,} training texts. Both models are timed as ONNX packages."
    )
    yield Chart("fidelity", "How near the teacher's vectors are", _fidelity_chart(models), models, caption)


def _models(view: View) -> Blocks:
    models = view.tables["fidelity"]
    figures = {name: with_interval(models, name) for name in (*_MEASURES, "score") if name in models}
    shown = models.assign(model=models["method"].map(METHOD_NAMES), **figures)
    columns: dict[str, str | Column] = {"model": "Model", "architecture": "Shape"}
    if "speed_up" in models:
        columns["speed_up"] = Column("Times as fast", "In batches, on one core.", "%.1f")
        columns["single_speed_up"] = Column("One text at a time", None, "%.1f")
    columns |= {name: _MEASURES.get(name, "Probe's score") for name in figures} | {"steps": "Steps"}
    yield Table("models", "The models", shown, columns, download=models)
    first = models.iloc[0]
    yield Note(
        f"Each learned from {first['training_rows']:,} training texts, {first['unlabelled_rows']:,} further texts and "
        f"{first['variations']:,} augmented ones. No label played a part.",
        "caption",
    )


def _least_faithful(view: View) -> Blocks:
    rows = view.tables["least_faithful"]
    titles = {"row": "Row", "text": "Text", "cosine": "Cosine", "neighbours": "Neighbours retained"}
    columns = {name: titles.get(name, name) for name in rows}
    caption = "The held-out texts on which the student is furthest from its teacher."
    yield Table("least_faithful", "Where the student differs most", rows, columns, caption, wrap=True)


def _training(view: View) -> Blocks:
    if "cosine_by_step" in view.tables:
        scores, figure = view.tables["cosine_by_step"], go.Figure()
        for method, rows in scores.groupby("method", sort=False):
            line = {"color": _COLOURS.get(method, NEUTRAL)}
            figure.add_scatter(x=rows["step"], y=rows["dev_cosine"], name=METHOD_NAMES[method], line=line)
        figure.update_xaxes(title="Step").update_yaxes(title="Cosine on the validation texts")
        yield Chart("training", "The training", styled(figure, height=320), scores)
    yield from view.derived(_played_flow)


def _played_flow(tables: Tables) -> list[Chart]:
    """Return the animated flow between the layers. Its weights are uniform, and it is measured and not trained on."""
    flows = tables["flow_by_step"]
    weights = [
        {"step": step, "model": model, "layer": layer, "weight": 1 / flows[f"{model}_layer"].max()}
        for step in flows["step"].unique()
        for model in ("teacher", "student")
        for layer in flows[f"{model}_layer"].unique()
    ]
    distance = "1 − CKA", "It is measured on a few validation texts, and plays no part in the training."
    return played_flow(flows, pd.DataFrame(weights), (_teacher_name(tables), "Student"), distance=distance)


FIGURES = [
    Tab("Vectors", _vectors, having("fidelity")),
    Tab("Models", _models, having("fidelity")),
    Tab("Least faithful texts", _least_faithful, having("least_faithful")),
    Tab("Training and flow", _training, having("flow_by_step")),
]
