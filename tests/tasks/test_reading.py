"""Every warning of the readers has a kind, and cites all that it takes from the user's files."""

import json

import pytest

TEXTS = [f"The SECRET film number {n} was fine." for n in range(30)]


def table(header, row, mark="\t"):
    return "\n".join(mark.join(map(str, cells)) for cells in [header, *map(row, range(30))])


def label(n):
    return f"SECRET{n % 2}"


FILES = {
    "header": table(["SECRET a", "SECRET b"], lambda n: [TEXTS[n], label(n)]),
    "title": "SECRET title\n" + table(["text", "label"], lambda n: [TEXTS[n], label(n)]),
    "rows_dropped": table(["text", "label"], lambda n: [TEXTS[n], label(n) if n else ""]),
    "spellings_merged": table(["text", "label"], lambda n: [TEXTS[n], label(n) if n else "SECRET0."]),
    "label_column": table(["text", "sentiment", "SECRET"], lambda n: [TEXTS[n], label(n), n % 3]),
    "text_column": table(["SECRET 1", "SECRET 2", "label"], lambda n: [TEXTS[n], f"Or {TEXTS[n]}", label(n)]),
    "label_type": table(["text", "SECRET"], lambda n: [TEXTS[n], ("SECRET, SECRETS", "SECRETLY, SECRETE")[n % 2]]),
    "several_labels": table(["text", "SECRET"], lambda n: [TEXTS[n], ";".join({label(n), label(n // 2)})]),
    "quoting": table(["text", "label"], lambda n: [f'"{TEXTS[n]}"' if n == 3 else TEXTS[n], label(n)]),
    "encoding": table(["text", "label"], lambda n: [f"{TEXTS[n]} Café", label(n)]).encode("cp1252"),
    "garbled_texts": table(["text", "label"], lambda n: [f"{TEXTS[n]} CafÃ©", label(n)]),
    "spans_cut_words": table(["text", "start", "end", "label"], lambda n: [TEXTS[n], 4, 10 if n else 12, label(n)]),
    "parts_not_read": json.dumps(
        {"SECRET": 1, **{split: [[TEXTS[n], label(n)] for n in range(30)] for split in ("train", "test")}}
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_no_data_is_left_in_a_warning_without_its_citations(read, kinds, kind):
    reading = read({"SECRET.txt": FILES[kind]})
    assert kind in kinds(reading) and "" not in kinds(reading)
    assert "SECRET" not in " ".join(warning.without_citations() for warning in reading.warnings)
