"""Probes of one shape as stacked tensors, with the backward pass written out.

Nothing is summed across the stack, and a probe's random numbers come from its own seed alone. So a probe gets the
result that it would get alone, even beside one that has diverged. Activations are (probes, units, rows).
"""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import numpy as np
import torch
from torch.optim.adam import adam

from core.controls.baselines import prior_logits
from core.controls.plan import Hyperparameters
from core.training.adam import ADAM_DEFAULTS

# Each use of random numbers has a stream of its own.
_WEIGHTS, _BATCHES, _MASKS = range(3)
_ACTIVATIONS_PER_BLOCK = 1_000_000


def initial_weights(probe: Hyperparameters, sizes: list[tuple[int, int]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each layer's weight and bias, uniform within 1 / sqrt(inputs) as in torch.nn.Linear."""
    rng = np.random.default_rng([probe.seed, _WEIGHTS])
    for outputs, inputs in sizes:
        values = (rng.uniform(-1, 1, (outputs, inputs + 1)) / np.sqrt(inputs)).astype(np.float32)
        yield values[:, :-1], values[:, -1]


def batches(probe: Hyperparameters, batch_size: int) -> Iterator[np.ndarray]:
    """Yield batches of row numbers, reshuffled each epoch. A batch may span two epochs, so all have one size."""
    rng = np.random.default_rng([probe.seed, _BATCHES])
    waiting = np.zeros(0, dtype=np.int64)
    while True:
        while len(waiting) < batch_size:
            waiting = np.concatenate([waiting, rng.permutation(probe.train_size or 0)])
        yield waiting[:batch_size]
        waiting = waiting[batch_size:]


class DropoutMasks:
    """One probe's sequence of dropout masks."""

    def __init__(self, probe: Hyperparameters) -> None:
        self._rng = np.random.default_rng([probe.seed, _MASKS])
        self._dropout = probe.dropout

    def draw(self, rows: int, units: int) -> np.ndarray:
        """Return the next mask: 0 for a dropped unit, and 1 / (1 - dropout) for the others."""
        retained = self._rng.random((rows, units), dtype=np.float32) >= self._dropout
        return retained * np.float32(1 / (1 - self._dropout))


def _equal_neighbours(keys: Sequence[tuple]) -> Iterator[slice]:
    """Yield a slice for each stretch of equal keys."""
    start = 0
    for _, same in groupby(keys):
        end = start + len(list(same))
        yield slice(start, end)
        start = end


class _BatchGroup:
    """Neighbours in the stack that draw the same batches and masks, and so share one product with the inputs."""

    def __init__(self, stack: "Stack", probes: slice, settings: Hyperparameters, batch_size: int) -> None:
        self.probes = probes
        self.dropout = settings.dropout
        self.batches = batches(settings, batch_size)
        self.masks = DropoutMasks(settings)
        # Slicing anew at every step would be a noticeable part of a small stack's time.
        self.labels = stack.labels[probes]
        first_layer = stack.weights[0], stack.weight_gradients[0], stack.first_outputs
        self.weights, self.gradients, self.outputs = (each[probes].flatten(0, 1) for each in first_layer)


class Stack:
    """The weights and the optimiser state of probes that share a shape.

    `labels` has the probes along its first axis, and each probe trains on its first `train_size` rows. Any order of
    probes gives the same results, and a sorted one is fastest.
    """

    def __init__(
        self,
        probes: Sequence[Hyperparameters],
        inputs: np.ndarray,
        labels: np.ndarray,
        outputs: int,
        *,
        batch_size: int,
    ) -> None:
        self.shape, count = probes[0].shape, len(probes)
        self.inputs, self.labels = torch.from_numpy(inputs), torch.from_numpy(labels)
        self._sizes = self.shape.layer_sizes(inputs.shape[1], outputs)
        self._has_dropout = any(probe.dropout for probe in probes)
        priors = [prior_logits(labels[index, : probe.train_size], outputs) for index, probe in enumerate(probes)]
        self._prior_logits = torch.from_numpy(np.array(priors))[:, :, None]

        # One flat tensor for all the weights and biases lets Adam update them in a single pass.
        flat = torch.zeros(6, count * self.shape.parameters(inputs.shape[1], outputs))
        self._values, self._gradients, self._first_moment, self._second_moment, self._update, self._best = flat
        self.weights, self.biases = self._as_layers(self._values)
        self.weight_gradients, self._bias_gradients = self._as_layers(self._gradients)
        self._updates = list(chain(*self._as_layers(self._update)))
        for same_seed in _equal_neighbours([(probe.seed,) for probe in probes]):
            for layer, (weight, bias) in enumerate(initial_weights(probes[same_seed.start], self._sizes)):
                self.weights[layer][same_seed] = torch.from_numpy(weight)
                self.biases[layer][same_seed, :, 0] = torch.from_numpy(bias)

        self._rates = torch.tensor([probe.learning_rate for probe in probes]).view(-1, 1, 1)
        self._decays = torch.tensor([probe.weight_decay for probe in probes]).view(-1, 1, 1)
        self._steps = torch.zeros(())
        self.first_outputs = torch.empty(count, self._sizes[0][0], batch_size)
        self._minus_one = torch.full((count, 1, batch_size), -1.0)
        self._groups = [
            _BatchGroup(self, alike, probes[alike.start], batch_size)
            for alike in _equal_neighbours([(probe.seed, probe.train_size, probe.dropout) for probe in probes])
        ]

    def _as_layers(self, flat: torch.Tensor) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        """View a flat tensor as each layer's weights, (probes, outputs, inputs), and biases, (probes, outputs, 1)."""
        count = len(self.labels)
        shapes = [*self._sizes, *[(outputs, 1) for outputs, _ in self._sizes]]
        parts = flat.split([count * outputs * inputs for outputs, inputs in shapes])
        views = [part.view(count, *shape) for part, shape in zip(parts, shapes, strict=True)]
        return views[: len(self._sizes)], views[len(self._sizes) :]

    def step(self) -> None:
        """Take one step of Adam on the mean loss of a batch, with an L2 penalty on the weights."""
        batches, targets = self._run_first_layer()
        activations, slopes = [self.first_outputs.add_(self.biases[0])], []
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            slopes.append(self._activate(activations[-1]))
            activations.append(torch.baddbmm(bias, weight, activations[-1]))

        errors = self._loss_gradient(activations.pop(), targets).div_(targets.shape[1])
        for layer in range(len(self.weights) - 1, 0, -1):
            torch.sum(errors, dim=2, keepdim=True, out=self._bias_gradients[layer])
            torch.bmm(errors, activations.pop().mT, out=self.weight_gradients[layer])
            errors = torch.bmm(self.weights[layer].mT, errors)
            slope = slopes.pop()
            if slope is not None:
                errors.mul_(slope)
        torch.sum(errors, dim=2, keepdim=True, out=self._bias_gradients[0])
        for group, batch in zip(self._groups, batches, strict=True):
            torch.mm(errors[group.probes].flatten(0, 1), batch, out=group.gradients)
        self._apply_adam()

    def _loss_gradient(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Return the gradient of each row's loss with respect to its logits."""
        if targets.ndim == 3:
            return logits.sigmoid().sub_(targets.mT.float())
        if targets.is_floating_point():
            return logits - targets[:, None]
        return logits.softmax(dim=1).scatter_add_(1, targets[:, None].long(), self._minus_one)

    def _run_first_layer(self) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Draw the next batches and fill `first_outputs`. Return each group's inputs, and every probe's labels."""
        batches, targets = [], []
        for group in self._groups:
            rows = torch.from_numpy(next(group.batches))
            batch = self.inputs.index_select(0, rows)
            if group.dropout:
                batch.mul_(torch.from_numpy(group.masks.draw(*batch.shape)))
            torch.mm(group.weights, batch.T, out=group.outputs)
            batches.append(batch)
            targets.append(group.labels.index_select(1, rows))
        return batches, torch.cat(targets)

    def _activate(self, hidden: torch.Tensor) -> torch.Tensor | None:
        """Apply ReLU and dropout in place and return their derivative. A low-rank probe has neither."""
        if self.shape.kind != "mlp":
            return None
        slope = hidden.relu_().sign()
        if self._has_dropout:
            for group in self._groups:
                if group.dropout:
                    slope[group.probes].mul_(torch.from_numpy(group.masks.draw(hidden.shape[2], hidden.shape[1])).T)
            hidden.mul_(slope)
        return slope

    def _apply_adam(self) -> None:
        for gradient, weight in zip(self.weight_gradients, self.weights, strict=True):
            gradient.addcmul_(weight, self._decays)
        # The fused kernel takes one learning rate, so it writes a step of rate 1 that each probe then scales.
        options: dict = {"fused": True, "lr": 1.0, "weight_decay": 0.0, **ADAM_DEFAULTS}
        moments = [self._first_moment], [self._second_moment]
        adam([self._update.zero_()], [self._gradients], *moments, [], [self._steps], **options)
        for values, update in zip([*self.weights, *self.biases], self._updates, strict=True):
            values.addcmul_(update, self._rates)

    def score(self, rows: slice, probes: np.ndarray, *, best: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's loss in bits and whether its prediction is right, both as (probes, rows).

        For scores they are half the squared error and the prediction itself. For several labels a row, the second says
        whether each label is predicted to be likelier than in the training rows, as (probes, rows, labels).

        Args:
            rows: The rows to score.
            probes: A mask of the probes to score.
            best: Whether to use the weights that `save_as_best` stored, in place of the current ones.
        """
        mask = torch.from_numpy(probes)
        layers = self._as_layers(self._best if best else self._values)
        weights, biases = ([part[mask] for part in parts] for parts in layers)
        inputs, labels, priors = self.inputs[rows], self.labels[:, rows][mask], self._prior_logits[mask]
        bits = torch.empty(labels.shape[:2])
        hits = torch.empty(labels.shape, dtype=None if labels.is_floating_point() else torch.bool)
        block_rows = max(64, _ACTIVATIONS_PER_BLOCK // (len(labels) * max(outputs for outputs, _ in self._sizes)))
        for start in range(0, len(inputs), block_rows):
            block = slice(start, start + block_rows)
            values = torch.addmm(biases[0].flatten(0, 1), weights[0].flatten(0, 1), inputs[block].T)
            values = values.view(len(labels), self._sizes[0][0], -1)
            for weight, bias in zip(weights[1:], biases[1:], strict=True):
                values = torch.baddbmm(bias, weight, values.relu_() if self.shape.kind == "mlp" else values)
            bits[:, block], hits[:, block] = _losses_and_hits(values, labels[:, block], priors)
        return bits.numpy(), hits.numpy()

    def save_as_best(self, probes: np.ndarray) -> None:
        """Store the current weights of the probes in this mask."""
        mask = torch.from_numpy(probes)
        for best, current in zip(chain(*self._as_layers(self._best)), [*self.weights, *self.biases], strict=True):
            best[mask] = current[mask]

    def start_at_base_rate(self) -> None:
        """Set the output biases to the label frequencies, and store a probe that predicts just those as the best."""
        _, best_biases = self._as_layers(self._best)
        self.biases[-1][:] = best_biases[-1][:] = self._prior_logits


def _losses_and_hits(
    logits: torch.Tensor, labels: torch.Tensor, priors: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """Turn (probes, outputs, rows) logits into what `Stack.score` returns. The logits are overwritten."""
    if labels.is_floating_point():
        return (logits[:, 0] - labels).square_().div_(2), logits[:, 0]
    if labels.ndim == 3:
        nats = torch.nn.functional.softplus(logits.where(~labels.mT, -logits)).sum(dim=1)
        return nats.div_(np.log(2)), (logits > priors).mT
    logits.sub_(logits.amax(dim=1, keepdim=True))
    true_logits = logits.gather(1, labels[:, None].long())[:, 0]
    # This is a faster argmax. Where classes tie for the top, as in a collapsed probe, the first is the prediction.
    countdown = torch.arange(logits.shape[1], 0, -1.0)[:, None]
    hits = logits.sign().add_(1).mul_(countdown).amax(dim=1) == logits.shape[1] - labels
    return logits.exp_().sum(dim=1).log_().sub_(true_logits).div_(np.log(2)), hits
