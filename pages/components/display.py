"""How a result is shown: the finding, figures with their downloads, and tables."""

import html
import math
from collections.abc import Callable, Mapping
from typing import Any

import pandas as pd
import plotly.graph_objects as go
import streamlit as st

from core.figures.export import to_csv, to_latex
from pages.components.frame import plain

_ROWS_WITHOUT_SCROLLING = 15
# Below this width a grid's numbers collide, so columns go one under the other. And numbers on coloured cells need
# the page's full ink, where Streamlit would make them grey.
_GRIDS_STYLE = """<style>
.st-key-layer_grids .stColumn {min-width: min(380px, 100%); flex-grow: 1}
.st-key-layer_grids .textpoint text:not([style*="fill: rgb(255, 255, 255)"]) {fill-opacity: 1 !important}
</style>"""


def layer_grids() -> Any:
    """A container for columns that hold grids of layers. A page has one at most."""
    container = st.container(key="layer_grids")
    container.html(_GRIDS_STYLE)
    return container


def finding(text: str) -> None:
    """The result in words, as the first line."""
    with st.container(key="finding"):
        st.markdown(plain(text))


def chart(
    figure: go.Figure, data: pd.DataFrame, name: str, *, caption: str = "", clickable: bool = False, key: str = ""
) -> list[Any]:
    """Draw a figure and offer its data. Returns the `customdata` of the clicked point, or an empty list.

    `name` names the downloads, and must be unique on the page. A new `key` forgets the last click.
    """
    config = {"displaylogo": False, "displayModeBar": "hover", "modeBarButtons": [["resetScale2d"]]}
    clicks: dict[str, Any] = {"on_select": "rerun", "selection_mode": "points"} if clickable else {}
    event: Any = st.plotly_chart(figure, config=config, key=f"chart_{name}_{key}", **clicks)
    with _foot(caption):
        _download("CSV", lambda: to_csv(data), f"{name}.csv", "text/csv")
        button = f'<button data-name="{html.escape(name)}" data-format='
        st.html(f'<div class="save-image">{button}"png">PNG</button>{button}"svg">SVG</button></div>', width="content")
    points = event.selection.points if clickable else []
    clicked: Any = next((point["customdata"] for point in points if point.get("customdata") is not None), [])
    return list(clicked.values()) if isinstance(clicked, Mapping) else list(clicked)


def table(
    data: pd.DataFrame,
    name: str,
    columns: Mapping[str, Any],
    *,
    caption: str = "",
    download: pd.DataFrame | None = None,
) -> None:
    """Show `columns` under their titles, or as their `st.column_config`. The CSV is `download`, or all of `data`."""
    config = {
        column: number(title) if isinstance(title, str) and data[column].dtype.kind == "f" else title
        for column, title in columns.items()
    }
    height: Any = "content" if len(data) <= _ROWS_WITHOUT_SCROLLING else "auto"
    st.dataframe(data[list(columns)], height=height, hide_index=True, column_config=config, placeholder="–")
    with _foot(caption):
        _download("CSV", lambda: to_csv(data if download is None else download), f"{name}.csv", "text/csv")
        _download("LaTeX", lambda: _as_shown(data, config), f"{name}.tex", "application/x-tex")


def _foot(caption: str) -> Any:
    """Draws the caption, and returns the place of the downloads, which stay together where a line breaks."""
    row = st.container(horizontal=True, vertical_alignment="top", horizontal_alignment="right", gap="xsmall")
    if caption:
        row.caption(caption, width="stretch")
    return row.container(horizontal=True, width="content")


def _as_shown(data: pd.DataFrame, config: Mapping[str, Any]) -> bytes:
    """LaTeX with the titles and the digits of the page."""
    settings: dict[str, Any] = {
        column: {"label": each} if isinstance(each, str) else each for column, each in config.items() if each
    }
    titles = [each.get("label") or column for column, each in settings.items()]
    forms = [each.get("type_config", {}).get("format") or "" for each in settings.values()]
    return to_latex(data[list(settings)].set_axis(titles, axis=1), forms)


def with_interval(data: pd.DataFrame, column: str, form: str = ".3f") -> list[str]:
    """Each value with its interval, from the columns that add `_low` and `_high` to its name."""

    def shown(value: float, low: float, high: float) -> str:
        if pd.isna(value) or pd.isna(low):
            return "–" if pd.isna(value) else f"{value:{form}}"
        return f"{value:{form}} " + ("(no bounds)" if math.isinf(low) else f"({low:{form}} to {high:{form}})")

    return list(map(shown, data[column], data[f"{column}_low"], data[f"{column}_high"]))


def size_in_words(size: float) -> str:
    for unit, scale in ("GB", 1e9), ("MB", 1e6):
        if size >= scale:
            return f"{size / scale:,.1f} {unit}"
    return f"{size / 1e3:.0f} kB"


def number(title: str, help: str | None = None, digits: int = 3) -> Any:
    return st.column_config.NumberColumn(title, help=help, format=f"%.{digits}f")


def rows_cap(key: str, default: int | None = 4000) -> int | None:
    return st.number_input(
        "Rows a split, at most",
        min_value=8,
        value=default,
        step=500,
        key=key,
        placeholder="All",
        help="Train, dev and test are each cut to this many rows, with their class balance kept. Empty for all rows.",
    )


def _download(label: str, content: Callable[[], bytes], file: str, kind: str) -> None:
    icon = ":material/download:" if label == "CSV" else None
    key = f"{label.lower()}_{file.rpartition('.')[0]}"
    st.download_button(label, content, file, kind, key=key, icon=icon, type="tertiary", on_click="ignore")
