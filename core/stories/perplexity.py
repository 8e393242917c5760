"""The perplexity of a story's continuation under a causal language model, given its context."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain

import numpy as np
import torch
import transformers

from core.devices import best_device
from core.encoders import files
from core.encoders.loading import load_pretrained, load_tokenizer
from core.encoders.tokens import padded, sorted_batches
from core.errors import InputError
from core.progress import report
from core.stories.corpus import position_limit

_LONGEST_WINDOW = 1024
_BATCH_TOKENS = 512


class LanguageModel:
    """A causal language model with its tokenizer. It remembers no text."""

    def __init__(self, source: str, revision: str | None, device: torch.device) -> None:
        refusal = InputError(f"{source} does not predict text from left to right. Name a model such as GPT-2.")
        folder, _ = files.locate(source, revision, weights=True)
        try:
            model, missing = load_pretrained(transformers.AutoModelForCausalLM, folder)
        except (ValueError, OSError) as error:
            raise refusal from error
        # BERT loads too, but sees the words that it is to predict. A causal model's first logits ignore later tokens.
        with torch.no_grad():
            first, second = model.eval()(input_ids=torch.tensor([[1, 2, 3], [1, 4, 5]])).logits[:, 0]
        if missing or not torch.allclose(first, second, atol=1e-3):
            raise refusal
        self._model, self._tokenizer = model.to(device), load_tokenizer(source, revision)
        self._window = min(position_limit(source, revision) or _LONGEST_WINDOW, _LONGEST_WINDOW)

    @torch.inference_mode()
    def losses(self, texts: Sequence[Sequence[str]]) -> list[list[np.ndarray]]:
        """Return the loss of each token in nats, for each part of each text after the first, which is its context.

        Long texts are read in half-overlapping windows.
        """
        model, tokenizer, size = self._model, self._tokenizer, self._window
        start = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
        # Each window has the number of its text, its place in it, its ids, and how many of those are only context.
        windows: list[tuple[int, int, list[int], int]] = []
        part_ends = []
        for number, (context, *parts) in enumerate(texts):
            spaced = [context, *(" " + part for part in parts)]
            before, *after = tokenizer(spaced, add_special_tokens=False, verbose=False)["input_ids"]
            part_ends.append(np.cumsum([len(start + before), *map(len, after)]).clip(1))
            ids, done = [*start, *before, *chain(*after)], part_ends[-1][0]
            while done < len(ids):
                first = max(0, done - size // 2)
                windows.append((number, first, ids[first : first + size], done - first))
                done = first + size
        losses = [np.zeros(ends[-1]) for ends in part_ends]
        batches = list(sorted_batches([len(ids) for _, _, ids, _ in windows], _BATCH_TOKENS))
        for finished, rows in enumerate(batches):
            report(finished / len(batches), "Measuring perplexity")
            tokens, mask = (part.to(model.device) for part in padded([windows[row][2] for row in rows], 0))
            batch_logits = model(input_ids=tokens, attention_mask=mask, use_cache=False).logits
            for logits, row in zip(batch_logits, rows, strict=True):
                number, first, ids, given = windows[row]
                wanted = torch.tensor(ids[given:], device=model.device)
                loss = torch.nn.functional.cross_entropy(logits[given - 1 : len(ids) - 1], wanted, reduction="none")
                losses[number][first + given : first + len(ids)] = loss.float().cpu().numpy()
        return [np.split(each, ends)[1:-1] for each, ends in zip(losses, part_ends, strict=True)]


@lru_cache(maxsize=1)
def _language_model(
    source: str, revision: str | None, device: torch.device
) -> tuple[LanguageModel, dict[tuple[str, str], float]]:
    """Load a language model. Return it with a cache of its results, which the baseline and the blend share."""
    return LanguageModel(source, revision, device), {}


def log_perplexities(texts: Sequence[tuple[str, str]], source: str, revision: str | None) -> np.ndarray:
    """Return the mean loss of each continuation's tokens, in nats.

    Args:
        texts: Pairs of a context and its continuation.
        source: The language model's name or folder.
        revision: Its pinned revision.
    """
    model, known = _language_model(source, revision, best_device())
    new = [text for text in dict.fromkeys(texts) if text not in known]
    for text, (losses,) in zip(new, model.losses(new), strict=True):
        known[text] = losses.mean() if len(losses) else np.nan
    return np.array([known[text] for text in texts])
