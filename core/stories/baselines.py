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
    stories: StoriesRef
    model: Encoder
    seed: int = 0


def bleu_scores(ref: StoriesRef) -> Tables:
    """Sentence BLEU-4 of what follows the context, in lower case, from 0 to 1."""
    from sacrebleu.metrics import BLEU

    bleu, stories = BLEU(lowercase=True, effective_order=True), stories_with_reference(ref, "BLEU")
    scores = [bleu.sentence_score(as_prose(s.sentences), [as_prose(s.reference)]).score / 100 for s in stories.values()]
    return {"scores": score_table(ref, list(stories), {"bleu": scores})}


def distinct_share(passage: Passage) -> float:
    """Distinct-4 (after Li et al. 2016, arXiv:1510.03055) of what follows the context. It is 1 without a repeat."""
    words = [word for sentence in passage[1:] for word in sentence if any(map(str.isalnum, word))]
    runs = [tuple(words[at : at + 4]) for at in range(len(words) - 3)]
    return len(set(runs)) / len(runs) if runs else 1.0


def distinct_scores(ref: StoriesRef) -> Tables:
    stories = scorable_stories(ref)
    scores = [distinct_share(passage_of(story, placeholders=True)) for story in stories.values()]
    return {"scores": score_table(ref, list(stories), {"distinct_4": scores})}


def perplexity_scores(job: BaselineJob) -> Tables:
    from core.stories.perplexity import log_perplexities

    stories, model = scorable_stories(job.stories), require_transformer(job.model)
    texts = [(as_prose([story.context]), as_prose(story.sentences)) for story in stories.values()]
    scores = -log_perplexities(texts, model.source, model.revision)
    return {"scores": score_table(job.stories, list(stories), {"minus_log_perplexity": scores})}


class Read(NamedTuple):
    ids: np.ndarray
    vectors: np.ndarray
    """(tokens, width), each of unit length."""


def vector_scores(job: BaselineJob) -> Tables:
    stories = stories_with_reference(job.stories, "MoverScore, DisScore and RUBER")
    if not stories:
        return {"scores": score_table(job.stories, [], {"moverscore": []})}
    parts = [
        (as_prose([each.context]), as_prose(each.sentences), as_prose(each.reference)) for each in stories.values()
    ]
    read = _read([text for part in parts for text in part], job)
    rarity = _rarity([read[text].ids for text in {text for part in parts for text in part[1:]}])
    context, story, reference = (np.array([_pooled(read[part[at]]) for part in parts]) for at in range(3))
    scores = {
        "moverscore": np.array([mover_score(read[own], read[other], rarity) for _, own, other in parts]),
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
        scores["ruber_hybrid"] = (_spread(scores["ruber_referenced"]) + _spread(scores["ruber_unreferenced"])) / 2
    return {"scores": score_table(job.stories, list(stories), scores)}


def _read(texts: Sequence[str], job: BaselineJob) -> dict[str, Read]:
    import torch

    from core.devices import best_device
    from core.encoders.loading import load_model, load_tokenizer
    from core.encoders.tokens import padded, sorted_batches

    encoder, distinct = require_transformer(job.model), list(dict.fromkeys(texts))
    model = load_model(encoder.source, encoder.revision, untrained=encoder.family == "untrained").to(best_device())
    length = min(position_limit(encoder.source, encoder.revision) or _LONGEST_WINDOW, _LONGEST_WINDOW)
    tokens = StoryTokenizer(load_tokenizer(encoder.source, encoder.revision), length)
    ids = [each or [0] for each in tokens.tokenizer(distinct, add_special_tokens=False, verbose=False)["input_ids"]]
    pieces = [[each[at : at + tokens.room] for at in range(0, len(each), tokens.room)] for each in ids]
    windows, states = [piece for own in pieces for piece in own], dict[int, np.ndarray]()
    for rows in sorted_batches([len(window) + 2 for window in windows], _BATCH_TOKENS):
        report(len(states) / len(windows), "Encoding")
        inputs = padded([tokens.opening + windows[row] + tokens.closing for row in rows], tokens.tokenizer.pad_token_id)
        with torch.inference_mode():
            output = model(input_ids=inputs[0].to(best_device()), attention_mask=inputs[1].to(best_device()))
            unit = (
                torch.nn.functional.normalize(output.last_hidden_state[:, len(tokens.opening) :], dim=-1).cpu().numpy()
            )
        states |= {row: each[: len(windows[row])].astype(np.float16) for row, each in zip(rows, unit, strict=True)}
    in_order = (states.pop(row) for row in range(len(windows)))
    return {
        text: Read(np.array(own_ids), np.concatenate([next(in_order) for _ in own]))
        for text, own_ids, own in zip(distinct, ids, pieces, strict=True)
    }


def _pooled(read: Read) -> np.ndarray:
    mean = read.vectors.mean(0, dtype=np.float64)
    return mean / np.linalg.norm(mean)


def _rarity(documents: Sequence[np.ndarray]) -> dict[int, float]:
    """Inverse document frequency, kept above zero so that every text has weight to move."""
    counts = Counter(token for ids in documents for token in set(ids.tolist()))
    return {token: float(np.log((len(documents) + 1) / count)) for token, count in counts.items()}


def mover_score(story: Read, reference: Read, rarity: dict[int, float]) -> float:
    """One minus the earth mover's distance between the two texts' token vectors, weighted by rarity."""
    import ot

    first, second = (np.array([rarity[token] for token in each.ids.tolist()]) for each in (story, reference))
    costs = ot.dist(story.vectors.astype(np.float64), reference.vectors.astype(np.float64), metric="euclidean")
    if not np.isfinite(costs).all():  # POT can crash on these
        return np.nan
    return 1 - float(ot.emd2(first / first.sum(), second / second.sum(), costs, numItermax=10_000_000))


def learned_scores(
    context: np.ndarray, story: np.ndarray, reference: np.ndarray, groups: np.ndarray, seed: int
) -> dict[str, np.ndarray]:
    """Each story is scored by classifiers that were fitted on other contexts.

    DisScore tells references from the stories. RUBER's tells a context's own reference from another's.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold

    def chance(true: np.ndarray, false: np.ndarray, asked: np.ndarray) -> np.ndarray:
        labels = np.arange(len(true) + len(false)) < len(true)
        return LogisticRegression(max_iter=1000).fit(np.vstack([true, false]), labels).predict_proba(asked)[:, 1]

    def paired(rows: np.ndarray, continuations: np.ndarray) -> np.ndarray:
        products = context[rows] * continuations
        return np.column_stack([products.sum(1), products, np.abs(context[rows] - continuations)])

    rng, scores = (
        np.random.default_rng(seed),
        {name: np.empty(len(story)) for name in ("disscore", "ruber_unreferenced")},
    )
    for fit, asked in GroupKFold(_FOLDS, shuffle=True, random_state=seed).split(story, groups=groups):
        scores["disscore"][asked] = chance(reference[fit], story[fit], story[asked])
        once = rng.permutation(fit[np.unique(groups[fit], return_index=True)[1]])
        own, others = paired(once, reference[once]), paired(once, reference[np.roll(once, 1)])
        scores["ruber_unreferenced"][asked] = chance(own, others, paired(asked, story[asked]))
    return scores


def _spread(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.min()) / (np.ptp(scores) or 1)
