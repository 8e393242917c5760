"""A distillation: what it bought, and then one training up close."""

import pandas as pd
import streamlit as st

from core.analysis import Tables
from core.emd.distil.spec import TEACHER
from core.emd.distil.summary import KEYS, chosen_training, lines_of
from core.figures import distil as words
from core.figures.distil import plates
from core.figures.distil.curves import dev_curves, loss_curves, weight_bands
from core.figures.distil.quality import by_method, trade_off
from core.figures.distil.words import MEASURE_NAMES, METHOD_NAMES, measure_name, model_names, training_name
from core.runs import Result
from pages.components.display import chart, finding, layer_grids, number, table, with_interval
from pages.components.distil.keep import offer_to_keep
from pages.components.distil.player import flow_player
from pages.components.terms import explain_terms


def view(result: Result) -> None:
    tables = result.tables
    finding(words.finding(tables))
    explain_terms("distil")
    with layer_grids():
        if len(tables.get("summary", ())) > 1:
            _quality(tables)
            _scores(tables)
            offer_to_keep(result)
        if "losses" in tables:
            _training(tables, result.run)


def _quality(tables: Tables) -> None:
    summary, measure = tables["summary"], measure_name(tables)
    columns = st.columns(1 + ("speed_up" in summary), gap="large")
    if "speed_up" in summary:
        with columns[0]:
            chart(trade_off(summary, measure), summary, "trade_off", caption=plates.TRADE_OFF)
    with columns[-1]:
        figure = by_method(summary, tables["trainings"], measure)
        chart(figure, tables["trainings"], "by_method", caption=plates.BY_METHOD)


def _scores(tables: Tables) -> None:
    summary, measure = tables["summary"], tables["about"]["measure"].iloc[0]
    first = METHOD_NAMES[summary["method"].iloc[1]]
    shown = summary.assign(
        method=summary["method"].map(METHOD_NAMES),
        score=with_interval(summary, "score"),
        lead=with_interval(summary.filter(like="lead") * 100, "lead", "+.1f"),
        kept=100 * summary["kept"],
        parameters=summary["parameters"] / 1e6,
    )
    columns = {"method": "Method", "layers": "Layers", "score": f"Test {MEASURE_NAMES[measure]} (95%)"}
    optional = {
        "spread": number("Seeds' SD", "The standard deviation between seeds."),
        "kept": number("Kept, %", "The student's score over the teacher's.", 1),
        "lead": st.column_config.TextColumn(f"Lead of {first}, points", help="Paired on the same rows and seeds."),
        **{name: name.capitalize() for name in MEASURE_NAMES if name != measure},
        "speed_up": number("Speed, ×", "Texts a second, over the teacher's, on the machine that trained it.", 1),
        "parameters": number("Size, M", "Millions of parameters.", 1),
    }
    columns |= {name: each for name, each in optional.items() if name in summary and summary[name].notna().any()}
    line, seeds = summary.iloc[0], summary["seeds"].max()
    caption = f"{line['test_rows']:,} test rows, on which the best constant answer scores {line['base_rate']:.3f}. " + (
        f"Means of up to {seeds} seeds." if seeds > 1 else "With one seed, the intervals cover the test rows alone."
    )
    table(shown, "summary", columns, caption=caption, download=summary)


def _training(tables: Tables, run: str) -> None:
    st.subheader("Training", anchor=False)
    training = _pick_training(tables, run)
    left, right = st.columns(2, gap="large")
    with left:
        losses = lines_of(tables["losses"], training)
        chart(loss_curves(losses), losses, "losses", caption=plates.LOSSES * (losses["term"].nunique() > 2))
    if "dev" in tables:
        with right:
            teacher = tables["summary"]["dev_score"].iloc[0] if "summary" in tables else None
            chart(dev_curves(tables["dev"], measure_name(tables), teacher), tables["dev"], "dev", caption=plates.DEV)
    if "flows" not in tables or (flows := lines_of(tables["flows"], training)).empty:
        st.caption("This training compares no layers, so it has no flow.")
        return
    weights = lines_of(tables["weights"], training)
    st.subheader("The flow, step by step", anchor=False)
    flow_player(flows, weights, model_names(tables), f"{run}_{training_name(training)}")
    for column, model in zip(st.columns(2, gap="large"), ("teacher", "student"), strict=True):
        with column:
            chart(weight_bands(weights, model), weights[weights["model"] == model], f"{model}_weights")
    st.caption("Cost attention gives more weight to the layers that are cheap to move. Layer 1 is at the bottom.")


def _pick_training(tables: Tables, run: str) -> pd.Series:
    """At first the one under way, and once all have finished the one that is best on dev."""
    trainings = {training_name(line): line for _, line in tables["losses"][KEYS].drop_duplicates().iterrows()}
    finished = tables.get("trainings", pd.DataFrame(columns=KEYS))
    done = {training_name(line) for _, line in finished.iterrows()}
    start = next((name for name in trainings if name not in done), None)
    if start is None:
        chosen = chosen_training(finished) if (finished["method"] != TEACHER).any() else finished.iloc[0]
        start = training_name(chosen)
    if len(names := list(trainings)) == 1:
        st.caption(start)
        return trainings[start]
    key = f"distil_training_{run}_{start}"
    return trainings[st.selectbox("Training shown", names, names.index(start), key=key, width=380)]
