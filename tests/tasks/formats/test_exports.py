"""The exports of annotation tools. All texts and labels here are model-written and model-labelled."""

import io
import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from core.errors import InputError
from core.tasks.identity import agreement_of, label_values, with_file_rows
from core.tasks.in_memory import read_data

TEXTS = [f"Bus number {n} came at the usual hour today." for n in range(24)]
LABELS = [("early", "late", "full")[n % 3] for n in range(24)]
SETS = [sorted({LABELS[n], LABELS[n // 2]}) for n in range(24)]
OTHER = {"early": "late", "late": "full", "full": "early"}


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def written(write, **options):
    buffer = io.BytesIO()
    write(buffer, **options)
    return buffer.getvalue()


def as_spreadsheet(records):
    """A table with JSON in the cells that hold lists or objects, as the tools write their CSV."""
    return pd.DataFrame(records, dtype=object).map(lambda c: json.dumps(c) if isinstance(c, list | dict) else c)


SAVED = {
    "json": json.dumps,
    "json lines": json_lines,
    "json from Notepad": lambda records: json.dumps(records, indent=1).replace("\n", "\r\n").encode("utf-16"),
    "csv": lambda records: as_spreadsheet(records).to_csv(index=False),
    "csv from pandas": lambda records: pd.DataFrame(records).to_csv(),
    "csv from Excel": lambda records: (
        as_spreadsheet(records).to_csv(index=False, sep=";", lineterminator="\r\n").encode("utf-8-sig")
    ),
    "workbook": lambda records: written(as_spreadsheet(records).to_excel, index=False),
}


@pytest.fixture(params=[*SAVED, "DataFrame"])
def read_records(request, read):
    """Read records after they were saved in one of the ways that people save them."""
    if request.param == "DataFrame":
        return lambda records: read_data(pd.DataFrame(records))
    return lambda records: read(SAVED[request.param](records))


def labels_of(task):
    labels = task.rows["label_set"].map(json.loads) if task.is_multilabel else task.rows["label"]
    return dict(zip(task.rows["text"], labels, strict=True))


def expected(labels, without=()):
    return {TEXTS[n]: label for n, label in enumerate(labels) if n not in without}


def positions(task):
    return with_file_rows(pd.DataFrame({"row": task.rows.index}), task)["row"].tolist()


def annotation(choices, who=1, *, cancelled=False, kind="choices", question="state"):
    result = {"from_name": question, "to_name": "text", "type": kind, "value": {kind: choices}}
    return {"completed_by": who, "result": [result], "was_cancelled": cancelled}


def label_studio(annotations):
    return [
        {"id": n, "data": {"text": TEXTS[n], "label": f"old{n % 2}"}, "annotations": each, "total_annotations": n % 3}
        for n, each in enumerate(annotations)
    ]


def test_label_studio_json_without_cancelled_annotations(read_records):
    annotations = [[annotation([OTHER[label]], 2, cancelled=True), annotation([label])] for label in LABELS]
    annotations[2], annotations[5] = [], [annotation(["late"], cancelled=True)]
    reading = read_records(label_studio(annotations))
    assert labels_of(reading.task) == expected(LABELS, without=(2, 5))
    assert positions(reading.task)[:5] == [0, 1, 3, 4, 6] and len(reading.dropped) == 2


def test_label_studio_json_with_several_choices_and_annotators(read_records):
    annotations = [[annotation(["full"], 1), annotation(each, 2), annotation(each[::-1], 3)] for each in SETS]
    task = read_records(label_studio(annotations)).task
    assert labels_of(task) == expected(SETS) and agreement_of(task).annotators == 3


def test_label_studio_asks_which_question_to_use(read):
    annotations = [annotation([label]) for label in LABELS]
    for n, each in enumerate(annotations):
        each["result"] += annotation(n % 2 + 1, kind="rating", question="comfort")["result"]
    export = json.dumps(label_studio([[each] for each in annotations]))
    with pytest.raises(InputError, match="'state', 'comfort'"):
        read(export)
    assert read(export, label="comfort").task.classes == ["1", "2"]


def flat(values):
    stamp = {"created_at": "2025-03-01T10:00:00Z", "annotator": 1}
    return [
        {"text": TEXTS[n], "id": n, "annotation_id": n, "lead_time": n / 7, **stamp, **value}
        for n, value in enumerate(values)
    ]


def test_label_studio_json_min_and_csv(read_records):
    values = [{"state": each[0] if len(each) == 1 else {"choices": each}} for each in SETS]
    values[4] = {}
    assert labels_of(read_records(flat(values)).task) == expected(SETS, without=[4])


def test_label_studio_csv_whose_headings_were_retyped(read):
    frame = as_spreadsheet(flat({"state": {"choices": each}} for each in SETS)).rename(columns=str.upper)
    assert labels_of(read(frame.to_csv(index=False)).task) == expected(SETS)


def test_prodigy_without_rejected_and_ignored_rows(read_records):
    answers = ["accept"] * 24
    answers[1], answers[6] = "reject", "ignore"
    records = [
        {"text": TEXTS[n], "label": LABELS[n], "score": n / 30, "_input_hash": n, "answer": answer}
        for n, answer in enumerate(answers)
    ]
    records += [records[0] | {"label": "late", "answer": "reject"}]
    reading = read_records(records)
    assert labels_of(reading.task) == expected(LABELS, without=(1, 6)) and len(reading.dropped) == 3


def test_prodigy_choices(read_records):
    options = [{"id": label, "text": label} for label in OTHER]
    records = [
        {"text": text, "options": options, "accept": each, "_task_hash": n, "answer": "ignore" if n == 3 else "accept"}
        for n, (text, each) in enumerate(zip(TEXTS, SETS, strict=True))
    ]
    assert labels_of(read_records(records).task) == expected(SETS, without=[3])


def test_prodigy_with_one_question_has_the_rejected_rows_as_a_class(read):
    answers = ["accept" if label == "late" else "reject" for label in LABELS]
    records = [{"text": TEXTS[n], "label": "LATE", "_input_hash": n, "answer": answers[n]} for n in range(24)]
    assert labels_of(read(json_lines(records)).task) == expected(answers)


def test_prodigy_keeps_the_labels_that_most_people_accepted(read):
    records = [
        {"text": text, "label": label, "_input_hash": n, "_annotator_id": who, "answer": answer}
        for n, text in enumerate(TEXTS)
        for label in OTHER
        for who in "abc"
        for answer in ["accept" if (label in SETS[n]) != (who == "c") else "reject"]
    ]
    assert labels_of(read(json_lines(records)).task) == expected(SETS)


@pytest.mark.parametrize("write", [list, "#".join])
def test_doccano_without_the_texts_that_nobody_labelled(read_records, write):
    records = [{"id": n, "text": TEXTS[n], "label": write(SETS[n] if n else []), "Comments": []} for n in range(24)]
    assert labels_of(read_records(records).task) == expected(SETS, without=[0])


@pytest.mark.parametrize("labels", [LABELS, SETS])
def test_argilla_flat_without_suggestions_and_drafts(read_records, labels):
    records = []
    for n, label in enumerate(labels):
        drafts = n % 2
        responses = {
            "state.responses": [label, *[labels[0]] * drafts],
            "state.responses.users": ["ann", *["bo"] * drafts],
            "state.responses.status": ["discarded" if n == 7 else "submitted", *["draft"] * drafts],
        }
        suggestion = {"state.suggestion": "late", "state.suggestion.score": n / 30}
        records.append({"id": f"r{n}", "status": "completed", "text": TEXTS[n], **responses, **suggestion})
    assert labels_of(read_records(records).task) == expected(labels, without=[7])


def test_argilla_nested(read_records):
    def responses(label):
        return [{"value": each, "user_id": f"u{n}"} for n, each in enumerate([OTHER[label], label, label])]

    records = [
        {"id": n, "fields": {"text": TEXTS[n]}, "responses": {"state": responses(label)} if n else {}, "status": "x"}
        for n, label in enumerate(LABELS)
    ]
    task = read_records(records).task
    assert labels_of(task) == expected(LABELS, without=[0]) and agreement_of(task).raw == pytest.approx(1 / 3)


def chat(*turns):
    return {"messages": [{"role": role, "content": content} for role, content in turns]}


def test_chat_whose_last_message_is_the_label(read_records):
    start = [("system", "Say how the bus was."), ("user", "It left before I came."), ("assistant", "early")]
    records = [chat(*start, ("user", text), ("assistant", label)) for text, label in zip(TEXTS, LABELS, strict=True)]
    records[9]["messages"].pop()
    assert labels_of(read_records(records).task) == expected(LABELS, without=[9])


@pytest.mark.parametrize("form", ["csv", "utf-16 tabs", "workbook"])
def test_qualtrics(read, form):
    header = ["StartDate", "Status", "Progress", "Finished", "ResponseId", "Q1", "Q2"]
    rows = [["Start Date", "Response Type", "Progress", "Finished", "Response ID", "Tell us about it.", "In a word?"]]
    if form != "workbook":
        rows.append([json.dumps({"ImportId": name}, separators=(",", ":")) for name in header])
    for n, (text, label) in enumerate(zip(TEXTS, LABELS, strict=True)):
        status = "IP Address" if n else "Survey Preview"
        rows.append([f"2025-03-{n + 1:02} 10:00:00", status, 100 - n % 2, n % 2 == 0, f"R_{n}", text, label])
    frame = pd.DataFrame(rows, columns=header).assign(checked="yes")
    saved = {
        "csv": lambda: frame.to_csv(index=False),
        "utf-16 tabs": lambda: frame.to_csv(index=False, sep="\t", lineterminator="\r\n").encode("utf-16"),
        "workbook": lambda: written(frame.to_excel, index=False),
    }
    task = read(saved[form]()).task
    assert labels_of(task) == expected(LABELS, without=[0]) and positions(task) == list(range(1, 24))


BOX = {"x": 1, "y": 2, "width": 3, "height": 4, "rectanglelabels": ["bus"]}
BOX_RESULT = {"type": "rectanglelabels", "from_name": "box", "value": BOX}


@pytest.mark.parametrize(
    ("record", "message"),
    [
        ({"data": {"image": "a.jpg"}, "annotations": [{"result": [BOX_RESULT]}]}, "Label Studio.*rectanglelabels"),
        ({"image": "a.jpg", "label": [BOX], "annotator": 1, "annotation_id": 1}, "Label Studio.*rectanglelabels"),
        ({"image": "a.jpg", "spans": [{"points": []}], "_input_hash": 1, "answer": "accept"}, "Prodigy.*images"),
        ({"text": "In Oslo", "spans": [{"start": 3}], "_input_hash": 1, "answer": "accept"}, "Prodigy.*spans"),
        ({"id": 1, "text": "In Oslo", "label": [[3, 7, "LOC"]], "Comments": []}, "doccano.*spans"),
        ({"text": "In Oslo", "ner.responses": [[{"start": 3}]], "ner.responses.users": ["u"]}, "Argilla.*spans"),
        (chat(("user", "Hi"), ("assistant", "Hello"), ("user", "Bye"), ("assistant", "ok")), "several turns"),
        ({"data": {"text": "In Oslo"}, "annotations": '[{"result": [{"val'}, "Label Studio.*cut short"),
    ],
)
def test_an_export_that_cannot_be_used_is_refused_by_name(read, record, message):
    with pytest.raises(InputError, match=message):
        read(json_lines([record] * 5))


def parquet(columns, features):
    about = json.dumps({"info": {"features": features}})
    table = pa.table(columns).replace_schema_metadata({"huggingface": about})
    return written(lambda buffer: pq.write_table(table, buffer))


def test_each_parquet_file_names_its_own_class_ids(read):
    files = {}
    for split, part, names in ("train", range(15), [*OTHER]), ("test", range(15, 24), [*OTHER][::-1]):
        columns = {"text": [TEXTS[n] for n in part], "label": [names.index(LABELS[n]) if n else -1 for n in part]}
        files[f"{split}.parquet"] = parquet(columns, {"label": {"names": names, "_type": "ClassLabel"}})
    task = read(files).task
    assert labels_of(task) == expected(LABELS, without=[0]) and list(label_values(task)) == [*OTHER]


@pytest.mark.parametrize("sequence", [lambda each: [each], lambda each: {"feature": each, "_type": "List"}])
def test_parquet_names_in_sequences_of_labels(read, sequence):
    features = {"labels": sequence({"names": [*OTHER], "_type": "ClassLabel"})}
    ids = [[[*OTHER].index(label) for label in each] for each in SETS]
    assert labels_of(read(parquet({"text": TEXTS, "labels": ids}, features)).task) == expected(SETS)
    with pytest.raises(InputError, match="has the id '7'"):
        read(parquet({"text": TEXTS, "labels": [[7], *ids[1:]]}, features))
