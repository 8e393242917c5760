import streamlit as st

from core.access import is_read_only
from pages.components.frame import explained, page
from pages.components.home.cards import fill_cards, footnote, lay_out_cards

with page("Encoderscope"):
    uploads = []
    if not is_read_only():
        with st.container(border=True, gap="xsmall"):
            dropping, choosing = st.columns(2, gap="medium")
            uploads = dropping.file_uploader(
                "**Drop a file of labelled texts**",
                accept_multiple_files=True,
                key="home_files",
                help="CSV, Excel, JSON Lines, Parquet or an annotation tool's export: one file, or one for each split.",
            )
            about_the_file = st.container()
        outcome = st.container()
    # The cards come before the study, which needs pandas and so takes a second to import.
    cards = lay_out_cards()
    footnote()
    if not is_read_only():
        from pages.components.home.study import launcher, study_outcome

        with choosing, explained():
            launcher(uploads, about_the_file)
        with outcome, explained():
            study_outcome()
    fill_cards(cards)
