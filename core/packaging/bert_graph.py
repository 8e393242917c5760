"""Write the graph of a BERT-like model straight from its weights.

A small model is bound by the cost of each operation, so a layer is written as a few fused ones. Where only the first
token is read, the last layer is computed for that token alone. Writing takes no time, unlike tracing.
"""

from typing import Any, NamedTuple

import torch
from onnx import TensorProto

from core.encoders.sites import Site, blocks_of
from core.packaging.graph import IDS, MASK, TYPES, Graph, as_array, in_int8


class _Layer(NamedTuple):
    """The modules of one transformer layer."""

    query: Any
    key: Any
    value: Any
    attention_output: Any
    attention_norm: Any
    expand: Any
    contract: Any
    output_norm: Any


_BERT_LAYER = _Layer(
    *("attention.self.query", "attention.self.key", "attention.self.value"),
    *("attention.output.dense", "attention.output.LayerNorm", "intermediate.dense", "output.dense", "output.LayerNorm"),
)
_DISTILBERT_LAYER = _Layer(
    *("attention.q_lin", "attention.k_lin", "attention.v_lin"),
    *("attention.out_lin", "sa_layer_norm", "ffn.lin1", "ffn.lin2", "output_layer_norm"),
)
_ROBERTAS = ("roberta", "xlm-roberta", "camembert")
# A classifier's head is a linear layer on the first token, an activation, and the output layer.
_HEADS = {
    "bert": ("bert.pooler.dense", "Tanh", "classifier"),
    "distilbert": ("pre_classifier", "ReLU", "classifier"),
    "electra": ("classifier.dense", "GELU", "classifier.out_proj"),
    **dict.fromkeys(_ROBERTAS, ("classifier.dense", "Tanh", "classifier.out_proj")),
}


def is_bert_like(model: Any) -> bool:
    """Tell whether this module can write the model's graph."""
    config = model.config
    return (
        config.model_type in _HEADS
        and getattr(config, "activation" if config.model_type == "distilbert" else "hidden_act") == "gelu"
        and not getattr(config, "is_decoder", False)
        and getattr(config, "position_embedding_type", "absolute") == "absolute"
        and all(type(layer.query) is torch.nn.Linear for layer in _layers_of(model.base_model))
    )


def write_logits(graph: Graph, model: Any) -> str:
    """Add a sequence classifier to the graph, and return its logits as (sequences, outputs)."""
    hidden, activation, output = _HEADS[model.config.model_type]
    hidden_layer, output_layer = model.get_submodule(hidden), model.get_submodule(output)
    first = write_states(graph, model.base_model, model.config.num_hidden_layers, first_token=True)
    value = write_activation(graph, graph.linear(first, hidden_layer.weight, hidden_layer.bias, exact=True), activation)
    return graph.linear(value, output_layer.weight, output_layer.bias, exact=True)


def write_activation(graph: Graph, value: str, name: str) -> str:
    """Add the activation that has this name in torch.nn."""
    return graph.fused("Gelu", value) if name == "GELU" else graph.add({"ReLU": "Relu"}.get(name, name), value)


def write_states(graph: Graph, body: Any, depth: int, site: Site = "residual", *, first_token: bool = False) -> str:
    """Add the embeddings and the first `depth` layers, and return that layer's states at `site`.

    They are (sequences, tokens, width), or with `first_token` (sequences, width).
    """
    states, lengths = _write_embeddings(graph, body)
    for number, layer in enumerate(_layers_of(body)[:depth], 1):
        queries = graph.add("Gather", states, [0], axis=1) if first_token and number == depth else states
        context = _write_attention(graph, layer, queries, states, lengths, body.config.num_attention_heads)
        if number == depth and site == "heads":
            states = context
            break
        states = _write_sublayer_end(graph, context, queries, layer.attention_output, layer.attention_norm)
        neurons = graph.fused("Gelu", graph.linear(states, layer.expand.weight, layer.expand.bias))
        if number == depth and site == "mlp":
            states = neurons
            break
        states = _write_sublayer_end(graph, neurons, states, layer.contract, layer.output_norm)
    return graph.add("Gather", states, 0, axis=1) if first_token else states


def _layers_of(body: Any) -> list[_Layer]:
    paths = _DISTILBERT_LAYER if body.config.model_type == "distilbert" else _BERT_LAYER
    return [_Layer(*map(block.get_submodule, paths)) for block in blocks_of(body)]


def _write_embeddings(graph: Graph, body: Any) -> tuple[str, str]:
    """Return the embeddings as (sequences, tokens, width), and each sequence's number of tokens."""

    def in_int32(value: str) -> str:
        return graph.add("Cast", value, to=TensorProto.INT32)

    tables, ids = body.embeddings, in_int32(IDS)
    positions, types, type_table, position_ids = tables.position_embeddings.weight, "", "", ""
    if TYPES in graph.inputs:
        types, type_table = in_int32(TYPES), tables.token_type_embeddings.weight
    elif hasattr(tables, "token_type_embeddings"):
        positions = positions + tables.token_type_embeddings.weight[0]
    if body.config.model_type in _ROBERTAS:  # they count the tokens that are not padding, from the padding's id on
        is_token = graph.add(
            "Cast", graph.add("Not", graph.add("Equal", IDS, tables.padding_idx)), to=TensorProto.INT64
        )
        counts = graph.add("Mul", graph.add("CumSum", is_token, 1), is_token)
        position_ids = in_int32(graph.add("Add", counts, tables.padding_idx))
    norm, words = tables.LayerNorm, tables.word_embeddings.weight
    inputs = (ids, types, words, positions, type_table, norm.weight, norm.bias, in_int32(MASK), position_ids)
    states, lengths = graph.add_with_outputs(
        "EmbedLayerNormalization", 2, *inputs, domain="com.microsoft", epsilon=norm.eps
    )
    if hasattr(body, "embeddings_project"):
        states = graph.linear(states, body.embeddings_project.weight, body.embeddings_project.bias)
    return states, lengths


def _write_attention(graph: Graph, layer: _Layer, queries: str, states: str, lengths: str, heads: int) -> str:
    """Return the heads' outputs side by side, for each token of `queries`."""
    options, projections = {"num_heads": heads, "mask_filter_value": -1e30}, (layer.query, layer.key, layer.value)
    if queries != states:
        pairs = zip((queries, states, states), projections, strict=True)
        projected = [graph.linear(value, each.weight, each.bias) for value, each in pairs]
        return graph.fused("MultiHeadAttention", *projected, "", lengths, **options)
    matrix = as_array(torch.cat([each.weight for each in projections])).T
    bias = torch.cat([each.bias for each in projections])
    if graph.precision == "float32":
        return graph.fused("Attention", states, matrix, bias, lengths, **options)
    weights, weight_scales = in_int8(matrix)
    values, scale, zero = graph.add_with_outputs("DynamicQuantizeLinear", 3, states)
    return graph.fused("QAttention", values, weights, bias, scale, weight_scales, lengths, zero, **options)


def _write_sublayer_end(graph: Graph, value: str, residual: str, projection: Any, norm: Any) -> str:
    """Return `norm(projection(value) + residual)`."""
    # ONNX Runtime would fuse an Add and the norm into SkipLayerNormalization, which takes four times as long.
    summed = graph.add("Sum", graph.linear(value, projection.weight, projection.bias), residual)
    return graph.add("LayerNormalization", summed, norm.weight, norm.bias, epsilon=norm.eps)
