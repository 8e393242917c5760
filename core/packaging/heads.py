"""Write what follows a model's states in a graph: the pooling, the model's own output layers, and a probe."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from onnx import TensorProto

from core.packaging.bert_graph import write_activation
from core.packaging.graph import IDS, MASK, Graph
from core.probes.names import LabelType, PairModel


@dataclass(frozen=True)
class ProbeHead:
    """A fitted probe, with the scaling of its vectors."""

    arrays: Mapping[str, np.ndarray]
    """Its `weights` and `intercepts`, and what `Scaler.arrays` returned."""
    dimensions: Sequence[int]
    """The dimensions that it reads, counted in units of `unit_width`."""
    labels: Sequence[Any]
    """The label of each output, in the order of the weights."""
    label_type: LabelType = "classes"
    takes_pairs: bool = False
    pair_model: PairModel = "products"
    standardize: bool = True
    unit_width: int = 1


def write_pooling(graph: Graph, states: str, pooling: str) -> str:
    """Pool (sequences, tokens, width) over the real tokens, by "mean", "cls", "max" or "last"."""
    if pooling == "cls":
        return graph.add("Gather", states, 0, axis=1)
    if pooling == "last":
        last = graph.add("Sub", graph.add("ReduceSum", MASK, [1]), 1)
        return graph.add("GatherND", states, last, batch_dims=1)
    if pooling == "max":
        is_token = graph.add("Unsqueeze", graph.add("Cast", MASK, to=TensorProto.BOOL), [2])
        return graph.add("ReduceMax", graph.add("Where", is_token, states, -np.inf), [1], keepdims=0)
    return _write_mean(graph, states, graph.add("Cast", MASK, to=TensorProto.FLOAT))


def _write_mean(graph: Graph, states: str, counted: str) -> str:
    """Return the mean over the tokens for which `counted` is 1, or zeros where there is none."""
    shares = graph.add("Div", counted, graph.add("Max", graph.add("ReduceSum", counted, [1]), 1.0))
    return graph.add("Squeeze", graph.add("MatMul", graph.add("Unsqueeze", shares, [1]), states), [1])


def write_static_mean(graph: Graph, table: np.ndarray, is_counted: np.ndarray) -> str:
    """Return the mean of the tokens' rows of `table`, over the tokens whose id `is_counted` marks."""
    counted = graph.add("Gather", is_counted.astype(np.float32), IDS)
    counted = graph.add("Mul", counted, graph.add("Cast", MASK, to=TensorProto.FLOAT))
    return _write_mean(graph, graph.add("Gather", table, IDS), counted)


def write_dense_layers(graph: Graph, vectors: str, layers: Any) -> str:
    """Add the Dense modules of a sentence-transformers model, each of which is a linear layer and an activation."""
    for linear, activation in layers:
        vectors = graph.linear(vectors, linear.weight, linear.bias, exact=True)
        vectors = write_activation(graph, vectors, type(activation).__name__)
    return vectors


def write_unit_length(graph: Graph, vectors: str) -> str:
    return graph.add("Div", vectors, graph.add("Max", graph.add("ReduceL2", vectors, [1]), 1e-12))


def write_probe(graph: Graph, vectors: str, probe: ProbeHead) -> str:
    """Return a probe's logits, or its score. The two vectors of a pair follow each other in `vectors`.

    It mirrors `core.probes.features.Scaler`, on the dimensions that the probe reads.
    """
    arrays, outputs = probe.arrays, len(probe.labels)
    if not len(probe.dimensions):  # such a probe gives its intercepts
        columns, weights = np.zeros(1, dtype=np.int64), np.zeros((outputs, 4 if probe.takes_pairs else 1))
    else:
        units = np.asarray(probe.dimensions, dtype=np.int64)
        columns = (probe.unit_width * units[:, None] + np.arange(probe.unit_width)).ravel()
        weights = arrays["weights"].reshape(outputs, -1)
    values = graph.add("Gather", vectors, columns, axis=1)
    if probe.standardize or not probe.takes_pairs:
        values = graph.add("Sub", values, arrays["vectors_mean"][columns, 0])
    values = graph.add("Mul", values, arrays["vectors_factor"][columns])
    if probe.takes_pairs:
        sides = graph.add("Reshape", values, [-1, 2, len(columns)])
        u, v = (graph.add("Gather", sides, side, axis=1) for side in (0, 1))
        if probe.pair_model == "bilinear" and len(probe.dimensions):
            return graph.add("Add", _write_bilinear(graph, u, v, weights, len(columns)), arrays["intercepts"])
        values = _write_pair_features(graph, u, v, arrays, columns)
    return graph.linear(values, weights, arrays["intercepts"], exact=True)


def _write_bilinear(graph: Graph, u: str, v: str, weights: np.ndarray, width: int) -> str:
    """Return u' W v for each output's matrix W."""
    products = graph.add("Reshape", graph.linear(v, weights.reshape(-1, width), exact=True), [0, len(weights), width])
    return graph.add("ReduceSum", graph.add("Mul", products, graph.add("Unsqueeze", u, [1])), [2], keepdims=0)


def _write_pair_features(graph: Graph, u: str, v: str, arrays: Mapping[str, np.ndarray], columns: np.ndarray) -> str:
    """Return u, v, |u - v| and u * v for one dimension after another, each scaled as in training."""
    features = [u, v, graph.add("Abs", graph.add("Sub", u, v)), graph.add("Mul", u, v)]
    values = graph.add("Concat", *(graph.add("Unsqueeze", each, [2]) for each in features), axis=2)
    if "products_mean" in arrays:
        values = graph.add("Sub", values, arrays["products_mean"].reshape(-1, 4)[columns])
        values = graph.add("Mul", values, arrays["products_factor"].reshape(-1, 4)[columns])
    return graph.add("Flatten", values)
