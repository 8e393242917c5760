"""Loaded models and functions as encoders, and that nothing but the user's own call imports code."""

import json
import sys

import numpy as np
import pytest
import transformers

import encoderscope as es
from core.cli import main
from core.encoders import clear_cache, functions, objects, resolve_encoder
from core.runs import parse_spec, run

pytestmark = pytest.mark.slow
QUICK = {"max_dims": 2, "baselines": "none", "resamples": 0, "progress": False}
CODE = "def embed(texts):\n    return [[text.count('good'), len(text)] for text in texts]\n"


def keywords(texts):
    return np.array([[text.count("good"), len(text)] for text in texts])


def full_score(result):
    return result.tables["summary"]["full_score"].item()


def test_a_function_is_probed_timed_and_never_mistaken_for_its_earlier_self(keyword_task):
    board = es.compare(keyword_task(), encoder=[keywords], label_curve=False, progress=False).tables["leaderboard"]
    row = board.set_index("encoder").loc["python:keywords"]
    assert row["score"] == 1 and row["texts_per_second"] > 0
    scores = []
    for word in "good", "plot":
        encoder = lambda texts, word=word: [[text.count(word), 1 / len(text)] for text in texts]  # noqa: E731
        scores.append(full_score(es.density(keyword_task(), encoder=encoder, **QUICK)))
    assert scores[0] == 1 and scores[1] < 0.8


def test_a_probe_asks_for_its_function_and_refuses_another(keyword_task, tmp_path, monkeypatch):
    es.density(keyword_task(), encoder=keywords, save_probe=tmp_path / "probe", **QUICK)
    monkeypatch.setattr(functions, "_KNOWN", {})
    with pytest.raises(es.InputError, match="imports no code by itself"):
        es.load_probe(tmp_path / "probe").predict(["good"])
    with pytest.raises(es.InputError, match="would mean something else"):
        es.load_probe(tmp_path / "probe", encoder=lambda texts: keywords(texts) + 1)
    assert es.load_probe(tmp_path / "probe", encoder=keywords).predict(["a good film", "a bad film"]).tolist() == [
        "good",
        "bad",
    ]


def test_a_loaded_model_has_layers_unless_saving_would_change_it(keyword_task, small_bert):
    folder, task = small_bert(2), keyword_task(rows=150)
    pair = transformers.AutoModel.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)
    by_name = es.density(task, encoder=folder, layer="all", **QUICK).tables["summary"]
    loaded = es.density(task, encoder=pair, layer="all", **QUICK).tables["summary"]
    assert loaded["full_score"].tolist() == by_name["full_score"].tolist() and len(loaded) == 3
    assert es.flow(task, teacher=pair, student=folder, progress=False).tables["drift"]["distance"].max() < 1e-4

    pair[0].embeddings.register_forward_hook(
        lambda module, inputs, states: 0 * states + states[:, :1] * states.shape[1]
    )
    hooked = es.density(task, encoder=pair, layer="all", **QUICK)
    assert full_score(hooked) < 0.8 and "has one layer" in " ".join(hooked.warnings)
    with pytest.raises(es.InputError, match="must be a model with layers"):
        es.flow(task, teacher=pair, student=folder)


def test_a_sentence_transformer_gives_its_own_vectors_whatever_its_settings(keyword_task, small_bert):
    from sentence_transformers import SentenceTransformer

    for settings, family, width in ({}, "model", 32), ({"truncate_dim": 5}, "python", 5):
        result = es.density(keyword_task(rows=150), encoder=SentenceTransformer(small_bert(1), **settings), **QUICK)
        assert (result.spec.encoders[0].family, result.tables["summary"]["width"].item()) == (family, width)


@pytest.mark.parametrize(
    ("encoder", "cause"),
    [
        (lambda texts: np.zeros(len(texts)), r"Return an array of \(texts, width\)"),
        (lambda texts: texts, "gave a list"),
        (lambda texts: np.full((len(texts), 2), np.nan), "NaN"),
        (lambda text: text.split(), "raised AttributeError.*a list of texts"),
        ("python:embed", "Write python:module:function"),
        ("python:no_such_module:embed", "cannot be imported"),
    ],
)
def test_a_function_that_does_not_fit_is_explained(keyword_task, encoder, cause):
    with pytest.raises(es.InputError, match=cause):
        es.density(keyword_task(), encoder=encoder, **QUICK)


def test_the_command_line_imports_code_and_nothing_else_does(keyword_task, tmp_path, monkeypatch, capsys):
    (tmp_path / "my_encoder.py").write_text(CODE)
    keyword_task().rows.to_csv(tmp_path / "task.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(es.InputError, match="never imports"):
        resolve_encoder("python:my_encoder:embed")
    assert "my_encoder" not in sys.modules

    with pytest.raises(SystemExit):
        main(["density", "task.csv", "--encoder", "python:my_encoder:embed", "--max-dims", "1", "--json"])
    printed = json.loads(capsys.readouterr().out)
    assert printed["tables"]["summary"][0]["full_score"] == 1
    del sys.modules["my_encoder"]
    monkeypatch.setattr(functions, "_KNOWN", {})
    assert full_score(run(parse_spec(printed).changed({"max_dims": 2}))) == 1
    clear_cache()
    with pytest.raises(es.InputError, match="never imports"):
        run(parse_spec(printed), again=True)
    assert "my_encoder" not in sys.modules


def test_files_of_one_name_stay_apart_and_import_their_neighbours_late(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / f"neighbour_{name}.py").write_text(f"NAME = {name!r}")
        (tmp_path / name / "code.py").write_text(f"def f():\n    return __import__('neighbour_{name}').NAME")
    assert [objects.imported(f"python:{tmp_path / name}/code.py:f")() for name in "ab"] == ["a", "b"]


def test_a_hook_is_never_lost_with_a_saved_copy(small_bert):
    folder = small_bert(1)
    pair = transformers.AutoModel.from_pretrained(folder), transformers.AutoTokenizer.from_pretrained(folder)
    pair[0].embeddings.register_forward_hook(lambda module, inputs, states: states)
    assert objects.saved_copy(pair) is None
