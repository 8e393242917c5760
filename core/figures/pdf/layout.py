"""Plotly's layout in matplotlib: the panels, their axes, lines and notes, and a legend with every name whole."""

import re
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np
import plotly.graph_objects as go
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, MultipleLocator, NullLocator
from matplotlib.transforms import blended_transform_factory

from core.figures.pdf.traces import Panel, colour, stroke, words

# ACL's column is the narrowest of the usual ones, at 7.7 cm, and its text is 16 cm wide.
COLUMN_INCHES, PAGE_INCHES = 3.03, 6.3
_INCHES_A_PIXEL, _INCHES_A_LINE, _INCHES_A_LETTER = 0.0052, 0.14, 0.058
_MOST_CELLS_ACROSS_A_COLUMN = 8
_MOST_LABELS_IN_A_COLUMN = 4

Panels = dict[tuple[str, str], Panel]
"""By Plotly's names of their axes, such as ("x2", "y2")."""


def redrawn(source: go.Figure) -> Figure:
    """Draw a Plotly figure with matplotlib: a column wide, or a page wide if it has many panels, cells or labels."""
    layout, traces = source.layout, [trace for trace in source.data if trace.visible in (None, True)]
    pairs = list(dict.fromkeys(map(_axes_of, traces))) or [("x", "y")]
    columns, rows = (sorted({_domain(layout, pair[side]) for pair in pairs}) for side in (0, 1))
    cells = max((np.shape(trace.z)[1] for trace in traces if trace.type == "heatmap"), default=0)
    names = max((len(words(each)) for axis in source.select_yaxes() for each in _listed(axis.ticktext)), default=0)
    labels = max((len(trace.x) for trace in traces if getattr(trace, "mode", "") == "markers+text"), default=0)
    has_many_cells = cells * len(columns) + names // 7 > _MOST_CELLS_ACROSS_A_COLUMN
    is_wide = len(columns) > 2 or has_many_cells or labels > _MOST_LABELS_IN_A_COLUMN
    width = PAGE_INCHES if is_wide else COLUMN_INCHES
    figure = Figure((width, 0.2 + _INCHES_A_PIXEL * (layout.height or 440)), layout="constrained")
    grid, panels = figure.add_gridspec(len(rows), len(columns)), Panels()
    for x, y in pairs:
        place = grid[rows[::-1].index(_domain(layout, y)), columns.index(_domain(layout, x))]
        shared = {f"share{name[0]}": _partner(layout, panels, name) for name in (x, y)}
        panels[x, y] = Panel(figure.add_subplot(place, **shared), stacks_bars=layout.barmode == "stack")
        for name in x, y:
            order = _listed(_settings(layout, name).categoryarray)
            panels[x, y].names[name[0]] |= {each: place for place, each in enumerate(order)}

    legend = []
    for number, trace in enumerate(traces):
        panel = panels[_axes_of(trace)]
        drawn = panel.draw(trace, number)
        if trace.type == "heatmap" and trace.showscale is not False:
            _colour_bar(figure, panel.axes, drawn, trace.colorbar)
        elif trace.type != "heatmap" and drawn and trace.name and trace.showlegend is not False:
            legend.append((trace.legendrank or 0, words(trace.name), drawn))
    for shape in layout.shapes:
        _shape(shape, panels)
    for (x, y), panel in panels.items():
        _axis(panel, "x", _settings(layout, x), width / len(columns))
        _axis(panel, "y", _settings(layout, y), width / len(columns))
    for note in layout.annotations:
        _note(note, layout, panels)
    if layout.title.text:
        figure.suptitle(textwrap.fill(words(layout.title.text), int(width / _INCHES_A_LETTER)), fontsize=7.5)
    if legend and (layout.showlegend or (layout.showlegend is None and len(traces) > 1)):
        _legend(figure, {name: drawn for _, name, drawn in sorted(legend, key=lambda entry: entry[0])})
    return figure


def _listed(values: Any) -> list[Any]:
    return [] if values is None else list(values)


def _axes_of(trace: Any) -> tuple[str, str]:
    """Return Plotly's names of a trace's x and y axes."""
    return trace.xaxis or "x", trace.yaxis or "y"


def _settings(layout: Any, name: str) -> Any:
    """Return the layout's settings of an axis such as "x2"."""
    return layout[f"{name[0]}axis{name[1:]}"]


def _domain(layout: Any, name: str) -> tuple[float, ...]:
    """Return the stretch of the figure, from 0 to 1, that an axis covers."""
    return tuple(_settings(layout, name).domain or (0, 1))


def _partner(layout: Any, panels: Panels, name: str) -> Axes | None:
    """Return the earlier panel whose axis this one matches, if there is one."""
    side, matched = "xy".index(name[0]), _settings(layout, name).matches or name
    return next(
        (p.axes for pair, p in panels.items() if (_settings(layout, pair[side]).matches or pair[side]) == matched), None
    )


def _number_format(settings: Any) -> Callable[[float, object], str]:
    """Return a formatter for an axis's ticks. d3's formats are Python's, apart from ~ and s."""
    form = (settings.tickformat or "").replace("~", "")
    form = form if re.fullmatch(r"[+]?,?\.\d[%fg]", form) else ",.10g"
    return lambda value, _: format(round(value, 12) + 0.0, form).replace("-", "−") + (settings.ticksuffix or "")


def _axis(panel: Panel, side: str, settings: Any, inches: float) -> None:
    """Set the scale, range, ticks and title of one axis of a panel that is `inches` wide."""
    axes, axis, is_log = panel.axes, getattr(panel.axes, f"{side}axis"), settings.type == "log"
    if is_log:
        axes.set(**{f"{side}scale": "log"})
    if settings.range and None not in settings.range:
        axes.set(**{f"{side}lim": [10.0**end if is_log else end for end in settings.range]})
    elif settings.autorange == "reversed":
        axis.set_inverted(True)
    ends = axis.get_view_interval()
    ticks = dict(zip(_listed(settings.tickvals), _listed(settings.ticktext), strict=False))
    ticks = ticks or {place: name for name, place in panel.names[side].items()}
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(_number_format(settings)))
    if ticks:
        shown = {place: words(text) for place, text in ticks.items() if min(ends) <= place <= max(ends)}
        is_crowded = (
            side == "x" and _INCHES_A_LETTER * len(shown) * max(map(len, shown.values()), default=0) > inches - 0.7
        )
        slant = {"rotation": 45, "ha": "left" if settings.side == "top" else "right", "rotation_mode": "anchor"}
        axis.set_ticks(list(shown), list(shown.values()), **(slant if is_crowded and not is_log else {}))
    elif is_log:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if max(ends) < 100 * min(ends) else (1,)))
    elif settings.dtick and np.ptp(ends) <= 16 * settings.dtick:
        axis.set_major_locator(MultipleLocator(settings.dtick))
    else:
        axis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5, 10], integer=bool(settings.dtick)))
    axis.set_label_text("\n".join(textwrap.fill(line, 42) for line in words(settings.title.text).splitlines()))
    if side == "y" and settings.showgrid is not False:
        axis.grid(True)
    if settings.side == "top":
        axis.tick_top()
    axis.set_tick_params(length=2, width=0.5, **({"label1On": False} if settings.showticklabels is False else {}))
    if settings.visible is False:
        axis.set_visible(False)
        axes.spines["bottom" if side == "x" else "left"].set_visible(False)


def _placed(item: Any, panels: Panels) -> tuple[Axes, Any, list[bool]]:
    """Return the panel of a shape or a note, the transform of its coordinates, and whether x and y are data."""
    references = [item.xref or "x", item.yref or "y"]
    names = {each.removesuffix(" domain") for each in references} - {"paper"}
    axes = next((panel for pair, panel in panels.items() if names <= set(pair)), next(iter(panels.values()))).axes
    is_data = [each in names for each in references]
    return axes, blended_transform_factory(*(axes.transData if each else axes.transAxes for each in is_data)), is_data


def _shape(shape: Any, panels: Panels) -> None:
    """Draw a rectangle or a line of the layout, with its label."""
    axes, transform, is_data = _placed(shape, panels)
    x, y = [shape.x0, shape.x1], [shape.y0, shape.y1]
    if shape.type == "rect":
        box = Rectangle((x[0], y[0]), x[1] - x[0], y[1] - y[0], transform=transform, zorder=1, **stroke(shape.line))
        box.set_facecolor(colour(shape.fillcolor, "none"))
        axes.add_artist(box)
    elif is_data == [False, True]:
        axes.axhline(y[0], zorder=1, **stroke(shape.line))
    elif is_data == [True, False]:
        axes.axvline(x[0], zorder=1, **stroke(shape.line))
    else:
        axes.plot(x, y, transform=transform, zorder=1, **stroke(shape.line))
    text = words(shape.label.text)
    if text:
        end, side = (1, "right") if shape.label.textposition == "end" else (0, "left")
        look = {"ha": side, "va": "bottom", "color": colour(shape.label.font.color), "fontsize": 6}
        axes.annotate(text, (x[end], y[end]), (2 - 4 * end, 1), transform, "offset points", **look)  # type: ignore[arg-type]


def _note(note: Any, layout: Any, panels: Panels) -> None:
    """Draw an annotation of the layout, or make it a panel's title."""
    if note.xref == note.yref == "paper":  # the title of the panel below it

        def distance(pair: tuple[str, str]) -> float:
            (left, right), (_, top) = _domain(layout, pair[0]), _domain(layout, pair[1])
            return abs(top - note.y) + max(left - note.x, note.x - right, 0)

        panels[min(panels, key=distance)].axes.set_title(textwrap.fill(words(note.text), 28))
        return
    axes, transform, is_data = _placed(note, panels)
    scales = zip((note.x, note.y), is_data, (axes.get_xscale(), axes.get_yscale()), strict=True)
    x, y = (10.0**place if data and scale == "log" else place for place, data, scale in scales)
    ha, va = (each if each not in (None, "auto", "middle") else "center" for each in (note.xanchor, note.yanchor))
    axes.text(x, y, words(note.text), transform=transform, ha=ha, va=va, color=colour(note.font.color), fontsize=6)


def _colour_bar(figure: Figure, axes: Axes, cells: Any, settings: Any) -> None:
    bar = figure.colorbar(
        cells, ax=axes, label=words(settings.title.text), format=FuncFormatter(_number_format(settings))
    )
    bar.ax.spines[:].set_visible(False)
    if settings.tickvals is not None:
        bar.set_ticks(settings.tickvals, labels=list(map(words, settings.ticktext)))


def _legend(figure: Figure, entries: dict[str, Any]) -> None:
    """Add a legend below the chart. The figure grows by its height, so that no name is cut off."""
    width, height = figure.get_size_inches()
    letters = int((width - 0.5) / _INCHES_A_LETTER)
    names = [textwrap.fill(name, letters) for name in entries]
    across = int(np.clip((letters + 8) // (min(max(map(len, names)), letters) + 8), 1, len(names)))
    figure.legend(list(entries.values()), names, loc="outside lower center", ncols=across, columnspacing=1.2)
    figure.set_size_inches(width, height + _INCHES_A_LINE * -(-sum(name.count("\n") + 1 for name in names) // across))
