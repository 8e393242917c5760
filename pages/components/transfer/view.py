"""The predicted part of a transfer result: the heatmap, one of its cells, and the advice for a target."""

import pandas as pd
import streamlit as st

from core.analysis import Tables
from core.figures.theme import short_encoders, told_apart
from core.figures.transfer.advice import (
    advice_figure,
    advice_finding,
    form_of,
    part_of,
    potential_figure,
    usual_encoder,
)
from core.figures.transfer.checked import for_encoder, gains_finding
from core.runs import Result
from core.transfer.methods import ALL_ENCODERS, DEFAULT_METHOD, METHODS
from pages.components.display import chart, finding, table, with_interval
from pages.components.frame import plain
from pages.components.task_picker import task_colours
from pages.components.terms import explain_terms
from pages.components.transfer.check import check_section

_PICKER_WIDTH = 250


def view(result: Result) -> None:
    tables, potential = result.tables, result.tables["potential"]
    first_line, row = st.container(), st.container(horizontal=True, vertical_alignment="bottom")
    scored = potential[potential["method"] == "cosine"].groupby("target", sort=False)["score"].count()
    target = row.selectbox(
        "Advice for",
        scored.index,
        int(scored.argmax()),
        told_apart(scored.index, 32).__getitem__,
        key=f"target_{result.run}",
        bind="query-params",
        width=_PICKER_WIDTH,
    )
    potential_of_target = potential[potential["target"] == target]
    method = row.selectbox(
        "Method",
        list(METHODS),
        list(METHODS).index(DEFAULT_METHOD),
        format_func=lambda name: METHODS[name].title + " (default)" * (name == DEFAULT_METHOD),
        key="transfer_method",
        width=_PICKER_WIDTH,
        bind="query-params",
    )
    encoders = short_encoders(potential_of_target["encoder"][potential_of_target["method"] == method])
    usual = list(encoders).index(usual_encoder(potential_of_target, method))
    encoder = row.selectbox("Encoder", list(encoders), usual, encoders.__getitem__, width=_PICKER_WIDTH)
    with row:
        explain_terms("transfer")
    part = part_of(potential, encoder, method)
    advice = part[part["target"] == target]
    with first_line:
        checked = gains_finding(tables, target) or "Only real training, below, tells whether any source helps."
        finding(f"{advice_finding(advice, tables['sets'])} {checked}")
        _cautions(tables, target)

    figure, sources, targets = potential_figure(part)
    caption = f"{METHODS[method].meaning} Shades compare sources within a column. Related tasks stand together."
    caption += " Click a cell for its details."
    clicked = chart(
        figure, potential, "potential", caption=caption, clickable=True, key=f"{result.run}{encoder}{method}"
    )
    if clicked and sources[clicked[0]] != targets[clicked[1]]:
        with st.container(border=True):
            _cell(tables, sources[clicked[0]], targets[clicked[1]], encoder)

    st.subheader(f"Sources for {plain(target)}", anchor=False)
    caption = "With 95% intervals over the target's rows. Sources in one grey band are too close to rank."
    chart(advice_figure(advice, task_colours(advice["source"])), advice, "advice", caption=caption)
    for note, lines in advice[advice["note"] != ""].groupby("note"):
        st.caption(f"**n/a for {plain(', '.join(lines['source']))}.** {plain(note)}")
    st.subheader("Checked by real training", anchor=False)
    check_section(result, target, _a_real_encoder(potential_of_target, encoder), method)


def _a_real_encoder(potential: pd.DataFrame, encoder: str) -> str:
    return potential["encoder"].iloc[0] if encoder == ALL_ENCODERS else encoder


def _cautions(tables: Tables, target: str) -> None:
    sets, cautions = tables["sets"], []
    if "shared_texts" in tables:
        shared = tables["shared_texts"][tables["shared_texts"]["target"] == target]
        cautions += [
            f"{line.source} trains on texts of {line.rows:,} of the target's rows ({line.held_out_rows:,} in dev or "
            "test), which may flatter it."
            for line in shared.nlargest(1 if len(shared) > 2 else 2, "rows").itertuples()
        ]
        if len(shared) > 2:
            cautions.append(f"So do {len(shared) - 1} more sources: see the warnings at the foot of the page.")
    if ((sets["role"] == "target") & (sets["task"] == target) & (sets["status"] == "no_signal")).any():
        cautions.append(
            f"A probe finds no clear signal in {target}, so scores that rest on its labels are mostly noise."
        )
    if cautions:
        st.caption(f":material/warning: {plain(' '.join(cautions))}")


def _cell(tables: Tables, source: str, target: str, encoder: str) -> None:
    pair = tables["potential"][(tables["potential"]["source"] == source) & (tables["potential"]["target"] == target)]
    pooled, encoder = pair[pair["encoder"] == ALL_ENCODERS], _a_real_encoder(pair, encoder)
    st.markdown(f"**{plain(source)} → {plain(target)}** on {plain(encoder)}")
    sets = tables["sets"].set_index(["role", "task", "encoder"])
    keys = {"source": ("source", source, encoder), "target": ("target", target, encoder)}
    if all(key in sets.index for key in keys.values()):
        lines = {role: sets.loc[key] for role, key in keys.items()}
        members = {role: line["dimensions"].split() for role, line in lines.items()}
        common = [dimension for dimension in members["source"] if dimension in members["target"]]
        for column, (role, line) in zip(st.columns(2), lines.items(), strict=True):
            cut = {"reached": "", "not_reached": ", cut short of the retention ratio", "no_signal": ": no signal"}
            column.markdown(f"The {role}'s set has {line['cfs_size']} dimensions{cut[line['status']]}")
            column.caption(", ".join(f":blue-badge[{each}]" if each in common else each for each in members[role]))
        st.markdown(
            f"They share **{len(common)}**, marked in blue. On dev, the target scores "
            f"{lines['target']['dev_full_accuracy']:.3f} with all dimensions, at a base rate of "
            f"{lines['target']['dev_base_rate']:.3f}."
        )
    pair = pd.concat([pooled, pair[pair["encoder"] == encoder]])
    scores = [with_interval(pair.iloc[[row]], "score", form_of(name))[0] for row, name in enumerate(pair["method"])]
    shown = pair.assign(title=for_encoder(pair, encoder)["method"], shown=scores)
    table(
        shown,
        "cell",
        {"title": "Method", "shown": "Score (95% interval)", "rank": "Rank", "note": "Note"},
        download=pair,
    )
