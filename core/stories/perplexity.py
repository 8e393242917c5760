"""The perplexity of a story's continuation under a causal language model, given its context."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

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


@lru_cache(maxsize=1)
def _language_model(
    source: str, revision: str | None, device: torch.device
) -> tuple[Any, dict[tuple[str, str], float]]:
    """Load a causal language model. Return it with a cache of its results, which the baseline and the blend share."""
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
    return model.to(device), {}


@torch.inference_mode()
def log_perplexities(texts: Sequence[tuple[str, str]], source: str, revision: str | None) -> np.ndarray:
    """Return the mean loss of each continuation's tokens, in nats. Long texts are read in half-overlapping windows.

    Args:
        texts: Pairs of a context and its continuation.
        source: The language model's name or folder.
        revision: Its pinned revision.
    """
    model, known = _language_model(source, revision, best_device())
    tokenizer = load_tokenizer(source, revision)
    size = min(position_limit(source, revision) or _LONGEST_WINDOW, _LONGEST_WINDOW)
    start = [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]
    new = [text for text in dict.fromkeys(texts) if text not in known]
    # Each window has the number of its text, its ids, and how many of those are only context for the rest.
    windows: list[tuple[int, list[int], int]] = []
    for number, (context, story) in enumerate(new):
        before, after = tokenizer([context, " " + story], add_special_tokens=False, verbose=False)["input_ids"]
        ids, done = start + before + after, max(1, len(start + before))
        while done < len(ids):
            first = max(0, done - size // 2)
            windows.append((number, ids[first : first + size], done - first))
            done = first + size
    sums, counts = np.zeros(len(new)), np.zeros(len(new))
    batches = list(sorted_batches([len(ids) for _, ids, _ in windows], _BATCH_TOKENS))
    for finished, rows in enumerate(batches):
        report(finished / len(batches), "Measuring perplexity")
        tokens, mask = (part.to(model.device) for part in padded([windows[row][1] for row in rows], 0))
        for logits, row in zip(model(input_ids=tokens, attention_mask=mask, use_cache=False).logits, rows, strict=True):
            number, ids, given = windows[row]
            wanted = torch.tensor(ids[given:], device=model.device)
            loss = torch.nn.functional.cross_entropy(logits[given - 1 : len(ids) - 1], wanted)
            sums[number] += loss.item() * len(wanted)
            counts[number] += len(wanted)
    known.update(zip(new, sums / np.where(counts, counts, np.nan), strict=True))
    return np.array([known[text] for text in texts])
