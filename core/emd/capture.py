"""Capture every layer's hidden states and raw attention scores in one forward pass, with any gradients."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from core.emd.alignment import Tokens
from core.encoders.tokens import padded

_SOFTMAXES = (torch.nn.functional.softmax, torch.softmax, torch.Tensor.softmax)
# Masks are the lowest float, or in a few old models exactly -10,000.
_MASKED_BELOW, _OLD_MASK = -1e20, -1e4


class Layers(NamedTuple):
    """What the layers of a model computed for one batch."""

    output: Any
    """What the model returned."""
    hidden: list[torch.Tensor]
    """(batch, tokens, width) for the embeddings, then for each layer."""
    scores: list[torch.Tensor]
    """(batch, heads, tokens, tokens) for each layer, masks included. Empty where `source` is "none"."""
    source: Literal["raw", "log_weights", "none"]
    """Whether the scores are the softmax's inputs, the logarithms of its outputs, or not available."""


class _SoftmaxInputs(TorchFunctionMode):
    """A torch mode that records the input of each attention softmax.

    transformers' AttentionInterface would miss MPNet and DeBERTa, and would mean rewriting each family's scores.
    """

    def __init__(self, rows: Callable[[torch.Tensor], torch.Tensor]) -> None:
        super().__init__()
        self.rows = rows
        self.seen: list[torch.Tensor] = []

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func in _SOFTMAXES and args and args[0].ndim == 4:
            self.seen.append(self.rows(args[0]))
        return func(*args, **(kwargs or {}))


def expose_attention(model: Any) -> Any:
    """Switch a model to plain attention and return it. Fused attention kernels never form the scores."""
    model.set_attn_implementation("eager")
    return model


def model_inputs(model: Any, batch: Sequence[Tokens], pad_id: int | None) -> dict[str, torch.Tensor]:
    """Return a batch as the model's keyword arguments, padded with `pad_id` and on the model's device."""
    ids, mask = padded([tokens.ids for tokens in batch], pad_id)
    inputs = {"input_ids": ids, "attention_mask": mask}
    if batch[0].types and getattr(model.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = padded([tokens.types or [] for tokens in batch], 0)[0]
    return {name: each.to(model.device) for name, each in inputs.items()}


def run_layers(model: Any, inputs: dict[str, torch.Tensor], queries: Sequence[int] | None = None) -> Layers:
    """Run a model, and return what its layers computed.

    Args:
        model: A model that has been through `expose_attention`.
        inputs: Its keyword arguments.
        queries: The positions whose rows of attention scores are retained, to save memory. By default all are.
    """
    batch, tokens = inputs["input_ids"].shape
    rows = tokens if queries is None else len(queries)

    def retained_rows(scores: torch.Tensor) -> torch.Tensor:
        return scores if queries is None or scores.shape[2] != tokens else scores[:, :, list(queries)]

    with _SoftmaxInputs(retained_rows) as softmax:
        output = model(**inputs, output_hidden_states=True)
    hidden = list(output.hidden_states)

    def is_one_map_per_layer(maps: list[torch.Tensor]) -> bool:
        if len(maps) != len(hidden) - 1:
            return False
        return all(each.shape == (batch, maps[0].shape[1], rows, tokens) for each in maps)

    if is_one_map_per_layer(softmax.seen):
        return Layers(output, hidden, softmax.seen, "raw")
    # The logarithm of a softmax is its input, less one constant for each row.
    weights = getattr(model(**inputs, output_attentions=True), "attentions", None) or ()
    logarithms = [retained_rows(each).log() for each in weights if isinstance(each, torch.Tensor) and each.ndim == 4]
    if is_one_map_per_layer(logarithms):
        return Layers(output, hidden, logarithms, "log_weights")
    return Layers(output, hidden, [], "none")


def is_masked(scores: torch.Tensor) -> torch.Tensor:
    """Return which scores are masked: those for padding, for later tokens in a decoder, or outside a window."""
    return (scores < _MASKED_BELOW) | (scores == _OLD_MASK)
