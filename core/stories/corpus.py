"""From the files of a training to passages: those to learn from, and those held out to choose the checkpoint."""

from functools import lru_cache
from random import Random
from typing import NamedTuple

from core.encoders import files
from core.encoders.description import describe
from core.errors import InputError
from core.stories.antonyms import built_in_antonyms
from core.stories.edits import StoryPool
from core.stories.grammar import prepared
from core.stories.options import Training
from core.stories.store import AntonymsRef, StoriesRef
from core.stories.story import Story
from core.stories.text import Passage
from core.stories.windows import Tokens
from core.tasks.reading import counted
from core.warnings import warn

FEWEST_STORIES = 20
_HELD_OUT_SHARE = 0.1
_MOST_HELD_OUT = 200


class Corpus(NamedTuple):
    pool: StoryPool
    held_out: list[Passage]


def passage_of(story: Story, *, placeholders: bool) -> Passage:
    return tuple(words for words in prepared([story.context, *story.sentences], placeholders=placeholders) if words)


def opening_of(story: Story) -> str:
    return "".join(filter(str.isalnum, story.context.lower()))


def usable_stories(corpora: tuple[StoriesRef, ...]) -> list[Story]:
    usable = []
    for ref in corpora:
        stories = ref.load()
        usable += [story for story in stories if story.is_whole and not story.held_back]
        if flagged := sum(story.held_back for story in stories):
            warn(f"{ref.name}: {counted(flagged, 'story', 'stories')} tied to rated ones, left out of training.")
        if any(story.rating is not None and not story.held_back for story in stories):
            warn(f"{ref.name} has ratings and is trained on, so do not judge the scorer by those ratings.")
        if short := sum(not story.is_whole for story in stories):
            warn(f"{ref.name}: {counted(short, 'story', 'stories')} of under two sentences, left out of training.")
    return usable


def position_limit(source: str, revision: str | None) -> int | None:
    return describe(files.locate(source, revision)[0], source).position_limit


def window_of(training: Training, *, scoring: bool = False) -> int:
    wanted = (scoring and training.scoring_window) or training.window
    return min(wanted, position_limit(training.encoder.source, training.encoder.revision) or wanted)


def held_out_size(passages: float) -> float:
    return min(_MOST_HELD_OUT, _HELD_OUT_SHARE * passages)


def corpus_of(training: Training) -> Corpus:
    stories = usable_stories(training.corpora)
    if (count := min(len({story.context for story in stories}), training.max_stories or len(stories))) < FEWEST_STORIES:
        raise InputError(
            f"There are {count} usable stories with different openings, and training needs {FEWEST_STORIES}; "
            "a good scorer needs thousands. Add stories of two sentences or more."
        )
    encoder = (training.encoder.source, training.encoder.revision, window_of(training))
    return _corpus(
        training.corpora, encoder, training.placeholders, training.antonyms, training.max_stories, training.seed
    )


@lru_cache(maxsize=1)
def _corpus(
    corpora: tuple[StoriesRef, ...],
    encoder: tuple[str, str | None, int],
    placeholders: bool,
    antonyms: AntonymsRef | None,
    most: int | None,
    seed: int,
) -> Corpus:
    from core.encoders.loading import load_tokenizer

    tokens = Tokens(load_tokenizer(*encoder[:2]), encoder[2])
    stories = [story for ref in corpora for story in ref.load() if story.is_whole and not story.held_back]
    Random(seed).shuffle(stories)
    # Stories with one opening stay together, so that no held-out story has a twin in training.
    groups: dict[str, list[Passage]] = {}
    for story in stories[:most]:
        windows = tokens.windows(passage_of(story, placeholders=placeholders))
        groups.setdefault(opening_of(story), []).extend(window.passage for window in windows if len(window.passage) > 1)
    wanted = held_out_size(sum(map(len, groups.values())))
    held_out: list[Passage] = []
    learned: list[Passage] = []
    for group in sorted(groups.values(), key=lambda group: len(group) > wanted):
        (held_out if len(held_out) < wanted else learned).extend(group)
    if not learned:
        raise InputError("Nearly all of these stories have the same opening. Add stories that start in other ways.")
    return Corpus(StoryPool(learned, antonyms.load() if antonyms else built_in_antonyms()), held_out)
