"""Mean ablation: a layer's top units for a concept, or random ones like them, are held at their training means."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from core.ablate.erasing import DRAWS
from core.ablate.network import PADDING, Batch, summarised
from core.errors import InputError

_USUAL_SHARE = 0.02
_MOST_NEAREST, _FEWEST_NEAREST = 20, 3


@dataclass(frozen=True)
class Replacement:
    means: torch.Tensor
    """(kinds of token, width)"""
    is_replaced: torch.Tensor
    """(draws, width)"""

    def __call__(self, batch: Batch, values: torch.Tensor) -> torch.Tensor:
        own = self.is_replaced[torch.from_numpy(batch.rows % len(self.is_replaced))]
        return torch.where(own[:, None], self.means[batch.kinds], values)


class Watcher:
    """It is passed as a change that changes nothing, and adds up what the choice of units needs."""

    def __init__(self, concept: np.ndarray | None, *, is_decoder: bool) -> None:
        self._concept = None if concept is None else torch.from_numpy(concept - concept.mean(axis=0)).double()
        self._is_decoder, self.sums = is_decoder, dict[str, torch.Tensor]()

    def __call__(self, batch: Batch, values: torch.Tensor) -> torch.Tensor:
        kinds = torch.nn.functional.one_hot(batch.kinds, PADDING + 1).flatten(0, 1).float().T
        flat = values.flatten(0, 1)
        added = {"tokens": kinds.sum(dim=1, keepdim=True), "values": kinds @ flat, "squares": kinds @ flat.square()}
        added = {name: each.cpu().double() for name, each in added.items()}
        if self._concept is not None:
            texts = summarised(batch, values, is_decoder=self._is_decoder).cpu().double()
            products = torch.einsum("bsw,bc->swc", texts, self._concept[batch.rows])
            added |= {"texts": texts.sum(dim=0), "text_squares": texts.square().sum(dim=0), "products": products}
        self.sums = {name: each + self.sums.get(name, 0) for name, each in added.items()}
        return values

    def means(self) -> torch.Tensor:
        return self.sums["values"] / self.sums["tokens"].clamp(min=1)

    def variances(self) -> np.ndarray:
        """Of each unit around the means that would replace it."""
        within = (self.sums["squares"] - self.sums["values"] * self.means())[:PADDING].sum(dim=0)
        return (within / self.sums["tokens"][:PADDING].sum()).clamp(min=0).numpy()

    def explained(self) -> np.ndarray:
        """Each unit's squared correlation with the concept, in a text's mean or at its answer, whichever is larger."""
        assert self._concept is not None
        squares = self.sums["text_squares"]
        spread = squares - self.sums["texts"].square() / len(self._concept)
        shares = self.sums["products"].square().sum(dim=2) / self._concept.square().sum() / spread
        return shares.where(spread > 1e-8 * squares, 0).amax(dim=0).numpy()


def replacements(
    concept: Watcher, task: Watcher, reach: torch.Tensor, units: int | None, heads: int, rng: np.random.Generator
) -> tuple[Replacement, Replacement, dict[int, float]]:
    """The top units' replacement, that of random units, and the top units with their shares. `heads` is 0 for neurons.

    The top units tend to be the most active. So each random one is drawn from those nearest to one of them in the
    variance that they add to the residual stream, which is their own times their `reach`.
    """
    width = len(explained := concept.explained())
    size, device, added = width // heads if heads else 1, reach.device, task.variances() * reach.cpu().numpy()
    shares, variances = (each.reshape(-1, size).mean(axis=1) for each in (explained, added))
    count = math.ceil(_USUAL_SHARE * len(shares)) if units is None else units
    if 2 * count > len(shares):
        raise InputError(
            f"A layer has {len(shares)} units, and as many others are needed for comparison. "
            f"Replace at most {len(shares) // 2}."
        )
    top, masks = np.argsort(-shares, kind="stable")[:count], np.zeros((1 + DRAWS, len(shares)), dtype=bool)
    masks[0, top] = True
    nearest = np.argsort(np.abs(np.log((variances + 1e-12) / (variances[top, None] + 1e-12))), axis=1, kind="stable")
    pool = np.clip(len(shares) // 16, _FEWEST_NEAREST, _MOST_NEAREST)
    for mask in masks[1:]:
        for order in nearest:
            mask[rng.choice(order[~(mask | masks[0])[order]][:pool])] = True
    means, masks_at = task.means().float().to(device), torch.from_numpy(masks.repeat(size, axis=1)).to(device)
    return (
        Replacement(means, masks_at[:1]),
        Replacement(means, masks_at[1:]),
        dict(zip(top.tolist(), shares[top], strict=True)),
    )
