"""Single units on the page: the map of them all, and one up close."""

from typing import Any

import pandas as pd

from core.analysis import Tables
from core.density import charts
from core.density import unit_charts as units
from core.density.choices import described_picks, one_curve, picked_row, shown_summary, titled
from core.density.file_rows import ROW_NUMBERS, file_columns, without_unused_columns
from core.density.findings import unit_of
from core.density.prediction_tabs import WITHOUT_DATA
from core.density.traces import WHOLE_PROBE
from core.figures.view import Blocks, Chart, Note, Table, View, part
from core.probes.names import METRICS

DIMENSIONS_TAB = "Dimensions"


def one_unit(view: View) -> Blocks:
    """Yield one unit's values by class, its extreme texts and its tokens, or the tokens of the whole probe."""
    row, parts, colour = one_curve(view)
    traces = parts.get("traces", pd.DataFrame(columns=["dimension"]))
    name = unit_of(row).capitalize()
    chosen = view.pick("dimension", name, _unit_choices(parts, traces), widget="" if "values" in parts else "none")
    if "values" not in parts:
        yield Note(WITHOUT_DATA, "hint")
        return
    traces = without_unused_columns(traces[traces["dimension"] == chosen])
    if chosen == WHOLE_PROBE:
        middle, caption = units.probe_middle(row, parts)
        figure = units.tokens_figure(traces, middle=middle)
        yield Chart("tokens", titled("The probe over tokens", row), figure, traces, caption)
        return

    yield Note(f"of layer {row['layer']}, on the test rows of {row['task']}", lead=f"{name} {chosen}")
    values = parts["values"][parts["values"]["dimension"] == chosen]
    if len(traces):
        caption = "The texts that excite it most. Blue tokens are above its typical value, and brown ones below."
        figure = units.tokens_figure(traces, middle=values["median"].mean())
        yield Chart("tokens", titled("Token by token", row), figure, traces, caption)
    figure = charts.values_figure(values, is_pair=bool(row["pair_model"]), colour=colour)
    caption = "Boxes span the quartiles; whiskers the 5th to the 95th percentile."
    if name == "Head":
        caption += " A head's value is its output along the direction that follows the labels most."
    yield Chart("values", titled("One dimension by class", row), figure, values, caption)
    if "extremes" in parts:
        extremes = without_unused_columns(parts["extremes"][parts["extremes"]["dimension"] == chosen])
        columns = {"end": "End", "value": "Value", "row": "Row", "label": "Label"}
        if (extremes["text"] != "").any():
            columns["text"] = "Text"
        columns |= file_columns(extremes)
        yield Table("extremes", "The texts at both ends", extremes, columns, ROW_NUMBERS, wrap=True)


def _unit_choices(parts: Tables, traces: pd.DataFrame) -> dict[int, str]:
    """Return the units that can be opened, with their labels: the picks, the best alone, and the whole probe."""
    picks = described_picks(parts)[["k", "dimension"]].to_numpy().tolist()
    choices = {dimension: f"{dimension} (pick {k})" for k, dimension in picks}
    if "units" in parts:
        for unit, rank in parts["units"][["dimension", "rank"]].to_numpy().tolist():
            choices.setdefault(unit, f"{unit} (rank {rank} alone)")
    if WHOLE_PROBE in set(traces["dimension"]):
        choices[WHOLE_PROBE] = "The whole probe"
    return choices


def unit_map(view: View) -> Blocks:
    """Yield the map of layers against units, for the chosen task and encoder."""
    row = picked_row(view)
    tables = part(
        {"units": view.tables["units"], "summary": shown_summary(view)}, task=row["task"], encoder=row["encoder"]
    )
    if "units" not in tables:
        return
    scored, layers = tables["units"], tables["summary"].set_index("layer")
    best, unit, metric = scored.loc[scored["dev_score"].idxmax()], unit_of(row), METRICS[row["metric"]]
    its_layer = layers.loc[best["layer"]]
    yield Note(f"The best single {unit}s", "heading")
    yield Note(
        f"The best single {unit} on the validation set is number {best['dimension']} of layer {best['layer']}. Alone "
        f"it has a test {metric} of {best['test_score']:.3f}, against {its_layer['full_score']:.3f} for all of that "
        f"layer and a base rate of {its_layer['base_score']:.3f}."
    )
    figure, grid = units.map_figure(scored, unit=unit, metric=metric, base=row["base_score"])

    def opened(point: list[Any]) -> dict[str, Any]:
        number = grid.iloc[point[0], point[1]]
        if pd.isna(number):
            return {}
        return {"curve": layers["reader"][grid.index[point[0]]], "dimension": int(number), "tab": DIMENSIONS_TAB}

    caption = f"Each cell is a probe on one {unit}. A click opens it."
    yield Chart("units", f"Layers against {unit}s: {row['task']}", figure, scored, caption, click=opened)
