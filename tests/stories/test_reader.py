import gzip
import json

import pandas as pd
import pytest

from core.errors import InputError
from core.stories import StoryColumns, open_stories
from core.stories.reader import read_stories, typed_story

FIRST, SECOND = ["Zoë woke up.", "She ate, slowly.", "She left."], ["Ben ran.", "He fell.", "He cried."]
A, B = " ".join(FIRST), " ".join(SECOND)
LAYOUTS = {
    "lines.txt": f"{A}\n\n{B}\n",
    "paragraphs.txt": "\n".join([*FIRST, "", *SECOND]),
    "cell.csv": f'id,story\n1,"{A}"\n2,{B}\n',
    "one_column.csv": f'story\n"{A}"\n{B}\n',
    "titled.csv": f"My stories\n\nid;Text\n1;{A}\n2;{B}\n",
    "roc.tsv": "\n".join(
        "\t".join(row)
        for row in (["storytitle", "sentence1", "sentence2", "sentence3"], ["Up", *FIRST], ["Down", *SECOND])
    ),
    "union.txt": f"0 ||| {A} ||| 1 0 1\n1 ||| {B} ||| 0 0 0\n",
    "mangled.txt": f"0 | | | {A} || 1 0 1\n1 |||| {B} | 0 0 0\n",
    "padded.txt": f"My stories||||||\n||||||\n0 ||| {A} ||| 1 0 1|\n1 ||| {B} ||| 0 0 0|Remarks\n",
    "semicolons.txt": f"My stories;;;;;;\n0 ;;; {A} ;;; 1 0 1\n1 ;;; {B} ;;; 0 0 0\n",
    "tabs.txt": f"0\t{A}\t1 0 1\n1\t{B}\t0 0 0\n",
    "commas.csv": f"0 ,,, {A} ,,, 1 0 1\n1 ,,, {B} ,,, 0 0 0\n",
    "quoted.txt": f'"0 "|""|""|" {A} "|""|""|" 1 0 1"\n"1 "|""|""|" {B} "|""|""|" 0 0 0"\n',
    "broken_line.csv": f'key,tale,marks\n0,"{FIRST[0]}\n{FIRST[1]} {FIRST[2]}",1 0 1\n1,{B},0 0 0\n',
    "reversed.txt": f"1 0 1 ||| {A} ||| 0\n0 0 0 ||| {B} ||| 1\n",
    "reversed_tabs.txt": f"1 0 1\t{A}\t0\n0 0 0\t{B}\t1\n",
    "no_ids.txt": f"{A} ||| 1 0 1\n{B} ||| 0 0 0\n",
    "no_stops.txt": "\n".join(each.rstrip(".") for each in [*FIRST, "", *SECOND]),
    "lists.jsonl": "\n".join(json.dumps({"context": each[0], "story": each[1:]}) for each in (FIRST, SECOND)),
    "repeated.jsonl": "\n".join(json.dumps({"prompt": each[0], "text": " ".join(each)}) for each in (FIRST, SECOND)),
}


@pytest.fixture
def read(tmp_path):
    def from_text(name, content, **columns):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_stories(tmp_path / name, StoryColumns(**columns))

    return from_text


@pytest.mark.parametrize("name", LAYOUTS)
def test_every_layout_gives_the_same_stories(read, name):
    text = LAYOUTS[name]
    saved = {
        name: text,
        f"{name}.gz": gzip.compress(text.encode()),
        f"w{name}": text.replace("\n", "\r\n").encode("utf-16"),
    }
    for file, content in saved.items():
        assert [[each.context, *each.sentences] for each in read(file, content)[0]] == [FIRST, SECOND]


@pytest.mark.parametrize("line", ['{0},"{1}",5,4,1,,,', '{0},"{1}",1,1999,,,', '{0},gpt2,"{1}",1 2 1'])
def test_a_table_without_a_header_is_not_taken_for_the_three_parts_of_union(read, line):
    stories, _ = read("a.csv", "\n".join(line.format(*each) for each in enumerate([A, B])))
    assert [([each.context, *each.sentences], each.rating) for each in stories] == [(FIRST, None), (SECOND, None)]


def test_lists_of_sentences_in_parquet(read):
    stories, _ = read("a.parquet", pd.DataFrame({"story": [FIRST, SECOND], "ratings": [[1, 2], [4]]}).to_parquet())
    assert [([each.context, *each.sentences], each.rating) for each in stories] == [(FIRST, 1.5), (SECOND, 4)]


def test_ratings_generators_and_other_metrics(read):
    stories, _ = read("a.csv", f"id;story;model;rater1;rater2;BLEURT\n7;{A};gpt;4;5;0,25\n8;{B};lstm;;n/a;-1,5\n")
    assert [(each.generator, each.rating, each.scores) for each in stories] == [
        ("gpt", 4.5, {"BLEURT": 0.25}),
        ("lstm", None, {"BLEURT": -1.5}),
    ]
    assert [each.rating for each in read("u.txt", LAYOUTS["union.txt"])[0]] == pytest.approx([2 / 3, 0])


def test_a_metric_that_is_no_plain_number_is_not_lost_silently(read):
    stories, warnings = read("a.csv", f"story,bleurt\n{B},(1.5)\n{B},0.5\n")
    assert not stories[1].scores and warnings[0].kind == "unreadable_scores" and "'(1.5)'" in warnings[0].cites


def test_a_broken_record_keeps_its_row_and_a_comment_has_none(read):
    record = json.dumps({"story": B})
    stories, _ = read("a.jsonl", "\n".join(["// made today", record, record[:-1], record, record]))
    assert [each.is_whole for each in stories] == [True, False, True, True]


def test_an_empty_or_short_story_keeps_its_row(read):
    stories, _ = read("a.csv", f"id,story\n1,\n2,Just one.\n3,{B}\n")
    assert [each.is_whole for each in stories] == [False, False, True]
    stories, _ = read("b.csv", f'story\n""\n{B}\n')
    assert [(each.row, each.is_whole) for each in stories] == [(0, False), (1, True)]
    stories, _ = read("c.txt", f"My stories\n0 ||| {A} ||| 1\nlost\n\n2 ||| {B} ||| 0\n3 ||| {B} It ended. ||| 0\n")
    assert [(each.row, each.is_whole) for each in stories] == [(0, True), (1, False), (2, True), (3, True)]


@pytest.mark.parametrize(
    ("context", "story", "continuation"),
    [
        ("Ben ran.", "Ben ran. He fell.", ["He fell."]),
        ("Ben didn't run. He sat.", "ben did n't run . he sat . he slept .", ["he slept ."]),
        ("Ben ran.", "Ben ran. Ben ran. He fell.", ["Ben ran.", "He fell."]),
        ("Once upon a time", "Once upon a time, Ben ran. He fell.", ["Ben ran.", "He fell."]),
        ("“Run, Ben!”", "“Run, Ben!” she cried. He fell.", ["she cried.", "He fell."]),
        ("Ben ran.", "Ben ran home. He fell.", ["Ben ran home.", "He fell."]),
        ("Cat", "Catch it. He fell.", ["Catch it.", "He fell."]),
    ],
)
def test_a_story_loses_the_prompt_that_it_opens_with_whatever_the_other_rows_do(read, context, story, continuation):
    others = [{"context": f"It was {day}.", "story": "He ran. He fell."} for day in ("Monday", "Friday")]
    stories, _ = read("a.jsonl", "\n".join(map(json.dumps, [{"context": context, "story": story}, *others])))
    assert [list(each.sentences) for each in stories] == [continuation, *[["He ran.", "He fell."]] * 2]


def test_bad_input_names_cause_and_cure(read):
    with pytest.raises(InputError, match=r"no column 'plot' for the story. Choose from 'id'"):
        read("a.csv", LAYOUTS["cell.csv"], story="plot")
    with pytest.raises(InputError, match=r"empty|no stories"):
        read("a.txt", " \n")
    with pytest.raises(InputError, match="two sentences or more"):
        typed_story("Only one.")
    with pytest.raises(InputError, match="There is no file"):
        open_stories("absent.csv")
    assert read("a.csv", f"story,rating\n{B},good\n{B},3\n")[1][0].kind == "unreadable_ratings"


def test_a_changed_file_is_not_taken_for_the_pinned_one(tmp_path, monkeypatch):
    (file := tmp_path / "a.txt").write_text(B)
    ref, _ = open_stories(file)
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "second"))
    assert ref.load()[0].context == "Ben ran."
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "third"))
    file.write_text("Another. Story.")
    with pytest.raises(InputError, match="Supply the same file"):
        ref.load()


def test_a_shared_dashboard_reads_no_path(tmp_path, monkeypatch):
    (tmp_path / "a.txt").write_text(B)
    monkeypatch.setenv("ENCODERSCOPE_SHARED", "1")
    with pytest.raises(InputError, match="is shared"):
        open_stories(tmp_path / "a.txt")
    assert len(open_stories("starter_stories")[0].load()) == 36
