"""Every layer's hidden states and raw attention scores from one forward pass, with gradients if they are on."""

from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple

import torch
from torch.overrides import TorchFunctionMode

from core.emd.flow.alignment import Tokens
from core.encoders.tokens import padded

_SOFTMAXES = (torch.nn.functional.softmax, torch.softmax, torch.Tensor.softmax)
# Masks are the lowest float, or in a few old models exactly -10,000.
_MASKED_BELOW, _OLD_MASK = -1e20, -1e4


class Layers(NamedTuple):
    output: Any
    """What the model returned."""
    hidden: list[torch.Tensor]
    """(batch, tokens, width) for the embeddings, then for each layer."""
    scores: list[torch.Tensor]
    """(batch, heads, tokens, tokens) for each layer, masks included. Empty where `source` is "none"."""
    source: Literal["raw", "log_weights", "none"]


class _SoftmaxInputs(TorchFunctionMode):
    """This mode keeps what goes into each attention softmax.

    transformers' AttentionInterface would miss MPNet and DeBERTa, and would mean rewriting each family's scores.
    """

    def __init__(self) -> None:
        super().__init__()
        self.seen: list[torch.Tensor] = []

    def __torch_function__(self, func: Callable, types: Any, args: tuple = (), kwargs: dict | None = None) -> Any:
        if func in _SOFTMAXES and args and args[0].ndim == 4:
            self.seen.append(args[0])
        return func(*args, **(kwargs or {}))


def expose_attention(model: Any) -> Any:
    """Fused attention kernels never form the scores, so switch `model` to the plain one."""
    model.set_attn_implementation("eager")
    return model


def model_inputs(model: Any, batch: Sequence[Tokens], pad_id: int | None) -> dict[str, torch.Tensor]:
    """The batch as the model's keyword arguments, padded and on its device."""
    ids, mask = padded([tokens.ids for tokens in batch], pad_id)
    inputs = {"input_ids": ids, "attention_mask": mask}
    if batch[0].types and getattr(model.config, "type_vocab_size", 0) > 1:
        inputs["token_type_ids"] = padded([tokens.types or [] for tokens in batch], 0)[0]
    return {name: each.to(model.device) for name, each in inputs.items()}


def run_layers(model: Any, inputs: dict[str, torch.Tensor]) -> Layers:
    """Run a model that has been through `expose_attention`."""
    with _SoftmaxInputs() as softmax:
        output = model(**inputs, output_hidden_states=True)
    hidden = list(output.hidden_states)
    batch, tokens = inputs["input_ids"].shape

    def one_a_layer(maps: list[torch.Tensor]) -> bool:
        return len(maps) == len(hidden) - 1 and all(m.shape == (batch, maps[0].shape[1], tokens, tokens) for m in maps)

    if one_a_layer(softmax.seen):
        return Layers(output, hidden, softmax.seen, "raw")
    # The logarithm of a softmax is its input, less one constant for each row.
    weights = list(getattr(model(**inputs, output_attentions=True), "attentions", None) or ())
    if all(isinstance(each, torch.Tensor) for each in weights) and one_a_layer(weights):
        return Layers(output, hidden, [each.log() for each in weights], "log_weights")
    return Layers(output, hidden, [], "none")


def is_masked(scores: torch.Tensor) -> torch.Tensor:
    """Where a token may not look: at padding, ahead in a decoder, or outside its window."""
    return (scores < _MASKED_BELOW) | (scores == _OLD_MASK)
