"""The charts of the probes on one layer."""

from typing import Any

import numpy as np
import pandas as pd
import plotly.graph_objects as go
from plotly.subplots import make_subplots

from core.controls.findings import CRITERION_NAMES, families, pair_name
from core.controls.spec import CONTROL_NAMES, CONTROL_TASKS
from core.figures.theme import NEUTRAL, PALETTE, colours, styled

# SVG is crisper and always available, but slows down beyond this many points.
WEBGL_FROM = 500
_ROLES = {"Real": PALETTE[0], "Control task": PALETTE[1], "Control function": PALETTE[2]}
_PICK_SYMBOLS = ("circle-open", "square-open", "triangle-up-open", "triangle-down-open", "diamond-open")
_PICK_COLOUR = "#D6336C"


def whiskers(table: pd.DataFrame, column: str, colour: str = NEUTRAL) -> dict[str, Any]:
    above, below = table[f"{column}_high"] - table[column], table[column] - table[f"{column}_low"]
    return {"type": "data", "array": above, "arrayminus": below, "color": colour, "thickness": 1.5, "width": 3}


def cloud(probes: pd.DataFrame, x: str, y: str, colour: str, *, among: int, **options: Any) -> go.Scatter:
    """A point for each probe, in a figure of `among` probes."""
    many = among >= WEBGL_FROM
    return (go.Scattergl if many else go.Scatter)(
        x=probes[x].to_numpy(),
        y=probes[y].to_numpy(),
        text=probes["probe"],
        mode="markers",
        marker={"color": colour, "size": 5 if many else 9, "opacity": 0.45 if many else 0.7},
        hovertemplate="%{text}<br>%{x:,.4~f}, %{y:.3f}<extra></extra>",
        **options,
    )


def reference(figure: go.Figure, name: str, *, x: float, dash: str = "dash", **panel: int) -> None:
    """A vertical baseline that the legend names, since a label beside it would collide with the marks."""
    line = {"color": NEUTRAL, "dash": dash, "width": 1.5}
    figure.add_vline(x, line=line, name=name, showlegend=True, layer="below", **panel)


def titled_panels(figure: go.Figure) -> go.Figure:
    """With titles over the panels, the legend goes below them."""
    figure.update_annotations(font_size=13, yshift=6)
    return figure.update_layout(legend={"yref": "container", "yanchor": "bottom", "y": 0}, margin={"t": 50})


def real_beside_controls(
    fits: pd.DataFrame, *, base_rate: float, label_entropy: float, measure: str = "Accuracy"
) -> go.Figure:
    """`fits` are the lines of one probe."""
    titles = [f"{measure} on test", "Cross-entropy on test, in bits"]
    figure = make_subplots(1, 2, shared_yaxes=True, subplot_titles=titles, horizontal_spacing=0.05)
    names = fits["control"].map(CONTROL_NAMES) + fits["diverged"].map({True: " (diverged)", False: ""})
    roles = fits["control"].map(
        lambda name: "Real" if name == "real" else "Control task" if name in CONTROL_TASKS else "Control function"
    )
    for role, lines in fits.groupby(roles, sort=False):
        bars = {
            "y": names[lines.index],
            "orientation": "h",
            "name": role,
            "legendgroup": role,
            "marker_color": _ROLES[role],
            "texttemplate": " %{x:.3f}",
            "insidetextanchor": "start",
            "hovertemplate": "%{y}: %{x:.3f}<extra></extra>",
        }
        figure.add_bar(x=lines["test_accuracy"], error_x=whiskers(lines, "test_accuracy"), row=1, col=1, **bars)
        figure.add_bar(x=lines["test_cross_entropy"], showlegend=False, row=1, col=2, **bars)
    figure.add_scatter(
        x=fits["last_train_accuracy"],
        y=names,
        mode="markers",
        name="On train, at the last step",
        marker={"symbol": "diamond", "size": 10, "color": "white", "line": {"color": "#444", "width": 1.5}},
        hovertemplate="%{y}, on train: %{x:.3f}<extra></extra>",
    )
    reference(figure, "Base rate", x=base_rate, row=1, col=1)
    reference(figure, "Labels' entropy, H(T)", x=label_entropy, dash="dot", row=1, col=2)
    # An R² below zero has its number to the left of its bar.
    least = np.fmin(0, fits["test_accuracy_low"].min()) - 0.2 * (fits["test_accuracy"] < 0).any()
    figure.update_xaxes(range=[least, 1.03], col=1)
    figure.update_yaxes(categoryorder="array", categoryarray=names[::-1])
    return titled_panels(styled(figure, height=150 + 40 * len(fits))).update_layout(barmode="overlay", bargap=0.3)


def with_memorising(criteria: pd.DataFrame, fits: pd.DataFrame, control_task: str) -> pd.DataFrame:
    """The sound probes, each with its control task's training accuracy."""
    memorised = fits[fits["control"] == control_task].set_index("probe")["last_train_accuracy"]
    return criteria[~criteria["diverged"]].assign(memorised=lambda probes: probes["probe"].map(memorised))


def against_capacity(probes: pd.DataFrame, *, base_rate: float, measure: str = "Accuracy") -> go.Figure:
    """`probes` come from `with_memorising`. A line joins the best probe on dev of each shape."""
    panels = {"accuracy": f"{measure} on test", "selectivity": "Selectivity", "memorised": "Random labels memorised"}
    figure = make_subplots(1, 3, subplot_titles=list(panels.values()), horizontal_spacing=0.09)
    family_of = families(probes)
    for family, colour in colours(family_of).items():
        members = probes[family_of == family]
        best = members.sort_values("dev_cross_entropy").drop_duplicates("width").sort_values("parameters")
        for col, column in enumerate(panels, 1):
            points = cloud(members, "parameters", column, colour, among=len(probes), showlegend=False)
            figure.add_trace(points.update(legendgroup=family, marker={"size": 5, "opacity": 0.3}), 1, col)
            figure.add_scatter(
                x=best["parameters"],
                y=best[column],
                text=best["probe"],
                error_y=whiskers(best, column, colour) if f"{column}_low" in best else None,
                mode="lines+markers",
                marker={"size": 9, "color": colour},
                name=family,
                legendgroup=family,
                showlegend=col == 1,
                hovertemplate="%{text}<br>%{x:,} parameters: %{y:.3f}<extra></extra>",
                row=1,
                col=col,
            )
    line = {"color": NEUTRAL, "dash": "dash", "width": 1.5}
    figure.add_hline(base_rate, line=line, name="Base rate", showlegend=True, row=1, col=1)
    ticks = "D2" if probes["parameters"].max() < 100 * probes["parameters"].min() else 1
    figure.update_xaxes(type="log", title="Parameters", tickformat="~s", dtick=ticks)
    return titled_panels(styled(figure))


def selectivity_against_gain(criteria: pd.DataFrame, picks: pd.DataFrame, colour_by: str = "kind") -> go.Figure:
    probes = criteria[~criteria["diverged"]].sort_values(colour_by, kind="stable")
    groups = families(probes) if colour_by == "kind" else probes[colour_by].map("{:.10g}".format)
    figure = go.Figure()
    for group, colour in colours(groups).items():
        members = probes[groups == group]
        figure.add_trace(cloud(members, "information_gain", "selectivity", colour, among=len(probes), name=group))
    # SVG marks would lie under a WebGL cloud.
    scatter = type(figure.data[0])
    for pick, symbol in zip(picks.itertuples(), _PICK_SYMBOLS, strict=True):
        marked = scatter(
            x=[pick.information_gain],
            y=[pick.selectivity],
            text=[pick.probe],
            mode="markers",
            marker={"symbol": symbol, "size": 20, "color": _PICK_COLOUR, "line": {"width": 2}},
            name=CRITERION_NAMES[pick.criterion],
            legend="legend2",
            hovertemplate="%{text}",
        )
        figure.add_trace(marked)
    figure.update_layout(xaxis_title="Information gain on test, in bits", yaxis_title="Selectivity on test")
    below = {"orientation": "h", "yref": "container", "yanchor": "bottom", "y": 0, "x": 0, "title": "Picked by"}
    return styled(figure, height=500).update_layout(legend2=below, legend_itemsizing="constant", showlegend=True)


def correlations(agreement: pd.DataFrame) -> go.Figure:
    names = [pair_name(line.first, line.second) for line in agreement.itertuples()]
    figure = go.Figure(
        go.Scatter(
            x=agreement["spearman"],
            y=names,
            error_x=whiskers(agreement, "spearman", PALETTE[0]),
            mode="markers",
            marker={"size": 9, "color": PALETTE[0]},
            hovertemplate="%{y}: %{x:.3f}<extra></extra>",
        )
    )
    figure.update_xaxes(title="Spearman correlation", range=[min(0, agreement["spearman_low"].min()) - 0.04, 1.04])
    return styled(figure, height=290).update_yaxes(autorange="reversed")
