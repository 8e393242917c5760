"""A generated table, written in any supported form, reads back as the same task."""

import bz2
import csv
import gzip
import io
import json
import lzma
import unicodedata
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from core.errors import InputError

WESTERN = ["film", "good", "café", "“so”", "it's", "3", "NA", "a,b", "x;y", "p|q", '"', '"so"', "#1", "\\", "{", "[1]"]
WORLD = [*WESTERN, "фильм", "电影很好", "فيلم", "👩‍🎨", "a\u2028b", "a\x85b"]
BREAKS = ["one\ntwo", "a\tb", "one\n\ntwo"]
CLASSES = [["0", "1"], ["neg", "pos"], ["-1", "1"], ["1", "2", "3", "4", "5"], ["none", "hate", "Café talk"]]


@st.composite
def tables(draw, words=WORLD + BREAKS, pairs=True, scores=True, classes=CLASSES):
    random, count = draw(st.randoms(use_true_random=True)), draw(st.integers(12, 30))
    words = ["plain", *draw(st.lists(st.sampled_from(words), min_size=1, max_size=8))]

    def texts():
        made = [" ".join([*random.choices(words, k=3), f"w{n}", random.choice(words)]) for n in range(count)]
        made[random.randrange(1, count)] = random.choice(["NA", "null", "None", "nan", "42", "true"])
        return made

    table = pd.DataFrame({side: texts() for side in ["text", "text_b"][: 1 + (pairs and draw(st.booleans()))]})
    if scores and draw(st.integers(0, 3)) == 0:
        return table.assign(label=[random.randrange(-500, 500) / 100 + 1 / 1024 for _ in range(count)]).round(4)
    names = draw(st.sampled_from(classes))
    labels = [names[n % len(names)] for n in range(count)]
    return table.assign(label=sorted(labels) if draw(st.booleans()) else labels)


def assert_same(reading, table):
    assert reading.task.rows.drop(columns="split").to_dict("list") == table.to_dict("list")
    assert reading.dropped.empty


def written(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def zipped(files):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


FORMS = {
    "jsonl": lambda table: table.to_json(orient="records", lines=True),
    "json, indented": lambda table: table.to_json(orient="records", indent=2, force_ascii=False),
    "json, lists": lambda table: json.dumps(table.to_dict("list")),
    "json, wrapped": lambda table: json.dumps({"version": 2, "data": table.to_dict("records")}),
    **{
        f"json, {orient}": lambda table, orient=orient: table.to_json(orient=orient)
        for orient in ("records", "columns", "index", "split", "table")
    },
    "parquet": lambda table: written(table.to_parquet),
    "excel": lambda table: written(table.to_excel, startrow=2, startcol=1),
    "gzip": lambda table: gzip.compress(table.to_csv().encode()),
    "bzip2": lambda table: bz2.compress(table.to_csv().encode()),
    "xz": lambda table: lzma.compress(table.to_csv().encode()),
    "zip": lambda table: zipped({"set/rows.csv": table.to_csv(), "set/README": "About", "__MACOSX/._rows.csv": "x"}),
}


@pytest.mark.parametrize("form", FORMS)
@settings(max_examples=5)
@given(table=tables())
def test_every_form(read, form, table):
    assert_same(read(FORMS[form](table)), table)


@pytest.mark.slow
@settings(max_examples=100)
@given(st.data())
def test_delimited_files_as_people_save_them(read, data):
    def one_of(*choices):
        return data.draw(st.sampled_from(choices))

    encoding = one_of("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")
    table = data.draw(tables((WESTERN if encoding == "cp1252" else WORLD) + BREAKS))
    separator, case = one_of(",", ";", "\t", "|"), one_of(str.lower, str.upper, str.title)
    saved = table[data.draw(st.permutations(list(table)))].rename(columns=case)
    body = saved.to_csv(sep=separator, index=one_of(False, True), quoting=one_of(csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    title = one_of("", "My reviews\n\n", f"Export of 2024{separator * 2}\n", f"sep={separator}\n")
    text = title + body + one_of("", "\n\n", f"{separator * 2}\n")
    if encoding != "cp1252":
        text = unicodedata.normalize(one_of("NFC", "NFD"), text)
    assert_same(read(text.replace("\n", one_of("\n", "\r\n", "\r")).encode(encoding)), table)


@pytest.mark.slow
@settings(max_examples=60)
@given(table=tables(WORLD), has_header=st.booleans(), label_first=st.booleans())
def test_unquoted_tabs_keep_every_quotation_mark(read, tsv, table, has_header, label_first):
    # One mark that no CSV writer would leave, as in any real file of this kind.
    table.loc[0, "text"] = 'he said "no'
    saved = table[["label", *table.columns[:-1]]] if label_first else table
    assert_same(read(tsv(saved.to_numpy(), "\t".join(saved) if has_header else None)), table)


@pytest.mark.slow
@given(table=tables(), separator=st.sampled_from(",;\t|"))
def test_quoted_files_without_a_header_are_right_or_refused(read, table, separator):
    text = table.to_csv(sep=separator, index=False, header=False)
    try:
        reading = read(text)
    except InputError as error:
        assert "option" in str(error)
        reading = read(text, separator=separator, quoting="csv")
    assert_same(reading, table)


@given(
    table=tables(WORLD, pairs=False, scores=False, classes=CLASSES[:4]),
    line=st.sampled_from(["{label} {text}", "__label__{label} {text}", "{text}\t__label__{label}"]),
)
def test_labels_and_texts_on_plain_lines(read, table, line):
    assert_same(read("\n".join(line.format(**row) for row in table.to_dict("records"))), table)


@settings(max_examples=10)
@given(table=tables(pairs=False, scores=False), packed=st.booleans())
def test_a_folder_for_each_class(read, table, packed):
    table = table.sort_values("label", kind="stable")
    files = {f"{label}/{n:03}.txt": text for n, (text, label) in enumerate(table.to_numpy())}
    assert_same(read(zipped(files) if packed else files), table)


@settings(max_examples=15)
@given(table=tables(classes=CLASSES[:2]), form=st.sampled_from(["column", "files", "zip", "sheets", "json"]))
def test_given_splits_are_kept(read, table, form):
    table = table.assign(split=np.resize(["train", "validation", "test"], len(table)))
    table = pd.concat(parts := [table[table["split"] == split] for split in ("train", "validation", "test")])
    parts = {part["split"].iloc[0]: part.drop(columns="split") for part in parts}
    files = {f"set_{split}.csv": part.to_csv() for split, part in parts.items()}

    def workbook(buffer):
        with pd.ExcelWriter(buffer) as book:
            for split, part in parts.items():
                part.to_excel(book, sheet_name=split, index=False)

    forms = {
        "column": table.to_csv,
        "files": lambda: files,
        "zip": lambda: zipped(files),
        "sheets": lambda: written(workbook),
        "json": lambda: json.dumps({"name": "x", **{split: part.to_dict("records") for split, part in parts.items()}}),
    }
    reading = read(forms[form]())
    assert_same(reading, table.drop(columns="split"))
    assert list(reading.task.rows["split"]) == list(table["split"].replace("validation", "dev"))


@given(
    st.binary(max_size=60), st.sampled_from([b"", b"text,label\n", b'[{"a', b"PK\x03\x04", b"\x1f\x8b", b"PAR1\x15"])
)
def test_rubbish_is_refused_with_a_message(read, tail, start):
    with pytest.raises(InputError):
        read(start + tail)


@pytest.mark.parametrize("seed", range(20))
def test_quotation_marks_beside_backslashes_are_read_as_csv(read, seed):
    words = np.random.default_rng(seed).choice(["plain", '"', "\\"], (2, 13, 4))
    text, text_b = ([" ".join([*row[:3], f"w{n}", row[3]]) for n, row in enumerate(side)] for side in words)
    table = pd.DataFrame({"text": text, "label": np.arange(13) / 8, "text_b": text_b})
    assert_same(read(table.to_csv(index=False)), table)
