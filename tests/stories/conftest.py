"""Tiny models with random weights, and stories whose one rule is the order of their sentences."""

import json
from itertools import product
from random import Random

import pytest

THINGS = ("cake", "boat", "kite", "lamp", "song", "wall", "coat", "drum")
PLACES = ("garden", "kitchen", "park", "school", "market", "barn")


def plot(thing, place):
    return [
        f"She wanted a {thing} in the {place}.",
        f"First she planned the {thing}.",
        f"Then she made the {thing}.",
        f"Finally she sold the {thing}.",
    ]


@pytest.fixture(scope="session")
def planted_files(tmp_path_factory):
    """A corpus, and rated stories by two generators, of which one tells its plot backwards."""
    folder, rng = tmp_path_factory.mktemp("stories"), Random(0)
    (folder / "corpus.txt").write_text("\n".join(" ".join(plot(*each)) for each in product(THINGS, PLACES)))
    rows = []
    for thing, place in product(THINGS, ("attic", "yard")):
        context, *told = plot(thing, place)
        for generator, story, rating in ("forwards", told, 4), ("backwards", told[::-1], 1):
            rated = {"rating": rating + rng.random(), "bleurt": rng.random()}
            rows.append({"context": context, "story": story, "reference": told, "generator": generator, **rated})
    (folder / "rated.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return folder / "corpus.txt", folder / "rated.jsonl"


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """The folders of a BERT and of a GPT-2."""
    import torch
    from transformers import BertConfig, BertModel, BertTokenizer, GPT2Config, GPT2LMHeadModel

    words = " ".join([*plot("", ""), *THINGS, *PLACES, "attic yard did not john mary"]).lower().replace(".", "").split()
    letters = [*"abcdefghijklmnopqrstuvwxyz.,'"]
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *letters, *(f"##{each}" for each in letters)]
    tokenizer = BertTokenizer(vocab={piece: number for number, piece in enumerate(dict.fromkeys(pieces))})
    shape = {"vocab_size": len(tokenizer), "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    torch.manual_seed(0)
    built = {
        "bert": BertModel(BertConfig(**shape, intermediate_size=64, max_position_embeddings=64, initializer_range=0.1)),
        "gpt": GPT2LMHeadModel(GPT2Config(**shape, n_positions=32, initializer_range=0.3)),
    }
    folder = tmp_path_factory.mktemp("models")
    for name, model in built.items():
        model.save_pretrained(folder / name)
        tokenizer.save_pretrained(folder / name)
    return {name: str(folder / name) for name in built}
