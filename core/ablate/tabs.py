"""The tabs of Ablate, for the page, the report and Python."""

from typing import cast

import pandas as pd

from core.ablate import charts, findings
from core.ablate.spec import METHODS, AblateSpec
from core.analysis import Tables
from core.density.prediction_tabs import WITHOUT_DATA
from core.encoders.sites import UNITS
from core.figures.phrases import PROBING_TERMS, with_interval
from core.figures.view import Blocks, Chart, Column, Note, Tab, Table, View, having
from core.probes.names import METRICS

METHOD = (
    "At each layer the concept is removed, the rest of the model is run, and the task is measured again on test. "
    "Erasing is LEACE (Belrose et al. 2023), fitted separately for a text's first token, its last and those between. "
    "Replacing holds the units that correlate most with the concept at their training means. Each stands beside the "
    "same removal of something random, a subspace of the same rank or as many units, which is scaled to move the "
    "states as far. A fresh linear probe, on rows that the removal was not fitted to, says whether the concept was "
    "gone. Intervals of costs are paired by row, and widened so that all of them hold together at 95%."
)
TERMS = {
    **PROBING_TERMS,
    "Concept": "The label that is removed: the task's own, or that of another task.",
    "Erase": "Change the states as little as possible so that no linear probe can read the concept.",
    "Cost": "The unchanged model's score minus its score after the removal.",
    "Used": "The removal costs clearly more than nothing, and clearly more than a random one of the same size.",
    "Not removed": "A fresh probe still reads much of the concept, so a small cost says little.",
    "Unclear": "The run cannot tell whether the concept is there, or whether its removal costs more than a random one.",
}


def _about(view: View) -> tuple[dict, AblateSpec]:
    """Return the one row of `tasks`, and the spec."""
    return view.tables["tasks"].to_dict("records")[0], cast(AblateSpec, view.spec)


def first_line(view: View) -> str:
    """State the finding. A run on the user's own vectors has only an eraser to report."""
    if "effects" not in view.tables:
        return findings.describe_eraser(view.tables["eraser"].to_dict("records")[0])
    about, spec = _about(view)
    return findings.finding(view.tables["effects"], about, spec.site, scrub=spec.scrub)


def cautions(view: View) -> list[str]:
    """List what the finding cannot show."""
    if "effects" not in view.tables:
        return []
    about, spec = _about(view)
    return [findings.limits(view.tables["effects"], about, scrub=spec.scrub and "erase" in spec.methods)]


def headline(tables: Tables) -> list[pd.DataFrame]:
    """Return the table that the terminal prints."""
    if "effects" not in tables:
        return [tables["eraser"][["concept", "read", "read_after", "read_base", "rank", "variance_removed"]]]
    shown = ["layer", "method", "read", "read_after", "intact_score", "score", "random_score", "excess_low", "verdict"]
    return [tables["effects"].sort_values(["method", "layer"])[shown]]


def _picked_method(view: View) -> pd.DataFrame:
    """Let the reader pick a method, and return its rows of `effects`."""
    effects = view.tables["effects"]
    methods = {name: title for name, title in METHODS.items() if name in set(effects["method"])}
    default = findings.decisive_row(effects)["method"]
    method = view.pick("method", "Removal", methods, default, every=methods, widget="buttons")
    return effects[effects["method"] == method]


def _picked_layer(view: View, rows: pd.DataFrame, choice: str = "layer") -> dict:
    """Let the reader pick a layer, and return its row."""
    layer = view.pick(choice, "Layer", rows["layer"].tolist(), findings.decisive_row(rows)["layer"])
    return rows[rows["layer"] == layer].to_dict("records")[0]


def _read_against_used(view: View) -> Blocks:
    rows, (about, _) = _picked_method(view), _about(view)
    figure = charts.read_against_used(rows, METRICS[about["concept_metric"]], METRICS[about["metric"]])
    caption = (
        f"Above is how well {about['concept']} can be read, and below what the model loses on {about['test_rows']:,} "
        f"test rows of {about['task']}. Layer 0 is the embeddings."
    )
    yield Chart(
        "read_against_used",
        "Read against used",
        figure,
        rows,
        caption,
        click=lambda point: {"layer": point[0], "tab": "Flipped rows"},
    )
    yield Note(findings.describe_removals(rows))
    shown = rows.assign(beyond=with_interval(rows, "excess", "+.3f"))
    columns: dict[str, str | Column] = {
        "layer": "Layer",
        "verdict": "Verdict",
        "read": "Read",
        "read_after": "Read after",
    }
    if "read_at_end" in rows and rows["read_at_end"].notna().any():
        columns["read_at_end"] = Column(
            "Read at the end", "What a fresh probe reads in the last layer after scrubbing."
        )
    columns |= {"score": "Score", "random_score": "With a random removal", "beyond": "Cost beyond random"}
    columns["further"] = Column(
        "Size", "The squared distance that tokens moved, over that for the random removal.", "%.1f×"
    )
    shown["further"] = rows["moved"] / rows["random_moved"].where(rows["random_moved"] > 0)
    caption = f"Unchanged, the model scores {about['intact_score']:.3f}. All intervals hold together at 95%."
    yield Table("effects", "Each layer", shown, columns, caption, rows)


def _flipped(view: View) -> Blocks:
    row = _picked_layer(view, _picked_method(view))
    if "texts" not in view.tables:
        yield Note(WITHOUT_DATA, "hint")
        return
    flips = view.tables.get("flips", pd.DataFrame(columns=["layer", "method"]))
    changed = flips[(flips["layer"] == row["layer"]) & (flips["method"] == row["method"])]
    if changed.empty:
        yield Note("This removal changes no answer.")
        return
    if pd.notna(row["flipped"]):
        lost, won = ((changed[column] == changed["label"]).sum() for column in ("before", "after"))
        yield Note(
            f"This removal changes {len(changed):,} answers. Of those, {lost:,} had been right, and {won:,} now are."
        )
    columns = {"row": "Row", "label": "Label", "before": "Before", "after": "After", "text": "Text"}
    yield Table(
        "flips",
        "Rows whose answers changed",
        changed.merge(view.tables["texts"], on="row", suffixes=("", " (file)")),
        columns,
        "Rows count from 0.",
    )


def _units(view: View) -> Blocks:
    effects, (_, spec) = view.tables["effects"], _about(view)
    layer = _picked_layer(view, effects[effects["method"] == "units"], "units_layer")["layer"]  # layer 0 has none
    share = Column("Concept explained", "Its squared correlation with the concept, on the rows that picked it.")
    units = view.tables["units"][view.tables["units"]["layer"] == layer]
    caption = "Units count from 0. Density, at the same site, shows each one token by token."
    yield Table(
        "units",
        "The units that were replaced",
        units,
        {"unit": UNITS[spec.site].capitalize(), "explained": share},
        caption,
    )


def _eraser(view: View) -> Blocks:
    rows = view.tables["eraser"]
    if "effects" in view.tables:
        yield Note(findings.describe_eraser(rows.to_dict("records")[0]))
    shown = rows.assign(before=with_interval(rows, "read"), after=with_interval(rows, "read_after"))
    columns = {
        "concept": "Concept",
        "before": "Read before",
        "after": "Read after",
        "read_base": "Base rate",
        "rank": "Rank",
    }
    caption = "It takes the encoder's pooled last layer. More training rows make it erase more."
    yield Table("eraser", "The eraser", shown, columns, caption, rows)


FIGURES = [
    Tab("Read against used", _read_against_used, having("effects")),
    Tab("Flipped rows", _flipped, having("effects")),
    Tab("Units", _units, having("effects", "units")),
    Tab("Eraser", _eraser, having("eraser")),
]
