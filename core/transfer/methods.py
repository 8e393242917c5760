"""The ways to predict transfer, by name."""

from typing import NamedTuple


class Method(NamedTuple):
    title: str
    meaning: str


METHODS = {
    "tuned_gain": Method(
        "Tuned gain",
        "LogME of the target on the encoder that was tuned on the source, less LogME on the untouched one. Below "
        "zero means: do not transfer.",
    ),
    "consensus": Method("Consensus", "The mean standard score of LogME, shared words and source size."),
    "information_transfer": Method(
        "Information transfer",
        "The target's dev accuracy with only the source's condensed set, as published. It favours large sets.",
    ),
    "equal_budget": Method("Equal budget", "Information transfer with the same number of dimensions for every source."),
    "lift": Method("Lift over random sets", "Information transfer less that of random sets of the same size."),
    "weight_similarity": Method(
        "Weight similarity", "One over the distance between the two full probes' absolute weights, as published."
    ),
    "set_overlap": Method("Set overlap", "The Jaccard index of the two condensed sets. Correlated dimensions hide it."),
    "cosine": Method("Cosine of task vectors", "The cosine between the mean vectors of the two tasks' training texts."),
    "logme": Method("LogME", "The evidence for the target's labels in a light map that was fitted to the source."),
    "shared_words": Method("Shared words", "The share of a target text's words that the source's training texts use."),
    "source_size": Method("Source size", "The source's training rows: the naive baseline."),
}
TUNED_GAIN, CONSENSUS = "tuned_gain", "consensus"
QUICK_METHODS = tuple(name for name in METHODS if name != TUNED_GAIN)
PUBLISHED_METHODS = ("information_transfer", "weight_similarity")
# The three with the best NDCG@5 on cola, rte, imdb and qqp. The truth there was the LSTM.
IN_CONSENSUS = ("logme", "shared_words", "source_size")
ALL_ENCODERS = "(all encoders)"
