"""Which columns are taken for the text and the label, and when the user is asked."""

import pandas as pd
import pytest

from core.errors import InputError

NOT_TEXTS = {
    "dates": "2024-03-{n:02}",
    "times": "3/{n}/2025 9:{n:02}:05 PM",
    "written dates": "Monday, March {n}, 2025 at 9:{n:02} am",
    "tweets' dates": "Mon Apr {n:02} 22:19:45 PDT 2009",
    "file names": "scan of page {n}.png",
    "paths": "C:\\My files\\letters\\{n}",
    "web addresses": "https://example.org/post/{n}",
    "mail addresses": "person{n}@example.org",
}


@pytest.fixture
def frame(rows):
    return pd.DataFrame(rows[:28], columns=["What did you think of the film that you saw?", "Overall"])


@pytest.mark.parametrize("kind", NOT_TEXTS)
def test_dates_and_addresses_are_no_texts(read, frame, rows, content, kind):
    frame = frame.set_axis(["Words", "label"], axis=1).assign(
        Extra=[NOT_TEXTS[kind].format(n=n + 1) for n in range(28)]
    )
    assert content(read(frame.to_csv(index=False))) == rows[:28]
    with pytest.raises(InputError, match="looks like the text"):
        read(frame.drop(columns="Words").to_csv(index=False))
    assert len(read(frame.to_csv(index=False), text="Extra").task.rows) == 28


def test_the_questions_of_a_form_are_its_header(read, frame, rows, content):
    frame.insert(0, "Timestamp", [NOT_TEXTS["times"].format(n=n + 1) for n in range(28)])
    assert content(read(frame.to_csv(index=False))) == rows[:28]


@pytest.mark.parametrize("name", ["total_annotations", "annotator", "lead_time", "batch", "updated_by", "Confidence"])
def test_bookkeeping_is_no_label(read, frame, rows, content, name):
    frame = frame.set_axis(["text", "Overall"], axis=1).assign(**{name: [1, 2, 3, 1] * 7})
    assert content(read(frame.to_csv(index=False))) == rows[:28]
    with pytest.raises(InputError, match="looks like a label"):
        read(frame.drop(columns="Overall").to_csv(index=False))
    assert read(frame.to_csv(index=False), label=name).task.classes == ["1", "2", "3"]


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("text\tverdict\tscore\tid", "label could be any of the columns 'score', 'verdict'"),
        ("text\tverdict\tcategory\tid", "label could be any of the columns 'category', 'verdict'"),
        ("Praise\tlabel\tid\tComplaint", "text could be any of the columns 'Praise', 'Complaint'"),
        ("question\tlabel\tid\treply", "text could be any of the columns 'question', 'reply'"),
        ("review\tlabel\tid\tcomment", "text could be any of the columns 'review', 'comment'"),
        ("text\tlabel\tsplit\tid", "'split' .* not train, dev or test"),
    ],
)
def test_unclear_columns_are_asked_about(read, rows, tsv, header, message):
    with pytest.raises(InputError, match=message):
        read(tsv([(*row, n % 3, f"Or else {row[0]}") for n, row in enumerate(rows)], header))


@pytest.mark.parametrize(("second", "kind"), [("Satz 2", "pair"), ("title", "single")])
def test_clear_columns_are_not_asked_about(read, rows, tsv, second, kind):
    first = "Satz 1" if kind == "pair" else "description"
    assert read(tsv([(*row, f"Or {row[0]}") for row in rows], f"{first}\tlabel\t{second}")).task.kind == kind
