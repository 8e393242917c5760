"""One curve in depth: its baselines, its dimensions, their stability, and their download."""

import io

import numpy as np
import pandas as pd
import streamlit as st

from core.access import is_read_only
from core.density import DensitySpec, reduced_vectors
from core.density.dimensions import USUAL_SIZE
from core.figures.density.curves import Reading, baselines_figure
from core.figures.density.dimensions import stability_figure, values_figure
from core.figures.density.findings import basis_finding
from core.figures.density.names import lines_of
from core.runs import Result
from pages.components.display import chart, number, table
from pages.components.frame import plain
from pages.components.task_picker import task_colours

_NO_DATA = "This result came without its texts, labels and vectors. A run of your own shows them here."


def tabs(result: Result, line: dict, reading: Reading, log_axis: bool) -> None:
    curve = _part(result, "curve", line)
    special, single, stable, download = st.tabs(["Special dimensions?", "One dimension", "Stability", "Download"])
    with special:
        if (baselines := _part(result, "baselines", line)).empty:
            st.caption("There are no baselines: the task has no signal, or none was asked for.")
        else:
            st.markdown(plain(basis_finding(baselines)))
            figure = baselines_figure(
                curve, baselines, line["retention"], reading=reading, log_axis=log_axis, colour=_colour(result, line)
            )
            caption = "Rotation and the untrained encoder get the same selection. Random curves are means of 5 draws."
            chart(figure, baselines, "baselines", caption=caption)
    with single:
        picks = {dimension: f"{dimension} (pick {k})" for k, dimension in enumerate(curve["dimension"], 1)}
        dimension(result, line, st.selectbox("Dimension", picks, format_func=picks.__getitem__, width=240), "picked")
    with stable:
        _stability(result, line)
    with download:
        _download(result, line, curve)


def dimension(result: Result, line: dict, chosen: int, key: str) -> None:
    st.markdown(f"**Dimension {chosen}** on the test rows of {plain(line['task'])}")
    if "values" not in result.tables:
        st.caption(_NO_DATA)
        return
    values, extremes = (_part(result, name, line) for name in ("values", "extremes"))
    values, extremes = values[values["dimension"] == chosen], extremes[extremes["dimension"] == chosen]
    figure = values_figure(values, is_pair=bool(line["pair_model"]), colour=_colour(result, line))
    chart(figure, values, f"{key}_values", caption="Boxes span the quartiles; whiskers the 5th to the 95th percentile.")
    table(extremes, f"{key}_extremes", {"end": "End", "value": "Value", "label": "Label", "text": "Text"})


def _part(result: Result, name: str, line: dict) -> pd.DataFrame:
    return lines_of(result.tables[name], line) if name in result.tables else pd.DataFrame()


def _colour(result: Result, line: dict) -> str:
    return task_colours(result.tables["summary"]["task"])[line["task"]]


def _stability(result: Result, line: dict) -> None:
    removal, stability = _part(result, "removal", line), _part(result, "stability", line)
    for left in removal.itertuples():
        st.markdown(
            f"Without its first {left.k} dimensions, {plain(line['task'])} scores **{left.test_accuracy:.3f}** "
            f"({left.accuracy_low:.3f} to {left.accuracy_high:.3f}), against {line['full_accuracy']:.3f} with all "
            f"and a base rate of {line['base_rate']:.3f}."
        )
    if stability.empty:
        st.caption("There are no resamples: the task has no signal, or none was asked for.")
        return
    sizes = stability["k"].unique().tolist()
    size = st.radio("Set size", sizes, horizontal=True) if len(sizes) > 1 else sizes[0]
    own = stability[stability["k"] == size]
    caption = (
        "The selection, repeated on random halves of the training rows. Low bars mean that others would do as well."
    )
    chart(stability_figure(own, colour=_colour(result, line)), own, "stability", caption=caption)


def _download(result: Result, line: dict, curve: pd.DataFrame) -> None:
    usual = int(line["cfs_size"]) if line["status"] == "reached" else min(USUAL_SIZE, len(curve))
    chosen = curve.head(st.number_input("Dimensions to keep", 1, len(curve), usual, width=240))
    columns = {"k": "Pick", "dimension": "Dimension", "dev_accuracy": number("Dev accuracy")}
    table(chosen, "dimensions", columns | {"test_accuracy": "Test accuracy"}, caption="Dimensions count from 0.")
    if "values" not in result.tables or result.about.imported or is_read_only():
        st.caption("The reduced vectors can be downloaded where the run was made, unless that is read-only.")
        return

    def packed() -> bytes:
        assert isinstance(result.spec, DensitySpec)
        where = {key: line[key] for key in ("task", "encoder", "layer")}
        buffer = io.BytesIO()
        np.savez(
            buffer, allow_pickle=False, **reduced_vectors(result.spec, **where, dimensions=chosen["dimension"].tolist())
        )
        return buffer.getvalue()

    st.download_button(
        "Download the reduced vectors",
        packed,
        "reduced_vectors.npz",
        icon=":material/download:",
        on_click="ignore",
        help="An .npz with X, y, split, row and dimensions. It can be loaded as a task.",
    )
