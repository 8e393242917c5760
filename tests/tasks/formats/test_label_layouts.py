import pytest

from core.errors import InputError
from core.tasks import read_task

TEXTS = [f"This is sentence number {number} of the file" for number in range(24)]


def saved(path, labels):
    path.write_text("text\tlabel\n" + "".join(f"{text}\t{label}\n" for text, label in zip(TEXTS, labels, strict=True)))
    return path


@pytest.mark.parametrize("scores", [["1", "2,5", "5", "3", "4,5", "2"], ["1,2", "3,4", "2,1", "4", "1,3", "3,8"]])
def test_decimal_commas_stay_scores(scores, tmp_path):
    assert read_task(saved(tmp_path / "t.tsv", scores * 4)).task.is_regression


def test_fasttext_lines_can_have_several_labels(tmp_path):
    labels = ["__label__cat", "__label__dog __label__cat", "__label__dog"] * 8
    (tmp_path / "t.txt").write_text("".join(f"{label} {text}\n" for label, text in zip(labels, TEXTS, strict=True)))
    assert read_task(tmp_path / "t.txt").task.rows["label_set"][1] == '["cat", "dog"]'


def test_texts_and_labels_in_parallel_files(tmp_path):
    for split, texts in ("train", TEXTS[:20]), ("test", TEXTS[20:]):
        (tmp_path / f"{split}_text.txt").write_text("\r\n".join(texts))
        (tmp_path / f"{split}_Labels.txt").write_text("odd\neven\n" * (len(texts) // 2))
    rows = read_task(tmp_path).task.rows
    assert rows["text"].tolist() == TEXTS and rows["label"].tolist() == ["odd", "even"] * 12
    assert rows["split"].tolist()[20:] == ["test"] * 4
    (tmp_path / "test_Labels.txt").write_text("odd\n")
    with pytest.raises(InputError, match=r"test_text.txt has 4 lines and test_Labels.txt has 1"):
        read_task(tmp_path)


def test_a_label_without_a_text_is_reported_as_that(tmp_path):
    (file := tmp_path / "t.txt").write_text("".join(f"{n % 2} {text}\n" for n, text in enumerate(TEXTS)) + "0 \n")
    assert read_task(file).dropped[["line", "reason"]].to_numpy().tolist() == [[25, "no text"]]
