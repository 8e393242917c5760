import streamlit as st

from pages.components.encoders.imported_vectors import imports_panel
from pages.components.encoders.models import models_panel
from pages.components.frame import explained, page

with page("Encoders"):
    tabs = st.tabs(["Models", "Vectors computed elsewhere"])
    for tab, panel in zip(tabs, (models_panel, imports_panel), strict=True):
        with tab, explained():
            panel()
