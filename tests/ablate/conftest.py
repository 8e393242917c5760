"""A classifier with a circuit that is set by hand, and small random models of each family."""

import numpy as np
import pandas as pd
import pytest
import torch
import transformers

from core.tasks import Task

FILLER = ["the", "a", "was", "very", "and", "story"]
WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "film", "plot", *FILLER]
TOKENIZER = {"vocab": {word: number for number, word in enumerate(WORDS)}, "model_max_length": 200}


@pytest.fixture(scope="session")
def circuit(tmp_path_factory):
    """Neurons 3 and 7 of layer 1 read "good" and "bad", and layer 2 carries what they write to the first token.

    "film" and "plot" are in the states all along, and nothing reads them. The other neurons mix the filler words.
    """
    config = transformers.BertConfig(
        vocab_size=len(WORDS), hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=12
    )
    config.id2label = {0: "GOOD", 1: "BAD"}
    torch.manual_seed(0)
    model = transformers.BertForSequenceClassification(config)
    first, second = model.bert.encoder.layer
    with torch.no_grad():
        for name, weights in model.named_parameters():
            weights.fill_("LayerNorm.weight" in name)
        words = model.bert.embeddings.word_embeddings.weight
        words[:, 6:] = (noise := torch.randn(len(WORDS), 10)) - noise.mean(dim=1, keepdim=True)
        words[5:9] = 0
        words[5:9, :4] = torch.tensor([[1, -1, 0, 0], [-1, 1, 0, 0], [0, 0, 1, -1], [0, 0, -1, 1.0]])
        # Without a part in common, erasing would leave these two words all zeros, and LayerNorm would blow up the rest.
        words[7:9, 6:] = 0.45 * torch.tensor([1.0, -1] * 5)
        reads, writes = first.intermediate.dense.weight, first.output.dense.weight
        reads[:, 6:], writes[6:] = torch.randn(12, 10), 0.1 * torch.randn(10, 12)
        reads[[3, 7]], writes[:, [3, 7]] = 0, 0
        reads[3, :2], reads[7, :2] = torch.tensor([1.0, -1]), torch.tensor([-1.0, 1])
        writes[4:6, 3], writes[4:6, 7] = torch.tensor([1.0, -1]), torch.tensor([-1.0, 1])
        second.attention.self.value.weight[0, 4:6] = torch.tensor([1.0, -1])
        second.attention.output.dense.weight[4:6, 0] = torch.tensor([1.0, -1])
        model.bert.pooler.dense.weight[0, 4:6] = torch.tensor([1.0, -1])
        model.classifier.weight[:, 0] = torch.tensor([5.0, -5])
    model.save_pretrained(folder := tmp_path_factory.mktemp("circuit"))
    transformers.BertTokenizer(**TOKENIZER).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def reviews():
    """Make a task that is labelled by its sentiment, by its topic, or at random."""

    def make(by, seed=0):
        rng = np.random.default_rng(seed)
        labels = {"sentiment": rng.choice(["good", "bad"], 500), "topic": rng.choice(["film", "plot"], 500)}
        pairs = zip(*labels.values(), strict=True)
        texts = [" ".join(rng.permutation([*pair, *rng.choice(FILLER, rng.integers(3, 8))])) for pair in pairs]
        split = np.resize(["train", "train", "train", "dev", "test"], 500)
        return Task(
            by, pd.DataFrame({"split": split, "text": texts, "label": labels.get(by, rng.choice(["a", "b"], 500))})
        )

    return make


@pytest.fixture(scope="session")
def random_model(tmp_path_factory):
    def make(family):
        shape = {"vocab_size": len(WORDS), "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
        shape |= {"intermediate_size": 24, "hidden_dim": 24, "n_inner": 24, "num_key_value_heads": 2, "head_dim": 8}
        shape |= {"pad_token_id": 0, "initializer_range": 0.3, "embedding_size": 16, "local_attention": 4}
        torch.manual_seed(0)
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(family, **shape)).eval()
        model.save_pretrained(folder := tmp_path_factory.mktemp("model"))
        transformers.BertTokenizer(**TOKENIZER).save_pretrained(folder)
        return str(folder), model

    return make
