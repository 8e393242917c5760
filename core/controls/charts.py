"""Figures across layers and encoders, and the parts of the loss."""

import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from core.controls.probe_charts import titled_panels, whiskers
from core.figures.theme import NEUTRAL, PALETTE, colours, escape, faded, short_encoders, shortened, styled, told_apart

_PANELS = {
    "selectivity": ("Selectivity", None),
    "f_acc": ("f_acc", None),
    "mi_bound": ("Lower bound, bits", "label_entropy"),
    "t_ent": ("t_ent, bits", None),
    "information_gain": ("Information gain, bits", None),
    "description_length": ("Description length, bits", "frequency_length"),
}
_BASELINES = {
    "label_entropy": ("Labels' entropy, H(T)", "dot"),
    "frequency_length": ("Code from label frequencies", "dash"),
}
_ESTIMATES = {
    "mutual_information": ("True I(T; R)", NEUTRAL, "solid"),
    "mi_bound": ("Lower bound", PALETTE[0], "solid"),
    "t_ent": ("t_ent", PALETTE[1], "dash"),
    "information_gain": ("Information gain", PALETTE[2], "dot"),
}


def by_layer(layers: pd.DataFrame) -> go.Figure:
    """`layers` are one task's lines."""
    panels = {column: panel for column, panel in _PANELS.items() if layers.filter([column]).notna().any(axis=None)}
    titles = [title for title, _ in panels.values()]
    figure = make_subplots(2, 3, subplot_titles=titles, horizontal_spacing=0.09, vertical_spacing=0.17)
    names = short_encoders(layers["encoder"])
    for number, (column, (_, baseline)) in enumerate(panels.items()):
        place = {"row": number // 3 + 1, "col": number % 3 + 1}
        for encoder, colour in colours(names).items():
            lines = layers[layers["encoder"] == encoder]
            figure.add_scatter(
                x=lines["layer"],
                y=lines[column],
                error_y=whiskers(lines, column, colour),
                mode="lines+markers",
                marker_color=colour,
                name=shortened(names[encoder], 40),
                legendgroup=encoder,
                showlegend=not number,
                hovertemplate="Layer %{x}: %{y:,.3f}",
                **place,
            )
        if baseline:
            name, dash = _BASELINES[baseline]
            line = {"color": NEUTRAL, "dash": dash, "width": 1.5}
            figure.add_hline(layers[baseline].max(), line=line, name=name, showlegend=True, **place)
    figure.update_xaxes(tickvals=sorted(set(layers["layer"])), zeroline=False, tickangle=0)
    figure.update_xaxes(title="Layer", row=2)
    return titled_panels(styled(figure, height=560))


def _stacked(figure: go.Figure, names: list[str], parts: dict[str, tuple[list[float], str]]) -> go.Figure:
    for name, (values, colour) in parts.items():
        figure.add_bar(
            x=values,
            y=names,
            orientation="h",
            name=name,
            marker_color=colour,
            texttemplate="%{x:.2f}",
            textposition="inside",
            insidetextanchor="middle",
            textangle=0,
            hovertemplate="%{y}: %{x:.3f} bits",
        )
    figure.update_layout(barmode="stack", xaxis_title="Bits", yaxis_autorange="reversed", legend_traceorder="normal")
    return styled(figure, height=130 + 36 * len(names))


def entropy_split(layers: pd.DataFrame) -> go.Figure:
    """H(T) for each line of `layers`. A probe that does worse than a blind guess has recovered nothing."""
    tasks, encoders, names = told_apart(layers["task"]), short_encoders(layers["encoder"]), []
    for line in layers.itertuples():
        encoder = [shortened(encoders[line.encoder], 40)] * (len(encoders) > 1)
        names.append(", ".join([escape(tasks[line.task]), *encoder, f"layer {line.layer}"]))
    recovered = layers["mi_bound"].clip(lower=0)
    parts = {
        "Recovered by the probe": (list(recovered), PALETTE[0]),
        "The rest: absent from the vectors, or missed": (
            list(layers["label_entropy"] - recovered),
            faded(NEUTRAL, 0.4),
        ),
    }
    return _stacked(go.Figure(), names, parts)


def exact_losses(terms: pd.Series) -> go.Figure:
    """The loss of a probe and of its two controls, from one line of the synthetic decomposition."""
    entropy = terms["label_entropy"]
    parts = {
        "What no probe could know": ([entropy - terms["mutual_information"], entropy, entropy], faded(NEUTRAL, 0.4)),
        "KL: the probe's own error": (list(terms[["kl", "control_task_kl", "control_function_kl"]]), PALETTE[3]),
    }
    return _stacked(go.Figure(), ["Real task", "Control task", "Control function"], parts)


def estimates_against_noise(decomposition: pd.DataFrame, noise: float) -> go.Figure:
    figure = go.Figure()
    for column, (name, colour, dash) in _ESTIMATES.items():
        line = {"color": colour, "dash": dash, "width": 5 if column == "mutual_information" else 2}
        figure.add_scatter(x=decomposition["noise"], y=decomposition[column], mode="lines", name=name, line=line)
    figure.add_vline(noise, line={"color": NEUTRAL, "width": 1})
    figure.update_layout(xaxis_title="Label noise", yaxis_title="Bits", yaxis_hoverformat=".3f", hovermode="x unified")
    return styled(figure, height=340)
