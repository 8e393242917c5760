"""A static classifier, by the recipe of model2vec (Tulkens and van Dongen 2024).

A transformer reads each token alone. Those vectors are reduced to their principal components, and frequent tokens are
weighted down. A text is the normalised mean of its tokens' vectors, which a head with one hidden layer classifies.
The table and the head are then trained together. Unlike model2vec's trainer, this one takes a teacher's probabilities.
"""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import nn

from core.devices import seeded
from core.probes.features import pair_features
from core.progress import report
from core.training.classifier import Classifier, Text

_DIMENSIONS, _HIDDEN_UNITS = 256, 512
_ZIPF_SMOOTHING = 1e-4
_TOKENS_A_BATCH = 512
_LEARNING_RATE, _BATCH_SIZE = 1e-3, 128
_STEPS_A_ROUND, _MOST_ROUNDS, _PATIENCE = 50, 60, 6


@dataclass(frozen=True)
class StaticClassifier:
    """A trained static model, which runs on tokenizers and numpy alone. Calling it returns (texts, outputs)."""

    tokenizer: Tokenizer
    table: np.ndarray
    """A vector for each token id. A token that `fit_static` was not shown has zeros."""
    head: tuple[np.ndarray, ...]
    """The weights and the bias of the hidden layer, and then those of the output layer."""

    def __call__(self, texts: Sequence[Text]) -> np.ndarray:
        sides = [self._vectors(side) for side in zip(*texts, strict=True)]
        features = sides[0] if len(sides) == 1 else np.hstack(pair_features(*sides))
        hidden_weights, hidden_bias, weights, bias = self.head
        return np.maximum(features @ hidden_weights.T + hidden_bias, 0) @ weights.T + bias

    def _vectors(self, texts: Sequence[str]) -> np.ndarray:
        sums = np.stack([self.table[ids].sum(axis=0) for ids in _token_ids(self.tokenizer, texts)])
        return sums / np.maximum(np.linalg.norm(sums, axis=1, keepdims=True), 1e-12)


def fit_static(
    source: Classifier,
    texts: Sequence[Text],
    targets: np.ndarray,
    score: Callable[[StaticClassifier], float],
    *,
    will_read: Sequence[Text],
    seed: int = 0,
) -> StaticClassifier:
    """Make a static model from a transformer, and train it to give `targets`.

    Args:
        source: The transformer whose body gives the tokens their first vectors.
        texts: The texts or pairs to learn from.
        targets: Probabilities as (texts, classes), or scores of about unit variance as (texts, 1).
        score: Returns a model's score on the validation set, by which the checkpoint is chosen.
        will_read: The texts that the model will be given. Their tokens get the vectors that they would have in a
            table of the whole vocabulary, which takes minutes to make. Nothing is fitted on them.
        seed: The seed of the head and the batches.
    """
    tokenizer = Tokenizer.from_str(source.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(source.max_length)
    sides = [_token_ids(tokenizer, side) for side in zip(*texts, strict=True)]
    trained = np.unique([token for side in sides for ids in side for token in ids]).astype(int)
    later = _token_ids(tokenizer, [side for text in will_read for side in text])
    table = _first_table(source, trained, np.setdiff1d([token for ids in later for token in ids], trained).astype(int))

    with seeded(seed):
        bags = nn.EmbeddingBag.from_pretrained(torch.from_numpy(table), freeze=False, mode="sum", sparse=True)
        features = table.shape[1] * (1 if len(sides) == 1 else 4)
        head = nn.Sequential(nn.Linear(features, _HIDDEN_UNITS), nn.ReLU(), nn.Linear(_HIDDEN_UNITS, targets.shape[1]))
    optimisers = [
        torch.optim.SparseAdam(bags.parameters(), _LEARNING_RATE),
        torch.optim.Adam(head.parameters(), _LEARNING_RATE),
    ]
    loss = nn.functional.mse_loss if targets.shape[1] == 1 else nn.functional.cross_entropy
    wanted, rng = torch.tensor(targets, dtype=torch.float32), np.random.default_rng(seed)

    def vectors(side: list[list[int]], rows: np.ndarray) -> torch.Tensor:
        ids = torch.tensor([token for row in rows for token in side[row]], dtype=torch.long)
        offsets = torch.tensor(np.cumsum([0, *(len(side[row]) for row in rows[:-1])]))
        return nn.functional.normalize(bags(ids, offsets))

    def take_step(rows: np.ndarray) -> None:
        read = [vectors(side, rows) for side in sides]
        loss(head(read[0] if len(read) == 1 else torch.hstack(pair_features(*read))), wanted[rows]).backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()

    # Its arrays share their memory with the tensors, so it follows the training.
    model = StaticClassifier(tokenizer, table, tuple(each.detach().numpy() for each in head.parameters()))
    best, best_score, best_round = model, -np.inf, 0
    for number in range(_MOST_ROUNDS):
        report(number / _MOST_ROUNDS, "Training the static model")
        for _ in range(_STEPS_A_ROUND):
            take_step(rng.choice(len(texts), min(_BATCH_SIZE, len(texts)), replace=False))
        reached = score(model)
        if reached > best_score:
            best = StaticClassifier(tokenizer, table.copy(), copy.deepcopy(model.head))
            best_score, best_round = reached, number
        # A large set of texts gets at least one pass, however flat the first scores are.
        if number - best_round >= _PATIENCE and number * _STEPS_A_ROUND * _BATCH_SIZE >= len(texts):
            break
    return best


def _token_ids(tokenizer: Tokenizer, texts: Sequence[str]) -> list[list[int]]:
    """Tokenise in the calling thread, as a packaged model does, so that both are timed on one core."""
    return [tokenizer.encode(text, add_special_tokens=False).ids for text in texts]


def _first_table(source: Classifier, trained: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Return the table before training, with rows for these token ids. Its basis comes from `trained` alone."""
    tokens = np.concatenate([trained, others])
    vectors = _read_alone(source, tokens)
    vectors -= vectors[: len(trained)].mean(axis=0)
    basis = np.linalg.eigh(vectors[: len(trained)].T @ vectors[: len(trained)])[1][:, -_DIMENSIONS:]
    # A tokenizer numbers frequent tokens first, so Zipf's law estimates their frequencies from their ids.
    frequencies = 1 / np.arange(2, len(source.tokenizer) + 2)
    weights = _ZIPF_SMOOTHING / (_ZIPF_SMOOTHING + frequencies / frequencies.sum())
    table = np.zeros((len(weights), basis.shape[1]), dtype=np.float32)
    table[tokens] = vectors @ basis * weights[tokens, None]
    # At one scale, one learning rate suits every source.
    return table / np.float32(np.linalg.norm(table[trained], axis=1).mean())


@torch.no_grad()
def _read_alone(source: Classifier, tokens: np.ndarray) -> np.ndarray:
    """Return the mean of the last layer for each token as a text of its own, between the model's special tokens."""
    sample: Any = source.tokenizer("a", return_special_tokens_mask=True)
    ids, is_special = sample["input_ids"], sample["special_tokens_mask"]
    before, after = ids[: is_special.index(0)], ids[len(ids) - is_special[::-1].index(0) :]
    parts = []
    for start in range(0, len(tokens), _TOKENS_A_BATCH):
        report(0, "Making the static model's table")
        rows = [[*before, token, *after] for token in tokens[start : start + _TOKENS_A_BATCH]]
        batch = torch.tensor(rows, device=source.device)
        states = source.model.base_model(input_ids=batch, attention_mask=torch.ones_like(batch)).last_hidden_state
        parts.append(states.mean(dim=1).float().cpu().numpy())
    return np.concatenate(parts)
