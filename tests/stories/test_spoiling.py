from collections import Counter
from functools import cache
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from core.errors import InputError
from core.stories import edits
from core.stories.antonyms import built_in_antonyms, read_antonyms
from core.stories.corpus import passage_of
from core.stories.edits import StoryPool
from core.stories.grammar import negation_flipped, prepared
from core.stories.reader import read_stories
from core.stories.spoiling import TECHNIQUES, spoil
from core.stories.store import starter_file
from core.stories.text import cased_words, detokenise, for_encoder

recipes = st.sampled_from(["hard", "published"])
allowed = st.sets(st.sampled_from(TECHNIQUES), min_size=1)
seeds = st.integers(0, 10**6)
odd_sentences = st.lists(st.sampled_from([*"ab .!'\"é中", " not ", " went ", "[MALE]", "n't"]), min_size=1).map("".join)


@cache
def pool():
    stories = read_stories(starter_file("starter_corpus"))[0]
    return StoryPool([passage_of(story, placeholders=True) for story in stories], built_in_antonyms())


def reading(passage):
    return "".join("".join(map(for_encoder, passage)).lower().split())


@given(recipes, allowed, seeds)
def test_a_copy_keeps_the_context_and_differs_in_more_than_case_and_spacing(negatives, techniques, seed):
    for passage in pool().passages[seed % 4 :: 4]:
        copy = spoil(passage, pool(), Random(seed), negatives, techniques)
        if copy is None:  # a short story may have no verb that the lexicon knows
            assert techniques == {"negation"}
            continue
        assert copy.passage[0] == passage[0] and len(copy.passage) == len(passage)
        assert reading(copy.passage) != reading(passage)
        assert set(copy.techniques) <= techniques and len(set(copy.techniques)) == len(copy.techniques)


@given(recipes, seeds)
def test_a_copy_is_written_as_any_story_is(negatives, seed):
    """Were it read from a file as a human story, the encoder would get the very same text."""
    for passage in pool().passages[seed % 4 :: 4]:
        copy = spoil(passage, pool(), Random(seed), negatives).passage
        texts = [for_encoder(words) for words in copy]
        again = prepared([f"  {text.upper()} ".replace(" ", "  ") for text in texts], placeholders=False)
        assert [for_encoder(words).lower() for words in again] == [text.lower() for text in texts]
        assert all(text[0].isupper() and "  " not in text and " ." not in text for text in texts)


@given(st.lists(odd_sentences, min_size=2, max_size=4), recipes, seeds)
def test_odd_stories_are_spoiled_or_left(sentences, negatives, seed):
    passage = tuple(words for words in prepared(["It began.", "So.", *sentences], placeholders=True) if words)
    copy = spoil(passage, pool(), Random(seed), negatives)
    assert copy is None or (copy.passage[0] == passage[0] and copy.passage != passage)


def test_the_published_recipe_has_the_papers_chances():
    rng = Random(0)
    used = [spoil(each, pool(), rng, "published").techniques for each in pool().passages * 50]
    sizes, first = Counter(map(len, used)), Counter(each[0] for each in used)
    assert [sizes[size] / len(used) for size in (1, 2, 3, 4)] == pytest.approx([0.5, 0.2, 0.2, 0.1], abs=0.035)
    assert [first[each] / len(used) for each in TECHNIQUES] == pytest.approx([0.1, 0.3, 0.4, 0.2], abs=0.035)


@pytest.mark.parametrize(
    ("plain", "denied", "contracted"),
    [
        ("she went home.", "she did not go home.", "she didn't go home."),
        ("he likes tea.", "he does not like tea.", "he doesn't like tea."),
        ("they were late.", "they were not late.", "they weren't late."),
        ("we can swim.", "we can not swim.", "we can't swim."),
        ("it will rain.", "it will not rain.", "it won't rain."),
        ("she had eaten.", "she had not eaten.", "she hadn't eaten."),
        ("she had a dog.", "she did not have a dog.", "she didn't have a dog."),
    ],
)
def test_negation_mends_the_verb_both_ways(plain, denied, contracted):
    for negated, contract in (denied, False), (contracted, True):
        assert detokenise(negation_flipped(cased_words(plain), contract=contract)) == negated
        assert detokenise(negation_flipped(cased_words(negated), contract=contract)) == plain


def test_an_antonym_takes_the_form_of_its_word(tmp_path):
    lines = ["win|||/r/Antonym|||lose", "win|||/r/Synonym|||beat", "x|||/r/Antonym|||"]
    (tmp_path / "net.txt").write_text("\n".join([*lines, "/a/[..]\t/r/Antonym\t/c/en/hot/a\t/c/en/cold\t{}"]))
    antonyms = read_antonyms(tmp_path / "net.txt")
    assert antonyms == {"win": ["lose"], "hot": ["cold"]}
    passage = (("it", "began", "."), ("she", "won", "."))
    assert edits.swap_keywords(passage, StoryPool([passage], antonyms), Random(0))[1] == ("she", "lost", ".")
    (tmp_path / "net.txt").write_text("hot cold")
    with pytest.raises(InputError, match="holds no antonyms"):
        read_antonyms(tmp_path / "net.txt")


def test_names_become_placeholders_whatever_their_case():
    raw, tokenised = ["Bill paid the bill.", "Susan didn't mind."], ["[MALE] paid the bill .", "susan did n't mind ."]
    expected = [("[MALE]", "paid", "the", "bill", "."), ("[FEMALE]", "did", "n't", "mind", ".")]
    assert prepared(raw, placeholders=True) == prepared(tokenised, placeholders=True) == expected
    assert prepared(raw, placeholders=False)[1][0] == "susan"
