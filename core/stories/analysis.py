"""Train, fit the second signal, score; then rank the generators and compare the metrics with people's ratings."""

from functools import partial
from pathlib import Path

import pandas as pd

from core.analysis import Analysis, Cell, Tables, joined
from core.encoders import Encoder, files
from core.encoders.description import describe
from core.errors import InputError
from core.storage import copy_model
from core.stories.baselines import BaselineJob, bleu_scores, distinct_scores, perplexity_scores, vector_scores
from core.stories.corpus import held_out_size
from core.stories.evaluation import agreement, ranked_generators
from core.stories.options import Training
from core.stories.scorer import Settings, remember_scorer
from core.stories.scoring import UNION, ScoringJob, score_stories
from core.stories.sets import Overlap, Showing, check_overlap, describe_set, show_spoiling
from core.stories.spec import StoriesSpec
from core.stories.store import StoriesRef
from core.stories.story import Story
from core.stories.training import BlendJob, fit_blend, train_scorer, training_key

# Weights times tokens that a small processor reads in a second.
_READING_RATE = 6e10
_GPT2_SECONDS_A_TOKEN = 0.002
_START_SECONDS = 6
_READINGS_A_HELD_OUT = 6


def _trainings(spec: StoriesSpec) -> dict[str, Training]:
    return ({UNION: spec.training} if spec.training else {}) | {each.metric: each.training for each in spec.variants}


def _story_tokens(story: Story) -> float:
    return (len(story.context) + sum(map(len, story.sentences))) / 4


def _tokens(ref: StoriesRef) -> float:
    return sum(map(_story_tokens, ref.load()))


def _reading_seconds(tokens: float, source: str) -> float:
    folder = files.on_disk(source)
    shape = describe(folder, source) if folder else None
    return tokens * (12 * shape.layers * shape.width**2 if shape else 1e7) / _READING_RATE


def _training_seconds(training: Training) -> float:
    tokens, stories = sum(map(_tokens, training.corpora)), sum(len(ref.load()) for ref in training.corpora)
    kept, size = min(stories, training.max_stories or stories), min(training.window, tokens / stories)
    passages, reading = kept * tokens / stories / size, _reading_seconds(size, training.encoder.source)
    # A layer that learns costs three readings, and a frozen one a single reading.
    a_step = (
        training.batch_size * reading * (3 - 2 * min(1, training.frozen_layers / (max(training.encoder.layers) or 1)))
    )
    limits = [60 * (training.minutes or 0), (training.planned_steps(passages) or 0) * a_step]
    checks = _READINGS_A_HELD_OUT * held_out_size(passages) * reading
    return _START_SECONDS + kept / 1500 + checks + min(filter(None, limits))


def _baseline_seconds(ref: StoriesRef, model: Encoder, passes: int) -> float:
    return _START_SECONDS + _reading_seconds(passes * _tokens(ref), model.source)


def _first_cells(spec: StoriesSpec, tables: Tables) -> list[Cell]:
    cells = [Cell(ref.name, describe_set, (ref,), name="set") for ref in spec.stories]
    trainings, training = _trainings(spec), spec.training
    if corpora := tuple(dict.fromkeys(ref for each in trainings.values() for ref in each.corpora)):
        cells += [
            Cell(ref.name, check_overlap, (Overlap(stories=ref, corpora=corpora),), name="overlap")
            for ref in spec.stories
        ]
    if shown := spec.show_spoiled or (training and training.corpora[0]):
        names = ("negatives", "techniques", "placeholders", "antonyms")
        options = {name: getattr(training, name, Training.model_fields[name].default) for name in names}
        cells.append(
            Cell("Spoiled copies", show_spoiling, (Showing(stories=shown, seed=spec.seed, **options),), name="spoiled")
        )
    distinct = {training_key(each): (metric, each) for metric, each in reversed(trainings.items())}
    for metric, each in reversed(distinct.values()):
        cells.append(
            Cell(f"The scorer {metric}", train_scorer, (each,), partial(_training_seconds, each), name="training")
        )
    for ref in spec.stories:
        if "bleu" in spec.baselines:
            cells.append(Cell(f"BLEU on {ref.name}", bleu_scores, (ref,), name="bleu"))
        for kind, label, compute, model, passes in (
            ("vectors", "MoverScore, DisScore and RUBER", vector_scores, spec.baseline_encoder, 2),
            ("perplexity", "Perplexity", perplexity_scores, spec.language_model, 1),
        ):
            if kind in spec.baselines and model:
                job = BaselineJob(stories=ref, model=model, seed=spec.seed)
                cells.append(
                    Cell(
                        f"{label} on {ref.name}",
                        compute,
                        (job,),
                        partial(_baseline_seconds, ref, model, passes),
                        name=kind,
                    )
                )
        if "distinct" in spec.baselines:
            cells.append(Cell(f"Distinct-4 on {ref.name}", distinct_scores, (ref,), name="distinct"))
    return cells


def _models(spec: StoriesSpec, tables: Tables) -> dict[str, str]:
    """By metric. The copy with the second signal comes later in the table, and serves the main scorer alone."""
    stored = list(tables["models"].itertuples()) if "models" in tables else []
    found = {m: [line.model for line in stored if line.key == training_key(t)] for m, t in _trainings(spec).items()}
    return {metric: models[-1 if metric == UNION else 0] for metric, models in found.items() if models}


def _blend_cells(spec: StoriesSpec, tables: Tables) -> list[Cell]:
    if not (
        spec.second_signal and spec.training and spec.language_model and UNION in (models := _models(spec, tables))
    ):
        return []
    job = BlendJob(training=spec.training, model=models[UNION], language_model=spec.language_model)
    return [Cell("The second signal", fit_blend, (job,), lambda: 60.0, name="blend")]


def _scoring_cells(spec: StoriesSpec, tables: Tables) -> list[Cell]:
    jobs, sets = [], {variant.metric: variant.sets for variant in spec.variants}
    for ref in spec.stories:
        if spec.model:
            jobs.append(ScoringJob(stories=ref, metric=UNION, scorer=spec.model, explain=spec.explain))
        for metric, model in _models(spec, tables).items():
            if ref.name in (sets.get(metric) or [ref.name]):
                jobs.append(
                    ScoringJob(stories=ref, metric=metric, model=model, explain=spec.explain * (metric == UNION))
                )
    return [Cell(f"{job.metric} on {job.stories.name}", score_stories, (job,), name="scores") for job in jobs]


def _explaining_seconds(spec: StoriesSpec, source: str, window: int) -> float:
    """A window is read again without each of its sentences."""
    tokens = 0.0
    for ref in spec.stories:
        sizes = [(len(story.sentences), _story_tokens(story)) for story in ref.load() if story.is_whole]
        share = min(1, spec.explain / max(1, len(sizes)))
        tokens += share * sum(sentences * min(window, size) + 2 * size for sentences, size in sizes)
    return _reading_seconds(tokens, source)


def _later_seconds(spec: StoriesSpec) -> float:
    tokens = sum(map(_tokens, spec.stories))
    sources = [each.encoder.source for each in _trainings(spec).values()] + ([spec.model.path] if spec.model else [])
    seconds = _START_SECONDS * bool(spec.model) + sum(_reading_seconds(tokens, source) for source in sources)
    blends = spec.second_signal
    if training := spec.training:
        seconds += _explaining_seconds(spec, training.encoder.source, training.scoring_window or training.window)
    elif spec.model and Path(spec.model.path).is_dir():
        saved = Settings.read(spec.model.folder())
        seconds += _explaining_seconds(spec, spec.model.path, saved.window)
        blends = saved.blend is not None
    return seconds + (_GPT2_SECONDS_A_TOKEN * (tokens + 20_000 * spec.second_signal) if blends else 0)


def _by_metric(spec: StoriesSpec, tables: Tables) -> Tables:
    """A training's tables go by its key, so that its cell serves under any name."""
    ablated = {each.metric for each in spec.variants if each.is_ablation}
    trainings = _trainings(spec)
    names = pd.DataFrame([(m, training_key(each)) for m, each in trainings.items()], columns=["metric", "key"])
    keyed = tables.keys() & {"trainings", "curves", "detection"}
    named: Tables = {name: names.merge(tables[name]).drop(columns="key") for name in sorted(keyed)}
    if "trainings" in named:
        metrics = named["trainings"]["metric"]
        corpora = [", ".join(ref.name for ref in trainings[metric].corpora) for metric in metrics]
        encoders = [trainings[metric].encoder_name() for metric in metrics]
        named["trainings"] = named["trainings"].assign(
            corpora=corpora, encoder=encoders, is_ablation=metrics.isin(ablated)
        )
        named["models"] = pd.DataFrame(list(_models(spec, tables).items()), columns=["metric", "model"])
    return named


def _combine(spec: StoriesSpec, tables: Tables) -> Tables:
    scores = joined([{"all": tables[name]} for name in ("scores", "file_scores") if name in tables]).get("all")
    has_scores = scores is not None and scores["score"].notna().any()
    if not has_scores and "curves" not in tables:
        raise InputError("No scorer was trained." if spec.training else _why_no_scores(spec))
    parts = [tables | _by_metric(spec, tables)]
    errors = tables.get("named_errors", pd.DataFrame(columns=["set", "row", "error", "share"]))
    if scores is None or "stories" not in tables:
        return joined(parts)
    for name, rows in tables["stories"].groupby("set", sort=False):
        stories, own = rows.set_index("row"), scores[scores["set"] == name]
        metrics = sorted(own["metric"].unique(), key=lambda metric: (not metric.startswith(UNION), ":" in metric))
        wide = own.pivot(index="row", columns="metric", values="score")[metrics]
        parts.append({"generators": ranked_generators(name, stories, wide, spec.seed)})
        parts.append(agreement(name, stories, wide, errors[errors["set"] == name], spec.seed))
    return joined(parts)


def _why_no_scores(spec: StoriesSpec) -> str:
    if not any(story.is_whole for ref in spec.stories for story in ref.load()):
        return "No story could be scored: each needs a context, or first sentence, and a sentence after it."
    return "No story could be scored. Name a scorer, perplexity or distinct: the others need a column `reference`."


def save_scorer(tables: Tables, folder: str | Path) -> Path:
    """Copy the scorer that a run trained to a folder, from which it can be shared and loaded."""
    if "models" not in tables or UNION not in set(tables["models"]["metric"]):
        raise InputError("This run trained no scorer. Its warnings say why.")
    remember_scorer(saved := copy_model(tables["models"].set_index("metric")["model"][UNION], folder))
    return saved


ANALYSIS = Analysis(
    spec=StoriesSpec,
    stages=(_first_cells, _blend_cells, _scoring_cells),
    combine=_combine,
    later_seconds=_later_seconds,
    fields_with_data=frozenset({"typed"}),
    tables_with_data=frozenset({"stories", "file_scores", "named_errors", "sentences", "spoiled"}),
    shows_partial=True,
    save=save_scorer,
)
