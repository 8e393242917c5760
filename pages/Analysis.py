"""The page of any analysis that has no script of its own: /Analysis?analysis=NAME"""

import streamlit as st

from core.analysis.registry import ANALYSES
from pages.components.run_panel import analysis_page

asked = st.query_params.get("analysis")
analysis_page(asked if asked in ANALYSES else next(iter(ANALYSES)))
