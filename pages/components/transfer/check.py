"""The real training: starting it, or bringing results from elsewhere, and what it showed."""

import streamlit as st

from core.access import is_read_only
from core.analysis import Tables
from core.encoders import model_list
from core.figures.theme import told_apart
from core.figures.transfer.checked import agreement_finding, for_encoder, gains_figure, metrics_table, tried_figure
from core.runs import Result
from core.storage import workspace
from core.transfer import Training, TransferSpec, save_best_model
from core.transfer.measured import parse_measurements
from core.transfer.methods import METHODS, PUBLISHED_METHOD
from pages.components.display import chart, number, table
from pages.components.frame import explained, plain
from pages.components.run_panel import run_button

_LSTM = "The published LSTM"
_USUAL_TARGET_ROWS = 500
_METRICS = {
    "reciprocal_rank": ("Reciprocal rank", "One over the predicted rank of the truly best source."),
    "precision_at_5": ("Precision@5", "The share of the predicted top five that is in the true top five."),
    "ndcg_at_5": ("NDCG@5", "A source's gain is its score above the worst source's."),
    **{
        f"regret_at_{k}": (f"Regret@{k}", f"Per cent lost by trying only the top {k}. The best may be no transfer.")
        for k in (1, 3, 5)
    },
}


def check_section(result: Result, target: str, encoder: str, method: str) -> None:
    tables, spec = result.tables, result.spec
    assert isinstance(spec, TransferSpec)
    is_checked = "gains" in tables and target in set(tables["gains"]["target"])
    if is_checked:
        _outcome(tables, target, encoder, method)
    if result.about.imported or is_read_only():
        return
    if "models" in tables and target in set(tables["models"]["target"]):
        _model(tables, target)
    with st.expander("Check again, another way") if is_checked else st.container():
        here, elsewhere = st.tabs(["Train here", "Use my own results"])
        with here, explained():
            _train_here(spec, target)
        with elsewhere, explained():
            _upload(spec)


def _outcome(tables: Tables, target: str, encoder: str, method: str) -> None:
    gains, trainings = (tables[name][tables[name]["target"] == target] for name in ("gains", "trainings"))
    agreement = tables["agreement"].set_index("target")
    st.markdown(plain(agreement_finding(agreement.loc[target], gains)))
    chart(gains_figure(gains, trainings), gains, "gains", caption="Means with 95% intervals over the seeds.")
    if "metrics" not in tables:
        return
    scored = list(tables["metrics"]["target"].unique())
    scopes = {"This target": [target], "All targets": scored}
    scopes["Targets whose seeds agree"] = [name for name in scored if agreement["predictable"].fillna(False)[name]]
    scopes = {name: targets for name, targets in scopes.items() if targets and set(targets) <= set(scored)}
    scope = st.segmented_control("Score the methods on", list(scopes), default=next(iter(scopes)), required=True)
    metrics = tables["metrics"][tables["metrics"]["target"].isin(scopes[scope])]
    columns = {name: number(title, meaning, 2) for name, (title, meaning) in _METRICS.items()}
    table(
        metrics_table(metrics, encoder),
        "metrics",
        {"method": "Method", **columns, "targets": "Targets"},
        caption="Lower regret is better. A method counts as chance on a target where it does not apply.",
        download=metrics,
    )
    if len(tried := for_encoder(tables["tried"][tables["tried"]["target"] == target], encoder)):
        figure = tried_figure(tried, [METHODS[method].title, METHODS[PUBLISHED_METHOD].title])
        chart(figure, tried, "tried", caption="Click a method in the legend to add it.")


def _train_here(spec: TransferSpec, target: str) -> None:
    if obstacle := spec.why_not_trainable():
        st.caption(obstacle)
        return
    st.caption("Pre-train on each source once, fine-tune on the target, and compare with no pre-training.")
    left, right = st.columns(2)
    model = left.selectbox(
        "Model",
        [_LSTM, *(name for name in model_list.offered() if ":" not in name[2:])],
        accept_new_options=True,
        help="Or type any Hugging Face name or folder. Transformers take tens of times as long as the LSTM.",
    )
    names = told_apart(ref.name for ref in spec.target_refs())
    targets = right.multiselect("Targets to check", names, [target], names.__getitem__, placeholder="All")
    rows = left.number_input(
        "Training rows of each target, at most",
        min_value=8,
        value=spec.target_rows or _USUAL_TARGET_ROWS,
        step=100,
        help="With thousands of rows, pre-training matters little and the ranking drowns in noise.",
    )
    seeds = right.number_input("Seeds", 1, 20, 3)
    check = Training(model=None if model == _LSTM else model, seeds=seeds)
    changes = {"targets": targets or spec.targets, "target_rows": rows, "check": check, "measured": ()}
    run_button(TransferSpec(**dict(spec) | changes), "Check by training")


def _upload(spec: TransferSpec) -> None:
    upload = st.file_uploader(
        "A table with the columns source, target, score and, if you have several runs, seed",
        key="measured_file",
        help="Use this run's task names. Higher scores are better. The source `none` is the run without transfer.",
    )
    if upload:
        measured = parse_measurements(upload.getvalue(), upload.name)
        run_button(TransferSpec(**dict(spec) | {"check": None, "measured": measured}), "Score the methods")


def _model(tables: Tables, target: str) -> None:
    best = tables["models"].set_index("target").loc[target]
    with st.container(border=True):
        st.markdown(
            f"**The best transferred model** on dev was pre-trained on {plain(best['source'])}, "
            f"and scores {best['score']:.3f} on test."
        )
        folder = st.text_input("Folder", str(workspace() / "saved_models" / f"transferred-{best['model'][:8]}"))
        if st.button("Save as an encoder", icon=":material/save:"):
            with explained():
                model_list.add(str(save_best_model(tables, target, folder)))
                st.success("Saved. It is now in the list of encoders on every page.")
