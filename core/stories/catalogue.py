"""Standard corpora of human stories by name: from ENCODERSCOPE_DATA where it has them, else from the Hub."""

import re
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import NamedTuple

from core.storage import workspace
from core.stories.story import Story

# A default training reads about 4,000 stories, and more than this would only slow its start.
_MOST_STORIES = 20_000
# UNION's rated stories for WritingPrompts are openings of about this length.
_OPENING_WORDS = 200


def _by_line(path: Path) -> list[tuple[str, str]]:
    """Read a file with a story on each line and no prompts."""
    return [("", line) for line in path.read_text(encoding="utf-8").splitlines()]


def _with_prompts(path: Path) -> list[tuple[str, str]]:
    """Read WritingPrompts' prompts, and the start of each story."""
    import pandas as pd

    table = pd.read_parquet(path)[["prompt", "story"]].dropna()
    # A prompt has the forum's tag, such as [ WP ].
    prompts = table["prompt"].str.replace(r"\[ ?\w\w ?\]", "", regex=True)
    return list(zip(prompts, table["story"].str.replace("<newline>", " ").str[: 12 * _OPENING_WORDS], strict=True))


class StoryCorpus(NamedTuple):
    """A standard corpus: its credit, where its file is, and how that is read."""

    title: str
    summary: str
    credit: str
    licence: str
    hub_file: tuple[str, str, str]
    """The data set, the path and the revision."""
    read: Callable[[Path], list[tuple[str, str]]]
    """Returns each story's prompt, which may be empty, and its text."""
    local_files: str
    """The pattern of its files under ENCODERSCOPE_DATA."""


CORPORA = {
    "rocstories": StoryCorpus(
        "ROCStories",
        "Everyday stories of five sentences.",
        "Mostafazadeh et al. 2016, written by crowd workers",
        "None stated; the authors hand the stories out on request",
        ("mintujupally/ROCStories", "train.txt", "main"),
        _by_line,
        "stories/roc_human*",
    ),
    "writingprompts": StoryCorpus(
        "WritingPrompts",
        "The openings of longer fiction, each with its prompt.",
        "Fan et al. 2018, written by users of Reddit",
        "None stated for the posts",
        (
            "euclaise/writingprompts",
            "data/validation-00000-of-00001-137b93e1e979d138.parquet",
            "35f0aa359452ba8147b34d925684fccee26679cc",
        ),
        _with_prompts,
        "stories/wp_human*",
    ),
}


def needs_download(name: str) -> bool:
    """Tell whether a standard corpus must come from the Hub, without using the network."""
    from huggingface_hub import try_to_load_from_cache

    from core.tasks.catalogue.fetch import local_files

    repo, path, revision = CORPORA[name].hub_file
    cached = try_to_load_from_cache(repo, path, workspace("downloads"), revision=revision, repo_type="dataset")
    return not (isinstance(cached, str) or local_files(CORPORA[name].local_files))


def fetch_stories(name: str) -> list[Story]:
    """Return the stories of a standard corpus. A download is cut to a fixed sample of their openings."""
    from core.stories.reader import read_stories
    from core.tasks.catalogue.download import changed_file, download
    from core.tasks.catalogue.entries import HubFile
    from core.tasks.catalogue.fetch import local_files

    corpus = CORPORA[name]
    if paths := local_files(corpus.local_files):
        return [story for path in paths for story in read_stories(path)[0]]
    path = download(HubFile(*corpus.hub_file))
    try:
        texts = corpus.read(path)
    except (KeyError, ValueError) as error:
        raise changed_file(path, f"it cannot be read ({error})") from error
    openings = (_opening(*each) for each in Random(0).sample(texts, min(len(texts), _MOST_STORIES)))
    if not (stories := [story for story in openings if story.is_whole]):
        raise changed_file(path, "it holds no stories")
    return stories


def _opening(prompt: str, text: str) -> Story:
    """Make a story of the whole sentences that start within the first 200 words of a text."""
    from core.stories.rows import story_from
    from core.stories.text import sentences_of

    sentences = sentences_of(text)
    before = accumulate((len(re.findall(r"\w+", each)) for each in sentences), initial=0)
    return story_from(
        tuple(each for each, words in zip(sentences, before, strict=False) if words < _OPENING_WORDS), prompt
    )
