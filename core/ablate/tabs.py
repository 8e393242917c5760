"""What the ablate analysis shows."""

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
    "Erasing is LEACE (Belrose et al. 2023), fitted apart for a text's first token, its last and those between. "
    "Replacing holds the units that correlate most with the concept at their training means. Each stands beside the "
    "same removal of something random: a subspace of the same rank and variance, or units that add a like variance. "
    "A fresh linear probe, on rows that the removal was not fitted to, says whether the concept was gone. Intervals of "
    "costs are paired by row, and widened so that all of them hold together at 95%."
)
TERMS = {
    **PROBING_TERMS,
    "Concept": "The label that is removed: the task's own, or that of another task.",
    "Erase": "Change the states as little as possible so that no linear probe can read the concept.",
    "Cost": "The untouched model's score less its score after the removal.",
    "Used": "The removal costs clearly more than nothing, and clearly more than a random removal.",
    "Not removed": "A fresh probe still reads much of the concept, so a small cost says little.",
    "Unclear": "There are too few rows to tell whether the concept is there, or whether its removal costs much.",
}


def _about(view: View) -> tuple[dict, AblateSpec]:
    return view.tables["tasks"].to_dict("records")[0], cast(AblateSpec, view.spec)


def first_line(view: View) -> str:
    if "effects" not in view.tables:
        return findings.on_eraser(view.tables["eraser"].to_dict("records")[0])
    about, spec = _about(view)
    return findings.finding(view.tables["effects"], about, spec.site, scrub=spec.scrub)


def cautions(view: View) -> list[str]:
    if "effects" not in view.tables:
        return []
    about, spec = _about(view)
    return [findings.limits(view.tables["effects"], about, scrub=spec.scrub and "erase" in spec.methods)]


def headline(tables: Tables) -> list[pd.DataFrame]:
    if "effects" not in tables:
        return [tables["eraser"][["concept", "read", "read_after", "read_base", "rank", "variance_removed"]]]
    shown = ["layer", "method", "read", "read_after", "intact_score", "score", "random_score", "excess_low", "verdict"]
    return [tables["effects"].sort_values(["method", "layer"])[shown]]


def _of_method(view: View) -> pd.DataFrame:
    effects = view.tables["effects"]
    methods = {name: title for name, title in METHODS.items() if name in set(effects["method"])}
    usual = findings.strongest(effects)["method"]
    return effects[effects["method"] == view.pick("method", "Removal", methods, usual, every=methods, widget="buttons")]


def _of_layer(view: View, lines: pd.DataFrame, choice: str = "layer") -> dict:
    layer = view.pick(choice, "Layer", lines["layer"].tolist(), findings.strongest(lines)["layer"])
    return lines[lines["layer"] == layer].to_dict("records")[0]


def _read_against_used(view: View) -> Blocks:
    lines, (about, _) = _of_method(view), _about(view)
    figure = charts.read_against_used(lines, METRICS[about["concept_metric"]], METRICS[about["metric"]])
    caption = (
        f"Above is how well {about['concept']} can be read, and below what the model loses on {about['test_rows']:,} "
        f"test rows of {about['task']}. Layer 0 is the embeddings."
    )
    yield Chart(
        "read_against_used",
        "Read against used",
        figure,
        lines,
        caption,
        click=lambda point: {"layer": point[0], "tab": "Flipped rows"},
    )
    yield Note(findings.on_removal(lines))
    shown = lines.assign(beyond=with_interval(lines, "excess", "+.3f"))
    columns: dict[str, str | Column] = {
        "layer": "Layer",
        "verdict": "Verdict",
        "read": "Read",
        "read_after": "Read after",
    }
    if "read_at_end" in lines and lines["read_at_end"].notna().any():
        columns["read_at_end"] = Column(
            "Read at the end", "What a fresh probe reads in the last layer after scrubbing."
        )
    columns |= {"score": "Score", "random_score": "With a random removal", "beyond": "Cost beyond random"}
    columns["further"] = Column("Size", "The variance that the removal took, over the random one's.", "%.1f×")
    shown["further"] = lines["moved"] / lines["random_moved"].where(lines["random_moved"] > 0)
    caption = f"Untouched, the model scores {about['intact_score']:.3f}. All intervals hold together at 95%."
    yield Table("effects", "Each layer", shown, columns, caption, lines)


def _flipped(view: View) -> Blocks:
    line = _of_layer(view, _of_method(view))
    if "texts" not in view.tables:
        yield Note(WITHOUT_DATA, "hint")
        return
    flips = view.tables.get("flips", pd.DataFrame(columns=["layer", "method"]))
    own = flips[(flips["layer"] == line["layer"]) & (flips["method"] == line["method"])]
    if own.empty:
        yield Note("This removal changes no answer.")
        return
    if pd.notna(line["flipped"]):
        lost, won = ((own[column] == own["label"]).sum() for column in ("before", "after"))
        yield Note(
            f"This removal changes {len(own):,} answers. Of those, {lost:,} had been right, and {won:,} now are."
        )
    columns = {"row": "Row", "label": "Label", "before": "Before", "after": "After", "text": "Text"}
    yield Table("flips", "Rows whose answers changed", own.merge(view.tables["texts"]), columns, "Rows count from 0.")


def _units(view: View) -> Blocks:
    effects, (_, spec) = view.tables["effects"], _about(view)
    layer = _of_layer(view, effects[effects["method"] == "units"], "units_layer")["layer"]  # layer 0 has none
    share = Column("Concept explained", "Its squared correlation with the concept, on the rows that picked it.")
    own = view.tables["units"][view.tables["units"]["layer"] == layer]
    caption = "Units count from 0. Density with the same site opens each one, token by token."
    yield Table(
        "units",
        "The units that were replaced",
        own,
        {"unit": UNITS[spec.site].capitalize(), "explained": share},
        caption,
    )


def _eraser(view: View) -> Blocks:
    lines = view.tables["eraser"]
    if "effects" in view.tables:
        yield Note(findings.on_eraser(lines.to_dict("records")[0]))
    shown = lines.assign(before=with_interval(lines, "read"), after=with_interval(lines, "read_after"))
    columns = {
        "concept": "Concept",
        "before": "Read before",
        "after": "Read after",
        "read_base": "Base rate",
        "rank": "Rank",
    }
    caption = "It takes the encoder's pooled last layer. More training rows make it erase more."
    yield Table("eraser", "The eraser", shown, columns, caption, lines)


FIGURES = [
    Tab("Read against used", _read_against_used, having("effects")),
    Tab("Flipped rows", _flipped, having("effects")),
    Tab("Units", _units, having("effects", "units")),
    Tab("Eraser", _eraser, having("eraser")),
]
