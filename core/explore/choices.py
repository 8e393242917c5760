"""What a reader picks of an Explore result, and the rows and values that go with it."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from core.analysis import Tables
from core.figures.theme import short_encoders
from core.figures.view import View

_BESIDE_HELP = (
    "A second map of the same points, which shares the selection. The condensed set is the few dimensions of the best "
    "layer that retain 80% of the probe's gain over guessing."
)
FILE_PREFIX = "file: "
"""What the name of a colouring starts with, if it is a column of the user's file."""


class Panel(NamedTuple):
    """One map: a task at one layer of an encoder, from all dimensions or from the condensed set."""

    task: str
    encoder: str
    layer: int
    is_condensed: bool = False

    def rows_in(self, tables: Tables, name: str) -> pd.DataFrame:
        """Return this map's rows of the table `map`, `regions`, `neighbours` or `layers`, or an empty table."""
        table = tables.get(f"condensed_{name}" if self.is_condensed else name)
        if table is None:
            return pd.DataFrame()
        at_layer = table[table["layer"] == self.layer]
        rows = at_layer[(at_layer["task"] == self.task) & (at_layer["encoder"] == self.encoder)]
        return rows.dropna(axis=1, how="all").reset_index(drop=True)

    def summary(self, tables: Tables) -> dict[str, Any]:
        """Return this map's row of the table `layers`, without what it lacks."""
        return self.rows_in(tables, "layers").to_dict("records")[0]


def of_task(tables: Tables, name: str, task: str) -> pd.DataFrame:
    """Return a task's rows of a table, without the columns that only other tasks fill, or an empty table."""
    if name not in tables:
        return pd.DataFrame()
    return tables[name][tables[name]["task"] == task].dropna(axis=1, how="all").reset_index(drop=True)


def layers_of(tables: Tables, task: str, encoder: str) -> list[int]:
    """Return the layers of an encoder that have a map."""
    layers = of_task(tables, "layers", task)
    return sorted(layers.loc[layers["encoder"] == encoder, "layer"].tolist())


def picked_task(view: View) -> str:
    """Let the reader pick a task."""
    tasks = view.tables["tasks"]["task"].tolist()
    return view.pick("task", "Task", tasks, every=tasks)


def picked_encoder(view: View, widget: str = "") -> Panel:
    """Let the reader pick a task and an encoder, and return the map of that encoder's best layer."""
    task = picked_task(view)
    layers = of_task(view.tables, "layers", task)
    best = layers[layers["is_best_layer"]].set_index("encoder")
    encoder = view.pick("encoder", "Encoder", short_encoders(best.index), best["is_best"].idxmax(), widget=widget)
    return Panel(task, encoder, int(best.loc[encoder, "layer"]))


def picked_panel(view: View, widget: str = "none") -> Panel:
    """Let the reader pick a task, an encoder and a layer. By default the map's own slider picks the layer."""
    best = picked_encoder(view)
    layers = layers_of(view.tables, best.task, best.encoder)
    return best._replace(layer=view.pick("layer", "Layer", layers, best.layer, widget=widget))


def picked_companions(view: View, panel: Panel) -> dict[int, Panel]:
    """Let the reader pick a second map. Return the one that stands beside each layer, or nothing for a single map.

    Another encoder is shown at the same relative depth. The condensed set has one map, which is of the best layer.
    """
    layers = layers_of(view.tables, panel.task, panel.encoder)
    encoders = short_encoders(of_task(view.tables, "layers", panel.task)["encoder"])
    choices = {"nothing": "Nothing", **{name: short for name, short in encoders.items() if name != panel.encoder}}
    condensed = of_task(view.tables, "condensed_layers", panel.task).to_dict("records")
    condensed_layer = next((each["layer"] for each in condensed if each["encoder"] == panel.encoder), None)
    if condensed_layer is not None:
        choices["condensed"] = "Its condensed set"
    picked = view.pick("beside", "Compare with", choices, help=_BESIDE_HELP)
    if picked == "nothing":
        return {}
    if picked == "condensed":
        return dict.fromkeys(layers, panel._replace(layer=int(condensed_layer or 0), is_condensed=True))
    others = np.array(layers_of(view.tables, panel.task, picked))
    depths = others / max(others[-1], 1)
    return {
        layer: Panel(
            panel.task, picked, int(others[np.abs(depths - layer / layers[-1]).argmin() if layers[-1] else -1])
        )
        for layer in layers
    }


def points_table(tables: Tables, panel: Panel) -> pd.DataFrame:
    """Return a row for each point of a map, with its position, the probe's answer, and its text and label if known.

    The map of a condensed set has the answers of the probe on all dimensions.
    """
    table = panel._replace(is_condensed=False).rows_in(tables, "map")
    if panel.is_condensed:
        table = table.assign(**panel.rows_in(tables, "map")[["x", "y", "neighbours_kept"]])
    rows = of_task(tables, "rows", panel.task)
    return table.join(rows[rows.columns.difference(table.columns, sort=False)])


def file_columns(tables: Tables, task: str) -> pd.DataFrame:
    """Return the other columns of the user's file, with a row for each point."""
    return of_task(tables, "file_columns", task).drop(columns=["task", "point", "row"], errors="ignore")


def picked_colouring(view: View, panel: Panel) -> str:
    """Let the reader pick what the colours show, among what the result holds."""
    points = view.derived(points_table, panel)
    offered = {
        "label": ("Label", "label" in points),
        "prediction": ("Prediction", "predicted" in points or "predicted_score" in points),
        "mistake": ("Mistake", "is_mistake" in points or "error" in points),
        "split": ("Split", points["split"].nunique() > 1),
        "nothing": ("Nothing", points["split"].nunique() == 1),
        "neighbours": ("Neighbours kept", "neighbours_kept" in points),
    }
    choices = {name: title for name, (title, is_known) in offered.items() if is_known}
    choices |= {FILE_PREFIX + name: f"Column {name}" for name in view.derived(file_columns, panel.task)}
    return view.pick("colour", "Colour by", choices)
