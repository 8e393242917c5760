"""Where the parts of a classifier are, in the families whose models can be cut in width.

They share one block: attention, a residual sum and a LayerNorm, then a feed-forward network, a sum and a LayerNorm.
"""

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
import transformers
from torch import nn


class Block(NamedTuple):
    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attention_out: nn.Linear
    attention_norm: nn.LayerNorm
    up: nn.Linear
    down: nn.Linear
    norm: nn.LayerNorm


class Head(NamedTuple):
    dense: nn.Linear
    activation: Callable[[torch.Tensor], torch.Tensor]
    out: nn.Linear


_BERT_BLOCK = (
    "attention.self.query",
    "attention.self.key",
    "attention.self.value",
    "attention.output.dense",
    "attention.output.LayerNorm",
    "intermediate.dense",
    "output.dense",
    "output.LayerNorm",
)
_DISTILBERT_BLOCK = (
    "attention.q_lin",
    "attention.k_lin",
    "attention.v_lin",
    "attention.out_lin",
    "sa_layer_norm",
    "ffn.lin1",
    "ffn.lin2",
    "output_layer_norm",
)


def blocks_of(model: Any) -> list[Block]:
    if model.config.model_type == "distilbert":
        layers, paths = model.base_model.transformer.layer, _DISTILBERT_BLOCK
    else:
        layers, paths = model.base_model.encoder.layer, _BERT_BLOCK
    return [Block(*map(layer.get_submodule, paths)) for layer in layers]


def head_parts(model: Any) -> Head:
    if model.config.model_type == "bert":
        return Head(model.bert.pooler.dense, torch.tanh, model.classifier)
    if model.config.model_type == "distilbert":
        return Head(model.pre_classifier, torch.relu, model.classifier)
    activation = getattr(model.classifier, "activation", torch.tanh)
    return Head(model.classifier.dense, activation, model.classifier.out_proj)


def activation_of(model: Any) -> nn.Module:
    """The function is the one inside the feed-forward networks."""
    if model.config.model_type == "distilbert":
        return model.base_model.transformer.layer[0].ffn.activation
    return model.base_model.encoder.layer[0].intermediate.intermediate_act_fn


def resized(model: Any, layers: int, width: int, feed_forward: int) -> Any:
    """A stock model of the same family and head size, with random weights."""
    config = copy.deepcopy(model.config)
    config.num_attention_heads = width * config.num_attention_heads // config.hidden_size
    config.num_hidden_layers, config.hidden_size = layers, width
    if config.model_type == "distilbert":
        config.hidden_dim, config.sinusoidal_pos_embds = feed_forward, False
    else:
        config.intermediate_size = feed_forward
    if config.model_type == "electra":
        config.embedding_size = width
    return transformers.AutoModelForSequenceClassification.from_config(config, trust_remote_code=False)
