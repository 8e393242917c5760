"""How the scorers were trained, and what each part of the method is worth."""

import pandas as pd
import streamlit as st

from core.access import is_shared
from core.analysis import Tables
from core.figures.stories import charts
from core.figures.stories.names import ablation_lines, across_corpora, metric_name, set_names
from core.figures.stories.plates import CAPTIONS
from core.runs import Result
from core.storage import workspace
from core.stories import save_scorer
from core.stories.scoring import UNION
from pages.components.display import chart, number, table, with_interval
from pages.components.frame import explained, plain


def training(result: Result, name: str | None) -> None:
    tables = result.tables
    metrics = list(tables["curves"]["metric"].unique())
    done = set(tables["trainings"]["metric"]) if "trainings" in tables else set()
    start = next((at for at, each in enumerate(metrics) if each not in done), 0)
    metric = st.selectbox("Scorer", metrics, start, metric_name, width=320) if len(metrics) > 1 else metrics[0]
    if metric in done:
        _facts(tables["trainings"].set_index("metric").loc[metric])
    curves = tables["curves"][tables["curves"]["metric"] == metric]
    chart(charts.training_curves(curves), curves, "training", caption=CAPTIONS["curves"])
    if metric in done and "detection" in tables:
        _detection(tables["detection"][tables["detection"]["metric"] == metric])
    if metric == UNION and "blend" in tables:
        blend = tables["blend"].iloc[0]
        st.caption(
            f"With perplexity, the score is sigmoid({blend['union']:.2f} × UNION's logit {blend['perplexity']:+.2f} × "
            f"log perplexity {blend['bias']:+.2f}). Its AUC is {blend['auc']:.3f} on the pairs that it was fitted on."
        )
    if metric == UNION and metric in done and not (result.about.imported or is_shared()):
        _saving(result)
    _ablations(tables, name)
    _across(tables)


def _facts(line: pd.Series) -> None:
    st.markdown(
        f"{plain(line['encoder'])} saw {line['examples']:,} examples in {line['steps']:,} steps, drawn from "
        f"{line['passages']:,} passages of {plain(line['corpora'])}. The weights of step {line['kept_step']:,} were "
        f"kept, with an AUC of {line['auc']:.3f} on {line['held_out']:,} held-out pairs."
    )


def _detection(lines: pd.DataFrame) -> None:
    lines = lines.rename(columns={"low": "caught_low", "high": "caught_high"})
    columns = {"technique": "Spoiled by", "pairs": "Pairs", "shown": "Original scores higher (95% interval)"}
    caption = "Held-out stories, each beside a copy that one technique alone spoiled. Chance is 50%."
    shown = lines.assign(shown=with_interval(lines, "caught", ".0%"))
    table(shown, "detection", columns, caption=caption, download=lines)


def _saving(result: Result) -> None:
    with st.form("save_scorer"), st.container(horizontal=True, vertical_alignment="bottom"):
        about = "A new or empty folder. It can be shared, and loaded by its path."
        folder = st.text_input("Copy the scorer to", str(workspace() / "saved_models" / result.run), help=about)
        pressed = st.form_submit_button("Copy", icon=":material/save:")
    if pressed:
        with explained():
            st.success(f"The scorer is in {plain(save_scorer(result.tables, folder.strip()))}")


def _ablations(tables: Tables, name: str | None) -> None:
    found = (ablation_lines(tables, each) for each in sorted(set_names(tables), key=lambda each: each != name))
    if (lines := next((each for each in found if len(each)), None)) is None:
        return
    st.subheader("What each part is worth", anchor=False)
    basis = tables["trainings"].query("is_ablation").iloc[0]
    caption = (
        f"{plain(basis['encoder'])} on {basis['examples']:,} examples, tested on {plain(lines['set'].iloc[0])}. "
        f"{CAPTIONS['ablations']}"
    )
    chart(charts.ablation_dots(lines), lines, "ablations", caption=caption)
    shown = lines.assign(
        name=lines["metric"].str.partition(":")[2],
        shown=with_interval(lines, "pearson"),
        change=with_interval(lines, "difference", "+.3f"),
    )
    columns = {"name": "Scorer", "shown": "Pearson", "change": "Less the whole method", "p_value": number("p")}
    table(shown, "ablation_table", columns, download=lines)


def _across(tables: Tables) -> None:
    if len(lines := across_corpora(tables)):
        st.subheader("From one corpus to another", anchor=False)
        columns = {"corpora": "Trained on", "encoder": "Encoder", "examples": "Examples", "set": "Tested on"}
        shown = lines.assign(shown=with_interval(lines, "pearson"))
        table(shown, "across_corpora", columns | {"shown": "Pearson (95% interval)"}, download=lines)
