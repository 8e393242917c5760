"""UNION's baselines (BLEU, perplexity, MoverScore, DisScore and RUBER-BERT) and Distinct-4. None sees a rating."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from core.analysis import Frozen, Tables
from core.encoders import Encoder
from core.progress import report
from core.stories.corpus import context_key, passage_of, position_limit
from core.stories.options import require_transformer
from core.stories.sets import scorable_stories, score_table, stories_with_reference
from core.stories.store import StoriesRef
from core.stories.text import Passage, as_prose
from core.stories.windows import StoryTokenizer
from core.warnings import warn

FEWEST_CONTEXTS = 10
_FOLDS = 5
_LONGEST_WINDOW = 256
_BATCH_TOKENS = 1024


class BaselineJob(Frozen):
    """A set of stories, and the pre-trained model that a baseline uses."""

    stories: StoriesRef
    model: Encoder
    seed: int = 0


def bleu_scores(ref: StoriesRef) -> Tables:
    """Compute sentence BLEU-4 of each continuation against its reference, in lower case and from 0 to 1."""
    from sacrebleu.metrics import BLEU

    bleu, stories = BLEU(lowercase=True, effective_order=True), stories_with_reference(ref, "BLEU")
    scores = [bleu.sentence_score(as_prose(s.sentences), [as_prose(s.reference)]).score / 100 for s in stories.values()]
    return {"scores": score_table(ref, list(stories), {"bleu": scores})}


def distinct_share(passage: Passage) -> float:
    """Return Distinct-4: the share of a continuation's runs of four words that are distinct.

    It is 1 without a repeat. See Li et al. (2016), arXiv:1510.03055.
    """
    words = [word for sentence in passage[1:] for word in sentence if any(map(str.isalnum, word))]
    runs = [tuple(words[at : at + 4]) for at in range(len(words) - 3)]
    return len(set(runs)) / len(runs) if runs else 1.0


def distinct_scores(ref: StoriesRef) -> Tables:
    """Compute Distinct-4 for each story."""
    stories = scorable_stories(ref)
    scores = [distinct_share(passage_of(story, placeholders=True)) for story in stories.values()]
    return {"scores": score_table(ref, list(stories), {"distinct_4": scores})}


def perplexity_scores(job: BaselineJob) -> Tables:
    """Compute minus the log perplexity of each continuation, given its context."""
    from core.stories.perplexity import log_perplexities

    stories, model = scorable_stories(job.stories), require_transformer(job.model)
    texts = [(as_prose([story.context]), as_prose(story.sentences)) for story in stories.values()]
    scores = -log_perplexities(texts, model.source, model.revision)
    return {"scores": score_table(job.stories, list(stories), {"minus_log_perplexity": scores})}


class TokenVectors(NamedTuple):
    """A text as the baselines' encoder reads it."""

    ids: np.ndarray
    vectors: np.ndarray
    """(tokens, width), each of unit length."""


def vector_scores(job: BaselineJob) -> Tables:
    """Compute MoverScore, DisScore and the three RUBER scores, from the last layer of a frozen encoder."""
    stories = stories_with_reference(job.stories, "MoverScore, DisScore and RUBER")
    if not stories:
        return {"scores": score_table(job.stories, [], {"moverscore": []})}
    contexts = [as_prose([story.context]) for story in stories.values()]
    continuations = [as_prose(story.sentences) for story in stories.values()]
    references = [as_prose(story.reference) for story in stories.values()]
    encoded = _token_vectors([*contexts, *continuations, *references], job.model)
    idf = _inverse_document_frequencies([encoded[text].ids for text in {*continuations, *references}])
    context, story, reference = (
        np.array([_pooled(encoded[text]) for text in texts]) for texts in (contexts, continuations, references)
    )
    pairs = zip(continuations, references, strict=True)
    scores = {
        "moverscore": np.array([mover_score(encoded[first], encoded[second], idf) for first, second in pairs]),
        "ruber_referenced": (story * reference).sum(1),
    }
    groups = np.unique([context_key(each) for each in stories.values()], return_inverse=True)[1]
    if groups.max() + 1 < FEWEST_CONTEXTS:
        warn(
            f"{job.stories.name}: DisScore and RUBER's classifier learn from the references, and need "
            f"{FEWEST_CONTEXTS} different contexts that have one.",
            "too_few_contexts",
            caution=False,
            about=job.stories.name,
        )
    else:
        scores |= learned_scores(context, story, reference, groups, job.seed)
        scores["ruber_hybrid"] = (_min_max(scores["ruber_referenced"]) + _min_max(scores["ruber_unreferenced"])) / 2
    return {"scores": score_table(job.stories, list(stories), scores)}


def _token_vectors(texts: Sequence[str], encoder: Encoder) -> dict[str, TokenVectors]:
    """Encode every token of each distinct text. A long text is read in consecutive windows."""
    import torch

    from core.devices import best_device
    from core.encoders.loading import load_model, load_tokenizer
    from core.encoders.tokens import padded, sorted_batches

    require_transformer(encoder)
    device, distinct = best_device(), list(dict.fromkeys(texts))
    model = load_model(encoder.source, encoder.revision, untrained=encoder.family == "untrained").to(device)
    length = min(position_limit(encoder.source, encoder.revision) or _LONGEST_WINDOW, _LONGEST_WINDOW)
    tokens = StoryTokenizer(load_tokenizer(encoder.source, encoder.revision), length)
    ids = [each or [0] for each in tokens.tokenizer(distinct, add_special_tokens=False, verbose=False)["input_ids"]]
    windows_of = [[each[at : at + tokens.room] for at in range(0, len(each), tokens.room)] for each in ids]
    windows = [window for text_windows in windows_of for window in text_windows]
    states: dict[int, np.ndarray] = {}
    for rows in sorted_batches([len(window) + 2 for window in windows], _BATCH_TOKENS):
        report(len(states) / len(windows), "Encoding")
        inputs = [tokens.opening + windows[row] + tokens.closing for row in rows]
        input_ids, mask = padded(inputs, tokens.tokenizer.pad_token_id)
        with torch.inference_mode():
            hidden = model(input_ids=input_ids.to(device), attention_mask=mask.to(device)).last_hidden_state
            unit = torch.nn.functional.normalize(hidden[:, len(tokens.opening) :], dim=-1).cpu().numpy()
        states |= {row: each[: len(windows[row])].astype(np.float16) for row, each in zip(rows, unit, strict=True)}
    in_order = (states.pop(row) for row in range(len(windows)))
    return {
        text: TokenVectors(np.array(text_ids), np.concatenate([next(in_order) for _ in text_windows]))
        for text, text_ids, text_windows in zip(distinct, ids, windows_of, strict=True)
    }


def _pooled(text: TokenVectors) -> np.ndarray:
    """Return the mean of a text's token vectors, scaled to unit length."""
    mean = text.vectors.mean(0, dtype=np.float64)
    return mean / np.linalg.norm(mean)


def _inverse_document_frequencies(documents: Sequence[np.ndarray]) -> dict[int, float]:
    """Return log((n + 1) / df) for each token. It stays above zero, so that every text has some weight to move."""
    counts = Counter(token for ids in documents for token in set(ids.tolist()))
    return {token: float(np.log((len(documents) + 1) / count)) for token, count in counts.items()}


def mover_score(story: TokenVectors, reference: TokenVectors, idf: dict[int, float]) -> float:
    """Return 1 minus the earth mover's distance between two texts' token vectors, each weighted by its `idf`.

    This is the unigram MoverScore of Zhao et al. (2019) on one layer.
    """
    import ot

    first, second = (np.array([idf[token] for token in each.ids.tolist()]) for each in (story, reference))
    costs = ot.dist(story.vectors.astype(np.float64), reference.vectors.astype(np.float64), metric="euclidean")
    if not np.isfinite(costs).all():  # POT can crash on these
        return np.nan
    return 1 - float(ot.emd2(first / first.sum(), second / second.sum(), costs, numItermax=10_000_000))


def learned_scores(
    context: np.ndarray, story: np.ndarray, reference: np.ndarray, groups: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Return DisScore and RUBER's unreferenced score, from logistic regressions that were fitted on other contexts.

    DisScore tells the references from the stories. RUBER's classifier tells a context's reference from another's.

    Args:
        context: The contexts' vectors, as (stories, width).
        story: The continuations' vectors, in the same shape.
        reference: The references' vectors, in the same shape.
        groups: The number of each story's context. A context's stories share a fold.
        seed: The seed of the folds and of the mismatched pairs.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold

    def probabilities(positives: np.ndarray, negatives: np.ndarray, queries: np.ndarray) -> np.ndarray:
        features = np.vstack([positives, negatives])
        labels = np.arange(len(features)) < len(positives)
        return LogisticRegression(max_iter=1000).fit(features, labels).predict_proba(queries)[:, 1]

    def pair_features(rows: np.ndarray, continuations: np.ndarray) -> np.ndarray:
        products = context[rows] * continuations
        return np.column_stack([products.sum(1), products, np.abs(context[rows] - continuations)])

    rng = np.random.default_rng(seed)
    scores = {name: np.empty(len(story)) for name in ("disscore", "ruber_unreferenced")}
    for train, test in GroupKFold(_FOLDS, shuffle=True, random_state=seed).split(story, groups=groups):
        scores["disscore"][test] = probabilities(reference[train], story[train], story[test])
        one_per_context = rng.permutation(train[np.unique(groups[train], return_index=True)[1]])
        matched = pair_features(one_per_context, reference[one_per_context])
        mismatched = pair_features(one_per_context, reference[np.roll(one_per_context, 1)])
        scores["ruber_unreferenced"][test] = probabilities(matched, mismatched, pair_features(test, story[test]))
    return scores


def _min_max(scores: np.ndarray) -> np.ndarray:
    """Scale scores to run from 0 to 1."""
    return (scores - scores.min()) / (np.ptp(scores) or 1)
