"""Run both models on the same texts, a batch at a time, and pool their layers onto the pieces that they share."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import torch

from core.devices import best_device
from core.emd.alignment import Piece, Text, Tokens, align, membership, tokenize
from core.emd.capture import expose_attention, is_masked, model_inputs, run_layers
from core.emd.distances import AlignedLayers, AlignedText
from core.emd.models import shape_of
from core.encoders import Encoder
from core.encoders.loading import load_model, load_tokenizer
from core.encoders.tokens import require_offsets, sorted_batches
from core.errors import InputError
from core.progress import report
from core.warnings import warn

BATCH_TOKENS = 512
# The attention of a text with more pieces is compared on a random sample of its rows, with about as many entries as
# the whole map of a text of this length. Such a text is alone in its batch, since it has over half the tokens.
WHOLE_ATTENTION_PIECES = BATCH_TOKENS // 2
_SORTED_TOGETHER = 256


class _Input(NamedTuple):
    """One text as one model reads it."""

    tokens: Tokens
    pieces: list[list[int]]
    """The positions of each piece's tokens."""


@lru_cache(maxsize=2)
def _load(source: str, revision: str | None, untrained: bool, device: torch.device) -> Any:
    return expose_attention(load_model(source, revision, untrained=untrained)).to(device)


class _Model:
    """The teacher or the student, with its tokenizer."""

    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.tokenizer = load_tokenizer(encoder.source, encoder.revision)
        require_offsets(self.tokenizer)
        self.reads_lower_case = shape_of(encoder).lower_case
        self.model = _load(encoder.source, encoder.revision, encoder.family == "untrained", best_device())

    def tokenize(self, texts: Sequence[Text], max_length: int) -> list[Tokens]:
        if self.reads_lower_case:
            texts = [tuple(map(_lower_case, text)) for text in texts]
        return tokenize(self.tokenizer, texts, max_length=max_length, prefix=self.encoder.prefix)

    @torch.inference_mode()
    def read(self, batch: list[_Input], sampled_pieces: np.ndarray | None, maps: bool) -> list[AlignedLayers]:
        """Run a batch, and return each text's layers.

        With `sampled_pieces` the batch is one text, and only those pieces' rows of attention are retained.
        """
        inputs = model_inputs(self.model, [each.tokens for each in batch], self.tokenizer.pad_token_id)
        queries = None
        if sampled_pieces is not None:
            queries = [position for piece in sampled_pieces for position in batch[0].pieces[piece]]
        layers = run_layers(self.model, inputs, queries)
        shape = (*inputs["input_ids"].shape, layers.hidden[-1].shape[-1])
        if any(states.shape != shape for states in layers.hidden[1:]):
            raise InputError(f"The layers of {self.encoder.name} differ in length or width. Pick another model.")
        self._warn_of_missing_scores(layers.source)

        aligned = []
        for row, (tokens, pieces) in enumerate(batch):
            length = len(tokens.ids)
            hidden = torch.stack([states[row, :length] for states in layers.hidden[1:]]).cpu()
            if not hidden.isfinite().all():
                raise InputError(f"{self.encoder.name} gives NaN or infinite states. Check its weights.")
            members = torch.from_numpy(membership(pieces, length))
            pooled = AlignedLayers(_means(members) @ hidden)
            if layers.scores:
                scores = torch.stack([each[row, :, :length, :length] for each in layers.scores]).cpu()
                query_members = members if sampled_pieces is None else members[sampled_pieces][:, queries]
                pooled = _with_attention(pooled, scores, query_members, members, maps)
            aligned.append(pooled)
        return aligned

    def _warn_of_missing_scores(self, source: str) -> None:
        if source == "log_weights":
            warn(
                f"{self.encoder.name} offers no raw attention scores. The logarithm of its attention weights is used "
                "in their place, which differs from the scores by one constant in each row.",
                "no_raw_attention",
            )
        elif source == "none":
            warn(
                f"{self.encoder.name} has no token-by-token attention map for each layer, so only hidden states are "
                "compared.",
                "no_attention",
                caution=False,
            )


def _lower_case(text: str) -> str:
    """Put a text in lower case, except for the few letters that would grow and so shift the offsets."""
    return "".join(letter.lower() if len(letter.lower()) == 1 else letter for letter in text)


def _means(members: torch.Tensor) -> torch.Tensor:
    """Turn a membership matrix of (pieces, tokens) into one that averages each piece's tokens."""
    return members / members.sum(dim=1, keepdim=True)


def _with_attention(
    layers: AlignedLayers, scores: torch.Tensor, rows: torch.Tensor, columns: torch.Tensor, maps: bool
) -> AlignedLayers:
    """Add scores of (layers, heads, tokens, tokens), averaged within pieces by the two membership matrices."""
    masked = is_masked(scores).any(dim=1, keepdim=True)
    open_pairs = rows @ (~masked).float() @ columns.T
    pooled = rows @ scores.masked_fill(masked, 0) @ columns.T / open_pairs.clamp(min=1)
    # A piece receives the sum of what its tokens receive, so that rows still add up to 1.
    weights = _means(rows) @ scores.softmax(dim=-1).mean(dim=1) @ columns.T if maps else None
    return layers._replace(scores=pooled, visible=open_pairs[:, 0] > 0, weights=weights)


def _sample_pieces(pieces: int, seed: int) -> np.ndarray | None:
    """Draw the pieces of a long text whose rows of attention are compared. Return None if all of them are."""
    if pieces <= WHOLE_ATTENTION_PIECES:
        return None
    count = max(1, WHOLE_ATTENTION_PIECES**2 // pieces)
    return np.sort(np.random.default_rng(seed).choice(pieces, count, replace=False))


class Reader:
    """Both models, each of which reads the ids of its own tokenizer.

    Args:
        teacher: The first model.
        student: The second model.
        max_length: The most tokens that each model reads of a text.
        special_tokens: Whether the special tokens that both models have are among the pieces.
    """

    def __init__(self, teacher: Encoder, student: Encoder, *, max_length: int, special_tokens: bool) -> None:
        self.teacher, self.student = _Model(teacher), _Model(student)
        self.max_length, self.special_tokens = max_length, special_tokens

    def batches(
        self, texts: Sequence[Text], message: str, *, progress: tuple[float, float] = (0, 1), maps: bool = False
    ) -> Iterator[list[AlignedText]]:
        """Yield the layers of a few texts at a time, and hold nothing from one batch to the next.

        Args:
            texts: The texts. One in which the models share no token is left out.
            message: What the progress bar says.
            progress: The stretch of the progress bar that this covers.
            maps: Whether to add the attention weights after softmax, for display.
        """
        done = 0
        for start in range(0, len(texts), _SORTED_TOGETHER):
            block = texts[start : start + _SORTED_TOGETHER]
            teacher, student = (model.tokenize(block, self.max_length) for model in (self.teacher, self.student))
            pieces = [self._pieces(*each) for each in zip(block, teacher, student, strict=True)]
            usable = [i for i in range(len(block)) if pieces[i]]
            lengths = [max(len(teacher[i].ids), len(student[i].ids)) for i in usable]
            for places in sorted_batches(lengths, BATCH_TOKENS):
                report(progress[0] + (progress[1] - progress[0]) * done / len(texts), message)
                rows = [usable[place] for place in places]
                yield self._read([(start + i, pieces[i], teacher[i], student[i]) for i in rows], maps)
                done += len(rows)
        if not done:
            raise InputError("The two models share no token in these texts. Use texts with words that both can read.")

    def _read(self, batch: list[tuple[int, list[Piece], Tokens, Tokens]], maps: bool) -> list[AlignedText]:
        """Run both models on texts that are given as (number, pieces, the teacher's tokens, the student's)."""
        first_number, first_pieces, _, _ = batch[0]
        sampled = _sample_pieces(len(first_pieces), first_number) if len(batch) == 1 else None
        teacher_inputs = [_Input(tokens, [piece.teacher for piece in pieces]) for _, pieces, tokens, _ in batch]
        student_inputs = [_Input(tokens, [piece.student for piece in pieces]) for _, pieces, _, tokens in batch]
        teacher_layers = self.teacher.read(teacher_inputs, sampled, maps)
        student_layers = self.student.read(student_inputs, sampled, maps)
        return [
            AlignedText(
                number=number,
                labels=[piece.label for piece in pieces],
                teacher=teacher_layers[place],
                student=student_layers[place],
                is_truncated=teacher.is_cut or student.is_cut,
            )
            for place, (number, pieces, teacher, student) in enumerate(batch)
        ]

    def _pieces(self, text: Text, teacher: Tokens, student: Tokens) -> list[Piece]:
        return [piece for piece in align(text, teacher, student) if self.special_tokens or not piece.is_special]
