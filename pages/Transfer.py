from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import cast

import streamlit as st

from core.access import is_read_only
from core.encoders import model_list
from core.figures.theme import told_apart
from core.figures.transfer import chosen
from core.figures.view import View
from core.transfer import TransferSpec, save_best_model
from core.transfer.measured import parse_measurements
from core.transfer.spec import LSTM
from pages.components import address
from pages.components.display import offer_to_save
from pages.components.form import Form
from pages.components.frame import plain
from pages.components.pickers import encoder_choices, names_in
from pages.components.run_panel import analysis_page, run_button

_USUAL_TARGET_ROWS = 500


def among_tasks(name: str, form: Form) -> None:
    tasks = names_in(form.value("tasks"))
    picked = form.ask(name, choices=told_apart(tasks), default=[each for each in form.usual(name) if each in tasks])
    form.give(name, tuple(picked))


def lay_out(form: Form) -> None:
    special = {name: partial(among_tasks, name) for name in ("source", "target")}
    form.lay_out({**special, "check": lambda form: form.ask("check", first=(LSTM,))})


def offer_a_check(view: View) -> None:
    spec, target, tables = cast(TransferSpec, view.spec), chosen(view)[0], view.tables
    if view.result.about.imported or is_read_only():
        return
    if "models" in tables and target in set(tables["models"]["target"]):
        best = tables["models"].set_index("target").loc[target]
        st.markdown(
            f"The best model on dev was pre-trained on {plain(best['source'])}, and scores {best['score']:.3f} on test."
        )

        def save(folder: Path) -> Path:
            return Path(model_list.add(str(save_best_model(tables, target, folder))))

        offer_to_save(view.result, "Save as an encoder", f"transferred-{best['model'][:8]}", save)
    st.subheader("Check by training here", anchor=False)
    if obstacle := spec.why_not_trainable():
        st.caption(obstacle)
    else:
        st.caption("Pre-train on each source once, fine-tune on the target, and compare with no pre-training.")
        options = spec.options()
        asked = [
            encoder_choices(
                replace(options["check"], default=LSTM, optional=False),
                filter(None, [address.get("check.check")]),
                [LSTM],
            ),
            replace(options["target"], default=[target], choices=told_apart(ref.name for ref in spec.target_refs())),
            replace(options["target_rows"], default=spec.target_rows or _USUAL_TARGET_ROWS),
            options["seeds"],
        ]
        with st.container(horizontal=True, vertical_alignment="bottom"):
            edits = {option.name: address.ask(f"check.{option.name}", option, width=230) for option in asked}
        run_button(lambda: spec.changed(edits | {"target": edits["target"] or spec.targets}), "Check by training")
    st.subheader("Or use results of your own", anchor=False)
    help = "Use this run's task names. Higher scores are better. The source `none` is the run without transfer."
    if upload := st.file_uploader(plain(spec.options()["measured"].help), key="measured_file", help=help):
        measured = parse_measurements(upload.getvalue(), upload.name)
        run_button(lambda: TransferSpec(**dict(spec) | {"check": None, "measured": measured}), "Score the methods")


analysis_page("transfer", lay_out, {"Real training": offer_a_check})
