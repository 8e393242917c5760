"""Write an ONNX graph one operation at a time."""

from typing import Any, Literal

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

Precision = Literal["float32", "int8"]
IDS, MASK, TYPES = "input_ids", "attention_mask", "token_type_ids"
OPSET = 18
_IR_VERSION = 10
_RUNTIME_DOMAIN = "com.microsoft"
# Weights take seven bits, since a processor without VNNI saturates on products of eight.
_LARGEST_WEIGHT = 63


class Graph:
    """A graph under construction. A value is known by its name, and an array or tensor given as input becomes a weight.

    Args:
        precision: How `linear` multiplies.
        inputs: The names of its inputs, each of which is (sequences, tokens) in int64.
    """

    def __init__(self, precision: Precision, inputs: tuple[str, ...] = (IDS, MASK)) -> None:
        self.precision, self.inputs = precision, inputs
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[TensorProto] = []

    def add(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        """Add a standard operation, and return the name of its output."""
        return self.add_with_outputs(operation, 1, *inputs, **attributes)[0]

    def fused(self, operation: str, *inputs: Any, **attributes: Any) -> str:
        """Add one of ONNX Runtime's own operations, each of which does the work of several standard ones."""
        return self.add(operation, *inputs, domain=_RUNTIME_DOMAIN, **attributes)

    def add_with_outputs(self, operation: str, count: int, *inputs: Any, **attributes: Any) -> list[str]:
        """Add an operation that has `count` outputs, and return their names."""
        name = f"{operation}.{len(self.nodes)}"
        outputs = [f"{name}.{number}" for number in range(count)]
        self.nodes.append(helper.make_node(operation, list(map(self._name_of, inputs)), outputs, name, **attributes))
        return outputs

    def linear(self, value: str, weight: Any, bias: Any = None, *, exact: bool = False) -> str:
        """Add `value @ weight.T + bias`. With `exact` it stays in float32, whatever the graph's precision.

        In int8 each output has its own scale of weights, and the input's scale is found at every call.
        """
        matrix = as_array(weight).T
        if self.precision == "float32" or exact:
            product = self.add("MatMul", value, matrix)
            return product if bias is None else self.add("Add", product, bias)
        return self.fused("DynamicQuantizeMatMul", value, *in_int8(matrix), "", "" if bias is None else bias)

    def include(self, model: onnx.ModelProto) -> str:
        """Add all of another graph that has the same inputs, and return the name of its first output."""
        self.nodes += model.graph.node
        self.weights += model.graph.initializer
        return model.graph.output[0].name

    def serialized(self, value: str, name: str, width: int) -> bytes:
        """Return the content of an .onnx file whose one output is `value`, as (rows, width) under this name."""
        inputs = [
            helper.make_tensor_value_info(each, TensorProto.INT64, ["sequences", "tokens"]) for each in self.inputs
        ]
        output = helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows", width])
        nodes = [*self.nodes, helper.make_node("Identity", [value], [name])]
        opsets = [helper.make_opsetid("", OPSET), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        graph = helper.make_graph(nodes, "model", inputs, [output], self.weights)
        model = helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION, producer_name="Encoderscope")
        return model.SerializeToString()

    def _name_of(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        self.weights.append(numpy_helper.from_array(as_array(value), f"weight.{len(self.weights)}"))
        return self.weights[-1].name


def in_int8(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a matrix of (inputs, outputs) in whole numbers, and the scale of each output."""
    scales = np.maximum(np.abs(matrix).max(axis=0), 1e-12) / _LARGEST_WEIGHT
    return np.rint(matrix / scales).astype(np.int8), scales


def as_array(value: Any) -> np.ndarray:
    """Return a tensor, an array, a list or a number as an array, with any floats in float32."""
    array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
    return array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
