"""Words in sentences from CoNLL columns, lists of tokens and offsets, and vectors that have layers."""

import numpy as np
import pandas as pd
import pytest

from core.encoders import encode_task, import_vectors, resolve_encoder
from core.errors import InputError
from core.tasks import ReadOptions, read_task
from core.tasks.formats.plain_texts import read_words
from core.tasks.in_memory import read_data

TOWNS = ["Oslo", "Lima", "Kyiv", "Bern", "Pune", "Riga", "Baku", "Doha"]
WORDS = [["#", "1", "is", town, ",", '"', "yes"] for town in TOWNS] + [["Go"]]
TAGS = [["O", "B-NUM", "O", "B-LOC", "O", "O", "O"]] * len(TOWNS) + [["O"]]
PARTS = [["SYM", "CD", "VBZ", "NNP", ",", "''", "UH"]] * len(TOWNS) + [["VB"]]


def words_of(rows):
    return [text[start:end] for text, start, end in rows[["text", "start", "end"]].itertuples(index=False)]


def flat(lists):
    return [each for sentence in lists for each in sentence]


def assert_is_read(task, tags=TAGS):
    assert words_of(task.rows) == flat(WORDS) and task.rows["label"].tolist() == flat(tags)
    assert (
        task.rows["text"].iloc[0] == '# 1 is Oslo , " yes' and task.rows.groupby("text")["split"].nunique().max() == 1
    )


@pytest.mark.parametrize(
    ("name", "top", "mark", "end"),
    [
        ("eng.txt", "-DOCSTART- -X- O\n\n", " ", "\n"),
        ("tags.conll", "# sent_id = 1\n", "\t", "\r\n"),
        ("tags.tsv", "Word\tPOS\tTag\n", "\t", "\n"),
        ("tags", "", "  ", "\n"),
        ("de.tsv", "#\thttp://example.org\t[2009]\n", "\t", "\n"),
        ("en.txt", "# id 7\tdomain=en\n", " ", "\n"),
    ],
)
def test_conll_columns(tmp_path, name, top, mark, end):
    blocks = [end.join(map(mark.join, zip(*each, strict=True))) for each in zip(WORDS, PARTS, TAGS, strict=True)]
    (path := tmp_path / name).write_bytes((top + (2 * end).join(blocks)).encode())
    assert_is_read(read_task(path).task)
    assert_is_read(read_task(path, ReadOptions(label="1")).task, PARTS)
    assert words_of(read_words(path, ReadOptions()).inputs) == flat(WORDS)


def test_lone_words_with_empty_rows_between_them_stay_a_table(tmp_path):
    lines = [f"word{row}\t{'ab'[row % 2]}\n" + "\n" * (row % 5 == 0) for row in range(40)]
    (tmp_path / "words.tsv").write_text("text\tlabel\n" + "".join(lines))
    assert read_task(tmp_path / "words.tsv").task.kind == "single"


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_lists_of_tokens_and_tags(tmp_path, form):
    frame = pd.DataFrame({"id": range(9), "tokens": WORDS, "pos_tags": PARTS, "ner_tags": TAGS})
    getattr(frame, f"to_{form}")(path := tmp_path / f"words.{form}")
    reading = read_task(path)
    assert_is_read(reading.task)
    assert reading.columns == ["pos_tags", "ner_tags"]
    assert_is_read(read_task(path, ReadOptions(label="pos_tags")).task, PARTS)
    frame[["tokens"]].to_json(path, orient="records", lines=True)
    assert words_of(read_words(path, ReadOptions()).inputs) == flat(WORDS)


def test_a_dataset_names_its_tags_however_long_the_sentence():
    from datasets import ClassLabel, Dataset, Features, List, Value

    features = Features({"tokens": List(Value("string")), "ner_tags": List(ClassLabel(names=["O", "X", "Y"]))})
    columns = {"tokens": [[town] * 60 for town in TOWNS], "ner_tags": [[0, 1, 2] * 20] * 8}
    assert read_data(Dataset.from_dict(columns, features)).task.rows["label"].tolist() == ["O", "X", "Y"] * 160


def spans(**changes):
    texts = [f"We flew to {town} on the first day." for town in TOWNS] * 2
    columns = {"start": [11] * 8 + [19] * 8, "end": [15] * 8 + [32] * 8, "label": ["place"] * 8 + ["time"] * 8}
    return pd.DataFrame({"sentence": texts, **columns, **changes})


def test_offsets_mark_the_span_that_is_labelled():
    assert words_of(read_data(spans()).task.rows) == [*TOWNS, *["the first day"] * 8]
    named = spans().rename(columns={"start": "a", "end": "b"})
    assert read_data(named, ReadOptions(span="a,b")).task.digest == read_data(spans()).task.digest
    assert read_data(spans(), ReadOptions(span="none")).task.kind == "single"
    assert read_data(spans(end=[99, *spans()["end"][1:]])).dropped["reason"].tolist() == [
        "a span that marks no characters"
    ]


def test_offsets_are_numbers_however_they_are_written():
    written = spans(start=["1.1E+01"] * 8 + ["19,0"] * 8)
    assert read_data(written).task.digest == read_data(spans()).task.digest
    assert len(read_data(spans(start=["\uff16", *spans()["start"][1:]])).dropped) == 1


def test_offsets_that_count_something_else_are_not_taken_for_characters(kinds):
    for ends in [4] * 8 + [9] * 8, [3] * 8 + [5] * 8:
        with pytest.raises(InputError, match="characters and not tokens"):
            read_data(spans(start=[3] * 8 + [5] * 8, end=ends))
    assert "spans_cut_words" in kinds(read_data(spans(start=[12, *spans()["start"][1:]])))
    assert read_data(spans(), ReadOptions(label="end")).task.classes == ["15", "32"]
    times = read_data(spans(start=range(1000, 1016), end=range(1001, 1017)))
    assert times.task.kind == "single" and "offsets_unused" in kinds(times)


def test_vectors_with_layers():
    vectors, labels = np.random.default_rng(0).normal(size=(30, 3, 2, 4)).astype("f"), ["a", "b"] * 15
    for given, options, layers, is_pair in [
        (vectors[:, :, 0], {}, 3, False),
        (vectors, {}, 3, True),
        (vectors[:, :2, 0], {"second_axis": "layers"}, 2, False),
    ]:
        task = read_data((given, labels), ReadOptions(**options)).task
        assert (task.layers, task.is_pair) == (layers, is_pair)
        assert np.array_equal(task.vectors_at(1), given[:, 1])
    with pytest.raises(InputError, match=r'second_axis="pair".*second_axis="layers"'):
        read_data((vectors[:, :2, 0], labels))


def test_imported_vectors_have_layers_by_the_kind_of_their_task():
    task = read_data(([f"text {row}" for row in range(30)], ["a", "b"] * 15)).task
    name = import_vectors("deep", task, vectors := np.random.default_rng(0).normal(size=(30, 2, 4)).astype("f"))
    assert np.array_equal(
        np.stack([each for _, each in encode_task(task, resolve_encoder(name, layers="all"))], 1), vectors
    )
    assert resolve_encoder(name).layers == (1,)
    with pytest.raises(InputError, match="has 2 layers, and these have 1"):
        import_vectors("deep", task, vectors[:, 0])


def test_tokens_beside_a_label_of_the_row_make_no_task_on_words():
    frame = pd.DataFrame({"text": list(map(" ".join, WORDS)), "tokens": WORDS, "pos": PARTS, "label": [*"ab" * 4, "a"]})
    assert read_data(frame).task.kind == "single"
    assert_is_read(read_data(frame.drop(columns="text"), ReadOptions(label="pos")).task, PARTS)


def test_a_fraction_for_each_word_is_a_score():
    frame = pd.DataFrame({"tokens": WORDS, "labels": [[len(word) / 7 for word in sentence] for sentence in WORDS]})
    assert read_data(frame).task.rows["label"].tolist() == [len(word) / 7 for word in flat(WORDS)]


@pytest.mark.parametrize("name", ["terms.biology.tsv", "lexicon.tsv"])
def test_a_list_of_words_sorted_by_class_is_no_running_text(tmp_path, name):
    (tmp_path / name).write_text("text\tlabel\n" + "\n".join("".join(f"{w}\t{c}\n" for w in TOWNS) for c in "abcd"))
    assert read_task(tmp_path / name).task.kind == "single"


def test_a_conll_file_of_headings_alone_is_empty(tmp_path):
    (tmp_path / "tags.conll").write_text("word\ttag\n")
    with pytest.raises(InputError, match="is empty"):
        read_task(tmp_path / "tags.conll")
