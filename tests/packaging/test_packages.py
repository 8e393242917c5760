"""A package gives its run's own answers, without Encoderscope."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import encoderscope as es
from core.api.packages import build_package
from core.packaging import export
from core.packaging.predict import Model
from core.storage import zipped
from core.warnings import collecting_warnings
from tests.small_models import WORDS

pytestmark = pytest.mark.slow
QUICK = {"baselines": "none", "resamples": 0, "max_dims": 6}
FILES = {"README.md", "model.onnx", "predict.py", "settings.json", "tokenizer.json"}
# It runs a script where only the standard library, the three libraries and what they need can be imported.
WITHOUT_THE_REST = """
import runpy, sys
class Refuse:
    def find_spec(self, name, path=None, target=None):
        if name.partition(".")[0] not in {*sys.stdlib_module_names, "numpy", "onnxruntime", "tokenizers"}:
            raise ModuleNotFoundError(name)
sys.meta_path.insert(0, Refuse())
runpy.run_path(sys.argv[1], run_name="__main__")
"""


def rows_of_test(task):
    rows = task.rows[task.in_split("test")]
    return list(zip(rows["text"], rows["text_b"], strict=True)) if task.is_pair else rows["text"].tolist()


def run_script(folder, content):
    arguments = [sys.executable, "-I", "-c", WITHOUT_THE_REST, folder / "predict.py"]
    return subprocess.run(arguments, input=content, capture_output=True, check=False)


@pytest.fixture
def probe(model, keyword_task, tmp_path):
    es.density(keyword_task(), encoder=model, layer=1, save_probe=tmp_path / "probe", **QUICK)
    return tmp_path / "probe"


@pytest.mark.parametrize("pair", [False, True])
def test_the_script_gives_the_run_s_answers_without_torch_or_encoderscope(pair, model, keyword_task, tmp_path, command):
    result = es.density(keyword_task(pair=pair), encoder=model, layer=2, save_probe=tmp_path / "probe", **QUICK)
    (tmp_path / "probe.zip").write_bytes(zipped(tmp_path / "probe", "probe.json", "probe.safetensors"))
    code, out, _ = command("package", tmp_path / "probe.zip", "--out", tmp_path / "made", "--precision", "float32")
    folder, expected = Path(shutil.move(tmp_path / "made", tmp_path / "moved")), result.tables["predictions"]
    assert code == 0 and {path.name for path in folder.iterdir()} == FILES
    score = f"accuracy is {(expected['predicted'] == expected['label']).mean():.3f} on {len(expected)} test rows"
    assert score in out and score in (folder / "README.md").read_text()

    lines = ["\t".join(row) if pair else row for row in rows_of_test(result.spec.tasks[0].load())]
    ran = run_script(folder, "\r\n".join([lines[0], "", *lines[1:]]).encode("utf-8-sig"))
    answers = list(map(json.loads, ran.stdout.splitlines()))
    assert answers.pop(1) == {"label": None, "probability": None}
    assert [each["label"] for each in answers] == expected["predicted"].tolist()
    assert_allclose([each["probability"] for each in answers], expected["probability"], atol=1e-4)

    ran = run_script(folder, b"no tab here\n" if pair else "café".encode("utf-16"))
    assert ran.returncode == 1 and (b"a pair of texts" if pair else b"not UTF-8") in ran.stderr
    assert b"Traceback" not in ran.stderr


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("numbers", {"probe": "set", "retention": 0.3, "metric": "auroc"}),
        ("pairs", {"preset": "published", "max_dims": 2}),
        ("pairs", {"pair_model": "bilinear", "probe": "set"}),
        ("pairs", {"site": "heads", "probe": "set", "max_dims": 1}),
        ("scores", {"prefix": "good ", "pooling": "max"}),
        ("several labels", {"metric": "macro_f1"}),
    ],
    ids=str,
)
def test_every_kind_of_probe_answers_and_scores_as_it_did(kind, options, model, keyword_task, tmp_path):
    rows = keyword_task(pair=kind == "pairs").rows
    is_good = rows["label"] == "good"
    labels = {
        "numbers": is_good.map({True: 10, False: 9}),
        "scores": 3.0 * is_good + 20 + np.random.default_rng(0).random(len(rows)),
        "several labels": [[word for word in ("good", "film", "plot") if word in text] for text in rows["text"]],
    }
    rows = rows.assign(label=labels.get(kind, rows["label"]))
    result = es.density(rows, encoder=model, save_probe=tmp_path / "probe", **QUICK | options)
    made, probe = build_package(tmp_path / "probe", "float32"), es.load_probe(tmp_path / "probe")
    texts = rows_of_test(result.spec.tasks[0].load())
    answers = pd.DataFrame(Model.load(made.write(tmp_path / "made")).predict(texts))
    if kind == "scores":
        assert_allclose(answers["label"], probe.predict(texts), atol=1e-3)
    else:
        pairs = zip(answers["label"], probe.predict(texts), strict=True)
        assert all(set(np.atleast_1d(ours)) == set(np.atleast_1d(theirs)) for ours, theirs in pairs)
        assert_allclose(answers["probability"], result.tables["predictions"]["probability"], atol=1e-3)
    assert made.facts.on_test.score == pytest.approx(made.facts.run_score, abs=1e-3)


@pytest.mark.parametrize("kind", ["classes", "scores of pairs"])
def test_a_student_answers_and_scores_as_it_did(kind, model, keyword_task, tmp_path):
    task = keyword_task(rows=200) if kind == "classes" else keyword_task((1.5, 4.25), pair=True, rows=200)
    options = {"student_layers": [1], "variations": 0, "epochs": 1, "teacher_epochs": 2, "baselines": False}
    result = es.distil(task, teacher=model, **options)
    made = build_package(es.save_student(result.tables, tmp_path / "student"), "float32")
    assert made.facts.on_test.score == pytest.approx(result.tables["summary"]["score"].iloc[1], abs=1e-4)
    assert made.facts.run_score == pytest.approx(made.facts.on_test.score, abs=1e-3)
    assert made.facts.settings["gives"] == kind.split()[0] and made.facts.settings["layers"] == 1


@pytest.mark.parametrize("kind", ["dense", "static"])
def test_a_sentence_encoder_gives_the_vectors_of_sentence_transformers(kind, built, texts, tmp_path):
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules
    from tokenizers import Tokenizer

    if kind == "static":
        parts = [modules.StaticEmbedding(Tokenizer.from_file(f"{built('bert')}/tokenizer.json"), embedding_dim=6)]
    else:
        parts = [modules.Transformer(built("roberta")), modules.Pooling(16, "cls"), modules.Dense(16, 24)]
    encoder = SentenceTransformer(
        modules=[*parts, modules.Normalize()], prompts={"q": "query: "}, default_prompt_name="q"
    )
    encoder.save(str(tmp_path / "encoder"), create_model_card=False)
    with collecting_warnings():
        folder = es.package(tmp_path / "encoder", tmp_path / "made")
    vectors = [answer["vector"] for answer in Model.load(folder).predict(texts)]
    assert_allclose(vectors, encoder.encode(texts), atol=1e-4)


def test_auto_chooses_on_the_validation_set_alone(probe, keyword_task, monkeypatch):
    task, outputs = keyword_task(), Model.outputs

    def made_with_int8_wrong_on(split, precision="auto"):
        spoiled = set(task.rows["text"][task.in_split(split)])

        def spoiling(self, texts):
            flips = np.array([self.settings["precision"] == "int8" and text in spoiled for text in map("".join, texts)])
            answers = outputs(self, texts)
            return np.where(flips[:, None], 1 - answers, answers)

        monkeypatch.setattr(Model, "outputs", spoiling)
        return build_package(probe, precision).facts

    assert made_with_int8_wrong_on("dev").settings["precision"] == "float32"
    facts = made_with_int8_wrong_on("test")
    assert facts.settings["precision"] == "int8" and facts.on_test.score < 0.2 < 0.8 < facts.on_test.source_score
    with collecting_warnings() as warnings:
        assert made_with_int8_wrong_on("dev", "int8").settings["precision"] == "int8"
    assert [each.kind for each in warnings] == ["int8_costs_quality"]


def test_a_graph_that_answers_otherwise_is_not_written(probe, tmp_path, monkeypatch):
    monkeypatch.setattr(export.heads, "write_pooling", lambda graph, states, _: graph.add("Gather", states, 0, axis=1))
    with pytest.raises(es.InputError, match="differ from the original's"):
        es.package(probe, tmp_path / "made")
    assert not (tmp_path / "made").exists()


def test_away_from_its_run_a_probe_stays_in_float32_and_claims_no_score(probe, tmp_path, monkeypatch):
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "elsewhere"))
    with collecting_warnings() as warnings:
        made = build_package(probe)
    assert [each.kind for each in warnings] == ["checked_without_rows"]
    assert made.facts.settings["precision"] == "float32" and made.facts.on_test is None
    assert b"was not scored" in made.files["README.md"]


def test_a_package_holds_no_text_and_no_path(model, keyword_task, tmp_path, home):
    task = keyword_task()
    task = replace(task, name="secret_task", rows=task.rows.assign(text=task.rows["text"] + " secret_text"))
    encoder = shutil.copytree(model, tmp_path / "secret_model")
    es.density(task, encoder=str(encoder), save_probe=tmp_path / "secret_probe", **QUICK)
    for content in build_package(tmp_path / "secret_probe").files.values():
        assert not any(part.encode() in content for part in ("secret_", str(tmp_path.parent), str(home)))


def test_what_cannot_be_packaged_is_told_why(probe, model, keyword_task, planted, tmp_path, command):
    def counts(texts):
        return np.array([[text.split().count(word) for word in WORDS] for text in texts], dtype=float)

    es.density(planted({0: 3}, rows=300), save_probe=tmp_path / "vectors", **QUICK)
    es.density(keyword_task(), encoder=counts, save_probe=tmp_path / "function", **QUICK)
    es.density(keyword_task(), encoder=f"sif:{model}", save_probe=tmp_path / "sif", **QUICK)
    causes = {
        "vectors": "computed elsewhere, so it has no encoder to ship",
        "function": "Python function, so it has no encoder to ship",
        "sif": "reads SIF",
        "absent": "no probe or student",
        model: "no student of Encoderscope",
    }
    for name, cause in causes.items():
        code, _, err = command("package", tmp_path / name, "--out", tmp_path / "made")
        assert code == 2 and cause in err and not (tmp_path / "made").exists()
    code, _, err = command("package", probe, "--out", probe)
    assert code == 2 and "new or empty folder" in err and len(list(probe.iterdir())) == 2
    with pytest.raises(es.InputError, match="no precision 'float16'"):
        es.package(probe, tmp_path / "made", precision="float16")
