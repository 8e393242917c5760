"""Limits on the tokens of a text and of a batch. Nothing here needs torch."""

from core.encoders import Encoder, files
from core.encoders.description import describe

# Larger batches leave the processor's cache, and take a third longer.
INFERENCE_TOKENS = 1024
# 32 rows of 128 tokens. The activations of so many fit in a few gigabytes for a model of BERT-base's size.
TRAINING_TOKENS = 4096


def position_limit(encoder: Encoder) -> int:
    """Return the most tokens that a model can read. A sentence-transformers model may set itself a lower limit."""
    description = describe(files.locate(encoder.source, encoder.revision)[0], encoder.name)
    return description.position_limit or description.max_length


def token_limit(encoder: Encoder, max_length: int | None) -> int:
    """Return where a text is truncated: at `max_length` if the model can read that many, else at its own limit."""
    if max_length is None:
        return encoder.max_length or position_limit(encoder)
    return min(max_length, max(position_limit(encoder), encoder.max_length or 0))
