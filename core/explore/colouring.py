"""The colour of each point of a map, for the page's canvas and for the exported figure alike."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from plotly.colors import sample_colorscale

from core.analysis import Tables
from core.explore.choices import FILE_PREFIX, Panel, file_columns, points_table
from core.explore.spec import NEIGHBOURS
from core.figures.theme import NEUTRAL, PALETTE, SEQUENTIAL
from core.tasks import SPLITS

BY_LAYER = ("prediction", "mistake", "neighbours")
"""The colourings that differ from one map to another."""
_BINS = 6
_NOT_YET = "not computed yet"


class Colouring(NamedTuple):
    """Points in named groups, each with a colour."""

    groups: np.ndarray
    """The number of each point's group."""
    names: list[str]
    colours: list[str]


def colouring(tables: Tables, panel: Panel, by: str) -> Colouring:
    """Group a map's points by "label", "prediction", "mistake", "split", "neighbours", a column or "nothing".

    A label has the same colour as the prediction of it. Numbers are cut into ranges, and of more than twelve other
    values the rarest share one grey group.
    """
    points = points_table(tables, panel)
    if by.startswith(FILE_PREFIX):
        cells = file_columns(tables, panel.task)[by.removeprefix(FILE_PREFIX)].str.strip()
        numbers = pd.to_numeric(cells, errors="coerce").replace([np.inf, -np.inf], np.nan)
        is_numeric = numbers.nunique() > len(PALETTE) and (numbers.notna() | (cells == "")).all()
        return _by_range(numbers, numbers) if is_numeric else _by_name(cells.replace("", "(empty)"))
    if by == "nothing":
        return Colouring(np.zeros(len(points), dtype=int), ["all points"], [PALETTE[0]])
    if by == "split":
        return _by_name(points["split"], order=[split for split in SPLITS if (points["split"] == split).any()])
    if by == "label":
        return (
            _by_range(points["label_score"], points["label_score"]) if "label_score" in points else _by_name(points[by])
        )
    if by == "prediction" and "predicted" in points:
        return _by_name(points["predicted"], order=_commonest(points["label"]))
    if by == "prediction" and "predicted_score" in points:
        return _by_range(points["predicted_score"], points["label_score"])
    if by == "mistake" and "is_mistake" in points:
        return Colouring(points["is_mistake"].to_numpy(int), ["right", "wrong"], [NEUTRAL, PALETTE[3]])
    if by == "mistake" and "error" in points:
        return _by_range(points["error"].abs(), points["error"].abs(), "off by ")
    if by == "neighbours" and "neighbours_kept" in points:
        names = [f"{ends} of {NEIGHBOURS}" for ends in ("0 or 1", "2 or 3", "4 or 5", "6 or 7", "8 to 10")]
        return Colouring(np.minimum(points["neighbours_kept"].to_numpy(int) // 2, 4), names, _shades(len(names)))
    return Colouring(np.zeros(len(points), dtype=int), [_NOT_YET], [NEUTRAL])


def _commonest(values: pd.Series) -> list[str]:
    """Return as many of the commonest values as there are colours, in sorted order."""
    return sorted(values.value_counts().index[: len(PALETTE)])


def _by_name(values: pd.Series, order: list[str] | None = None) -> Colouring:
    names = order or _commonest(values)
    groups, colours = pd.Index(names).get_indexer(values), list(PALETTE[: len(names)])
    if groups.min() >= 0:
        return Colouring(groups, names, colours)
    return Colouring(np.where(groups < 0, len(names), groups), [*names, "(others)"], [*colours, NEUTRAL])


def _by_range(values: pd.Series, reference: pd.Series, prefix: str = "") -> Colouring:
    """Group numbers by the ranges that cut `reference` into parts of about equal size."""
    edges = np.unique(np.nanquantile(reference, np.arange(1, _BINS) / _BINS))
    names = [*(f"{prefix}up to {edge:.4g}" for edge in edges), f"{prefix}above {edges[-1]:.4g}"]
    groups, colours = np.searchsorted(edges, values), _shades(len(names))
    if not values.hasnans:
        return Colouring(groups, names, colours)
    return Colouring(np.where(values.isna(), len(names), groups), [*names, "(empty)"], [*colours, NEUTRAL])


def _shades(count: int) -> list[str]:
    """Return colours from low to high, without the ends of the scale, which vanish on dark or on light."""
    return [
        each.replace("rgb", "rgba").replace(")", ", 1)") for each in sample_colorscale(SEQUENTIAL, count, 0.15, 0.92)
    ]
