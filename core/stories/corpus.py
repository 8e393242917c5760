"""From the stories of a training to passages: those to learn from, and those held out for validation and testing."""

from functools import lru_cache
from random import Random
from typing import NamedTuple

from core.encoders import files
from core.encoders.description import describe
from core.errors import InputError
from core.stories.antonyms import built_in_antonyms
from core.stories.edits import StoryPool
from core.stories.grammar import prepared
from core.stories.options import ScorerTraining
from core.stories.store import AntonymsRef, StoriesRef
from core.stories.story import Story
from core.stories.text import Passage
from core.stories.windows import StoryTokenizer
from core.tasks.reading import counted
from core.warnings import warn

FEWEST_STORIES = 20
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 200


class Corpus(NamedTuple):
    """A training's stories, split by their contexts."""

    pool: StoryPool
    """The passages to learn from."""
    validation: list[Passage]
    """The passages that choose the checkpoint."""
    test: list[Passage]
    """The passages on which the scorer's AUC is reported."""
    stories: list[Story]
    """All the stories that these passages come from."""


def passage_of(story: Story, *, placeholders: bool) -> Passage:
    """Return a story as a scorer gets it: its context and sentences as lower-case words."""
    return tuple(words for words in prepared([story.context, *story.sentences], placeholders=placeholders) if words)


def context_key(story: Story) -> str:
    """Return the letters and digits of a story's context, in lower case."""
    return "".join(filter(str.isalnum, story.context.lower()))


def usable_stories(corpora: tuple[StoriesRef, ...], left_out: tuple[int, ...] = ()) -> list[Story]:
    """Return the stories that may be trained on. `left_out` has positions in the corpora, taken one after another."""
    skipped = set(left_out)
    stories = (story for ref in corpora for story in ref.load())
    return [
        story for place, story in enumerate(stories) if story.is_whole and not story.held_back and place not in skipped
    ]


def require_enough_stories(training: ScorerTraining, left_out: tuple[int, ...]) -> None:
    """Refuse a corpus that is too small to train on, once the stories in `left_out` are removed."""
    contexts = len({story.context for story in usable_stories(training.corpora, left_out)})
    count = min(contexts, training.max_stories or contexts)
    if count >= FEWEST_STORIES:
        return
    cause = f"There are {count} usable stories with different contexts, and training needs {FEWEST_STORIES}"
    if left_out:
        raise InputError(
            f"{cause}. The corpus loses {counted(len(left_out), 'story', 'stories')} for sharing a context or text "
            "with the stories to score. Train on other stories than those."
        )
    raise InputError(f"{cause}; a good scorer needs thousands. Add stories of two sentences or more.")


def note_unused_stories(corpora: tuple[StoriesRef, ...], left_out: tuple[int, ...]) -> None:
    """Say how many stories of the corpora are not trained on, and why."""
    if left_out:
        warn(
            f"Left out of training for sharing a context or text with the scored stories or their references: "
            f"{counted(len(left_out), 'story', 'stories')}.",
            "scored_stories_left_out",
            caution=False,
        )
    for ref in corpora:
        stories = ref.load()
        counts = {
            ("flagged_stories", "tied to rated ones"): sum(story.held_back for story in stories),
            ("short_stories", "of under two sentences"): sum(not story.is_whole for story in stories),
        }
        for (kind, cause), count in counts.items():
            if count:
                message = f"{ref.name}: {counted(count, 'story', 'stories')} {cause}, left out of training."
                warn(message, kind, caution=False)


def position_limit(source: str, revision: str | None) -> int | None:
    """Return the most tokens that a model can read at once, or None if it has no limit."""
    return describe(files.locate(source, revision)[0], source).position_limit


def window_of(training: ScorerTraining, *, scoring: bool = False) -> int:
    """Return the number of tokens that are read at once in training, or else in scoring."""
    wanted = training.scoring_window if scoring and training.scoring_window else training.window
    return min(wanted, position_limit(training.encoder.source, training.encoder.revision) or wanted)


def held_out_size(passages: float) -> float:
    """Return how many of a corpus's passages are held out, for validation and testing together."""
    return min(_MOST_HELD_OUT, _HELD_OUT_SHARE * passages)


def corpus_of(training: ScorerTraining, left_out: tuple[int, ...] = ()) -> Corpus:
    """Cut a training's stories into passages and split them. `left_out` is as for `usable_stories`."""
    require_enough_stories(training, left_out)
    encoder = (training.encoder.source, training.encoder.revision, window_of(training))
    return _split_corpus(
        training.corpora,
        left_out,
        encoder,
        training.placeholders,
        training.antonyms,
        training.max_stories,
        training.seed,
    )


@lru_cache(maxsize=1)
def _split_corpus(
    corpora: tuple[StoriesRef, ...],
    left_out: tuple[int, ...],
    encoder: tuple[str, str | None, int],
    placeholders: bool,
    antonyms: AntonymsRef | None,
    max_stories: int | None,
    seed: int,
) -> Corpus:
    """Build the corpus from only the options that decide it, so that a run's ablations share the result."""
    from core.encoders.loading import load_tokenizer

    source, revision, window = encoder
    tokens = StoryTokenizer(load_tokenizer(source, revision), window)
    stories = usable_stories(corpora, left_out)
    Random(seed).shuffle(stories)
    stories = stories[:max_stories]
    # Stories with one context stay together, so that no held-out story has a copy in training.
    groups: dict[str, list[Passage]] = {}
    for story in stories:
        windows = tokens.windows(passage_of(story, placeholders=placeholders))
        groups.setdefault(context_key(story), []).extend(each.passage for each in windows if len(each.passage) > 1)
    wanted = held_out_size(sum(map(len, groups.values())))
    validation: list[Passage] = []
    test: list[Passage] = []
    learned: list[Passage] = []
    for group in sorted(groups.values(), key=lambda group: len(group) > wanted):
        if len(validation) < wanted / 2:
            validation += group
        elif not test or len(validation) + len(test) < wanted:
            test += group
        else:
            learned += group
    if not learned:
        raise InputError("Nearly all of these stories have the same context. Add stories that start in other ways.")
    return Corpus(StoryPool(learned, antonyms.load() if antonyms else built_in_antonyms()), validation, test, stories)
