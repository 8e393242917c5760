import streamlit as st

from pages.components.frame import explained, page
from pages.components.home.cards import fill_cards, lay_out_cards, other_pages

with page("Encoderscope"):
    # The cards come first: the rest needs pandas, which takes a second to import.
    top = st.container()
    cards = lay_out_cards()
    other_pages()
    with top, explained():
        from pages.components.home.study import study_panel

        study_panel()
    fill_cards(cards)
