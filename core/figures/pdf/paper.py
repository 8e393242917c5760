"""A chart as a PDF at a paper's column width. matplotlib draws it anew, since Plotly's own export needs Chrome."""

import io
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import plotly.graph_objects as go

_STYLE = {
    "font.size": 7,
    "axes.titlesize": 7.5,
    "axes.linewidth": 0.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.linewidth": 0.3,
    "grid.color": "#DDDDDD",
    "legend.frameon": False,
    "lines.markeredgewidth": 0.5,
    # Publishers refuse Type 3 fonts, and a user's $ is no formula.
    "pdf.fonttype": 42,
    "text.parse_math": False,
}
# matplotlib's settings are global, and the dashboard serves each visitor in a thread.
_ONE_AT_A_TIME = threading.Lock()


@contextmanager
def paper_style() -> Iterator[None]:
    """Use matplotlib's settings for a paper within a block, one thread at a time."""
    import matplotlib

    with _ONE_AT_A_TIME, matplotlib.rc_context(_STYLE):  # type: ignore[arg-type]
        yield


def pdf_of(figure: go.Figure) -> bytes:
    """Redraw a Plotly figure with matplotlib, and return it as a PDF."""
    from core.figures.pdf.layout import redrawn

    buffer = io.BytesIO()
    with paper_style():
        redrawn(figure).savefig(buffer, format="pdf", metadata={"CreationDate": None, "Creator": "Encoderscope"})
    return buffer.getvalue()
