"""A scorer never trains on the stories that it scores."""

from dataclasses import replace

import pytest

from core.errors import InputError
from core.runs import run
from core.stories import ScorerTraining, StoriesSpec, open_stories
from core.stories.corpus import usable_stories
from core.stories.overlap import hashes_of, linked_groups, overlapping_stories
from core.stories.store import StoriesRef
from core.stories.story import Story
from core.stories.training import training_jobs

LONG = ("Ann walked along the river until it was dark.", "She didn't find the key, and so she slept in the old barn.")


def test_names_case_and_spacing_do_not_hide_a_story_but_another_word_does():
    story = Story("Ann lost a key.", LONG)
    text = "[MALE] walked along the river until it was dark . he did n't find the key , and so he slept in the old barn"
    assert hashes_of(Story("[MALE]  LOST a key", (text,))) == hashes_of(story)
    assert not hashes_of(replace(story, sentences=(text.replace("old", "new"),))).text & hashes_of(story).text


def test_a_trade_that_is_also_a_first_name_is_no_name_after_an_article():
    assert hashes_of(Story("The baker woke.")).context != hashes_of(Story("The miner woke.")).context


def test_the_corpus_loses_what_shares_a_context_a_text_or_a_reference():
    other = tuple(each.replace("river", "road") for each in LONG)
    scored = [Story("Ann lost a key.", LONG, reference=other), Story("It rained.", ("He was happy.",))]
    corpus = [
        Story("Tom lost a key.", ("He wept.",)),
        Story("Write about a key.", LONG),
        Story(other[0], other[1:]),
        Story("It snowed.", ("He was happy.",)),
    ]
    corpora = (StoriesRef.of(corpus[:1], "first"), StoriesRef.of(corpus[1:], "second"))
    left_out = overlapping_stories(corpora, (StoriesRef.of(scored, "scored"),))
    assert left_out == (0, 1, 2) and usable_stories(corpora, left_out) == corpus[3:]


@pytest.mark.slow
def test_a_run_trains_without_its_scored_stories_and_says_how_many(planted_files, models):
    corpus = open_stories(planted_files[0])[0]
    training = ScorerTraining(corpora=[corpus], encoder=models["bert"], steps=1)

    def spec(stories):
        return StoriesSpec(stories=[StoriesRef.of(stories, "mine")], training=training, baselines=(), explain=0)

    scored = corpus.load()[:8]
    result = run(spec(scored))
    assert not {each.context for each in scored} & {
        each.context for each in training_jobs(result.spec)["union"].corpus().stories
    }
    assert result.tables["trainings"]["left_out"].item() == 8 and result.tables["scores"]["score"].notna().all()
    assert "8 stories" in next(each for each in result.warnings if each.kind == "scored_stories_left_out")
    with pytest.raises(InputError, match="Train on other stories"):
        run(spec(corpus.load()))
    unrelated = training_jobs(spec([Story("It rained.", LONG)]))["union"]
    assert unrelated.key == training_jobs(StoriesSpec(training=training))["union"].key


def test_flagged_stories_are_held_back(tmp_path):
    (tmp_path / "human.csv").write_text("story,is_rated_reference\nAnn fell. She wept.,1.0\nTom ran. He slept.,\n")
    assert [story.context for story in usable_stories((open_stories(tmp_path / "human.csv")[0],))] == ["Tom ran."]


def test_groups_follow_chains_of_shared_hashes():
    first, second, alone, third, empty = linked_groups([{1}, {2}, {3}, {1, 2}, ()])
    assert first == second == third and len({first, alone, empty}) == 3
