"""The sidebar of the Runs page."""

import os

import streamlit as st

from core.access import is_shared
from core.runs import import_bundle
from core.runs.bundle_format import MAX_BYTES
from core.runs.cluster import SCHEDULER, dashboard_scheduler, save_dashboard_scheduler
from pages.components.frame import explained, plain


def import_panel() -> None:
    """Draw the form that imports a bundle."""
    with st.form("import_bundle", clear_on_submit=True, border=False):
        upload = st.file_uploader("**Import a bundle**", type="zip", max_upload_size=MAX_BYTES // 1_000_000)
        if st.form_submit_button("Import", icon=":material/upload:", width="stretch") and upload:
            with explained():
                st.query_params["run"] = names = import_bundle(upload)
                st.success(f"Imported, and ticked in the list: {len(names)}.", icon=":material/check:")


def scheduler_panel() -> None:
    """Draw the form for the address of the cluster that new runs go to."""
    address = dashboard_scheduler()
    with st.expander("Runs go to a cluster" if address else "Runs use this machine", icon=":material/lan:"):
        if is_shared() or os.environ.get(SCHEDULER):
            where = f"The Dask scheduler is {plain(address)}." if address and not is_shared() else ""
            st.caption(f"{where} This is set when the dashboard starts, with `--scheduler`.")
            return
        with st.form("scheduler", border=False):
            typed = st.text_input(
                "Dask scheduler",
                address or "",
                placeholder="tcp://HOST:8786",
                help="Its workers must see this workspace under the same path. Leave it empty to use this machine.",
            )
            if st.form_submit_button("Keep this address"):
                with explained():
                    save_dashboard_scheduler(typed.strip())
                    st.rerun()
