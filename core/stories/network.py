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
from core.stories.text import STAND_INS, Passage, cased_words, detokenise
from core.stories.windows import Ids, StoryTokenizer

_BATCH_TOKENS = 1024
_PLACEHOLDERS = {name: placeholder for placeholder, name in STAND_INS.items()}


class Batch(NamedTuple):
    """Padded stories, as tensors of (stories, tokens)."""

    ids: torch.Tensor
    mask: torch.Tensor
    sentence: torch.Tensor
    """(stories, tokens): the sentence that each token is in, or -1 for special tokens and padding."""


class Network(nn.Module):
    """An encoder with three heads: for the story's score, for locating spoiled sentences, and for reconstruction.

    Args:
        encoder: A transformers model without a head.
        tokens: Its tokenizer, with the size of the windows.
        limit: The most tokens that the encoder can read, if it has a limit.
        sentence_scores: Whether the locating head counts in the score.
    """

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
        # A token's state is still near its embedding, so the reconstruction head starts by copying its input.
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
        """Join the sentences of each story, add the special tokens, and pad them into a batch."""
        opening, closing = self.tokens.opening, self.tokens.closing
        # Every window fits the encoder, so this cuts only a spoiled copy that has grown past its limit.
        room = self.limit - len(opening) - len(closing) if self.limit else None
        rows, places = [], []
        for story in stories:
            tokens = [token for ids in story for token in ids][:room]
            # Sentences are numbered from 1 here, so that padding with 0 becomes -1 below.
            sentences = [number for number, ids in enumerate(story, 1) for _ in ids][:room]
            rows.append([*opening, *tokens, *closing] or [0])
            places.append([0] * len(opening) + sentences + [0] * len(closing) or [0])
        ids, mask = padded(rows, self.tokens.tokenizer.pad_token_id)
        return Batch(*(part.to(self.embeddings.device) for part in (ids, mask, padded(places, 0)[0] - 1)))

    def forward(self, batch: Batch) -> tuple[torch.Tensor, torch.Tensor]:
        """Return the logit of "a person wrote this" for each story, and the states of its tokens.

        The score head reads the [CLS] token, or the mean of all tokens for an encoder without one.
        """
        states = self.encoder(input_ids=batch.ids, attention_mask=batch.mask).last_hidden_state
        if self.tokens.opening and self.tokens.opening[0] == self.tokens.tokenizer.cls_token_id:
            pooled = states[:, 0]
        else:
            pooled = (states * batch.mask[..., None]).sum(1) / batch.mask.sum(1, keepdim=True)
        return self.heads["score"](pooled)[:, 0].float(), states

    def sentence_logit(self, batch: Batch, states: torch.Tensor) -> torch.Tensor:
        """Return the locating head's logit of "this sentence is unchanged", averaged over the continuation."""
        in_continuation = batch.sentence > 0
        return (self.heads["locate"](states)[..., 0].float() * in_continuation).sum(1) / in_continuation.sum(1).clamp(
            min=1
        )

    def word_logits(self, states: torch.Tensor) -> torch.Tensor:
        """Return the reconstruction head's logits over the vocabulary. Its output matrix is the word embeddings."""
        return nn.functional.linear(
            self.heads["rebuild"](states), self.embeddings, self.heads.get_parameter("word_bias")
        )

    @torch.no_grad()
    def logits(self, passages: Sequence[Passage]) -> torch.Tensor:
        """Return the score of each passage, as a logit. A passage must fit into one window."""
        stories = [self.tokens.ids(passage) for passage in passages]
        found = torch.empty(len(stories))
        for rows in sorted_batches([2 + sum(map(len, story)) for story in stories], _BATCH_TOKENS):
            batch = self.batch([stories[row] for row in rows])
            logits, states = self(batch)
            if self.sentence_scores:
                logits = (logits + self.sentence_logit(batch, states)) / 2
            found[rows] = logits.cpu()
        return found

    @torch.no_grad()
    def reconstruct(self, passage: Passage) -> list[str]:
        """Return each sentence as the reconstruction head predicts it, by the likeliest token at each position."""
        batch = self.batch([self.tokens.ids(passage)])
        likeliest = self.word_logits(self(batch)[1][0]).argmax(-1)
        texts = (self.tokens.tokenizer.decode(likeliest[batch.sentence[0] == at]) for at in range(len(passage)))
        spaced = (re.sub(r"(?<=\w) ' (?=\w)", "'", text) for text in texts)
        return [detokenise([_PLACEHOLDERS.get(word, word) for word in cased_words(text.lower())]) for text in spaced]


def load_network(folder: Path) -> Network:
    """Load the network in a scorer's folder, ready for scoring."""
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
