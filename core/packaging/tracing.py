"""Export any other family of models by tracing it with torch."""

import copy
import io
import logging
import threading
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import torch

from core.encoders.sites import Site, projections_of
from core.packaging.graph import IDS, MASK, OPSET, Graph

Read = Callable[[Any, dict[str, torch.Tensor]], torch.Tensor]
# The exporter keeps global state, and two visitors of a page may ask at once.
_EXPORTING = threading.Lock()


class _Traced(torch.nn.Module):
    """Calls `read(model, inputs)`, with inputs that are given by position."""

    def __init__(self, model: Any, names: tuple[str, ...], read: Read) -> None:
        super().__init__()
        self.model, self.names, self.read = model, names, read

    def forward(self, inputs: list[torch.Tensor]) -> torch.Tensor:
        return self.read(self.model, dict(zip(self.names, inputs, strict=True)))


def trace_logits(graph: Graph, model: Any) -> str:
    """Add a sequence classifier to the graph, and return its logits as (sequences, outputs)."""
    return _trace(graph, model, lambda model, inputs: model(**inputs).logits)


def trace_states(graph: Graph, body: Any, depth: int, site: Site) -> str:
    """Add a model up to layer `depth`, and return that layer's states at `site`, as (sequences, tokens, width).

    The exporter drops the later layers, since nothing reads them.
    """

    def read(model: Any, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        if site != "residual":
            seen: list[torch.Tensor] = []
            with projections_of(model, site)[depth - 1].register_forward_pre_hook(lambda _, given: seen.extend(given)):
                model(**inputs)
            return seen[0]
        if depth == model.config.num_hidden_layers:
            return model(**inputs).last_hidden_state
        return model(**inputs, output_hidden_states=True).hidden_states[depth]

    return _trace(graph, body, read)


def _trace(graph: Graph, model: Any, read: Read) -> str:
    # Plain attention traces where a fused kernel may not. The copy shares its weights with the model.
    model = copy.deepcopy(model, {id(each): each for each in model.parameters()})
    model.set_attn_implementation("eager")
    example = [torch.full((3, 7), {IDS: 5, MASK: 1}.get(name, 0), device=model.device) for name in graph.inputs]
    example[1][0, 5:] = 0
    shape = {0: torch.export.Dim.DYNAMIC, 1: torch.export.Dim.DYNAMIC}
    with _EXPORTING, warnings.catch_warnings(action="ignore"), redirect_stderr(io.StringIO()):
        disabled = logging.root.manager.disable
        logging.disable(logging.ERROR)
        try:
            program = torch.onnx.export(
                _Traced(model, graph.inputs, read).eval(),
                (example,),
                input_names=graph.inputs,
                opset_version=OPSET,
                dynamic_shapes=([shape] * len(example),),
                verbose=False,
            )
            assert program
            traced = program.model_proto
            _strip_origins(traced.graph)
            return graph.include(_quantised(traced) if graph.precision == "int8" else traced)
        finally:
            logging.disable(disabled)


def _strip_origins(graph: onnx.GraphProto) -> None:
    """Remove the exporter's notes, which hold tracebacks with this machine's paths."""
    for part in graph, *graph.node, *graph.initializer, *graph.input, *graph.output, *graph.value_info:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    for attribute in (attribute for node in graph.node for attribute in node.attribute):
        if attribute.HasField("g"):
            _strip_origins(attribute.g)


def _quantised(model: onnx.ModelProto) -> onnx.ModelProto:
    """Return the model with its products by weights in int8, as `Graph.linear` writes them."""
    from onnxruntime.quantization import quantize_dynamic

    model.graph.ClearField("value_info")
    with TemporaryDirectory() as scratch:
        path = Path(scratch) / "model.onnx"
        options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True, extra_options=options)
        return onnx.load(path)
