"""Tables that a simple reader gets wrong."""

import io
import json

import pandas as pd
import pytest

from core.errors import InputError
from core.tasks import ReadOptions


def test_a_stray_quotation_mark_swallows_no_rows(read, rows, tsv, content):
    rows[3], rows[9] = ('"It opens here', "pos"), ('and closes here"', "pos")
    assert content(read(tsv(rows))) == rows


def test_an_unclear_quotation_mark_is_the_users_choice(read, rows, tsv, content):
    rows[3], rows[5] = ('"It opens here', "pos"), ('and closes here"', "pos")
    text = tsv(rows).replace("\t", ",")
    with pytest.raises(InputError, match=r"Line 5 .* quoting"):
        read(text)
    assert content(read(text, quoting="none")) == rows
    assert len(read(text, quoting="csv").task.rows) == 38


def test_a_text_that_is_a_quotation_keeps_its_marks_among_tabs(read, rows, tsv, content, kinds):
    rows[3] = ('"A triumph"', "pos")
    assert content(reading := read(tsv(rows))) == rows
    assert "quoting" in kinds(reading)


def test_backslash_quoting(read, rows, content):
    rows[2] = ('He said "no", twice', "neg")
    assert content(read("\n".join(f"{json.dumps(text)},{label}" for text, label in rows))) == rows


@pytest.mark.parametrize("everywhere", [False, True])
def test_single_quotes_are_quotes(read, rows, content, everywhere):
    rows[2], rows[7] = ("It's long; I slept", "neg"), ('"Fun" it was', "pos")

    def cell(text):
        return "'{}'".format(text.replace("'", "''")) if everywhere or ";" in text else text

    assert content(read("\n".join(";".join(map(cell, row)) for row in [("text", "label"), *rows]))) == rows


def test_apostrophes_are_no_quotes(read, rows, tsv, content):
    rows[1], rows[4], rows[8] = ("'Tis fine", "pos"), ("'Alien'", "neg"), ("It is the boys'", "neg")
    assert content(read(tsv(rows))) == content(read(tsv(rows).replace("\t", ","))) == rows


def test_a_lone_carriage_return_stays_inside_its_text(read, rows, tsv, content):
    rows[5] = ("It began well.\rIt ended better.", "pos")
    reading = read(tsv(rows))
    assert content(reading) == [(text.replace("\r", "\n"), label) for text, label in rows]
    assert reading.dropped.empty


@pytest.mark.parametrize("separator", ",\t")
def test_what_comes_after_the_sniffed_start_counts(read, rows, content, separator):
    rows = [(f"{text} Take {n}.", label) for n in range(40) for text, label in rows]
    rows[-3] = (f'One "more"{separator} on\ntwo lines', "pos")
    text = pd.DataFrame(rows, columns=["text", "label"]).to_csv(sep=separator, index=False)
    reading = read(text + separator.join(["too", "many", "cells", *"abcdefgh"]))
    assert content(reading) == rows
    assert list(reading.dropped["line"]) == [len(rows) + 3]


def test_an_open_quotation_mark_is_refused_with_its_line(read, rows, tsv):
    rows[3], rows[9] = ('"Good, and long"', "pos"), ('"Never closed', "pos")
    with pytest.raises(InputError, match=r"Line 11 .* not closed"):
        read(tsv(rows).replace("\t", ","))


@pytest.mark.parametrize("separator", ["§", "^", "]", ":"])
def test_any_character_may_separate(read, rows, content, separator):
    rows[3] = (f"With {separator} inside", "pos")
    text = "\n".join(["skip me", *(f'"{text}"{separator}{label}' for text, label in rows)])
    assert content(read(text, separator=separator, skip_lines=1)) == rows


def test_utf8_full_of_symbols_is_still_utf8(read, rows, tsv, content):
    rows = [(f"\x1b[31m{n}\x1b[0m é¤§±×÷¶•\x85\x97.", label) for n, (_, label) in enumerate(rows)]
    rows = [(f"{text} and some plain words to end on", label) for text, label in rows]
    assert content(read(tsv(rows))) == rows


def test_dropped_rows_have_their_line_numbers(read, rows, kinds):
    lines = ["My title", "", "text,label", '"two', 'lines",pos', ",pos", "no label,", "too,many,cells", "Text,LABEL"]
    reading = read("\n".join(lines + [",".join(row) for row in rows]))
    assert dict(zip(reading.dropped["line"], reading.dropped["reason"], strict=True)) == {
        6: "no text",
        7: "no usable label",
        8: "more cells than the table has columns",
        9: "the header repeated",
    }
    assert len(reading.task.rows) == 41
    assert "rows_dropped" in kinds(reading)


@pytest.mark.parametrize(
    "top",
    ["Satz\tUrteil", "Exported:\t2024-01-01\nSatz\tUrteil", "0\t1", "# a remark\ntext\tlabel", "text\tlabel\n---\t---"],
)
def test_headers_and_titles_are_no_rows(read, rows, tsv, content, top):
    assert content(read(tsv(rows, top))) == rows


def test_a_doubtful_first_row_is_the_users_choice(read, rows, tsv, content):
    text = tsv(rows, "What did you think of this film?\tVerdict")
    with pytest.raises(InputError, match="header or data"):
        read(text)
    assert content(read(text, header=True)) == rows
    assert len(read(text, header=False).task.rows) == len(rows) + 1


def test_a_title_over_labelled_lines_is_no_class(read, rows, content):
    reading = read("\n".join(["My film data", *(f"{label} {text}" for text, label in rows)]))
    assert content(reading) == rows
    assert list(reading.dropped["line"]) == [1]


def test_two_level_labels_in_latin_1(read, kinds):
    text = "\n".join(f"{('LOC:city', 'LOC:other', 'HUM:ind')[n % 3]} Où est number {n} ?" for n in range(30))
    reading = read(text.encode("latin-1"))
    assert reading.task.classes == ["HUM", "LOC"]
    assert reading.task.rows["text"][0] == "Où est number 0 ?"
    assert "encoding" in kinds(reading)
    assert read(text, label="fine_label").task.classes == ["HUM:ind", "LOC:city", "LOC:other"]


def test_fasttext_labels_before_pairs(read, rows, content):
    reading = read("\n".join(f"__label__{label}\t{text}\tOr {text}" for text, label in rows))
    assert content(reading) == [(text, f"Or {text}", label) for text, label in rows]


def test_another_code_page_is_not_guessed(read, tsv, content):
    rows = [(f"это хороший фильм {n}", str(n % 2)) for n in range(20)]
    with pytest.raises(InputError, match=r"Line 2 .* encoding"):
        read(tsv(rows).encode("cp1251"))
    assert content(read(tsv(rows).encode("cp1251"), encoding="cp1251")) == rows


def test_a_partition_column_without_a_header(read, rows, tsv):
    task = read(tsv([(("tr", "va", "te")[n % 3], label, text) for n, (text, label) in enumerate(rows)], None)).task
    assert list(task.rows["split"][:4]) == ["train", "dev", "test", "train"]
    assert task.classes == ["neg", "pos"]


def test_columns_by_name_or_number(read, rows, tsv, content):
    text = tsv([(text, n % 3, label) for n, (text, label) in enumerate(rows)], "Body\tAuthor\tMood")
    with pytest.raises(InputError, match="could be any of the columns 'Author', 'Mood'"):
        read(text)
    assert content(read(text, label="mood")) == content(read(text, text=0, label=2)) == rows
    with pytest.raises(InputError, match=r"no column 'nope'.*'Body', 'Author', 'Mood'"):
        read(text, label="nope")


def test_a_text_that_may_be_cut_at_a_comma_is_refused(read, rows, content):
    lines = [f"{label},{text}," for text, label in rows]
    lines[4] += " and its end"
    text = "\n".join(["label,text,", *lines])
    with pytest.raises(InputError, match=r"right of the text.*lines 6"):
        read(text)
    assert content(read(text, text="text")) == rows


def test_rows_swallowed_by_a_stray_quotation_mark_are_refused(read, rows):
    lines = [",".join(row) for row in rows]
    lines[0], lines[3], lines[5] = '"Good, and ""long""",pos', '"It opens here,pos', 'and closes here",pos'
    text = "\n".join(["text,label", *lines])
    with pytest.raises(InputError, match=r"Line 5 .* other rows"):
        read(text)
    assert len(read(text, quoting="csv").task.rows) == 38


@pytest.mark.parametrize("form", ["to_parquet", "to_json"])
def test_lists_of_tokens_are_not_read_as_texts(read, rows, form):
    buffer = io.BytesIO()
    getattr(pd.DataFrame([(text.split(), label) for text, label in rows], columns=["text", "label"]), form)(buffer)
    with pytest.raises(InputError, match="holds lists"):
        read(buffer.getvalue())


def test_json_lines_report_broken_lines_and_missing_labels(read, rows):
    lines = [json.dumps({"sentence1": text, "sentence2": text[::-1], "gold_label": label}) for text, label in rows]
    lines[2], lines[6] = lines[2][:-5], lines[6].replace("neg", "-")
    reading = read("\n".join(lines))
    assert (list(reading.dropped["line"]), reading.task.classes, reading.task.kind) == ([3, 7], ["neg", "pos"], "pair")


def test_half_a_character_in_json_becomes_a_question_mark(read, rows, content):
    reading = read(json.dumps([{"text": f"{text}\ud83d", "label": label, "\ud83d": 1} for text, label in rows]))
    assert content(reading) == [(f"{text}?", label) for text, label in rows]


@pytest.mark.parametrize("indent", [None, 3])
def test_a_json_list_is_read_whole_or_refused(read, rows, content, indent):
    text = json.dumps([{"text": text, "label": label} for text, label in rows], indent=indent)
    assert content(read(text)) == rows
    for damaged in (text[:-1], text[: len(text) // 2], text + text, text.replace("},", "}", 1)):
        with pytest.raises(InputError, match="not valid JSON"):
            read(damaged)


def test_a_workbook_of_several_tables_asks_for_the_sheet(read, rows, content):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as book:
        for sheet, part in {"Old": rows[:20], "New": rows[20:]}.items():
            pd.DataFrame(part, columns=["text", "label"]).to_excel(book, sheet_name=sheet, index=False)
    with pytest.raises(InputError, match="several sheets: 'Old', 'New'"):
        read(buffer.getvalue())
    assert content(read(buffer.getvalue(), sheet="new")) == rows[20:]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("", "is empty"),
        ("[]", "is empty|only one column"),
        ("text,label\n", "is empty"),
        ("text,label\nGood film,pos\nFine film,pos\n", "only one class"),
        ("Good film.\nFine film.\nDull film.\n", "only one column"),
        ("label,text\n" + "pos,good, fun, short\nneg,dull\n" * 9, "quotation marks"),
        ("text,label\na b,pos\nc d,neg\nlabel,text\npos,e f\n", "Line 4 .* another order"),
        ("text,label,split\na b,pos,train\nc d,neg,later\n", "Line 3 .* 'later'"),
        ("text,label,split\na b,pos,\nc d,neg,\ne f,neg,test\n", "nothing in the column 'split'"),
        ("".join(f"{n} A numbered sentence.\n" for n in range(15)), "label of its own"),
        ("<!DOCTYPE html><p>Not found", "web page"),
        (b"\x80\x04\x95", "pickle"),
        (b"\xd0\xcf\x11\xe0", "old Excel"),
    ],
)
def test_refusals_name_the_cause(read, data, message):
    with pytest.raises(InputError, match=message):
        read(data)


def test_a_bad_option_is_an_input_error():
    with pytest.raises(InputError, match="bins cannot be 1"):
        ReadOptions(bins=1)
