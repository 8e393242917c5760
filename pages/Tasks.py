import streamlit as st

from pages.components.catalogue import catalogue_panel
from pages.components.frame import explained, page
from pages.components.maker import maker_panel
from pages.components.task_library import library_panel

with page("Tasks"):
    tabs = st.tabs(["Your tasks", "Catalogue", "Make a task"])
    for tab, panel in zip(tabs, (library_panel, catalogue_panel, maker_panel), strict=True):
        with tab, explained():
            panel()
