"""UNION's network: an encoder, the score head, and the heads that help to train it."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from core.devices import best_device, seeded
from core.encoders import files
from core.encoders.description import describe
from core.encoders.loading import load_model, load_tokenizer
from core.encoders.relative_positions import skip_far_positions
from core.encoders.tokens import padded, sorted_batches
from core.errors import InputError
from core.stories.options import ScorerTraining
from core.stories.scorer import HEADS, ScorerSettings
from core.stories.text import STAND_INS, Passage, cased_words, written
from core.stories.windows import Ids, StoryTokenizer

_BATCH_TOKENS = 1024
_PLACEHOLDERS = {name: placeholder for placeholder, name in STAND_INS.items()}


class Batch(NamedTuple):
    ids: torch.Tensor
    mask: torch.Tensor
    sentence: torch.Tensor
    """(stories, tokens): the sentence that each token is in, or -1 for special tokens and padding."""


class Network(nn.Module):
    def __init__(
        self, encoder: Any, tokens: StoryTokenizer, limit: int | None, *, sentence_scores: bool = False
    ) -> None:
        super().__init__()
        self.encoder, self.tokens, self.limit, self.sentence_scores = encoder, tokens, limit, sentence_scores
        skip_far_positions(encoder)
        vocabulary, embedding_width = self.embeddings.shape
        with torch.no_grad():
            width = encoder(input_ids=torch.zeros(1, 8, dtype=torch.long)).last_hidden_state.shape[-1]
        self.heads = nn.ModuleDict(
            {
                "score": nn.Linear(width, 1),
                "locate": nn.Linear(width, 1),
                "rebuild": nn.Sequential(nn.Linear(width, embedding_width), nn.LayerNorm(embedding_width)),
            }
        )
        self.heads.register_parameter("word_bias", nn.Parameter(torch.zeros(vocabulary)))
        # A token's state is still near its embedding, so this starts out as copying, which is mostly right.
        nn.init.eye_(next(self.heads["rebuild"].parameters()))

    @property
    def embeddings(self) -> torch.Tensor:
        return self.encoder.get_input_embeddings().weight

    def freeze(self, training: ScorerTraining) -> None:
        """Freeze the word embeddings, and the training's lowest layers with all below them."""
        # Most words occur too seldom to learn from, and their table is half of a small encoder's weights.
        self.embeddings.requires_grad_(False)
        stacks = [each for each in self.encoder.modules() if isinstance(each, nn.ModuleList)]
        stack = max(stacks, key=len, default=nn.ModuleList())
        layers = training.layers_to_freeze(len(stack))
        if not layers:
            return
        if layers >= len(stack):
            raise InputError(f"Freezing {layers} of {len(stack)} layers leaves none to train. Freeze fewer.")
        self.encoder.requires_grad_(False)
        stack[layers:].requires_grad_(True)

    def batch(self, stories: Sequence[Sequence[Ids]]) -> Batch:
        opening, closing = self.tokens.opening, self.tokens.closing
        # Windows fit. Only a spoiled copy that grew can pass the encoder's limit.
        room = self.limit and self.limit - len(opening) - len(closing)
        rows, places = [], []
        for story in stories:
            rows.append(opening + [token for ids in story for token in ids][:room] + closing or [0])
            inner = [number + 1 for number, ids in enumerate(story) for _ in ids][:room]
            places.append([0] * len(opening) + inner + [0] * len(closing) or [0])
        ids, mask = padded(rows, self.tokens.tokenizer.pad_token_id)
        return Batch(*(part.to(self.embeddings.device) for part in (ids, mask, padded(places, 0)[0] - 1)))

    def forward(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """The logit of "a person wrote this", and the tokens' states. Without a [CLS] token their mean stands in."""
        states = self.encoder(input_ids=batch.ids, attention_mask=batch.mask).last_hidden_state
        if self.tokens.opening and self.tokens.opening[0] == self.tokens.tokenizer.cls_token_id:
            pooled = states[:, 0]
        else:
            pooled = (states * batch.mask[..., None]).sum(1) / batch.mask.sum(1, keepdim=True)
        return self.heads["score"](pooled)[:, 0].float(), states

    def located(self, batch: Batch, states: torch.Tensor) -> torch.Tensor:
        """The locating head's logit of "this sentence is as it was", as a mean over the tokens after the context."""
        is_told = batch.sentence > 0
        return (self.heads["locate"](states)[..., 0].float() * is_told).sum(1) / is_told.sum(1).clamp(min=1)

    def word_logits(self, states: torch.Tensor) -> torch.Tensor:
        return nn.functional.linear(
            self.heads["rebuild"](states), self.embeddings, self.heads.get_parameter("word_bias")
        )

    @torch.no_grad()
    def logits(self, passages: Sequence[Passage]) -> torch.Tensor:
        stories = [self.tokens.ids(passage) for passage in passages]
        found = torch.empty(len(stories))
        for rows in sorted_batches([2 + sum(map(len, story)) for story in stories], _BATCH_TOKENS):
            whole, states = self(batch := self.batch([stories[row] for row in rows]))
            found[rows] = ((whole + self.located(batch, states)) / 2 if self.sentence_scores else whole).cpu()
        return found

    @torch.no_grad()
    def reconstruct(self, passage: Passage) -> list[str]:
        """For each sentence, the reconstruction head's likeliest token at each of its places."""
        batch = self.batch([self.tokens.ids(passage)])
        likeliest = self.word_logits(self(batch)[1][0]).argmax(-1)
        texts = (self.tokens.tokenizer.decode(likeliest[batch.sentence[0] == at]) for at in range(len(passage)))
        spaced = (re.sub(r"(?<=\w) ' (?=\w)", "'", text) for text in texts)
        return [written([_PLACEHOLDERS.get(word, word) for word in cased_words(text.lower())]) for text in spaced]


def load_network(folder: Path) -> Network:
    settings, source, revision = ScorerSettings.read(folder), str(folder), files.content_revision(folder)
    tokens = StoryTokenizer(load_tokenizer(source, revision), settings.window)
    limit = describe(folder, source).position_limit
    with seeded():
        network = Network(load_model(source, revision), tokens, limit, sentence_scores=settings.sentence_scores)
    try:
        network.heads.load_state_dict(load_file(folder / HEADS))
    except (SafetensorError, RuntimeError) as error:
        raise InputError(f"The {HEADS} in {folder} is damaged, or of another model. Copy the folder again.") from error
    return network.to(best_device()).eval()
