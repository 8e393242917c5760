"""Tasks of several files."""

import io
import zipfile

import pytest

from core.errors import InputError
from core.tasks import read_task


def split_of(reading):
    return dict(zip(reading.task.rows["text"], reading.task.rows["split"], strict=True))


def test_split_files_may_differ_in_form_and_column_order(read, rows, tsv, content):
    reading = read(
        {
            "Reviews-Train.tsv": tsv(rows[:20]),
            "reviews_valid.csv": tsv([row[::-1] for row in rows[20:30]], "LABEL\tText").replace("\t", ";"),
            "test/part.txt": "ignored",
            "TestSet.txt": tsv(rows[30:], None),
        }
    )
    assert content(reading) == rows
    assert list(reading.task.rows["split"]) == ["train"] * 20 + ["dev"] * 10 + ["test"] * 10
    assert [(each.kind, each.cites) for each in reading.warnings] == [("parts_not_read", ("'test/part.txt'",))]


@pytest.mark.parametrize(
    ("header", "cell"), [("index\ttext", None), ("text\tlabel", ""), ("text\tlabel", "-1"), ("text\tlabel", "?")]
)
def test_a_test_file_without_labels_is_noticed(read, rows, tsv, header, cell):
    hidden = [(n, text) if cell is None else (text, cell) for n, (text, _) in enumerate(rows[30:])]
    reading = read({"train.tsv": tsv(rows[:20]), "dev.tsv": tsv(rows[20:30]), "test.tsv": tsv(hidden, header)})
    assert reading.warnings[0].kind == "unlabelled_split"
    assert [text for text, split in split_of(reading).items() if split == "test"] == [text for text, _ in rows[20:30]]
    assert (len(reading.task.rows), reading.task.classes) == (30, ["neg", "pos"])


@pytest.mark.parametrize("split", ["dev", "test"])
@pytest.mark.parametrize("cells", [["-1"], ["-1.0"], ["?"], ["unknown"], ["Unlabeled"], ["N/A"], ["", "?"]])
def test_a_placeholder_that_training_lacks_is_no_class(read, rows, tsv, split, cells):
    parts = {"train": rows[:20], "dev": rows[20:30], "test": rows[30:]}
    hidden = {text for text, _ in parts[split]}
    parts[split] = [(text, cells[n % len(cells)]) for n, (text, _) in enumerate(parts[split])]
    task = read({f"{name}.tsv": tsv(part) for name, part in parts.items()}).task
    assert task.classes == ["neg", "pos"] and set(task.rows["text"]) == {text for text, _ in rows} - hidden


def test_a_split_of_one_known_class_is_refused(read, rows, tsv):
    hidden = [(f"Another {text}", "neg") for text, _ in rows]
    with pytest.raises(InputError, match=r"test split .* only one class"):
        read({"train.tsv": tsv(rows), "test.tsv": tsv(hidden)})


def test_files_that_do_not_belong_together_are_refused(read, rows, tsv):
    numbered = [(text, n % 2) for n, (text, _) in enumerate(rows)]
    swapped = [row[::-1] for row in rows]
    for files, message in [
        ({"train.tsv": tsv(rows), "test.tsv": tsv(numbered)}, r"labels of test \('0', '1'\) are not those of train"),
        ({"train.tsv": tsv(rows, None), "test.tsv": tsv(swapped, None)}, "do not match"),
        ({"a.tsv": tsv(rows), "b.tsv": tsv(rows)}, "do not say which is train"),
        ({"a_train.tsv": tsv(rows), "b_train.tsv": tsv(rows)}, "several files for train"),
        ({"a/train.txt": tsv(rows), "b/train.txt": tsv(rows)}, "several files for train"),
    ]:
        with pytest.raises(InputError, match=message):
            read(files)


def test_class_folders_below_split_folders(read, rows):
    files = {f"news-{('train', 'test')[n >= 30]}/{label}/{n}": text for n, (text, label) in enumerate(rows)}
    reading = read({**files, "news-train/unsup/1": "No label here.", "README": "About"})
    assert reading.task.classes == ["neg", "pos"]
    assert {text for text, split in split_of(reading).items() if split == "test"} == {text for text, _ in rows[30:]}


def test_class_names_in_a_zip_that_does_not_declare_its_encoding(read, rows):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for n, (text, label) in enumerate(rows):
            archive.writestr(f"{label}XXX/{n}.txt", text)
    assert read(buffer.getvalue().replace(b"XXX", "好".encode())).task.classes == ["neg好", "pos好"]


def test_a_missing_path_and_an_empty_folder(tmp_path):
    with pytest.raises(InputError, match="no file or folder"):
        read_task(tmp_path / "gone.csv")
    with pytest.raises(InputError, match="holds no files"):
        read_task(tmp_path)
