"""The tabs that look at single units: the map of them all, and one up close."""

from typing import Any

import pandas as pd

from core.density import charts
from core.density import unit_charts as units
from core.density.choices import described_picks, one_curve, picked_line, shown_summary, titled
from core.density.findings import (
    unit_of,
)
from core.density.prediction_tabs import WITHOUT_DATA
from core.density.traces import WHOLE_PROBE
from core.figures.view import Blocks, Chart, Note, Table, View, part
from core.probes.names import METRICS, OF_SCORES


def one_unit(view: View) -> Blocks:
    line, own, colour = one_curve(view)
    described = described_picks(own)
    picks = {dimension: f"{dimension} (pick {k})" for k, dimension in described[["k", "dimension"]].to_numpy().tolist()}
    for unit, rank in own["units"][["dimension", "rank"]].to_numpy().tolist() if "units" in own else ():
        picks.setdefault(unit, f"{unit} (rank {rank} alone)")
    traces = own.get("traces", pd.DataFrame(columns=["dimension"]))
    picks |= {WHOLE_PROBE: "The whole probe"} if WHOLE_PROBE in set(traces["dimension"]) else {}
    chosen = view.pick("dimension", name := unit_of(line).capitalize(), picks)
    if "values" not in own:
        yield Note(WITHOUT_DATA, "hint")
        return
    traces = traces[traces["dimension"] == chosen]
    if chosen == WHOLE_PROBE:
        caption = "Blue tokens speak for the probe's answer. Under mean pooling their values average to its logit."
        middle = 0.0
        if line["metric"] in OF_SCORES and "predictions" in own:
            middle = own["predictions"]["predicted_score"].mean()
            caption = "Blue tokens raise the predicted score above its mean, and brown ones lower it."
        figure = units.tokens_figure(traces, middle=middle)
        yield Chart("tokens", titled("The probe over tokens", line), figure, traces, caption)
        return
    yield Note(f"of layer {line['layer']}, on the test rows of {line['task']}", lead=f"{name} {chosen}")
    if len(traces):
        caption = "The texts that excite it most. Blue tokens are above its usual value, and brown ones below."
        usual = own["values"].loc[own["values"]["dimension"] == chosen, "median"].mean()
        yield Chart(
            "tokens", titled("Token by token", line), units.tokens_figure(traces, middle=usual), traces, caption
        )
    values = own["values"][own["values"]["dimension"] == chosen]
    figure = charts.values_figure(values, is_pair=bool(line["pair_model"]), colour=colour)
    caption = "Boxes span the quartiles; whiskers the 5th to the 95th percentile."
    caption += " A head's value is its output along the direction that follows the labels most." * (name == "Head")
    yield Chart("values", titled("One dimension by class", line), figure, values, caption)
    if "extremes" in own:
        columns = {"end": "End", "value": "Value", "label": "Label", "text": "Text"}
        yield Table(
            "extremes", "The texts at both ends", own["extremes"][own["extremes"]["dimension"] == chosen], columns
        )


def unit_map(view: View) -> Blocks:
    line, summary = picked_line(view), shown_summary(view)
    where = {key: line[key] for key in ("task", "encoder")}
    lines, readers = (
        part(view.tables, **where)["units"],
        part({"own": summary}, **where)["own"].set_index("layer")["reader"],
    )
    best, unit, metric = lines.loc[lines["dev_score"].idxmax()], unit_of(line), METRICS[line["metric"]]
    whole = part({"own": summary}, **where, layer=best["layer"])["own"].iloc[0]
    yield Note(
        f"The best single {unit} on dev is number {best['dimension']} of layer {best['layer']}. Alone it has a test "
        f"{metric} of {best['test_score']:.3f}, against {whole['full_score']:.3f} for all of that layer and a "
        f"base rate of {whole['base_score']:.3f}."
    )
    figure, grid = units.map_figure(lines, unit=unit, metric=metric, base=line["base_score"])

    def opened(point: list[Any]) -> dict[str, Any]:
        if pd.isna(number := grid.iloc[point[0], point[1]]):
            return {}
        return {"curve": readers[grid.index[point[0]]], "dimension": int(number), "tab": "One dimension"}

    caption = f"Each cell is a probe on one {unit}. A click opens it."
    yield Chart("units", f"Layers against {unit}s: {line['task']}", figure, lines, caption, click=opened)
