"""Runs as files for other people."""

from collections.abc import Sequence

import streamlit as st

from core.report.document import report_bytes
from core.runs.bundles import bundle_bytes


def share_buttons(names: Sequence[str]) -> None:
    """For finished runs. Nothing is made until a button is pressed."""
    stem = names[0] if len(names) == 1 else f"encoderscope-{len(names)}-runs"
    with st.container(horizontal=True, vertical_alignment="center"):
        buttons = st.container(horizontal=True, width="content")
        with_texts = st.checkbox(
            "With texts",
            help="Also the texts, labels and folder names that a run quotes. Without, only figures and the names of "
            "tasks and models leave this machine.",
        )
    buttons.download_button(
        "Report",
        lambda: report_bytes(names, with_texts=with_texts),
        f"{stem}.html",
        "text/html",
        icon=":material/description:",
        on_click="ignore",
        help="One HTML file with findings, figures, tables and method. It opens in any browser, with no network.",
    )
    buttons.download_button(
        "Bundle",
        lambda: bundle_bytes(names, with_texts=with_texts),
        f"{stem}.zip",
        "application/zip",
        icon=":material/package_2:",
        on_click="ignore",
        help="For another Encoderscope to import. It needs neither the tasks nor the models.",
    )
