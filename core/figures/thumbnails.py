"""A result's main figure as a small picture without words. A browser takes seconds to draw eight live charts."""

import io

import plotly.graph_objects as go

from core.figures.drawing import chart_named
from core.figures.pdf.paper import paper_style
from core.runs import Result

_INCHES, _DOTS_AN_INCH = (2.4, 1.0), 260


def thumbnail(result: Result) -> bytes:
    """Draw a result's main figure as a PNG with a clear background, which suits either theme."""
    from core.figures.pdf.layout import redrawn

    with paper_style():
        figure = redrawn(_without_words(chart_named(result).figure))
        figure.set_size_inches(_INCHES)
        buffer = io.BytesIO()
        figure.savefig(buffer, format="png", dpi=_DOTS_AN_INCH, transparent=True)
    return buffer.getvalue()


def _without_words(source: go.Figure) -> go.Figure:
    figure = go.Figure([trace for trace in source.data if getattr(trace, "mode", "") != "text"], source.layout)
    figure.update_layout(showlegend=False, title_text=None).layout.annotations = ()
    figure.update_shapes(label_text="").update_xaxes(visible=False).update_yaxes(visible=False)
    figure.update_traces(texttemplate="", text=None, showscale=False, selector={"type": "heatmap"})
    return figure.update_traces(text=None, selector=lambda trace: trace.type != "heatmap")
