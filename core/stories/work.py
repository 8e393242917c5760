"""The work that the cells of a stories run take, for the estimate of its time."""

from collections.abc import Iterable
from pathlib import Path

from core.costs import CHARACTERS_PER_TOKEN, Work, forward_pass, seconds_for
from core.encoders import files
from core.encoders.description import describe
from core.stories.corpus import held_out_size, usable_stories
from core.stories.scorer import ScorerSettings
from core.stories.spec import StoriesSpec
from core.stories.store import StoriesRef
from core.stories.story import Story
from core.stories.training import TrainingJob

_LOADING = Work(seconds=6)
# Layers and width, for a model whose files are not on this machine yet.
_BASE_SHAPE = (12, 768)
# A held-out passage and its copies are read in each evaluation, and again for each technique.
_PASSES_PER_HELD_OUT = 6
_BLEND_TOKENS = 20_000


def _tokens(stories: Iterable[Story]) -> float:
    return sum(len(story.context) + sum(map(len, story.sentences)) for story in stories) / CHARACTERS_PER_TOKEN


def _shape(source: str) -> tuple[int, int]:
    """Return a model's number of layers and its width."""
    if (folder := files.on_disk(source)) is None:
        return _BASE_SHAPE
    model = describe(folder, source)
    return model.layers, model.width


def training_work(job: TrainingJob) -> Work:
    """Count the work of preparing a corpus, training on it, and evaluating on its held-out passages."""
    training, stories = job.training, usable_stories(job.training.corpora, job.left_out)
    layers, width = _shape(training.encoder.source)
    sampled, story_tokens = min(len(stories), training.max_stories or len(stories)), _tokens(stories) / len(stories)
    passage_tokens = min(training.window, story_tokens)
    passages = sampled * story_tokens / passage_tokens
    one_pass = forward_pass(passage_tokens, layers, width)
    # The backward pass costs two forward passes, and skips the frozen layers.
    trained_share = max(0, 1 - training.layers_to_freeze(layers) / layers)
    limits = [Work(seconds=60 * training.minutes)] if training.minutes else []
    if steps := training.planned_steps(passages):
        limits.append(one_pass * (steps * training.batch_size * (1 + 2 * trained_share)))
    evaluating = one_pass * (_PASSES_PER_HELD_OUT * held_out_size(passages))
    return _LOADING + Work(steps=sampled / 2) + evaluating + min(limits, key=seconds_for)


def reading_work(ref: StoriesRef, source: str, passes: int = 1) -> Work:
    """Count the work of loading a model and reading a set of stories `passes` times."""
    return _LOADING + forward_pass(passes * _tokens(ref.load()), *_shape(source))


def blend_work() -> Work:
    """Count the work of fitting the second signal."""
    return _LOADING + forward_pass(_BLEND_TOKENS, *_BASE_SHAPE)


def explained_tokens(ref: StoriesRef, count: int, window: int) -> float:
    """Count the tokens read to explain `count` stories of a set: a window is read again for each of its sentences."""
    sizes = [(len(story.sentences), _tokens([story])) for story in ref.load() if story.is_whole]
    share = min(1, count / max(1, len(sizes)))
    return share * sum(sentences * min(window, tokens) + 2 * tokens for sentences, tokens in sizes)


def scoring_work(spec: StoriesSpec, ref: StoriesRef, *, variant_encoder: str = "") -> Work:
    """Count the work of scoring a set with the spec's main scorer, or with a variant on the named encoder."""
    if variant_encoder:
        return reading_work(ref, variant_encoder)
    if training := spec.training:
        source, window, blends = training.encoder.source, training.scoring_window or training.window, spec.second_signal
    elif spec.model and Path(spec.model.path).is_dir():
        settings = ScorerSettings.read(spec.model.folder())
        source, window, blends = spec.model.path, settings.window, settings.blend is not None
    else:
        return Work()
    work = reading_work(ref, source) + forward_pass(explained_tokens(ref, spec.explain, window), *_shape(source))
    return work + forward_pass(_tokens(ref.load()), *_BASE_SHAPE) if blends else work


def later_work(spec: StoriesSpec) -> Work:
    """Count the work that follows the trainings: fitting the second signal, and scoring."""
    encoders = ["", *(variant.training.encoder.source for variant in spec.variants)]
    work = Work.total(scoring_work(spec, ref, variant_encoder=each) for ref in spec.stories for each in encoders)
    return work + blend_work() if spec.second_signal else work
