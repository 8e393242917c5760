"""What is compared of a batch: each layer's states and raw attention scores, with the padding taken out."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch

from core.emd.capture import is_masked, run_layers
from core.emd.distil.classifier import Classifier
from core.emd.distil.importance import Importance
from core.emd.flow.alignment import align, membership

# Every second site, from the first, is what transformers calls a hidden state.
_LAYER_OUTPUTS = slice(0, None, 2)


class States(NamedTuple):
    """The rows' tokens follow one another, and so do the entries of their attention maps."""

    hidden: torch.Tensor
    """(1 + layers, tokens, width), the embeddings first."""
    scores: torch.Tensor
    """(layers, entries, heads). A model without attention maps has no layers here."""
    visible: torch.Tensor
    """(entries,): false where a token may not look, as ahead in a decoder."""


class StateReader:
    """One model's side of the comparison. Under different tokenizers, a token here is a piece that both read."""

    def __init__(self, classifier: Classifier, pieces: list[list[list[int]]] | None, *, after_softmax: bool) -> None:
        self.classifier, self.pieces, self.after_softmax = classifier, pieces, after_softmax
        self.reduce: Callable[[States], States] = lambda states: states
        """What is kept of the states."""
        self.sizes = classifier.lengths if pieces is None else np.array([len(row) for row in pieces])

    def read(self, rows: np.ndarray) -> tuple[torch.Tensor, States]:
        """The logits and the states."""
        with self.classifier.training_precision():
            layers = run_layers(self.classifier.model, self.classifier.inputs(rows))
        hidden = torch.stack(layers.hidden).float()
        batch, tokens = hidden.shape[1:3]
        no_scores = hidden.new_zeros(0, batch, 1, tokens, tokens)
        scores = torch.stack(layers.scores).float() if layers.scores else no_scores
        masked = is_masked(scores[:, :, 0]).any(dim=0)
        if self.after_softmax:
            scores = scores.softmax(dim=-1)
        if self.pieces is not None:
            members = np.zeros((batch, max(1, self.sizes[rows].max()), tokens), dtype=np.float32)
            for place, row in enumerate(rows):
                members[place, : self.sizes[row]] = membership(self.pieces[row], tokens)
            hidden, scores, masked = _pooled(hidden, scores, masked, torch.from_numpy(members).to(hidden.device))
        real = (torch.arange(hidden.shape[2]) < torch.from_numpy(self.sizes[rows])[:, None]).to(hidden.device)
        entries = (real[:, :, None] & real[:, None]).flatten().nonzero()[:, 0]
        visible = ~masked.flatten()[entries]
        scores = scores.permute(0, 1, 3, 4, 2).flatten(1, 3).index_select(1, entries)
        hidden = hidden.flatten(1, 2).index_select(1, real.flatten().nonzero()[:, 0])
        return layers.output.logits.float(), self.reduce(States(hidden, scores, visible))


def _pooled(
    hidden: torch.Tensor, scores: torch.Tensor, masked: torch.Tensor, members: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Means over the tokens of each piece. `members` is (batch, pieces, tokens)."""
    open_pairs = members @ (~masked).float() @ members.mT
    sums = members[:, None] @ scores.masked_fill(masked[:, None], 0) @ members[:, None].mT
    means = members / members.sum(dim=2, keepdim=True).clamp(min=1)
    return means @ hidden, sums / open_pairs.clamp(min=1)[:, None], open_pairs == 0


def readers(teacher: Classifier, student: Classifier, *, after_softmax: bool) -> tuple[StateReader, StateReader]:
    """Each model gets the ids of its own tokenizer, and nothing of the other's."""
    both = list(zip(teacher.texts, teacher.tokens, student.tokens, strict=True))
    sides: list[Any] = [None, None]
    if any(ours.ids != theirs.ids for _, ours, theirs in both):
        pieces = [align(*row) for row in both]
        sides = [[[getattr(piece, side) for piece in row] for row in pieces] for side in ("teacher", "student")]
    return (
        StateReader(teacher, sides[0], after_softmax=after_softmax),
        StateReader(student, sides[1], after_softmax=after_softmax),
    )


def mean_of_heads(states: States) -> States:
    """Unrelated models can be compared in this form, since it needs no heads that correspond."""
    return states._replace(scores=states.scores.mean(dim=2, keepdim=True))


def most_important(states: States, importance: Importance, width: int) -> States:
    """The teacher's first coordinates and heads: all that a student of this width or less is compared with."""
    heads = importance.heads[:, None, : width * importance.heads.shape[1] // states.hidden.shape[2]]
    scores = states.scores.take_along_dim(heads, dim=2)
    return States(importance.coordinates(states.hidden, _LAYER_OUTPUTS, width), scores, states.visible)


def as_targets(states: States, importance: Importance, width: int) -> States:
    """From what `most_important` keeps to the states that a student of this width should have."""
    scores = states.scores[:, :, : width * importance.heads.shape[1] // len(importance.axes)]
    return States(importance.targets(states.hidden, _LAYER_OUTPUTS, width), scores, states.visible)
