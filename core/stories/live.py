"""The answer for a typed story: a scorer's verdict on each sentence, or else what needs no training."""

from contextlib import suppress
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd

from core import live
from core.encoders import Encoder
from core.errors import InputError
from core.figures.view import Block, Column, Note, Number, Table
from core.runs import Result
from core.storage import model_to_save
from core.stories.baselines import distinct_share
from core.stories.corpus import passage_of
from core.stories.findings import meaning_of, scores_of
from core.stories.overlap import hashes_of
from core.stories.reader import typed_story
from core.stories.scorer import ScorerRef, ScorerSettings, weak_scorer_cautions
from core.stories.scoring import explain, story_logits, training_hashes
from core.stories.spec import DEFAULT_LANGUAGE_MODEL, UNION, StoriesSpec
from core.stories.story import Story
from core.stories.text import as_prose, cased_words, lowered

_PHRASE_WORDS = 4
_FEWEST_TO_COMPARE_WITH = 10


def scorer_at_hand(result: Result) -> Path | None:
    """Return the folder of the scorer that a run trained or used, if it is here. An imported run brings none."""
    scorer = cast(StoriesSpec, result.spec).model
    if result.about.imported:
        return None
    if scorer:
        with suppress(InputError, OSError):
            return scorer.folder()
        return None
    models = result.tables.get("models", pd.DataFrame(columns=["metric", "model"]))
    folders = map(model_to_save, models["model"][models["metric"] == UNION])
    return next(filter(Path.is_dir, folders), None)


def language_model_of(result: Result) -> Encoder:
    """Return the language model of a run, or else the default one, without looking anything up."""
    model = cast(StoriesSpec, result.spec).language_model
    return model if model and not model.problem else Encoder(name=DEFAULT_LANGUAGE_MODEL, source=DEFAULT_LANGUAGE_MODEL)


def scorer_answer(result: Result, set_name: str, folder: Path, text: str) -> list[Block]:
    """Return a typed story's UNION score, and the score that it would get without each of its sentences.

    Args:
        result: The run on screen.
        set_name: The set of its stories to compare the score with.
        folder: What `scorer_at_hand` returned.
        text: The story, whose first sentence is its context.
    """
    from scipy.special import expit

    from core.stories.network import load_network

    story, settings = typed_story(text), ScorerSettings.read(folder)
    network, trained_on = live.loaded(ScorerRef.of(folder), lambda: (load_network(folder), training_hashes(folder)))
    passage = passage_of(story, placeholders=settings.placeholders)
    score = float(expit(story_logits(network, [passage])[0][0]))
    without = np.array([each["score_without"] for each in explain(network, passage, reconstructs=False)])
    remarks = _repeats(story)
    if np.nanmax(without, initial=0) > score:
        worst = int(np.nanargmax(without))
        remarks[worst] = f"It lowers the score most. {remarks[worst]}".strip()
    cautions = weak_scorer_cautions(settings.auc)
    if trained_on and hashes_of(story).text & trained_on["texts"]:
        cautions.append("The scorer was trained on this story, so its score flatters it.")
    standing = _standing(result, set_name, UNION, score, "Higher")
    caption = "Leaving a sentence out leaves a gap too, so compare the sentences with each other."
    return [
        Number("UNION, from 0 to 1", f"{score:.3f}", standing, meaning_of(UNION)),
        _sentences(story, Column("Score without it"), without, remarks, caption),
        *(Note(caution, "warning") for caution in cautions),
    ]


def untrained_answer(result: Result, set_name: str, text: str) -> list[Block]:
    """Return a typed story's perplexity and repeated phrases, in all and for each sentence after the first."""
    from core.devices import best_device
    from core.stories.perplexity import LanguageModel

    story, encoder = typed_story(text), language_model_of(result)
    pinned = (encoder.source, encoder.revision)
    model = live.loaded((LanguageModel, *pinned), lambda: LanguageModel(*pinned, best_device()))
    (losses,) = model.losses([[as_prose([sentence]) for sentence in (story.context, *story.sentences)]])
    loss = np.concatenate(losses).mean()
    perplexities, remarks = np.exp([np.nan, *(each.mean() for each in losses)]), _repeats(story)
    if len(losses) > 1:
        worst = int(np.nanargmax(perplexities))
        remarks[worst] = f"It is the most surprising. {remarks[worst]}".strip()
    standing = _standing(result, set_name, "minus_log_perplexity", -loss, "More predictable")
    distinct = distinct_share(passage_of(story, placeholders=True))
    caption = "Perplexity is a language model's surprise. It rewards repetition, and is a weak sign of sense."
    return [
        Number("Perplexity", f"{np.exp(loss):,.1f}", standing),
        Number("Distinct-4", f"{distinct:.2f}", help=meaning_of("distinct_4")),
        _sentences(story, Column("Perplexity", form="%.1f"), perplexities, remarks, caption),
    ]


def _repeats(story: Story) -> list[str]:
    """Return a remark for each sentence: the first run of four words, or the shorter sentence, that it repeats."""
    seen: set[tuple[str, ...]] = set()
    remarks = []
    for sentence in story.context, *story.sentences:
        words = [word for word in lowered(cased_words(sentence)) if any(map(str.isalnum, word))]
        repeated = []
        for start in range(max(1, len(words) - _PHRASE_WORDS + 1)):
            phrase = tuple(words[start : start + _PHRASE_WORDS])
            if phrase and phrase in seen:
                repeated.append(phrase)
            seen.add(phrase)
        remarks.append(f"It repeats “{' '.join(repeated[0])}”." if repeated else "")
    return ["It is the context.", *remarks[1:]]


def _standing(result: Result, set_name: str, metric: str, score: float, comparative: str) -> str:
    """Say what share of a set's stories score lower, if enough of them have that metric."""
    scores = scores_of(result.tables, set_name)
    others = scores["score"][scores["metric"] == metric].dropna() if len(scores) else ()
    if len(others) < _FEWEST_TO_COMPARE_WITH:
        return ""
    return f"{comparative} than {np.mean(np.array(others) < score):.0%} of this set's stories"


def _sentences(story: Story, column: Column, values: np.ndarray, remarks: list[str], caption: str) -> Table:
    rows = pd.DataFrame({"sentence": [story.context, *story.sentences], "value": values, "remark": remarks})
    columns: dict[str, str | Column] = {"sentence": "Sentence", "value": column, "remark": "Remark"}
    return Table("typed_story", "Sentence by sentence", rows, columns, caption, wrap=True)
