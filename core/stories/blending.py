"""Perplexity as a second signal. Its weight is fitted on held-out spoiled stories, never on ratings."""

import shutil
from collections.abc import Sequence

import numpy as np
import pandas as pd

from core.analysis import Frozen, Tables
from core.encoders import Encoder
from core.storage import atomic, fingerprint, workspace, write_json
from core.stories.corpus import corpus_of
from core.stories.material import Passage
from core.stories.options import Training
from core.stories.scorer import SETTINGS, Blend, Settings
from core.stories.text import as_prose, written
from core.stories.training import held_out_pairs, training_key


class BlendJob(Frozen):
    training: Training
    model: str
    language_model: Encoder


def passage_perplexities(passages: Sequence[Passage], source: str, revision: str | None) -> np.ndarray:
    from core.stories.perplexity import log_perplexities

    texts = [(as_prose([written(each[0])]), as_prose([written(words) for words in each[1:]])) for each in passages]
    return log_perplexities(texts, source, revision)


def fit_blend(job: BlendJob) -> Tables:
    """Stores a copy of the scorer that has the weights in its settings."""
    from sklearn.linear_model import LogisticRegression

    from core.stories.learning import area_under_curve
    from core.stories.network import load_network

    folder, language = workspace("models") / job.model, job.language_model
    pairs = held_out_pairs(corpus_of(job.training), job.training)
    passages = [passage for passage, _ in pairs] + [copy.passage for _, copy in pairs]
    logits = load_network(folder).logits(passages).numpy()
    signals = np.column_stack([logits, passage_perplexities(passages, language.source, language.revision)])
    fitted = LogisticRegression().fit(signals, np.arange(len(passages)) < len(pairs))
    weights = {"union": fitted.coef_[0, 0], "perplexity": fitted.coef_[0, 1], "bias": fitted.intercept_[0]}
    blend = Blend(language_model=language.source, revision=language.revision, **weights)
    settings = Settings.read(folder)
    settings = settings.model_copy(update={"blend": blend, "about": f"{settings.about}, with perplexity"})
    model = fingerprint([job.model, blend.model_dump(mode="json")])
    with atomic(workspace("models") / model) as copy:
        shutil.copytree(folder, copy)
        write_json(copy / SETTINGS, settings.model_dump(mode="json"))
    auc = area_under_curve(*fitted.decision_function(signals).reshape(2, -1))
    return {
        "models": pd.DataFrame([{"key": training_key(job.training), "model": model}]),
        "blend": pd.DataFrame([{**weights, "auc": auc}]),
    }
