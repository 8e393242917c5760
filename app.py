import streamlit as st

from pages.components.frame import PAGES, link_to, page

_ANSWERS = {
    "Density": "Relative-accuracy curves, and the smallest set of dimensions that keeps most of the accuracy.",
    "Transfer": "A heatmap of sources and targets, and ranked advice that real training can check.",
    "Controls": "Probes beside random labels and random vectors: selectivity and information gain.",
    "Layer flow": "The distances between two models' layers, and the cheapest flow from one to the other.",
}

with page("Encoderscope"):
    st.markdown(
        "Each page opens on a real result. To make your own, press **Run** in its sidebar: "
        "five small starter tasks are ready, so there is nothing to upload first."
    )
    columns = [*st.columns(2), *st.columns(2)]
    for column, (title, answer) in zip(columns, _ANSWERS.items(), strict=True):
        with column.container(border=True, height="stretch"):
            st.markdown(f"**{PAGES[title].question}**")
            st.caption(answer)
            link_to(title)
    st.subheader("With your own data", anchor=False)
    link_to("Tasks", "Upload labelled texts, or take a standard task from the catalogue")
    link_to("Encoders", "Add any Hugging Face model, word vectors, or vectors computed elsewhere")
    st.caption(
        "The starter tasks are model-written and model-labelled: use them to try things out, not for results to "
        "publish. Your data stays on this machine. Every interval is a 95% one."
    )
