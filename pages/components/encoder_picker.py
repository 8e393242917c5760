"""Widgets that choose encoders, and how they are read."""

from collections.abc import Sequence
from typing import Any

import streamlit as st

from core.encoders.encoder import DEFAULT_ENCODER, POOLINGS, split_name
from core.encoders.model_list import offered
from core.figures.theme import short_encoders

# Streamlit forgets a widget's value on leaving its page, so the choice is kept apart from the widgets.
_CARRIED = "chosen_encoders"
_NAME_HELP = (
    "Pick from the list, or type a Hugging Face name (`owner/model`) or the path of a model's folder. "
    "`untrained:MODEL` is the model with random weights. `sif:SOURCE` and `mean:SOURCE` average word vectors, "
    "from a GloVe, word2vec or fastText text file or from a model's input embeddings."
)


def pick_encoders(
    key: str, *, multiple: bool = True, label: str = "Encoders", default: Sequence[str] | None = None
) -> list[str]:
    """The chosen names. Without a `default` the choice follows the user from page to page."""
    start = list(st.session_state.get(_CARRIED, [DEFAULT_ENCODER]) if default is None else default)
    if key not in st.session_state:
        st.session_state[key] = start if multiple else next(iter(start), DEFAULT_ENCODER)
    widget: Any = st.multiselect if multiple else st.selectbox
    names = short_encoders([*offered(), *start, *_names(st.session_state[key])])
    choice = widget(
        label,
        list(names),
        format_func=lambda name: names.get(name, name),
        key=key,
        accept_new_options=True,
        placeholder="Pick one, or type a Hugging Face name or a folder",
        help=_NAME_HELP,
        on_change=_carry if default is None else None,
        args=(key,),
    )
    return _names(choice)


def carry_encoder(name: str) -> None:
    """Make this encoder the one that the next page starts with."""
    st.session_state[_CARRIED] = list(dict.fromkeys([name, *st.session_state.get(_CARRIED, [])]))


def carried_models() -> list[str]:
    """The transformers among the encoders that the user has picked."""
    return [name for name in st.session_state.get(_CARRIED, ()) if split_name(name)[0] in ("model", "untrained")]


def encoder_options(key: str, *, default_layers: str = "last") -> dict[str, Any]:
    """Keyword arguments for `core.encoders.resolve_encoders`. Whatever is left empty is each model's own."""
    layers = st.text_input(
        "Layers",
        default_layers,
        key=f"{key}_layers",
        help="`last`, `all`, or numbers such as `0, 3, last`. Layer 0 is the embeddings. "
        "All of them come from one pass through the model.",
    )
    poolings = st.multiselect(
        "Pooling",
        POOLINGS,
        key=f"{key}_poolings",
        placeholder="The model's own",
        help="How the tokens' vectors become one: their mean, the first (`cls`), the maximum or the last. "
        "Pick several to compare them. A model with no pooling of its own uses the mean.",
    )
    max_length = st.number_input(
        "Maximum length in tokens",
        min_value=4,
        value=None,
        step=32,
        key=f"{key}_max_length",
        placeholder="The model's own",
        help="Longer texts are cut at the end. A lower limit is quicker on long texts.",
    )
    prefix = st.text_input(
        "Prefix",
        key=f"{key}_prefix",
        placeholder="The model's own",
        help="Put before every text exactly as typed, so end it with a space. "
        "e5 models get `query: ` by themselves. Type a single space for no prefix.",
    )
    word_counts = st.text_input(
        "Word counts for SIF",
        key=f"{key}_word_counts",
        placeholder="Counted in the training texts",
        help="The path of a file with lines such as `the 53097401`. Only `sif:` encoders use it.",
    )
    return {
        "layers": layers.strip() or default_layers,
        "poolings": tuple(poolings),
        "max_length": max_length,
        "prefix": "" if prefix.isspace() else prefix or None,
        "word_counts": word_counts.strip() or None,
    }


def _names(choice: str | Sequence[str] | None) -> list[str]:
    names = [choice] if isinstance(choice, str) else choice or []
    return list(dict.fromkeys(name.strip() for name in names if name.strip()))


def _carry(key: str) -> None:
    """A page that takes one encoder replaces the first, and leaves the others for the pages that take more."""
    others = st.session_state.get(_CARRIED, [])[1:] if isinstance(st.session_state[key], str) else []
    st.session_state[_CARRIED] = _names([*_names(st.session_state[key]), *others]) or [DEFAULT_ENCODER]
