"""Fixtures for training in a test: random models small enough to learn a planted word in a second."""

import numpy as np
import pandas as pd
import pytest

from core.tasks import Task

FILLER = ["the", "film", "was", "a", "plot", "actor", "scene", "very", "and", "story"]
WORDS = [*FILLER, "good", "bad"]


@pytest.fixture(scope="session")
def small_bert(tmp_path_factory):
    """Make a random BERT that knows `WORDS`. With `splits_words` its tokenizer reads "film" as two tokens."""
    import torch
    import transformers

    def make(layers=4, width=32, heads=2, *, splits_words=False, labels=()):
        folder = tmp_path_factory.mktemp("bert")
        words = ["fi", "##lm", *sorted(set(WORDS) - {"film"})] if splits_words else WORDS
        vocabulary = {word: i for i, word in enumerate(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words])}
        transformers.BertTokenizer(vocab=vocabulary, model_max_length=64).save_pretrained(folder)
        config = transformers.BertConfig(
            vocab_size=len(vocabulary),
            hidden_size=width,
            num_hidden_layers=layers,
            num_attention_heads=heads,
            intermediate_size=2 * width,
            max_position_embeddings=64,
            initializer_range=0.1,
            **({"id2label": dict(enumerate(labels))} if labels else {}),
        )
        torch.manual_seed(0)
        kind = transformers.BertForSequenceClassification if labels else transformers.BertModel
        kind(config).save_pretrained(folder)
        return str(folder)

    return make


@pytest.fixture(scope="session")
def keyword_task():
    """Make a task whose label is planted in one word: of a pair's second text, or with scores for labels."""

    def make(labels=("bad", "good"), *, pair=False, rows=400):
        rng = np.random.default_rng(0)
        truth = rng.integers(2, size=rows)

        def text(*planted):
            return " ".join(rng.permutation([*rng.choice(FILLER, rng.integers(2, 8)), *planted]))

        columns = {"text": [text() for _ in truth]} if pair else {}
        columns["text_b" if pair else "text"] = [text(("bad", "good")[each]) for each in truth]
        split = np.array(["train", "train", "train", "dev", "test"])[np.arange(rows) % 5]
        return Task("keyword", pd.DataFrame({"split": split, **columns, "label": np.array(labels)[truth]}))

    return make
