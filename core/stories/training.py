"""The cells that train a scorer, and that add perplexity to it as a second signal."""

import shutil
import time
from collections.abc import Sequence
from random import Random
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from core.analysis import Frozen, Tables
from core.analysis.options import key_of
from core.encoders import Encoder
from core.errors import InputError
from core.probes.statistics import wilson
from core.progress import preview, report
from core.storage import atomic, checkpoint_path, fingerprint, workspace, write_json
from core.stories.corpus import Corpus, corpus_of, position_limit, window_of
from core.stories.options import Training
from core.stories.scorer import HEADS, SETTINGS, Blend, Settings
from core.stories.spec import StoriesSpec
from core.stories.spoiling import Spoiled, spoil
from core.stories.text import Passage, as_prose, written
from core.stories.windows import Tokens
from core.tasks.reading import counted
from core.warnings import warn

if TYPE_CHECKING:
    from core.stories.network import Network

_STEPS_AN_EVALUATION = 300
_FEWEST_TELLING_PAIRS = 50


def training_key(training: Training) -> str:
    return key_of(training, StoriesSpec.version)


def new_network(training: Training) -> "Network":
    from core.devices import best_device
    from core.encoders.loading import load_model, load_tokenizer, seeded
    from core.stories.network import Network

    source, revision = training.encoder.source, training.encoder.revision
    encoder = load_model(source, revision, untrained=training.encoder.family == "untrained")
    tokens = Tokens(load_tokenizer(source, revision), window_of(training))
    # An untrained locating head would only add noise.
    limit, sentence_scores = position_limit(source, revision), training.sentence_scores and training.locating > 0
    with seeded(training.seed):
        return Network(encoder, tokens, limit, sentence_scores=sentence_scores).to(best_device())


def held_out_pairs(corpus: Corpus, training: Training) -> list[tuple[Passage, Spoiled]]:
    from core.stories.objective import spoiled_pairs

    pairs = spoiled_pairs(corpus.held_out, corpus.pool, training, Random(f"held out {training.seed}"))
    if not pairs:
        raise InputError("The chosen techniques can spoil none of the held-out stories. Allow more techniques.")
    return pairs


def train_scorer(training: Training) -> Tables:
    from core.stories.network import load_network
    from core.stories.objective import UnionObjective
    from core.training.loop import Budget, train

    report(0, "Reading the stories")
    key, corpus, network = training_key(training), corpus_of(training), new_network(training)
    held_out = held_out_pairs(corpus, training)
    if len(held_out) < _FEWEST_TELLING_PAIRS:
        warn(
            f"With {counted(len(held_out), 'held-out pair')}, the AUC says little, and so few stories make a poor "
            "scorer. A useful one needs thousands."
        )
    objective = UnionObjective(network, training, corpus.pool, held_out)
    passages = len(corpus.pool.passages)
    steps = training.planned_steps(passages)
    evaluations = int(np.clip(steps // _STEPS_AN_EVALUATION, 2, 10)) if steps else 5
    budget = Budget(steps, training.minutes and 60 * training.minutes, evaluations)
    checkpoint = checkpoint_path(key)
    resumed, started = checkpoint.exists(), time.process_time()
    history = train(
        objective,
        budget,
        seed=training.seed,
        checkpoint=checkpoint,
        on_log=lambda log: preview(lambda: {"curves": _curves(key, log)}),
    )
    cpu_seconds = np.nan if resumed else time.process_time() - started
    # A training by the clock gives other weights each time, and must not meet an older folder of its name.
    model = fingerprint([key, [line["losses"] for line in history.log]])
    kept = history.log[history.kept or 0]
    _save(network, training, history.steps, kept["held_out"]["score"], model)
    checkpoint.unlink(missing_ok=True)
    summary = {
        "key": key,
        "passages": passages,
        "held_out": len(held_out),
        "steps": history.steps,
        "examples": history.steps * training.batch_size,
        "kept_step": kept["step"],
        "auc": kept["held_out"]["score"],
        "accuracy": kept["held_out"]["accuracy"],
    }
    return {
        "models": pd.DataFrame([{"key": key, "model": model}]),
        "trainings": pd.DataFrame([summary | {"seconds": history.seconds, "cpu_seconds": cpu_seconds}]),
        "curves": _curves(key, history.log),
        "detection": _detection(load_network(workspace("models") / model), corpus, training).assign(key=key),
    }


def _curves(key: str, log: Sequence[dict[str, Any]]) -> pd.DataFrame:
    rows = []
    for line in log:
        held_out = {"held_out_auc": line["held_out"]["score"]} if "held_out" in line else {}
        values = {f"{name}_loss": loss for name, loss in line["losses"].items()} | held_out
        rows += [{"key": key, "step": line["step"], "curve": name, "value": value} for name, value in values.items()]
    return pd.DataFrame(rows)


def _detection(network: "Network", corpus: Corpus, training: Training) -> pd.DataFrame:
    """How often a held-out story scores above its copy, where one technique alone spoiled it."""
    passages, rng, rows = corpus.held_out[:100], Random(training.seed), []
    human = network.logits(passages)
    for technique in training.techniques:
        copies = [spoil(passage, corpus.pool, rng, training.negatives, [technique]) for passage in passages]
        if spoiled := [copy.passage for copy in copies if copy]:
            share = float((human[[copy is not None for copy in copies]] > network.logits(spoiled)).float().mean())
            low, high = wilson(share, len(spoiled))
            rows.append({"technique": technique, "pairs": len(spoiled), "caught": share, "low": low, "high": high})
    return pd.DataFrame(rows)


def _save(network: "Network", training: Training, steps: int, auc: float, model: str) -> None:
    from safetensors.torch import save_file

    from core.training.checkpoint import copy_of_weights

    settings = Settings(
        about=f"{training.title()}, {steps:,} steps",
        placeholders=training.placeholders,
        window=window_of(training, scoring=True),
        reconstructs=training.reconstruction > 0,
        sentence_scores=network.sentence_scores,
        auc=auc,
    )
    with atomic(workspace("models") / model) as folder:
        network.encoder.save_pretrained(folder)
        network.tokens.tokenizer.save_pretrained(folder)
        save_file(copy_of_weights(network.heads), folder / HEADS)
        write_json(folder / SETTINGS, settings.model_dump(mode="json"))


class BlendJob(Frozen):
    training: Training
    model: str
    language_model: Encoder


def passage_perplexities(passages: Sequence[Passage], source: str, revision: str | None) -> np.ndarray:
    from core.stories.perplexity import log_perplexities

    texts = [(as_prose([written(each[0])]), as_prose([written(words) for words in each[1:]])) for each in passages]
    return log_perplexities(texts, source, revision)


def fit_blend(job: BlendJob) -> Tables:
    """Store a copy of the scorer with perplexity's weight, fitted on held-out spoiled stories and never on ratings."""
    from sklearn.linear_model import LogisticRegression

    from core.stories.network import load_network
    from core.stories.objective import area_under_curve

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
