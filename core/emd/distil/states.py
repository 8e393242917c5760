"""Read what the layer losses compare: every layer's hidden states and attention, with the padding taken out."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from core.emd.alignment import Tokens, align, membership, tokenize
from core.emd.capture import is_masked, run_layers
from core.emd.distil.importance import Importance
from core.emd.distil.task_model import TaskModel
from core.encoders.tokens import require_offsets

# Of the sites of `Importance`, every second one is what transformers calls a hidden state.
_LAYER_OUTPUTS = slice(0, None, 2)

Pieces = list[list[int]]
"""For each stretch of a row that two tokenizers both start and end a token at, one model's positions in it."""


class States(NamedTuple):
    """A model's states on some rows. The rows' tokens are concatenated, and so are their flattened attention maps."""

    hidden: torch.Tensor
    """(1 + layers, tokens, width), the embeddings first."""
    scores: torch.Tensor
    """(layers, entries, heads): attention before or after the softmax. A model without attention has no layers here."""
    visible: torch.Tensor
    """(entries,): false where attention is masked, as it is for later tokens in a decoder."""

    @classmethod
    def concatenated(cls, parts: Sequence["States"]) -> "States":
        """Join the states of several sets of rows."""
        hidden, scores, visible = zip(*parts, strict=True)
        return cls(torch.cat(hidden, dim=1), torch.cat(scores, dim=1), torch.cat(visible))


class StateReader:
    """Runs one of the two models, and returns its states in a form that can be compared with the other's.

    Args:
        source: The model and its tokens.
        pieces: For each row, the tokens to average into one position. None where both models read the same tokens.
        after_softmax: Whether to return attention weights, and not the scores that go into the softmax.
    """

    def __init__(self, source: TaskModel, pieces: list[Pieces] | None, *, after_softmax: bool) -> None:
        self.source, self.pieces, self.after_softmax = source, pieces, after_softmax
        self.reduce: Callable[[States], States] = lambda states: states
        """A function that is applied to the states last, to drop what no loss needs."""
        self.sizes = source.lengths if pieces is None else np.array([len(row) for row in pieces])
        """The number of compared positions in each row."""

    def read(self, rows: np.ndarray) -> tuple[torch.Tensor, States]:
        """Return the logits and the states of these rows, from one batch."""
        with self.source.training_precision():
            layers = run_layers(self.source.model, self.source.inputs(rows))
        hidden = torch.stack(layers.hidden).float()
        batch, tokens = hidden.shape[1:3]
        scores = torch.stack(layers.scores).float() if layers.scores else hidden.new_zeros(0, batch, 1, tokens, tokens)
        masked = is_masked(scores[:, :, 0]).any(dim=0)
        if self.after_softmax:
            scores = scores.softmax(dim=-1)
        if self.pieces is not None:
            members = np.zeros((batch, max(1, self.sizes[rows].max()), tokens), dtype=np.float32)
            for position, row in enumerate(rows):
                members[position, : self.sizes[row]] = membership(self.pieces[row], tokens)
            hidden, scores, masked = _piece_means(hidden, scores, masked, torch.from_numpy(members).to(hidden.device))
        is_token = (torch.arange(hidden.shape[2]) < torch.from_numpy(self.sizes[rows])[:, None]).to(hidden.device)
        entries = (is_token[:, :, None] & is_token[:, None]).flatten().nonzero()[:, 0]
        visible = ~masked.flatten()[entries]
        scores = scores.permute(0, 1, 3, 4, 2).flatten(1, 3).index_select(1, entries)
        hidden = hidden.flatten(1, 2).index_select(1, is_token.flatten().nonzero()[:, 0])
        return layers.output.logits.float(), self.reduce(States(hidden, scores, visible))


def _piece_means(
    hidden: torch.Tensor, scores: torch.Tensor, masked: torch.Tensor, members: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
    """Average the states and the unmasked attention over each piece's tokens. `members` is (batch, pieces, tokens)."""
    unmasked_pairs = members @ (~masked).float() @ members.mT
    sums = members[:, None] @ scores.masked_fill(masked[:, None], 0) @ members[:, None].mT
    means = members / members.sum(dim=2, keepdim=True).clamp(min=1)
    return means @ hidden, sums / unmasked_pairs.clamp(min=1)[:, None], unmasked_pairs == 0


def state_readers(teacher: TaskModel, student: TaskModel, *, after_softmax: bool) -> tuple[StateReader, StateReader]:
    """Return a reader for each model. Where their tokens differ, those are aligned by the characters they cover."""
    teacher_pieces = student_pieces = None
    if teacher.tokens.ids != student.tokens.ids:
        rows = zip(teacher.texts, _with_offsets(teacher), _with_offsets(student), strict=True)
        aligned = [align(*row) for row in rows]
        teacher_pieces = [[piece.teacher for piece in row] for row in aligned]
        student_pieces = [[piece.student for piece in row] for row in aligned]
    return (
        StateReader(teacher, teacher_pieces, after_softmax=after_softmax),
        StateReader(student, student_pieces, after_softmax=after_softmax),
    )


def _with_offsets(source: TaskModel) -> list[Tokens]:
    require_offsets(source.classifier.tokenizer)
    return tokenize(source.classifier.tokenizer, source.texts, max_length=source.classifier.max_length)


def mean_of_heads(states: States) -> States:
    """Average the attention over the heads, so that models whose heads do not correspond can be compared."""
    return states._replace(scores=states.scores.mean(dim=2, keepdim=True))


def most_important(states: States, importance: Importance, width: int) -> States:
    """Reduce the teacher's states to its most important directions and heads, for students of at most this width."""
    heads = importance.heads[:, None, : width * importance.heads.shape[1] // states.hidden.shape[2]]
    scores = states.scores.take_along_dim(heads, dim=2)
    return States(importance.coordinates(states.hidden, _LAYER_OUTPUTS, width), scores, states.visible)


def as_targets(states: States, importance: Importance, width: int) -> States:
    """Turn what `most_important` returned into the states that a student of this width should have."""
    scores = states.scores[:, :, : width * importance.heads.shape[1] // len(importance.axes)]
    return States(importance.targets(states.hidden, _LAYER_OUTPUTS, width), scores, states.visible)
