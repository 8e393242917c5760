"""Probes of one shape as stacked tensors, with the backward pass written out.

Nothing is summed across the stack, and a member's random numbers come from its own seed alone. So a member gets the
numbers that it would get alone, even beside one that has diverged. Activations are (members, units, rows).
"""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby

import numpy as np
import torch
from torch.optim.adam import adam

from core.controls.codes import blind_logits
from core.controls.probe import Training
from core.training import ADAM_DEFAULTS

_WEIGHTS, _BATCHES, _MASKS = range(3)
_SCORED_CELLS = 1_000_000


def first_weights(training: Training, sizes: list[tuple[int, int]]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Weight and bias of each layer, uniform within 1 / sqrt(inputs) as in torch.nn.Linear."""
    rng = np.random.default_rng([training.seed, _WEIGHTS])
    for outputs, inputs in sizes:
        values = (rng.uniform(-1, 1, (outputs, inputs + 1)) / np.sqrt(inputs)).astype(np.float32)
        yield values[:, :-1], values[:, -1]


def batches(training: Training, batch_size: int) -> Iterator[np.ndarray]:
    """Row numbers, shuffled anew for each pass. A batch runs on into the next pass, so all are one size."""
    rng = np.random.default_rng([training.seed, _BATCHES])
    waiting = np.zeros(0, dtype=np.int64)
    while True:
        while len(waiting) < batch_size:
            waiting = np.concatenate([waiting, rng.permutation(training.train_size or 0)])
        yield waiting[:batch_size]
        waiting = waiting[batch_size:]


class Masks:
    def __init__(self, training: Training) -> None:
        self._rng = np.random.default_rng([training.seed, _MASKS])
        self._dropout = training.dropout

    def draw(self, rows: int, units: int) -> np.ndarray:
        """A dropped unit gets zero, and the others are scaled up so that the mean stays."""
        kept = self._rng.random((rows, units), dtype=np.float32) >= self._dropout
        return kept * np.float32(1 / (1 - self._dropout))


def _stretches(keys: Sequence[tuple]) -> Iterator[slice]:
    start = 0
    for _, same in groupby(keys):
        yield slice(start, start := start + len(list(same)))


class _Feed:
    """Neighbours in the stack that draw the same batches and masks, and so share one product with the inputs."""

    def __init__(self, stack: "Stack", members: slice, training: Training, batch_size: int) -> None:
        self.members = members
        self.dropout = training.dropout
        self.batches = batches(training, batch_size)
        self.masks = Masks(training)
        # Slicing anew at every step would be a noticeable part of a small stack's time.
        self.labels = stack.labels[members]
        first_layer = stack.weights[0], stack.weight_gradients[0], stack.first
        self.weights, self.gradients, self.outputs = (each[members].flatten(0, 1) for each in first_layer)


class Stack:
    """`labels` has a line for each member, in a form of `losses`. A member trains on the first `train_size` rows.

    Any order of members is right; sorted ones are quickest.
    """

    def __init__(
        self, trainings: Sequence[Training], inputs: np.ndarray, labels: np.ndarray, classes: int, *, batch_size: int
    ) -> None:
        self.shape, count = trainings[0].shape, len(trainings)
        self.inputs, self.labels = torch.from_numpy(inputs), torch.from_numpy(labels)
        self._sizes = self.shape.sizes(inputs.shape[1], classes)
        self._has_dropout = any(each.dropout for each in trainings)
        blind = [blind_logits(own[: each.train_size], classes) for own, each in zip(labels, trainings, strict=True)]
        self._blind = torch.from_numpy(np.array(blind))[:, :, None]

        # One flat tensor for all the weights and biases lets Adam renew them in a single pass.
        flat = torch.zeros(6, count * self.shape.parameters(inputs.shape[1], classes))
        self._values, self._gradients, self._mean, self._square, self._update, self._kept = flat
        self.weights, self.biases = self._layers(self._values)
        self.weight_gradients, self._bias_gradients = self._layers(self._gradients)
        self._updates = list(chain(*self._layers(self._update)))
        for members in _stretches([(each.seed,) for each in trainings]):
            for layer, (weight, bias) in enumerate(first_weights(trainings[members.start], self._sizes)):
                self.weights[layer][members] = torch.from_numpy(weight)
                self.biases[layer][members, :, 0] = torch.from_numpy(bias)

        self._rates = torch.tensor([each.learning_rate for each in trainings]).view(-1, 1, 1)
        self._decays = torch.tensor([each.weight_decay for each in trainings]).view(-1, 1, 1)
        self._steps = torch.zeros(())
        self.first = torch.empty(count, self._sizes[0][0], batch_size)
        self._minus_one = torch.full((count, 1, batch_size), -1.0)
        self._feeds = [
            _Feed(self, members, trainings[members.start], batch_size)
            for members in _stretches([(each.seed, each.train_size, each.dropout) for each in trainings])
        ]

    def _layers(self, flat: torch.Tensor) -> tuple[list[torch.Tensor], list[torch.Tensor]]:
        count = len(self.labels)
        shapes = [*self._sizes, *[(outputs, 1) for outputs, _ in self._sizes]]
        parts = flat.split([count * outputs * inputs for outputs, inputs in shapes])
        views = [part.view(count, *shape) for part, shape in zip(parts, shapes, strict=True)]
        return views[: len(self._sizes)], views[len(self._sizes) :]

    def step(self) -> None:
        """One step of Adam on the mean loss of a batch, with an L2 penalty on the weights."""
        batches, targets = self._first_layer()
        activations, masks = [self.first.add_(self.biases[0])], []
        for weight, bias in zip(self.weights[1:], self.biases[1:], strict=True):
            masks.append(self._activate(activations[-1]))
            activations.append(torch.baddbmm(bias, weight, activations[-1]))

        errors = self._residuals(activations.pop(), targets).div_(targets.shape[1])
        for layer in range(len(self.weights) - 1, 0, -1):
            torch.sum(errors, dim=2, keepdim=True, out=self._bias_gradients[layer])
            torch.bmm(errors, activations.pop().mT, out=self.weight_gradients[layer])
            errors = torch.bmm(self.weights[layer].mT, errors)
            if (mask := masks.pop()) is not None:
                errors.mul_(mask)
        torch.sum(errors, dim=2, keepdim=True, out=self._bias_gradients[0])
        for feed, batch in zip(self._feeds, batches, strict=True):
            torch.mm(errors[feed.members].flatten(0, 1), batch, out=feed.gradients)
        self._adam()

    def _residuals(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        if targets.ndim == 3:
            return logits.sigmoid().sub_(targets.mT.float())
        if targets.is_floating_point():
            return logits - targets[:, None]
        return logits.softmax(dim=1).scatter_add_(1, targets[:, None].long(), self._minus_one)

    def _first_layer(self) -> tuple[list[torch.Tensor], torch.Tensor]:
        """Fill `first`, and return each feed's batch, and the members' labels for it."""
        batches, targets = [], []
        for feed in self._feeds:
            rows = torch.from_numpy(next(feed.batches))
            batch = self.inputs.index_select(0, rows)
            if feed.dropout:
                batch.mul_(torch.from_numpy(feed.masks.draw(*batch.shape)))
            torch.mm(feed.weights, batch.T, out=feed.outputs)
            batches.append(batch)
            targets.append(feed.labels.index_select(1, rows))
        return batches, torch.cat(targets)

    def _activate(self, hidden: torch.Tensor) -> torch.Tensor | None:
        """ReLU and dropout in place. Returns their slope."""
        if self.shape.kind != "mlp":
            return None
        slope = hidden.relu_().sign()
        if self._has_dropout:
            for feed in self._feeds:
                if feed.dropout:
                    slope[feed.members].mul_(torch.from_numpy(feed.masks.draw(hidden.shape[2], hidden.shape[1])).T)
            hidden.mul_(slope)
        return slope

    def _adam(self) -> None:
        for gradient, weight in zip(self.weight_gradients, self.weights, strict=True):
            gradient.addcmul_(weight, self._decays)
        # The fused kernel takes one learning rate, so it writes a step of rate 1 that each member then scales.
        options: dict = {"fused": True, "lr": 1.0, "weight_decay": 0.0, **ADAM_DEFAULTS}
        adam([self._update.zero_()], [self._gradients], [self._mean], [self._square], [], [self._steps], **options)
        for values, update in zip([*self.weights, *self.biases], self._updates, strict=True):
            values.addcmul_(update, self._rates)

    def score(self, rows: slice, members: np.ndarray, *, kept: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """The loss in bits, and whether the answer is right, as (members, rows). `members` is a mask.

        Scores give half the squared error, and the answer itself. Several labels give whether each is held to be
        likelier than in the training rows, as (members, rows, labels).
        """
        mask = torch.from_numpy(members)
        weights, biases = (
            [part[mask] for part in parts] for parts in self._layers(self._kept if kept else self._values)
        )
        inputs, labels, blind = self.inputs[rows], self.labels[:, rows][mask], self._blind[mask]
        bits = torch.empty(labels.shape[:2])
        hits = torch.empty(labels.shape, dtype=None if labels.is_floating_point() else torch.bool)
        block = max(64, _SCORED_CELLS // (len(labels) * max(outputs for outputs, _ in self._sizes)))
        for start in range(0, len(inputs), block):
            part = slice(start, start + block)
            values = torch.addmm(biases[0].flatten(0, 1), weights[0].flatten(0, 1), inputs[part].T)
            values = values.view(len(labels), self._sizes[0][0], -1)
            for weight, bias in zip(weights[1:], biases[1:], strict=True):
                values = torch.baddbmm(bias, weight, values.relu_() if self.shape.kind == "mlp" else values)
            bits[:, part], hits[:, part] = _judged(values, labels[:, part], blind)
        return bits.numpy(), hits.numpy()

    def keep(self, members: np.ndarray) -> None:
        """Remember the present weights of these members."""
        mask = torch.from_numpy(members)
        for kept, present in zip(chain(*self._layers(self._kept)), [*self.weights, *self.biases], strict=True):
            kept[mask] = present[mask]

    def start_at_base_rate(self) -> None:
        """Make the labels' frequencies the output biases, and the whole answer of the weights that are kept."""
        self.biases[-1][:] = self._layers(self._kept)[1][-1][:] = self._blind


def _judged(logits: torch.Tensor, labels: torch.Tensor, blind: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    if labels.is_floating_point():
        return (logits[:, 0] - labels).square_().div_(2), logits[:, 0]
    if labels.ndim == 3:
        nats = torch.nn.functional.softplus(logits.where(~labels.mT, -logits)).sum(dim=1)
        return nats.div_(np.log(2)), (logits > blind).mT
    logits.sub_(logits.amax(dim=1, keepdim=True))
    own = logits.gather(1, labels[:, None].long())[:, 0]
    # Where classes tie for the top, as they do in a collapsed probe, only the first counts as the answer.
    firsts = torch.arange(logits.shape[1], 0, -1.0)[:, None]
    hits = logits.sign().add_(1).mul_(firsts).amax(dim=1) == logits.shape[1] - labels
    return logits.exp_().sum(dim=1).log_().sub_(own).div_(np.log(2)), hits
