"""Find the parts of a classifier, and rank its directions, heads and neurons by how much its logits depend on them.

The idea is close to SliceGPT (Ashkboos et al. 2024, arXiv:2401.15024) and Minitron (Muralidharan et al. 2024,
arXiv:2407.14679). Everything is ranked, so that one measurement serves students of every size.

The families that can be pruned in width share one block: attention, a residual sum and a LayerNorm, then a
feed-forward network, a residual sum and a LayerNorm.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn

from core.training.classifier import Inputs

Result = Callable[[Any, Inputs], torch.Tensor]
"""From a model's output and its inputs to what a student must reproduce, as (rows, values)."""


class Block(NamedTuple):
    """The parts of one transformer layer. `up` and `down` are the two matrices of its feed-forward network."""

    query: nn.Linear
    key: nn.Linear
    value: nn.Linear
    attention_out: nn.Linear
    attention_norm: nn.LayerNorm
    up: nn.Linear
    down: nn.Linear
    norm: nn.LayerNorm


class Head(NamedTuple):
    """The parts of a classification head, which computes `out(activation(dense(first token)))`."""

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
    """Return the parts of each layer of a sequence classifier."""
    if model.config.model_type == "distilbert":
        layers, paths = model.base_model.transformer.layer, _DISTILBERT_BLOCK
    else:
        layers, paths = model.base_model.encoder.layer, _BERT_BLOCK
    return [Block(*map(layer.get_submodule, paths)) for layer in layers]


def head_parts(model: Any) -> Head:
    """Return the parts of a sequence classifier's head. In BERT that includes the pooler."""
    if model.config.model_type == "bert":
        return Head(model.bert.pooler.dense, torch.tanh, model.classifier)
    if model.config.model_type == "distilbert":
        return Head(model.pre_classifier, torch.relu, model.classifier)
    activation = getattr(model.classifier, "activation", torch.tanh)
    return Head(model.classifier.dense, activation, model.classifier.out_proj)


def activation_of(model: Any) -> nn.Module:
    """Return the activation function of the feed-forward networks."""
    if model.config.model_type == "distilbert":
        return model.base_model.transformer.layer[0].ffn.activation
    return model.base_model.encoder.layer[0].intermediate.intermediate_act_fn


class Importance(NamedTuple):
    """A teacher's directions, heads and neurons, ranked.

    A site is a place where the residual stream is read: the first layer's input, then the output of each LayerNorm.
    """

    means: torch.Tensor
    """(sites, width): the mean state."""
    axes: torch.Tensor
    """(width, width): one orthonormal basis for all sites, with the most important column first."""
    variances: torch.Tensor
    """(sites, width): the variance of the states along each axis."""
    heads: torch.Tensor
    """(layers, heads): their numbers, the most important first."""
    neurons: torch.Tensor
    """(layers, neurons), in the same way."""
    head_neurons: torch.Tensor
    """(width,): the same for the hidden layer of the classification head."""

    def signature(self) -> list[Any]:
        """Return values that identify this measurement in a cache key. On a GPU, measuring again can give another."""
        return [self.axes[0].tolist(), self.heads.tolist()]

    def coordinates(self, states: torch.Tensor, sites: int | slice, count: int) -> torch.Tensor:
        """Project centred states of shape (..., tokens, width) on the first `count` axes."""
        return (states - self.means[sites].unsqueeze(-2)) @ self.axes[:, :count]

    def targets(self, coordinates: torch.Tensor, sites: int | slice, width: int) -> torch.Tensor:
        """Turn the teacher's coordinates into the states that a student of this width should have.

        They are the first `width - 1` coordinates, scaled to unit variance and reflected into the vectors that sum
        to zero, from which a LayerNorm's centring removes nothing. At full width they are the teacher's own states.
        """
        if width == len(self.axes):
            return coordinates @ self.axes.T + self.means[sites].unsqueeze(-2)
        spread = (self.variances[sites, : width - 1].sum(dim=-1) / width).sqrt()
        scaled = coordinates[..., : width - 1] / spread[..., None, None]
        total, root = scaled.sum(dim=-1, keepdim=True), width**0.5
        return torch.cat([scaled - total / (width - root), total / root], dim=-1)


@contextmanager
def inputs_of(modules: Sequence[nn.Module]) -> Iterator[list[torch.Tensor]]:
    """Yield a list that holds the first argument of each module's latest call."""
    seen = [torch.empty(0)] * len(modules)
    with ExitStack() as hooks:
        for index, module in enumerate(modules):
            hook = module.register_forward_pre_hook(lambda _, given, index=index: seen.__setitem__(index, given[0]))
            hooks.enter_context(hook)
        yield seen


@torch.no_grad()
def measure_importance(
    model: Any, batches: Sequence[Inputs], result: Result = lambda output, inputs: output.logits
) -> Importance:
    """Rank the parts of a sequence classifier on a sample of batches.

    The axes are the eigenvectors of the states' covariance plus the second moment of the logits' gradients, both
    scaled to a trace of 1. Heads and neurons are ranked by the mean of |activation * gradient|. `result` can put
    something else in the place of the logits, such as a sentence vector.
    """
    generator = torch.Generator().manual_seed(0)
    sums: list[Any] = [0] * 7
    for inputs in batches:
        sums = [old + new for old, new in zip(sums, _sums(model, inputs, result, generator), strict=True)]
    tokens, states, products, gradients, *units = sums
    means = states / tokens
    covariances = products / tokens - means[:, :, None] * means[:, None]
    moment = _of_trace_one(_of_trace_one(covariances).sum(dim=0)) + _of_trace_one(gradients.sum(dim=0))
    axes = torch.linalg.eigh(moment.cpu().double()).eigenvectors.flip(1).to(moment)
    ranks = (each.argsort(descending=True, stable=True) for each in units)
    return Importance(means, axes, ((covariances @ axes) * axes).sum(dim=1), *ranks)


def _sums(model: Any, inputs: Inputs, result: Result, generator: torch.Generator) -> list[torch.Tensor]:
    """Return one batch's sums over its tokens.

    They are the number of tokens; at each site the states, their outer products and those of the gradients; and
    |activation * gradient| for the heads, the neurons and the classification head's neurons.
    """
    blocks, is_token = blocks_of(model), inputs["attention_mask"].bool()
    readers = [module for block in blocks for module in (block.up, block.attention_out, block.down)]
    with torch.enable_grad(), inputs_of([*readers, head_parts(model).out]) as seen:
        output = model(**inputs, output_hidden_states=True)
        logits = result(output, inputs)
        # A random mixture of the logits costs one backward pass for any number of classes.
        mixture = torch.randn(logits.shape, generator=generator).to(logits)
        if mixture.shape[1] > 1:
            mixture -= mixture.mean(dim=1, keepdim=True)
        watched = [*output.hidden_states, *seen]
        gradients = torch.autograd.grad(logits, watched, nn.functional.normalize(mixture), materialize_grads=True)
    depth = len(blocks)
    # `watched` holds the hidden states, then three inputs for each layer, then the input of the output layer.
    sites = [0, *(index for layer in range(depth) for index in (depth + 1 + 3 * layer, layer + 1))]
    states, slopes = (torch.stack([each[site][is_token] for site in sites]) for each in (watched, gradients))
    effects = [each * gradient for each, gradient in zip(seen, gradients[depth + 1 :], strict=True)]
    heads = torch.stack(effects[1:-1:3])[:, is_token].unflatten(2, (model.config.num_attention_heads, -1)).sum(dim=3)
    neurons = torch.stack([each[is_token].abs().sum(dim=0) for each in effects[2::3]])
    moments = [is_token.sum(), states.sum(dim=1), states.mT @ states, slopes.mT @ slopes]
    return [*moments, heads.abs().sum(dim=1), neurons, effects[-1].abs().sum(dim=0)]


def _of_trace_one(matrices: torch.Tensor) -> torch.Tensor:
    return matrices / matrices.diagonal(dim1=-2, dim2=-1).sum(dim=-1).clamp(min=1e-30)[..., None, None]
