import re

import numpy as np
import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from core.encoders import resolve_encoders
from core.errors import InputError
from core.stories.baselines import TokenVectors, bleu_scores, distinct_scores, learned_scores, mover_score
from core.stories.perplexity import log_perplexities
from core.stories.store import StoriesRef
from core.stories.story import Story
from core.warnings import collecting_warnings


def test_bleu_by_hand_and_rows_that_it_cannot_score():
    stories = [Story("So.", ("a b c d e",), ("A b c d f",)), Story("So.", ("a b",)), Story("So."), Story()]
    with collecting_warnings() as warnings:
        scores = bleu_scores(StoriesRef.of(stories, "s"))["scores"]["score"]
    assert scores[0] == pytest.approx((4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25) and scores[1:].isna().all()
    rows = {each.kind: re.search(r"row (\d)", each)[1] for each in warnings}
    assert rows == {"missing_references": "1", "short_stories": "2", "empty_stories": "3"}


def test_distinct_4_by_hand_whatever_the_case_the_stops_and_the_context():
    told = [("It was a dog.", "IT was, a dog!"), ("It was a dog.", "It was a cat."), ("No.",), ()]
    with collecting_warnings():
        scores = distinct_scores(StoriesRef.of([Story("It was a dog.", each) for each in told], "s"))["scores"]["score"]
    # Eight words hold five runs of four, and in the first story the last run repeats the first.
    assert scores.tolist() == pytest.approx([4 / 5, 1, 1, np.nan], nan_ok=True)


def test_perplexity_equals_the_models_own_loss_and_reads_long_stories_whole(models):
    (gpt,) = resolve_encoders([models["gpt"]])
    model, tokenizer = AutoModelForCausalLM.from_pretrained(gpt.source), AutoTokenizer.from_pretrained(gpt.source)
    ids = torch.tensor([tokenizer("she wanted a cake. she made the cake.", add_special_tokens=False)["input_ids"]])
    labels = ids.clone()
    labels[0, :5] = -100
    long = "she made the cake. " * 20
    texts = [("she wanted a cake.", each) for each in ("she made the cake.", f"{long} boat", f"{long} drum")]
    short, first, second = log_perplexities(texts, gpt.source, gpt.revision)
    assert short == pytest.approx(model(input_ids=ids, labels=labels).loss.item(), abs=1e-4)
    assert first != second


def test_an_encoder_is_refused_as_a_language_model(models):
    (bert,) = resolve_encoders([models["bert"]])
    with pytest.raises(InputError, match="left to right"):
        log_perplexities([("a", "b")], bert.source, bert.revision)


def test_mover_score_by_hand():
    story, reference = TokenVectors(np.array([0, 1]), np.eye(2)), TokenVectors(np.array([0]), np.eye(2)[:1])
    # A quarter of the weight moves from one axis to the other.
    assert mover_score(story, reference, {0: 3.0, 1: 1.0}) == pytest.approx(1 - 2**0.5 / 4)


def test_the_classifiers_find_a_planted_signal_and_never_score_what_they_learned():
    context, noise, other = np.random.default_rng(0).standard_normal((3, 100, 60))
    is_good, reference = np.arange(100) % 2 == 0, context + noise / 2
    scores = learned_scores(context, np.where(is_good[:, None], reference, other + 1), reference, np.arange(100), 0)
    assert all(each[is_good].mean() > each[~is_good].mean() + 0.3 for each in scores.values())
    # Stories like the references in every way. On its own training rows the classifier would give them about 0.3.
    assert learned_scores(context, other, noise, np.arange(100), 0)["disscore"].mean() == pytest.approx(0.5, abs=0.08)
