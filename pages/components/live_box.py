"""A box for a sentence of the user's own, beside its answer. The text stays in the visitor's session alone."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import streamlit as st

from core import live
from core.access import is_read_only
from core.encoders import Encoder
from core.figures.phrases import listed
from core.figures.view import Block
from pages.components.display import wrapping_columns
from pages.components.frame import explained, plain
from pages.components.result import draw_blocks

Answer = Callable[..., Iterable[Block]]


@st.fragment
def live_box(
    answer: Answer,
    models: Sequence[Encoder],
    *,
    labels: Sequence[str] = ("Type a sentence",),
    placeholder: str = "",
    hint: str = "",
    several_lines: bool = False,
) -> None:
    """Draw a text box, and beside it the blocks that `answer` gives for its text. Typing redraws these alone.

    Args:
        answer: One call into `core`, which gets a text for each label.
        models: The models that it loads. If one must be downloaded first, the box says so and offers that.
        labels: The label of each box: one, or two for a pair.
        placeholder: An example in the empty first box.
        hint: What stands in the place of the answer until something is typed.
        several_lines: Whether a box takes several lines, in which Enter starts a new one.
    """
    with st.container(border=True, key="live"):
        typing, answered = wrapping_columns([2, 3], "live_columns", least=300, gap="medium")
    box, keys = partial(typing.text_input, autocomplete="off"), "Enter"
    if several_lines:
        box, keys = partial(typing.text_area, height=110), "Ctrl+Enter, or click outside the box,"
    texts = [
        box(label, key=f"typed_{number}", placeholder=None if number else placeholder)
        for number, label in enumerate(labels)
    ]
    with answered, explained():
        missing = live.not_downloaded(models)
        if missing and not is_read_only():
            _offer_download(missing)
        elif not all(texts):
            st.caption(plain(f"{hint} Press {keys} for the answer. What you type is not stored."))
        else:
            if texts != st.session_state.get("answered"):
                st.session_state.setdefault("rate_limit", live.RateLimit()).count()
                st.session_state["answered"] = texts
            with st.spinner("Loading the model"), live.answering(texts, models):
                blocks = list(answer(*texts))
            draw_blocks(blocks)


def _offer_download(missing: Sequence[Encoder]) -> None:
    st.caption(f"An answer needs {plain(listed(each.name for each in missing))}, which must be downloaded first.")
    if st.button("Download", icon=":material/download:"):
        with st.spinner("Downloading"):
            for model in missing:
                live.download(model)
        st.rerun()
