"""The models on offer, with their shapes, speeds and share of the cache."""

from pathlib import Path
from typing import Any

import pandas as pd
import streamlit as st

from core.access import is_shared
from core.encoders import cache, model_list
from core.encoders.encoder import split_name
from core.encoders.model_list import model_table
from core.storage import workspace
from pages.components.confirmation import confirmed, rerun_with_message, show_message
from pages.components.display import finding, size_in_words
from pages.components.frame import explained, plain
from pages.components.pickers import carry

_OTHER_NAMES = """
| Name | What it is |
| --- | --- |
| `untrained:MODEL` | The model with random weights: a control |
| `sif:FILE` | SIF over a GloVe, word2vec or fastText text file |
| `mean:FILE` | The plain mean of those word vectors |
| `sif:MODEL`, `mean:MODEL` | The same over a model's input embeddings |
"""


def models_panel() -> None:
    """Draw the table of models, with the controls that add one and that clear the cache."""
    models, used = model_table(), cache.cache_bytes()
    vectors = int(models["cache_bytes"].sum())
    held = f"The cache holds {size_in_words(vectors)} of their vectors." if vectors else "No vectors are cached yet."
    if used > vectors:
        held += f" Work that trainings can use again takes {size_in_words(used - vectors)} more."
    finding(f"{models['is_here'].sum()} of {len(models)} encoders are on this machine. {held}")
    _table(models)
    for problem in models["problem"].dropna():
        st.warning(plain(problem), icon=":material/warning:")
    show_message("encoders")
    adding, clearing = st.columns([3, 2], gap="large")
    with adding:
        _add_a_model()
    with clearing:
        _clear_the_cache(models, used)


def _table(models: pd.DataFrame) -> None:
    number = st.column_config.NumberColumn
    # The end of a name tells models apart, and a narrow cell would cut it off.
    short = models["source"].map(lambda source: Path(source).name)
    shown = models.assign(
        name=short.where(~short.duplicated(keep=False), models["source"]),
        parameters=models["parameters"] / 1e6,
        cache_bytes=models["cache_bytes"].where(models["cache_bytes"] > 0) / 1e6,
        note=models["note"].fillna(""),
        owner=models["source"].map(lambda source: str(Path(source).parent).removesuffix(".")),
    )
    columns: dict[str, Any] = {
        "name": st.column_config.TextColumn("Encoder", pinned=True),
        "parameters": number("Size", format="%.3g M", help="Millions of parameters; a download is 4 MB for each."),
        "layers": number("Layers", format="%d", help="Not counting the embeddings, which are layer 0."),
        "width": number("Width", format="%d", help="The dimensions of a vector."),
        "texts_per_second": number("Texts/s", format="%.0f"),
        "cache_bytes": number("Cache", format="%.1f MB", help="Includes untrained, SIF and mean vectors."),
        "is_here": st.column_config.CheckboxColumn("On disk"),
        "note": "About",
        "owner": "From",
    }
    st.dataframe(
        shown[list(columns)], hide_index=True, column_config=columns, placeholder="–", height=38 + 35 * len(shown)
    )
    st.caption(
        "Speed is measured whenever an analysis encodes texts. It is that of the latest run on the device in use, "
        "and longer texts are slower. A missing model downloads on first use."
    )


def _add_a_model() -> None:
    st.markdown("**Add an encoder**")
    with st.form("encoder_add", border=False), st.container(horizontal=True, vertical_alignment="bottom"):
        name = st.text_input("Hugging Face name or folder", key="encoder_name", placeholder="owner/model")
        asked = st.form_submit_button("Add", type="primary")
    if asked:
        with explained():
            with st.spinner("Looking it up"):
                name = model_list.add(name.strip().strip('"'))
            carry("encoders", name)
            rerun_with_message("encoders", f"Every analysis now offers {name}.")
    with st.expander("Baselines and word vectors"):
        st.markdown(_OTHER_NAMES)
    added = model_list.added()
    if added:
        with st.container(horizontal=True, vertical_alignment="bottom"):
            chosen = st.selectbox("Added by you", added, key="encoder_added")
            if st.button("Take off the list", key=f"encoder_remove_{chosen}"):
                model_list.remove(chosen)
                message = f"{chosen} is no longer offered."
                if cache.cache_bytes(split_name(chosen)[1]):
                    message += " It stays in the table until its vectors are cleared."
                rerun_with_message("encoders", message)


def _clear_the_cache(models: pd.DataFrame, used: int) -> None:
    """Draw the controls that delete cached vectors. `used` is the size of the whole cache, in bytes."""
    st.markdown("**Clear the cache**")
    sizes = {"": used} | {row.source: row.cache_bytes for row in models.itertuples() if row.cache_bytes}
    with st.container(horizontal=True, vertical_alignment="bottom"):
        # Sizes stay out of the labels: they grow while a run works, and the choice would fall back to the first.
        chosen = st.selectbox("Vectors of", sizes, format_func=lambda s: s or "All encoders", key="encoder_cached")
        question = f"Delete {size_in_words(sizes[chosen])} from the cache? A run that needs it will compute it again."
        to_delete = {chosen: chosen or "All encoders"} if used else {}
        if confirmed("Clear", question, "Clear vectors", to_delete):
            cache.clear_cache(chosen or None)
            rerun_with_message("encoders", f"Freed {size_in_words(used - cache.cache_bytes())}.")
    where = "" if is_shared() else f" The cache is in {plain(workspace('cache'))}"
    st.caption(f"Results, downloaded models and imported vectors stay.{where}")
