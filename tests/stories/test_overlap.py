from core.stories import open_stories
from core.stories.corpus import usable_stories
from core.stories.sets import Overlap, check_overlap
from core.warnings import collecting_warnings


def stories(folder, name, text):
    (folder / name).write_text(text, encoding="utf-8")
    return open_stories(folder / name)[0]


def test_a_shared_context_is_found_whatever_the_names(tmp_path):
    corpus = stories(tmp_path, "human.txt", "Ann lost a key. She wept.\nTom ran home. He slept.\n")
    scored = stories(tmp_path, "made.txt", "[MALE] lost a key . he sang .\n[MALE] ran away . he hid .\n")
    with collecting_warnings() as warnings:
        check_overlap(Overlap(stories=scored, corpora=(corpus,)))
    assert len(warnings) == 1 and "the context of 1 story" in warnings[0]


def test_flagged_stories_are_held_back_and_rated_ones_bring_a_warning(tmp_path):
    rows = "story,is_rated_reference,rating\nAnn fell. She wept.,1.0,1\nTom ran. He slept.,,0\n"
    with collecting_warnings() as warnings:
        usable = usable_stories((stories(tmp_path, "human.csv", rows),))
    assert [story.context for story in usable] == ["Tom ran."] and "has ratings" in warnings[-1]
