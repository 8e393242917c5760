"""Tiny random models with tokenizers of their own kind, built here so that no test needs the network."""

from functools import cache

import pandas as pd
import pytest

from core.tasks import Task

TEXTS = [
    "The cat sat on the mat.",
    "Dogs bark",
    "An unbelievably longwinded sentence, which wanders past the harbour and the hills before it ends.",
    "why?",
    "Naïve café owners don't sell 12 teas.",
]
_SHAPE = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
_BERT = {**_SHAPE, "intermediate_size": 32, "max_position_embeddings": 130, "initializer_range": 0.3}
_DECODER = {**_BERT, "num_key_value_heads": 2, "head_dim": 8}
_VISION = {**_SHAPE, "intermediate_size": 16, "image_size": 32}
# Folder: model type, tokenizer class, config.
_MODELS = {
    "bert": ("bert", "Bert", _BERT),
    "e5-small": ("bert", "Bert", _BERT),
    "distilbert": ("distilbert", "Bert", {**_SHAPE, "hidden_dim": 32, "initializer_range": 0.3}),
    "roberta": ("roberta", "Roberta", _BERT),
    "mpnet": ("mpnet", "MPNet", _BERT),
    "gpt2": ("gpt2", "GPT2", {**_SHAPE, "initializer_range": 0.3}),
    "t5": ("t5", "T5", {"d_model": 16, "num_layers": 2, "num_heads": 2, "d_kv": 8, "d_ff": 32}),
    "llama": ("llama", "GPT2", _DECODER),
    "opt": ("opt", "GPT2", {**_SHAPE, "ffn_dim": 32}),
    "deberta": ("deberta-v2", "Bert", {**_BERT, "relative_attention": True}),
    "modernbert": ("modernbert", "Bert", {**_BERT, "local_attention": 4, "global_attn_every_n_layers": 2}),
    "convbert": ("convbert", "Bert", _BERT),
    "clip": ("clip", "Bert", {"text_config": _BERT, "vision_config": _VISION}),
}


@pytest.fixture
def texts():
    return list(TEXTS)


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The folder of a saved model, by a name of `_MODELS`."""
    root = tmp_path_factory.mktemp("models")

    @cache
    def build(name):
        import torch
        import transformers

        model_type, tokenizer_class, settings = _MODELS[name]
        empty = getattr(transformers, f"{tokenizer_class}Tokenizer")()
        size = 300 if tokenizer_class in ("Roberta", "GPT2") else 200 if tokenizer_class == "T5" else 90
        tokenizer = empty.train_new_from_iterator([*TEXTS, "query: a b c d e f g h"] * 3, size, show_progress=False)
        ids = {"vocab_size": len(tokenizer), "pad_token_id": tokenizer.pad_token_id}
        torch.manual_seed(1)
        model = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(model_type, **settings, **ids))
        model.save_pretrained(root / name)
        tokenizer.save_pretrained(root / name)
        return str(root / name)

    return build


@pytest.fixture(scope="session")
def by_hand():
    """One text alone through transformers: its (tokens, width) states at each layer, and the tokenizer's output."""

    @cache
    def load(folder):
        from transformers import AutoModel, AutoTokenizer

        model = AutoModel.from_pretrained(folder).eval()
        model = model.encoder if model.config.is_encoder_decoder else getattr(model, "text_model", model)
        return model, AutoTokenizer.from_pretrained(folder)

    def forward(folder, text, **options):
        model, tokenizer = load(str(folder))
        encoded = tokenizer(text, return_tensors="pt", **options)
        output = model(input_ids=encoded["input_ids"], output_hidden_states=True)
        states = [*output.hidden_states[:-1], output.last_hidden_state]
        return [layer[0].detach().numpy() for layer in states], encoded

    return forward


@pytest.fixture
def task_of():
    def make(texts, name="toy", **columns):
        labels = [["no", "yes"][row % 2] for row in range(len(texts))]
        return Task(name, pd.DataFrame({"text": texts, "label": labels, "split": "train", **columns}))

    return make


@pytest.fixture
def encoded_texts(monkeypatch):
    """Every text that reaches a transformer."""
    from core.encoders.transformer import TransformerEncoder

    seen, encode = [], TransformerEncoder.encode

    def spy(self, texts, spans):
        vectors = encode(self, texts, spans)
        seen.extend(texts)
        return vectors

    monkeypatch.setattr(TransformerEncoder, "encode", spy)
    return seen
