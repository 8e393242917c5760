"""Encoding stops at the deepest layer that is needed, and gives the vectors of a whole pass."""

import numpy as np
import pytest

from core.encoders import resolve_encoder
from core.encoders.transformer import TransformerEncoder

STOPPING = ["bert", "distilbert", "roberta", "mpnet", "gpt2", "t5", "llama", "modernbert"]


def encoded(folder, texts, **options):
    """Return the vectors by layer, and whether the model's forward pass came to its end."""
    encoder, ends = TransformerEncoder(resolve_encoder(folder, **options)), []
    with encoder.model.register_forward_hook(lambda *_: ends.append(1)):
        return encoder.encode(texts, None), bool(ends)


@pytest.mark.parametrize("name", [*STOPPING, "opt", "convbert", "clip", "deberta"])
def test_an_early_layer_is_identical_without_the_later_ones(built, texts, name):
    whole, _ = encoded(built(name), texts, layers="all")
    for layers in [0], [1], [0, 1]:
        vectors, ran_to_the_end = encoded(built(name), texts, layers=layers)
        assert list(vectors) == layers
        assert all(np.array_equal(vectors[layer], whole[layer]) for layer in layers)
        assert not (ran_to_the_end and name in STOPPING)


@pytest.mark.parametrize("site", ["mlp", "heads"])
def test_neurons_and_heads_stop_early_too(built, texts, site):
    whole, _ = encoded(built("gpt2"), texts, layers="all", site=site)
    vectors, ran_to_the_end = encoded(built("gpt2"), texts, layers=1, site=site)
    assert np.array_equal(vectors[1], whole[1]) and not ran_to_the_end
