import streamlit as st

from core.access import is_read_only
from core.runs.visible import visible_overview
from pages.components.frame import page
from pages.components.runs.actions import run_actions
from pages.components.runs.run_table import summary, ticked_runs
from pages.components.runs.sidebar import import_panel, scheduler_panel

with page("Runs"):
    if not is_read_only():
        with st.sidebar:
            import_panel()
            scheduler_panel()
    entries = visible_overview()
    # One container, so that the table keeps its place on the page when progress bars come and go.
    with st.container():
        summary(entries)
    run_actions(ticked_runs(entries), {entry.record.id: entry for entry in entries})
