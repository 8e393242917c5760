"""Spoiled copies whose later sentences a small language model writes, after a short tuning on the corpus.

Untuned, it would write in another style, and a scorer would learn the style.
"""

from collections.abc import Sequence
from random import Random
from typing import Any

import torch
import transformers

from core.devices import seeded
from core.stories.grammar import prepared
from core.stories.text import Passage, for_encoder, sentences_of
from core.training.loop import Budget, Objective, train

WRITER = "distilbert/distilgpt2"
TUNING_STEPS, TUNING_BATCH = 60, 8
_WRITTEN_AT_ONCE, _TOKENS_A_SENTENCE = 32, 14


def _prose(passage: Passage) -> str:
    return " ".join(map(for_encoder, passage))


class _Tuning(Objective):
    """Language modelling on a corpus's stories, with the word embeddings frozen."""

    def __init__(self, model: Any, tokenizer: Any, passages: Sequence[Passage]) -> None:
        self.module, self.tokenizer, self.passages, self.notes = model, tokenizer, passages, {}
        model.get_input_embeddings().requires_grad_(False)

    def parameter_groups(self) -> list[dict[str, Any]]:
        return [{"params": [each for each in self.module.parameters() if each.requires_grad], "lr": 2e-4}]

    def losses(self, step: int) -> dict[str, torch.Tensor]:
        texts = list(map(_prose, Random(step).sample(self.passages, TUNING_BATCH)))
        batch = self.tokenizer(texts, padding=True, return_tensors="pt")
        labels = batch["input_ids"].masked_fill(batch["attention_mask"] == 0, -100)
        return {"total": self.module(**batch, labels=labels).loss}

    def evaluate(self) -> dict[str, float]:
        return {"score": 0.0}


@seeded(0)
def written_copies(corpus: Sequence[Passage], originals: Sequence[Passage]) -> list[tuple[Passage, Passage]]:
    """Pair each original with a copy whose later sentences the tuned model wrote.

    Originals for which it wrote too few sentences are left out.
    """
    model: Any = transformers.AutoModelForCausalLM.from_pretrained(WRITER)
    tokenizer: Any = transformers.AutoTokenizer.from_pretrained(WRITER)
    tokenizer.pad_token = tokenizer.eos_token
    train(_Tuning(model, tokenizer, corpus), Budget(TUNING_STEPS, evaluations=1), seed=0)
    rng, pairs = Random(0), []
    starts = [(each, each[: rng.randrange(1, len(each) - 1)]) for each in originals if len(each) > 2]
    starts.sort(key=lambda pair: len(pair[0]) - len(pair[1]))
    for first in range(0, len(starts), _WRITTEN_AT_ONCE):
        group = starts[first : first + _WRITTEN_AT_ONCE]
        batch = tokenizer([_prose(start) for _, start in group], padding=True, padding_side="left", return_tensors="pt")
        missing = max(len(original) - len(start) for original, start in group)
        tokens = model.generate(
            **batch,
            do_sample=True,
            top_k=40,
            temperature=0.7,
            max_new_tokens=_TOKENS_A_SENTENCE * missing + 4,
            pad_token_id=tokenizer.eos_token_id,
        )
        texts = tokenizer.batch_decode(tokens[:, batch["input_ids"].shape[1] :], skip_special_tokens=True)
        for (original, start), text in zip(group, texts, strict=True):
            # The last sentence is cut short.
            copy = (*start, *prepared(sentences_of(text)[:-1], placeholders=True))[: len(original)]
            if len(copy) == len(original) and all(copy) and copy != original:
                pairs.append((original, copy))
    return pairs
