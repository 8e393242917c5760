"""Plotly's traces on matplotlib's axes: as much of them as the product's charts use."""

import html
import re
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgba

from core.figures.theme import PALETTE

POINTS_A_PIXEL = 0.5
INK = "#333333"
_DASHES = {"dash": "--", "dot": ":", "dashdot": "-.", "longdash": (0, (8, 3)), "longdashdot": (0, (8, 2, 1, 2))}
_SYMBOLS = {
    "square": "s",
    "diamond": "D",
    "star": "*",
    "x": "X",
    "cross": "P",
    "triangle-up": "^",
    "triangle-down": "v",
}
_SIDES = {"top": ("bottom", 1), "bottom": ("top", -1), "right": ("left", 1), "left": ("right", -1)}


def words(text: object) -> str:
    """Return a Plotly label as plain text. Any tag is ours, since users' text was escaped."""
    return html.unescape(re.sub(r"<[^>]*>", "", re.sub(r"<br ?/?>", "\n", "" if text is None else str(text))))


def colour(value: Any, otherwise: str = INK) -> tuple[float, float, float, float]:
    """Convert one of Plotly's colours to matplotlib's red, green, blue and opacity."""
    if found := re.fullmatch(r"rgba?\((.*)\)", value or ""):
        red, green, blue, opacity = [*map(float, found[1].split(",")), 1.0][:4]
        return red / 255, green / 255, blue / 255, opacity
    return to_rgba(value or otherwise)


def stroke(line: Any, otherwise: str = INK) -> dict[str, Any]:
    """Convert the settings of a Plotly line to matplotlib's keywords."""
    style = _DASHES.get(line.dash, "--") if line.dash not in (None, "solid") else "-"
    width = POINTS_A_PIXEL * (2 if line.width is None else line.width)
    return {"color": colour(line.color, otherwise), "linewidth": width, "linestyle": style}


def _each(value: Any, count: int) -> list[Any]:
    """Return a setting for each of `count` points. Plotly takes one value for all points, or one for each."""
    return list(value) if isinstance(value, tuple | list | np.ndarray) else [value] * count


class Panel:
    """One pair of axes. Names on an axis are placed by number, in the order in which they come."""

    def __init__(self, axes: Axes, *, stacks_bars: bool) -> None:
        self.axes, self._stacks_bars = axes, stacks_bars
        self.names: dict[str, dict[str, int]] = {"x": {}, "y": {}}
        self._ends: dict[float, float] = {}

    def draw(self, trace: Any, number: int) -> Any:
        """Draw the `number`th trace of a figure, and return what stands for it in a legend."""
        kinds = {"scatter": self._scatter, "scattergl": self._scatter, "bar": self._bar, "box": self._box}
        self._order, self._default_colour = 2 + number / 1000, PALETTE[number % len(PALETTE)]
        return (kinds | {"heatmap": self._heatmap})[trace.type](trace)

    def _places(self, trace: Any, axis: str) -> np.ndarray:
        """Return a trace's coordinates on one axis, with each name replaced by its number."""
        names, values = self.names[axis], () if trace[axis] is None else trace[axis]
        return np.array(
            [names.setdefault(each, len(names)) if isinstance(each, str) else each for each in values], float
        )

    def _scatter(self, trace: Any) -> Any:
        x, y, mode = self._places(trace, "x"), self._places(trace, "y"), trace.mode or "lines+markers"
        common = {"alpha": trace.opacity, "zorder": self._order}
        if trace.fill == "toself":
            return self.axes.fill(x, y, color=colour(trace.fillcolor), linewidth=0, **common)[0]
        marker, handles = trace.marker, list[Any]()
        if "lines" in mode:
            handles += self.axes.plot(x, y, **stroke(trace.line, self._default_colour), **common)
        fills = [colour(each, trace.line.color or self._default_colour) for each in _each(marker.color, len(x))]
        self._error_bars(trace, x, y, fills[0] if fills else None)
        symbols = np.array([each or "circle" for each in _each(marker.symbol, len(x))])
        for symbol in dict.fromkeys(symbols) if "markers" in mode else ():
            chosen, size = (
                symbols == symbol,
                POINTS_A_PIXEL * np.array([each or 6 for each in _each(marker.size, len(x))]),
            )
            # Matplotlib's alpha would replace a colour's own opacity, where Plotly multiplies them.
            inks = np.array(fills)[chosen] * [1, 1, 1, (marker.opacity or 1) * (trace.opacity or 1)]
            look = {
                "facecolors": inks,
                "edgecolors": colour(marker.line.color),
                "linewidths": 0.4 if marker.line.width else 0,
            }
            if symbol.endswith("-open"):
                look = {"facecolors": "none", "edgecolors": inks, "linewidths": 0.7}
            shape = _SYMBOLS.get(symbol.removesuffix("-open"), "o")
            look["zorder"] = self._order
            handles.append(self.axes.scatter(x[chosen], y[chosen], size[chosen] ** 2, marker=shape, **look))
        if "text" in mode:
            self._labels(trace, x, y, _each(trace.textposition or "middle center", len(x)))
        return tuple(handles[: 2 if "lines" in mode else 1]) or None

    def _labels(self, trace: Any, x: np.ndarray, y: np.ndarray, positions: list[str]) -> None:
        parts = x, y, _each(trace.text, len(x)), positions, _each(trace.textfont.color, len(x))
        for across, up, text, position, ink in zip(*parts, strict=False):
            (va, rise), (ha, shift) = (_SIDES.get(side, ("center", 0)) for side in position.split())
            if words(text) and np.isfinite([across, up]).all():
                look = {
                    "ha": ha,
                    "va": va,
                    "color": colour(ink),
                    "fontsize": 6,
                    "zorder": 5,
                    "textcoords": "offset points",
                }
                self.axes.annotate(words(text), (across, up), (3 * shift, 3 * rise), **look)  # type: ignore[arg-type]

    def _error_bars(self, trace: Any, x: np.ndarray, y: np.ndarray, ink: Any) -> None:
        for axis in "xy":
            if (bars := trace[f"error_{axis}"]).array is not None and len(x):
                ends = np.array([bars.array if bars.arrayminus is None else bars.arrayminus, bars.array], dtype=float)
                look: Any = {f"{axis}err": ends.clip(0), "ecolor": colour(bars.color) if bars.color else ink}
                self.axes.errorbar(x, y, fmt="none", elinewidth=0.7, capsize=1.5, zorder=self._order, **look)

    def _bar(self, trace: Any) -> Any:
        is_flat = trace.orientation == "h"
        places, lengths = (self._places(trace, axis) for axis in ("yx" if is_flat else "xy"))
        starts = np.array([each or 0 for each in _each(trace.base, len(places))], dtype=float)
        if self._stacks_bars:
            starts = np.array([self._ends.get(place, 0.0) for place in places])
            self._ends |= dict(zip(places, starts + np.nan_to_num(lengths), strict=True))
        fills = [colour(each, self._default_colour) for each in _each(trace.marker.color, len(places))]
        widths = [each or 0.75 for each in _each(trace.width, len(places))]
        draw: Any = self.axes.barh if is_flat else self.axes.bar
        bars = draw(places, lengths, widths, starts, color=fills, alpha=trace.opacity, zorder=self._order)
        x, y = (starts + lengths, places) if is_flat else (places, starts + lengths)
        self._error_bars(trace, x, y, INK)
        if trace.textposition == "outside":
            self._labels(trace, x, y, ["middle right" if is_flat else "top center"] * len(places))
        return bars[0] if len(bars) else None

    def _box(self, trace: Any) -> None:
        parts = zip(trace.lowerfence, trace.q1, trace.median, trace.q3, trace.upperfence, strict=True)
        boxes = [dict(zip(("whislo", "q1", "med", "q3", "whishi"), each, strict=True)) for each in parts]
        lines = {f"{part}props": {"color": colour(trace.marker.color)} for part in ("box", "whisker", "cap", "median")}
        places, look = self._places(trace, "y"), {"showfliers": False, "manage_ticks": False, **lines}
        self.axes.bxp(boxes, places, widths=0.6, orientation="horizontal", **look)  # type: ignore[arg-type]

    def _heatmap(self, trace: Any) -> Any:
        z = np.array(trace.z, dtype=float)
        edges = []
        for axis, count in zip("yx", z.shape, strict=True):
            places = self._places(trace, axis) if trace[axis] is not None else np.arange(count)
            edges.append(places if len(places) > count else np.append(places - 0.5, places[-1] + 0.5))
        shades = LinearSegmentedColormap.from_list("", [(at, colour(each)) for at, each in trace.colorscale])
        limits = {"vmin": trace.zmin, "vmax": trace.zmax}
        cells = self.axes.pcolormesh(edges[1], edges[0], z, cmap=shades, edgecolors="white", linewidth=0.3, **limits)
        for (row, column), text in np.ndenumerate(np.array(trace.text)) if trace.texttemplate else ():
            *rgb, opacity = cells.to_rgba(z[row, column])
            ink = "white" if opacity * (1 - np.dot(rgb, [0.3, 0.59, 0.11])) > 0.5 else "black"
            middle = edges[1][column : column + 2].mean(), edges[0][row : row + 2].mean()
            self.axes.text(*middle, words(text), ha="center", va="center", color=ink, fontsize=5.5)
        self.axes.spines[:].set_visible(False)
        return cells
