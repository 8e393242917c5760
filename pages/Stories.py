"""The Stories page: the shared analysis page, with a box for a typed story and with stories as marked-up text."""

from functools import partial

import streamlit as st

from core.access import is_read_only
from core.figures.drawing import tabs_of
from core.figures.view import View
from core.stories import live
from core.stories.tabs import FIGURES, chosen_set
from pages.components.live_box import live_box
from pages.components.run_panel import analysis_page
from pages.components.story_form import lay_out, offer_a_scorer, save_the_scorer
from pages.components.story_texts import sentence_by_sentence, spoiled_copies

_PLACEHOLDER = "Tom lost his keys. He looked under the sofa. He looked under the sofa. Then the moon ate a piano."


def type_a_story(view: View) -> None:
    """Draw the box for a story, which the run's scorer answers if it is at hand, and otherwise the language model."""
    result, name = view.result, chosen_set(view)
    box = partial(live_box, labels=["Type a story"], placeholder=_PLACEHOLDER, several_lines=True)
    folder = live.scorer_at_hand(result)
    if folder:
        box(partial(live.scorer_answer, result, name, folder), [], hint="UNION scores it, sentence by sentence.")
        return
    hint = "You get each sentence's perplexity, and the phrases that it repeats."
    box(partial(live.untrained_answer, result, name), [live.language_model_of(result)], hint=hint)
    with st.container(horizontal=True, vertical_alignment="center"):
        st.caption(
            "To give your story a UNION score, train a scorer first. Examples come without theirs.", width="content"
        )
        if not is_read_only():
            offer_a_scorer()


def under_tab(title: str, view: View) -> None:
    """Draw what the page adds at the foot of a tab."""
    if title == tabs_of(view.result)[0].title:
        type_a_story(view)
    if title == "Stories":
        sentence_by_sentence(view)
    if title == "Training":
        save_the_scorer(view)
    if title in ("Training", "Training under way", "Spoiled copies"):
        spoiled_copies(view)


analysis_page("stories", lay_out, {tab.title: partial(under_tab, tab.title) for tab in FIGURES})
