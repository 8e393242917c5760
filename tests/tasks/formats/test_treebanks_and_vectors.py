import io

import numpy as np
import pytest

from core.analysis import TaskRef
from core.errors import InputError
from core.tasks import ReadOptions, read_task

# Each line: id, form, upos, xpos, features, and "-" where no space follows.
WORDS = """1-2 Don't _ _ _ +
1 Do AUX Vp Tense=Pres +
2 n't PART VP _ +
2.1 gone VERB _ Tense=Past +
3-4 du _ _ _ +
3 de ADP - _ +
4 le DET D _ +
5 went{n} VERB Vp Tense=Past -
6 . PUNCT . _ +"""


def treebank(count=10):
    lines = []
    for n in range(count):
        lines.append(f"# sent_id = {n}")
        for number, form, upos, xpos, features, space in map(str.split, WORDS.format(n=n).splitlines()):
            misc = "SpaceAfter=No" if space == "-" else "_"
            lines.append("\t".join([number, form, "_", upos, xpos, features, "_", "_", "_", misc]))
        lines.append("")
    return "\n".join(lines)


def words(task):
    return [(row.text[row.start : row.end], row.label) for row in task.rows.itertuples()]


def npz(**arrays):
    buffer = io.BytesIO()
    np.savez(buffer, **arrays)
    return buffer.getvalue()


def test_ranges_and_empty_nodes_are_no_words(read):
    task = read(treebank().replace("\n", "\r\n")).task
    assert (task.kind, len(task.rows), task.rows["text"][0]) == ("word", 60, "Don't de le went0.")
    forms, tags = ["Do", "n't", "de", "le", "went0", "."], ["AUX", "PART", "ADP", "DET", "VERB", "PUNCT"]
    assert words(task)[:6] == list(zip(forms, tags, strict=True))
    assert task.rows.groupby("text")["split"].nunique().max() == 1


def test_a_feature_as_the_label(read):
    assert words(read(treebank(), label="tense").task)[:3] == [("Do", "Pres"), ("went0", "Past"), ("Do", "Pres")]
    with pytest.raises(InputError, match="upos, xpos, deprel, Tense"):
        read(treebank(), label="Mood")


def test_tags_are_kept_exactly(read):
    assert read(treebank(), label="xpos").task.classes == ["-", ".", "D", "VP", "Vp"]


def test_a_broken_treebank_names_the_line(read):
    with pytest.raises(InputError, match=r"Line 12 .* empty line between sentences"):
        read(treebank().replace("\n\n", "\n"))


@pytest.mark.parametrize("shape", [(30, 4), (30, 2, 4)])
def test_vectors_with_given_splits(read, shape):
    vectors = np.random.default_rng(0).normal(size=shape).astype(np.float32)
    labels, splits = ["a", "b"] * 15, ["train", "dev", "test"] * 10
    task = read(npz(X=vectors, y=labels, split=splits, row=np.arange(30)), second_axis="pair").task
    assert (task.kind, task.is_pair) == ("vectors", len(shape) == 3)
    assert (list(task.rows["label"]), list(task.rows["split"])) == (labels, splits)
    np.testing.assert_array_equal(task.vectors, vectors)


def test_vectors_stay_with_their_labels_when_rows_are_dropped(read):
    scores = np.arange(30) + 0.5
    task = read(npz(X=scores[:, None], y=np.where(scores == 3.5, np.nan, scores))).task
    assert len(task.rows) == 29
    np.testing.assert_array_equal(task.vectors[:, 0], task.rows["label"])


def test_equal_vectors_share_a_split(read):
    task = read(npz(X=np.arange(120)[:, None] % 40, y=np.arange(120) % 2.0)).task
    assert task.classes == ["0", "1"]
    assert set(task.rows["split"]) == {"train", "dev", "test"}
    assert task.rows.groupby(task.vectors[:, 0])["split"].nunique().max() == 1


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": [[1.0], [np.nan], [2.0]], "y": [0, 1, 0]}, "Row 1 .* NaN"),
        ({"X": np.ones((3, 2)), "y": [0, 1]}, "X has 3 rows"),
        ({"X": np.ones(3), "y": [0, 1, 0]}, "has shape"),
        ({"X": np.ones((2, 2)), "y": np.array(["a", None])}, "unsafe"),
        ({"vectors": np.ones((2, 2))}, "needs the arrays X and y"),
    ],
)
def test_bad_vectors_are_refused(read, arrays, message):
    with pytest.raises(InputError, match=message):
        read(npz(**arrays))


def test_two_vectors_a_row_are_a_pair_where_an_export_or_a_spec_says_so(read, tmp_path):
    arrays = {"X": np.random.default_rng(0).normal(size=(60, 2, 3)), "y": np.arange(60) % 2}
    with pytest.raises(InputError, match="second_axis"):
        read(npz(**arrays))
    assert read(npz(**arrays, row=np.arange(60), dimensions=[4, 7, 9], about="{}")).task.is_pair
    np.savez(tmp_path / "pairs.npz", **arrays)
    digest = read_task(tmp_path / "pairs.npz", ReadOptions(second_axis="pair")).task.digest
    assert TaskRef(name="pairs", digest=digest, own_vectors=True, path=str(tmp_path / "pairs.npz")).load().is_pair
