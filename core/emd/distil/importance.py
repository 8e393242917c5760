"""Which directions, heads and neurons of a teacher its answers depend on.

The idea is close to SliceGPT (Ashkboos et al. 2024, arXiv:2401.15024) and Minitron (Muralidharan et al. 2024,
arXiv:2407.14679). Everything is ranked, so that one measurement serves students of every size.
"""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import torch
from torch import nn

from core.emd.distil.families import blocks_of, head_parts

Inputs = dict[str, torch.Tensor]


class Importance(NamedTuple):
    """A site is a place where the state is read: the first layer's input, then the output of each LayerNorm."""

    means: torch.Tensor
    """(sites, width)"""
    axes: torch.Tensor
    """(width, width): one orthonormal basis for all sites, with the most important column first."""
    variances: torch.Tensor
    """(sites, width), along the axes."""
    heads: torch.Tensor
    """(layers, heads): their numbers, the most important first."""
    neurons: torch.Tensor
    """(layers, neurons), in the same way."""
    head_neurons: torch.Tensor
    """(width,): the same for the hidden layer of the classification head."""

    def signature(self) -> list[Any]:
        """What is stored for one measurement fits no other, and a GPU need not measure the same twice."""
        return [self.axes[0].tolist(), self.heads.tolist()]

    def coordinates(self, states: torch.Tensor, sites: int | slice, count: int) -> torch.Tensor:
        """States of (..., tokens, width) become their first coordinates along the axes."""
        return (states - self.means[sites].unsqueeze(-2)) @ self.axes[:, :count]

    def targets(self, coordinates: torch.Tensor, sites: int | slice, width: int) -> torch.Tensor:
        """The states that a student of this width should have. At full width they are the teacher's own."""
        if width == len(self.axes):
            return coordinates @ self.axes.T + self.means[sites].unsqueeze(-2)
        spread = (self.variances[sites, : width - 1].sum(dim=-1) / width).sqrt()
        kept = coordinates[..., : width - 1] / spread[..., None, None]
        # A reflection into the vectors that sum to zero, from which a LayerNorm's centring takes nothing.
        total, root = kept.sum(dim=-1, keepdim=True), width**0.5
        return torch.cat([kept - total / (width - root), total / root], dim=-1)


@contextmanager
def inputs_of(modules: Sequence[nn.Module]) -> Iterator[list[torch.Tensor]]:
    """The list holds what each module was last called with."""
    seen = [torch.empty(0)] * len(modules)
    with ExitStack() as hooks:
        for place, module in enumerate(modules):
            hook = module.register_forward_pre_hook(lambda _, given, place=place: seen.__setitem__(place, given[0]))
            hooks.enter_context(hook)
        yield seen


@torch.no_grad()
def measure_importance(model: Any, batches: Sequence[Inputs]) -> Importance:
    """The axes are the eigenvectors of the states' covariance plus the gradients' second moment, each of trace 1.

    Heads and neurons are ranked by the mean of |activation * gradient|.
    """
    generator = torch.Generator().manual_seed(0)
    sums: list[Any] = [0] * 7
    for inputs in batches:
        sums = [old + new for old, new in zip(sums, _sums(model, inputs, generator), strict=True)]
    tokens, states, products, gradients, *units = sums
    means = states / tokens
    covariances = products / tokens - means[:, :, None] * means[:, None]
    moment = _of_trace_one(_of_trace_one(covariances).sum(dim=0)) + _of_trace_one(gradients.sum(dim=0))
    axes = torch.linalg.eigh(moment.cpu().double()).eigenvectors.flip(1).to(moment)
    ranks = (each.argsort(descending=True, stable=True) for each in units)
    return Importance(means, axes, ((covariances @ axes) * axes).sum(dim=1), *ranks)


def _sums(model: Any, inputs: Inputs, generator: torch.Generator) -> list[torch.Tensor]:
    blocks, real = blocks_of(model), inputs["attention_mask"].bool()
    readers = [module for block in blocks for module in (block.up, block.attention_out, block.down)]
    with torch.enable_grad(), inputs_of([*readers, head_parts(model).out]) as seen:
        output = model(**inputs, output_hidden_states=True)
        # A random mixture of the logits costs one backward pass for any number of classes.
        mixture = torch.randn(output.logits.shape, generator=generator).to(output.logits)
        if mixture.shape[1] > 1:
            mixture -= mixture.mean(dim=1, keepdim=True)
        watched = [*output.hidden_states, *seen]
        gradients = torch.autograd.grad(output.logits, watched, nn.functional.normalize(mixture))
    depth = len(blocks)
    sites = [0, *(place for layer in range(depth) for place in (depth + 1 + 3 * layer, layer + 1))]
    states, slopes = (torch.stack([each[site][real] for site in sites]) for each in (watched, gradients))
    effects = [each * gradient for each, gradient in zip(seen, gradients[depth + 1 :], strict=True)]
    heads = torch.stack(effects[1:-1:3])[:, real].unflatten(2, (model.config.num_attention_heads, -1)).sum(dim=3)
    neurons = torch.stack([each[real].abs().sum(dim=0) for each in effects[2::3]])
    moments = [real.sum(), states.sum(dim=1), states.mT @ states, slopes.mT @ slopes]
    return [*moments, heads.abs().sum(dim=1), neurons, effects[-1].abs().sum(dim=0)]


def _of_trace_one(matrices: torch.Tensor) -> torch.Tensor:
    return matrices / matrices.diagonal(dim1=-2, dim2=-1).sum(dim=-1).clamp(min=1e-30)[..., None, None]
