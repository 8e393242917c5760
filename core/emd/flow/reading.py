"""Both models read the same texts, a batch at a time, and their layers are pooled onto the shared pieces."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import torch

from core.devices import best_device
from core.emd.alignment import Piece, Text, Tokens, align, membership, tokenize
from core.emd.capture import expose_attention, is_masked, model_inputs, run_layers
from core.emd.flow.spec import shape_of
from core.encoders import Encoder
from core.encoders.loading import load_model, load_tokenizer
from core.encoders.tokens import require_offsets, sorted_batches
from core.errors import InputError
from core.progress import report
from core.warnings import warn

BATCH_TOKENS = 512
_SORTED_TOGETHER = 256
_ATTENTION_NOTES = {
    "log_weights": "{} offers no raw attention scores. The logarithm of its attention weights is used in their place, "
    "which differs from the scores by one constant in each row.",
    "none": "{} has no token-by-token attention map for each layer, so only hidden states are compared.",
}


class Side(NamedTuple):
    """What one model made of one text, on the shared pieces. Padding is gone."""

    hidden: torch.Tensor
    """(layers, pieces, width), from layer 1."""
    scores: torch.Tensor | None
    """(layers, heads, pieces, pieces), before softmax."""
    visible: torch.Tensor | None
    """(layers, pieces, pieces): whether the row may look at the column. Some models alternate local and global."""
    weights: torch.Tensor | None
    """(layers, pieces, pieces), after softmax, the mean of the heads. Only where maps were asked for."""


class Reading(NamedTuple):
    number: int
    """The text's place among those asked for."""
    labels: list[str]
    teacher: Side
    student: Side
    is_cut: bool


@lru_cache(maxsize=2)
def _model(source: str, revision: str | None, untrained: bool, device: torch.device) -> Any:
    return expose_attention(load_model(source, revision, untrained=untrained)).to(device)


class _Model:
    def __init__(self, encoder: Encoder) -> None:
        self.encoder = encoder
        self.tokenizer = load_tokenizer(encoder.source, encoder.revision)
        require_offsets(self.tokenizer)
        self.reads_lower_case = shape_of(encoder).lower_case
        self.model = _model(encoder.source, encoder.revision, encoder.family == "untrained", best_device())

    def tokenize(self, texts: Sequence[Text], max_length: int) -> list[Tokens]:
        limit = min(max_length, self.encoder.max_length or max_length)
        if self.reads_lower_case:
            # The few letters that grow in lower case stay, or the offsets would shift.
            texts = [tuple("".join(c if len(c.lower()) > 1 else c.lower() for c in s) for s in text) for text in texts]
        return tokenize(self.tokenizer, texts, max_length=limit, prefix=self.encoder.prefix)

    @torch.inference_mode()
    def read(self, batch: list[Tokens], pieces: list[list[list[int]]], maps: bool) -> list[Side]:
        inputs = model_inputs(self.model, batch, self.tokenizer.pad_token_id)
        layers = run_layers(self.model, inputs)
        if any(
            states.shape != (*inputs["input_ids"].shape, layers.hidden[-1].shape[-1]) for states in layers.hidden[1:]
        ):
            raise InputError(f"The layers of {self.encoder.name} differ in length or width. Pick another model.")
        if layers.source != "raw":
            warn(_ATTENTION_NOTES[layers.source].format(self.encoder.name))
        sides = []
        for row, (tokens, positions) in enumerate(zip(batch, pieces, strict=True)):
            length = len(tokens.ids)
            hidden = torch.stack([states[row, :length] for states in layers.hidden[1:]]).cpu()
            scores = [each[row, :, :length, :length] for each in layers.scores]
            if not hidden.isfinite().all():
                raise InputError(f"{self.encoder.name} gives NaN or infinite states. Check its weights.")
            members = torch.from_numpy(membership(positions, length))
            sides.append(_pooled(hidden, torch.stack(scores).cpu() if scores else None, members, maps))
        return sides


def _pooled(hidden: torch.Tensor, scores: torch.Tensor | None, members: torch.Tensor, maps: bool) -> Side:
    mean = members / members.sum(dim=1, keepdim=True)
    if scores is None:
        return Side(mean @ hidden, None, None, None)
    masked = is_masked(scores).any(dim=1, keepdim=True)
    open_pairs = members @ (~masked).float() @ members.T
    pooled = members @ scores.masked_fill(masked, 0) @ members.T / open_pairs.clamp(min=1)
    # A piece receives the sum of what its tokens receive, so that rows still add up to 1.
    weights = mean @ scores.softmax(dim=-1).mean(dim=1) @ members.T if maps else None
    return Side(mean @ hidden, pooled, open_pairs[:, 0] > 0, weights)


class Reader:
    """Each model gets the ids of its own tokenizer, and nothing of the other's."""

    def __init__(self, teacher: Encoder, student: Encoder, *, max_length: int, special_tokens: bool) -> None:
        self.teacher, self.student = _Model(teacher), _Model(student)
        self.max_length, self.special_tokens = max_length, special_tokens

    def batches(
        self, texts: Sequence[Text], message: str, *, stretch: tuple[float, float] = (0, 1), maps: bool = False
    ) -> Iterator[list[Reading]]:
        """Nothing is kept from one batch to the next. A text in which the models share no token is left out.

        Progress runs over `stretch`.
        """
        done = 0
        for start in range(0, len(texts), _SORTED_TOGETHER):
            block = texts[start : start + _SORTED_TOGETHER]
            teacher, student = (model.tokenize(block, self.max_length) for model in (self.teacher, self.student))
            pieces = [self._pieces(*each) for each in zip(block, teacher, student, strict=True)]
            usable = [i for i in range(len(block)) if pieces[i]]
            for places in sorted_batches([max(len(teacher[i].ids), len(student[i].ids)) for i in usable], BATCH_TOKENS):
                report(stretch[0] + (stretch[1] - stretch[0]) * done / len(texts), message)
                rows = [usable[place] for place in places]
                sides = zip(
                    self.teacher.read([teacher[i] for i in rows], [[p.teacher for p in pieces[i]] for i in rows], maps),
                    self.student.read([student[i] for i in rows], [[p.student for p in pieces[i]] for i in rows], maps),
                    strict=True,
                )
                yield [
                    Reading(start + i, [p.label for p in pieces[i]], *pair, teacher[i].is_cut or student[i].is_cut)
                    for i, pair in zip(rows, sides, strict=True)
                ]
                done += len(rows)
        if not done:
            raise InputError("The two models share no token in these texts. Use texts with words that both can read.")

    def _pieces(self, text: Text, teacher: Tokens, student: Tokens) -> list[Piece]:
        return [piece for piece in align(text, teacher, student) if self.special_tokens or not piece.is_special]
