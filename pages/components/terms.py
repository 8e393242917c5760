"""The words that the pages use without introduction."""

import streamlit as st

_TERMS = {
    "Probe": "A small classifier that is fitted on the encoder's frozen vectors.",
    "Train, dev and test": "The rows that probes are fitted on, that choices are made on, and that are reported on.",
    "Base rate": "The accuracy of always answering the commonest class.",
    "Gain": "Accuracy less the base rate. The full gain is that of the probe on all dimensions.",
    "Condensed set": "The fewest dimensions found that keep most of the full gain: 80% by default.",
    "No signal": "Even the probe on all dimensions does not clearly beat the base rate.",
    "Source and target": "The task to pre-train on, and the task that you care about.",
    "Standard score": "How many standard deviations a source lies above the mean source of that target.",
    "LogME": "How well a small layer that was fitted to the source explains the target's labels.",
    "Control task": "The same vectors with random labels. What a probe scores there, it has learned by heart.",
    "Control function": "The same labels with vectors that are random, or that know no context.",
    "Loss": "Cross-entropy: how many bits a label still costs once the probe has seen the vector.",
    "H(T)": "The labels' entropy: their cost in bits without any vector.",
    "I(T; R)": "The mutual information of labels and vectors: the bits that the best possible probe would save.",
    "The four criteria": "Selectivity and t_ent are the gaps in accuracy and in loss to the control task. f_acc and "
    "information gain are those to the control function.",
    "Teacher and student": "The two models compared, usually a larger and a smaller one.",
    "Hidden states": "The vectors that a layer gives the tokens.",
    "CKA": "Centred kernel alignment: 1 where two layers arrange the tokens alike, 0 where they share nothing.",
    "EMD": "The earth mover's distance: the mean distance along the cheapest flow from teacher to student layers.",
    "Skip and last": "The usual one-to-one mappings: evenly spaced teacher layers, or the final ones.",
    "Cost attention": "After each step, the layers that were cheap to move get more weight in the flow.",
    "Beta": "The weight of the losses on layers, beside that on the teacher's predictions.",
}
_PROBING = ("Probe", "Train, dev and test", "Base rate")
_USED_ON = {
    "density": (*_PROBING, "Gain", "Condensed set", "No signal"),
    "transfer": ("Source and target", "Standard score", "LogME", *_PROBING, "Gain", "Condensed set", "No signal"),
    "controls": (*_PROBING, "Control task", "Control function", "Loss", "H(T)", "I(T; R)", "The four criteria"),
    "flow": ("Teacher and student", "Hidden states", "CKA", "EMD", "Skip and last"),
    "distil": ("Teacher and student", "Base rate", "Hidden states", "EMD", "Skip and last", "Cost attention", "Beta"),
}


def explain_terms(analysis: str) -> None:
    with st.popover("Terms", icon=":material/help:", type="tertiary"):
        st.markdown("\n".join(f"- **{term}.** {_TERMS[term]}" for term in _USED_ON[analysis]))
