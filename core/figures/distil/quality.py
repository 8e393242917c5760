"""What the finished models score, and at what cost."""

import numpy as np
import pandas as pd
import plotly.graph_objects as go

from core.emd.distil.spec import TEACHER
from core.figures.distil.words import METHOD_COLOURS, METHOD_NAMES, layers_in_words
from core.figures.shapes import named_axis, whiskers
from core.figures.theme import NEUTRAL, faded, styled

_LARGEST_MARK = 46


def _hover(line: pd.Series) -> str:
    speed = f"<br>{line['speed_up']:.1f} times the teacher's speed" if pd.notna(line.get("speed_up")) else ""
    return (
        f"<b>{METHOD_NAMES[line['method']]}, {layers_in_words(line['layers'])}</b><br>"
        f"{line['score']:.3f} (95%: {line['score_low']:.3f} to {line['score_high']:.3f})<br>"
        f"{line['parameters'] / 1e6:.1f}M parameters{speed}"
    )


def trade_off(summary: pd.DataFrame, measure: str) -> go.Figure:
    """Quality against measured speed, with a disc's area for the size. Students of one depth share both."""
    leading = summary["method"].isin(summary["method"].unique()[:2])
    discs, rest = summary[leading], summary[~leading]
    colours = [METHOD_COLOURS[method] for method in discs["method"]]
    labels = [
        f"{METHOD_NAMES[line.method]}<br>{layers_in_words(line.layers)}, {line.parameters / 1e6:.0f}M"
        for line in discs.itertuples()
    ]
    sizes = _LARGEST_MARK * np.sqrt(discs["parameters"] / summary["parameters"].max())
    traces = [
        go.Scatter(
            x=rest["speed_up"],
            y=rest["score"],
            mode="markers",
            marker={"symbol": "line-ew", "size": 12, "line": {"width": 2, "color": rest["method"].map(METHOD_COLOURS)}},
            hovertext=[_hover(line) for _, line in rest.iterrows()],
        ),
        go.Scatter(
            x=discs["speed_up"],
            y=discs["score"],
            error_y=whiskers(discs["score"], discs["score_low"], discs["score_high"]) | {"color": NEUTRAL},
            mode="markers+text",
            text=labels,
            textposition=["middle right" if method == TEACHER else "middle left" for method in discs["method"]],
            marker={"size": sizes, "color": [faded(each, 0.45) for each in colours], "line": {"color": colours}},
            hovertext=[_hover(line) for _, line in discs.iterrows()],
        ),
    ]
    figure = styled(go.Figure(traces), height=380).update_traces(hoverinfo="text", showlegend=False)
    figure.add_hline(summary["base_rate"].iloc[0], line={"color": NEUTRAL, "dash": "dot"}, annotation_text="Base rate")
    figure.update_xaxes(title="Speed, teacher = 1", range=[0, 1.15 * summary["speed_up"].max() + 0.3], ticksuffix="×")
    return figure.update_yaxes(title=f"Test {measure}")


def by_method(summary: pd.DataFrame, trainings: pd.DataFrame, measure: str) -> go.Figure:
    """Each mean with its interval, and each seed as a ring."""
    has_depths = summary.loc[summary["method"] != TEACHER, "layers"].nunique() > 1
    names = [
        METHOD_NAMES[line.method] + f", {layers_in_words(line.layers)}" * (has_depths and line.method != TEACHER)
        for line in summary.itertuples()
    ]
    seeds = trainings.merge(summary.loc[summary["seeds"] > 1, ["layers", "method"]].reset_index(names="place"))
    traces = [
        go.Scatter(
            x=seeds["score"],
            y=seeds["place"] + 0.28,
            marker={"symbol": "circle-open", "size": 6, "color": seeds["method"].map(METHOD_COLOURS)},
            hovertext=[f"Seed {line.seed}: {line.score:.3f}" for line in seeds.itertuples()],
        ),
        go.Scatter(
            x=summary["score"],
            y=summary.index,
            error_x=whiskers(summary["score"], summary["score_low"], summary["score_high"]) | {"color": NEUTRAL},
            marker={"size": 11, "color": summary["method"].map(METHOD_COLOURS)},
            hovertext=[_hover(line) for _, line in summary.iterrows()],
        ),
    ]
    figure = styled(go.Figure(traces), height=max(380, 100 + 30 * len(summary)))
    figure.update_traces(mode="markers", hoverinfo="text", showlegend=False)
    figure.update_xaxes(title=f"Test {measure}", showgrid=True)
    return figure.update_yaxes(**named_axis(names, 34), range=[len(names) - 0.4, -0.6])
