import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from core.cli import main
from core.encoders import clear_cache, encode_task, import_vectors, resolve_encoder, texts_to_encode
from core.errors import InputError
from core.tasks import load_task

VECTORS = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32)
PAIRS = np.stack([VECTORS, -VECTORS], axis=1)


def vectors_of(task, encoder):
    ((layer, vectors),) = encode_task(task, encoder)
    assert layer == 0
    return vectors


def json_lines(entries):
    return lambda path: path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))


def npz(**arrays):
    def write(path):
        with path.open("wb") as stream:
            np.savez(stream, **arrays)

    return write


def npy(array):
    def write(path):
        with path.open("wb") as stream:
            np.save(stream, array)

    return write


WRITERS = {
    "npy": npy(VECTORS.astype(np.float64)),
    "npz with X": npz(X=VECTORS, y=np.zeros(5)),
    "npz with one array": npz(anything=VECTORS),
    "savetxt": lambda path: np.savetxt(path, VECTORS),
    "pandas, with its row and column numbers": pd.DataFrame(VECTORS).to_csv,
    "headed, with decimal commas": lambda path: (
        pd.DataFrame(VECTORS).add_prefix("d").to_csv(path, sep=";", decimal=",", index=False)
    ),
    "json lines": json_lines(VECTORS.tolist()),
    "json objects": json_lines([{"text": "a", "embedding": row} for row in VECTORS.tolist()]),
    "json": lambda path: path.write_text(json.dumps(VECTORS.tolist(), indent=1)),
    "pairs in npy": npy(PAIRS),
    "pairs in npz": npz(u=VECTORS, v=-VECTORS),
    "pairs in json lines": json_lines([{"u": u, "v": v} for u, v in PAIRS.tolist()]),
}


@pytest.mark.parametrize("form", WRITERS)
def test_every_form_gives_back_the_same_vectors(task_of, texts, tmp_path, form):
    WRITERS[form](path := tmp_path / "vectors")
    task, expected = (task_of(texts, text_b=texts[:1] * 5), PAIRS) if "pairs" in form else (task_of(texts), VECTORS)
    assert import_vectors("mine", task, path) == "vectors:mine"
    clear_cache()
    assert_allclose(vectors_of(task, "vectors:mine"), expected, rtol=1e-6)


def test_vectors_follow_their_rows_through_a_cap(task_of):
    task = task_of([f"text {n}" for n in range(30)])
    name = import_vectors("mine", task, np.arange(60).reshape(30, 2))
    assert_array_equal(vectors_of(task.capped(7), name)[:, 0], 2 * task.capped(7).rows.index)


def test_each_word_of_a_sentence_has_its_own_vector(task_of):
    task = task_of(["a b c d e"] * 5, start=range(0, 10, 2), end=range(1, 11, 2))
    assert_array_equal(vectors_of(task, import_vectors("mine", task, VECTORS)), VECTORS)


def test_tasks_that_share_texts_keep_their_own_vectors_and_runs_keep_theirs(task_of, texts):
    first, second = task_of(texts, "first"), task_of([*texts[:4], "another"], "second")
    pinned = resolve_encoder(import_vectors("mine", first, VECTORS))
    import_vectors("mine", second, VECTORS + 1)
    assert_array_equal(vectors_of(first, "vectors:mine"), VECTORS)
    assert_array_equal(vectors_of(second, "vectors:mine"), VECTORS + 1)
    import_vectors("mine", first, VECTORS + 2)
    assert_array_equal(vectors_of(first, "vectors:mine"), VECTORS + 2)
    assert_array_equal(vectors_of(first, pinned), VECTORS)
    with pytest.raises(InputError, match="no vector for row 4 of second"):
        vectors_of(second, pinned)
    with pytest.raises(InputError, match="is 4 wide, and these are 3"):
        import_vectors("mine", second, VECTORS[:, :3])


def spoiled(value):
    return np.where(np.arange(5)[:, None] == 3, value, VECTORS.astype(float))


REFUSED = [
    (npy(VECTORS[:3]), r"3 rows of vectors and 5 rows in toy, so row 3 \(from 0\) has no vector"),
    (npy(np.tile(VECTORS, (2, 1))), r"row 5 \(from 0\) has no text"),
    *((npy(spoiled(value)), r"Row 3 \(from 0\).*NaN") for value in (np.nan, np.inf, 1e300)),
    (pd.DataFrame(spoiled(np.nan)).to_csv, r"Row 3 \(from 0\)"),
    (json_lines([[1, 2], [3, None], [1, 1], [2, 2], [3, 3]]), r"Row 1 \(from 0\).*NaN"),
    (json_lines([[1, 2], [3]]), r"Row 1 \(from 0\) of vectors has 1 numbers"),
    (json_lines([{"text": "a"}] * 5), r"Row 0 \(from 0\) of vectors holds no vector"),
    (pd.DataFrame(VECTORS).assign(Label=1).to_csv, "column of labels"),
    (npy(PAIRS[:, None]), "toy has single texts"),
    (npy(np.array([{}] * 5)), "NumPy arrays of numbers"),
    (npz(a=VECTORS, b=VECTORS), "NumPy arrays of numbers"),
    (lambda path: path.write_text("1,2\n3,x\n"), "Line 2 of vectors"),
    (lambda path: path.write_text(""), "is empty"),
    (lambda path: None, "no file"),
]


@pytest.mark.parametrize(("write", "cause"), REFUSED)
def test_bad_vectors_are_refused_with_the_row_and_nothing_is_stored(task_of, texts, tmp_path, write, cause):
    write(path := tmp_path / "vectors")
    with pytest.raises(InputError, match=cause):
        import_vectors("mine", task_of(texts), path)
    with pytest.raises(InputError, match="No vectors were imported"):
        resolve_encoder("vectors:mine")


def test_a_repeated_text_gives_away_a_wrong_order(task_of):
    with pytest.raises(InputError, match=r"Rows 1 and 4 \(from 0\) have the same text"):
        import_vectors("mine", task_of(["a", "b", "c", "d", "b"]), VECTORS)


def test_the_export_has_one_line_a_row_and_no_labels(task_of):
    texts = ["two\nlines", "odd\u2028break\x85", "ünï"]
    rows = [json.loads(line) for line in texts_to_encode(task_of(texts)).splitlines()]
    assert rows == [{"text": text, "split": "train"} for text in texts]


def command(*arguments):
    with pytest.raises(SystemExit) as stopped:
        main([str(argument) for argument in arguments])
    return stopped.value.code


def test_from_export_through_import_to_an_analysis(tmp_path, capsys):
    assert command("vectors", "export", "film_reviews", "--out", tmp_path / "texts.jsonl") == 0
    rows = load_task("film_reviews").rows
    is_first_class = dict(zip(rows["text"], rows["label"] == rows["label"][0], strict=True))
    exported = pd.read_json(tmp_path / "texts.jsonl", lines=True)["text"]
    vectors = np.random.default_rng(0).normal(size=(len(exported), 6))
    vectors[:, 4] += 10 * exported.map(is_first_class).to_numpy(dtype=float)
    np.save(tmp_path / "short.npy", vectors[1:])
    np.save(tmp_path / "all.npy", vectors)

    assert command("vectors", "import", "planted", "film_reviews", tmp_path / "short.npy") == 2
    assert "has no vector" in capsys.readouterr().err
    assert command("vectors", "import", "planted", "film_reviews", tmp_path / "all.npy") == 0
    assert "--encoder vectors:planted" in capsys.readouterr().out
    assert command("density", "film_reviews", "--encoder", "vectors:planted", "--max-dims", 2, "--json") == 0
    curve = pd.DataFrame(json.loads(capsys.readouterr().out)["tables"]["curve"]).set_index("k")
    assert (curve["dimension"][1], curve["test_accuracy"][1]) == (4, 1)


def test_the_export_will_not_overwrite_the_task_s_own_file(tmp_path):
    (path := tmp_path / "task.jsonl").write_text("precious")
    assert command("vectors", "export", path, "--out", path) == 2
    assert path.read_text() == "precious"


@pytest.fixture
def labelled(task_of):
    task = task_of([f"text {number}" for number in range(12)])
    return task, pd.DataFrame(np.random.default_rng(0).normal(size=(12, 3)).round(3))


@pytest.mark.parametrize("header", [True, False])
def test_a_column_of_labels_or_ids_never_becomes_a_dimension(labelled, tmp_path, header):
    task, table = labelled
    more = {"the task's labels": 5 * pd.factorize(task.rows["label"])[0], "what look like ids": np.arange(12) ** 2}
    for cause, values in more.items():
        table.assign(y=values).to_csv(tmp_path / "v.csv", index=False, header=header)
        column = "'y'" if header else "3 .from 0."
        with pytest.raises(InputError, match=f"column {column} holds {cause}"):
            import_vectors("mine", task, tmp_path / "v.csv")


@pytest.mark.parametrize(
    "write",
    [
        lambda table, path: table.add_prefix("d").assign(doc_id=np.arange(12) * 7).to_csv(path, index=False),
        lambda table, path: table.assign(text="a, b").iloc[:, [3, 0, 1, 2]].to_csv(path),
        lambda table, path: table.assign(Text="a").to_csv(path, sep=";", decimal=",", index=False),
        lambda table, path: pd.DataFrame({"embedding": table.to_numpy().tolist()}).to_csv(path, index=False),
        lambda table, path: pd.DataFrame({"label": 1, "vector": list(table.to_numpy())}).to_csv(path),
        lambda table, path: pd.DataFrame({"text": "a", "e": table.to_numpy().tolist()}).to_parquet(path),
        lambda table, path: table.add_prefix("d").assign(text="a").to_parquet(path),
    ],
)
def test_vectors_are_found_among_a_table_s_other_columns(labelled, tmp_path, write):
    task, table = labelled
    write(table, tmp_path / "vectors")
    assert_allclose(vectors_of(task, import_vectors("mine", task, tmp_path / "vectors")), table, atol=1e-6)


@pytest.mark.parametrize("layers", [2, 3])
def test_the_sides_of_a_pair_are_never_taken_for_layers(task_of, texts, tmp_path, layers):
    task, (u, v) = task_of(texts, text_b=texts[::-1]), np.random.default_rng(0).normal(size=(2, 5, layers, 4))
    npz(u=u, v=v)(tmp_path / "npz")
    json_lines({"u": first, "v": second} for first, second in zip(u.tolist(), v.tolist(), strict=True))(
        tmp_path / "json"
    )
    for number, given in enumerate([{"u": u, "v": v}, tmp_path / "npz", tmp_path / "json"]):
        found = dict(encode_task(task, resolve_encoder(import_vectors(f"mine {number}", task, given), layers="all")))
        assert_allclose(found[1], np.stack([u[:, 1], v[:, 1]], axis=1), rtol=1e-6)
    with pytest.raises(InputError, match="two sides of pairs"):
        import_vectors("single", task_of(texts), {"u": u[:, 0], "v": v[:, 0]})
    with pytest.raises(InputError, match="u and v"):
        import_vectors("sides first", task, np.stack([u, v], axis=1))
