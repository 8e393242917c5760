import json
import re
import subprocess
import sys

import numpy as np
import pytest

from core.analysis.registry import ANALYSES, spec_named


@pytest.fixture
def document(command):
    def call(*arguments):
        code, out, err = command(*arguments, "--json")
        assert code == 0, err
        parsed = json.loads(out, parse_constant=lambda word: pytest.fail(f"{word} is not JSON"))
        assert list(parsed) == ["run", "spec", "warnings", "tables"]
        return parsed

    return call


@pytest.fixture
def npz(planted, tmp_path):
    def write(name, strengths, seed=0):
        task, path = planted(strengths, seed=seed), tmp_path / f"{name}.npz"
        path.parent.mkdir(exist_ok=True)
        np.savez(path, X=task.vectors, y=task.rows["label"].to_numpy(dtype=str))
        return path

    return write


def test_inspect_counts_labels_in_the_columns_named(document, command, tmp_path):
    path = tmp_path / "notes.csv"
    path.write_text("a,b,c\n" + "".join(f"note number {n},{'xy'[n % 2]},{'pqr'[n % 3]}\n" for n in range(60)))
    labels = document("inspect", path, "--text", "a", "--label", 2)["tables"]["labels"]
    assert [sum(line["count"] for line in labels if line["label"] == label) for label in "pqr"] == [20, 20, 20]
    assert "60 rows of single texts, with 2 classes" in command("inspect", path, "--text", 0, "--label", "b")[1]


@pytest.mark.slow
def test_density_of_own_vectors_and_its_rerun_in_another_workspace(document, npz, tmp_path, monkeypatch):
    first = document("density", npz("real", {6: 5}), npz("noise", {}, seed=1), "--max-dims", 3)
    summary = [(line["task"], line["status"], line["cfs_size"]) for line in first["tables"]["summary"]]
    assert summary == [("real", "reached", 1), ("noise", "no_signal", None)]
    assert first["tables"]["curve"][0]["dimension"] == 6
    (tmp_path / "spec.json").write_text(json.dumps(first["spec"]))
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "elsewhere"))
    assert document("run", tmp_path / "spec.json")["tables"] == first["tables"]


def test_transfer_tells_files_of_one_name_apart(document, command, npz):
    paths = [npz("one/data", {1: 4}), npz("two/data", {1: 4}, seed=1), npz("other", {9: 4}, seed=2)]
    potential = document("transfer", *paths, "--target", paths[0])["tables"]["potential"]
    best = [line["source"] for line in potential if line["method"] == "information_transfer" and line["rank"] == 1]
    assert best == [str(paths[1])]
    assert "the predicted best is" in command("transfer", *paths)[1]


@pytest.mark.slow
def test_several_encoders_follow_one_flag_and_one_may_fail(document, tiny_model):
    options = ["--max-dims", 2, "--max-rows", 40, "--baselines", "none"]
    result = document("density", "news_topics", "--encoder", "no/such/model", tiny_model, *options)
    assert [(line["encoder"], line["test_rows"]) for line in result["tables"]["summary"]] == [(tiny_model, 40)]
    assert "'no/such/model' is neither a folder" in result["warnings"][0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["inspect", "empty.csv"], "it has no rows of data"),
        (["inspect", "one.csv"], "has only one class"),
        (["inspect", "one.csv", "--label", "mood"], "has no column 'mood'"),
        (["density", "nowhere"], "no file, folder or task"),
        (["density", "news_topics", "--encoder", "no/such/model"], "'no/such/model' is neither a folder"),
        (["density", "news_topics", "--encoder", "no/such/model", "--max-dims", "0"], "max_dims"),
        (["transfer", "news_topics", "--encoder", "no/such/model"], "second task"),
        (["run", "one.csv"], "not a spec"),
        (["run", "missing.json"], "No such file"),
    ],
)
def test_bad_input_exits_2_with_a_message(command, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "empty.csv").touch()
    (tmp_path / "one.csv").write_text("text,label\n" + "".join(f"note number {n},x\n" for n in range(30)))
    code, out, err = command(*arguments)
    assert (code, out) == (2, "")
    assert message in err
    assert "Traceback" not in err


def test_help_lists_the_main_options_first_and_the_others_by_section(command):
    for name in ANALYSES.keys() - {"stories"}:
        _, *parts = re.split(r"(?m)^(\S.*):\n", command(name, "--help")[1])
        flags = {
            title: re.findall(r"(?m)^  (--[\w-]+)", body) for title, body in zip(parts[::2], parts[1::2], strict=True)
        }
        assert list(flags) == ["Arguments", "Options", "Advanced", "Reading the data", "Running"]
        main_flags = [each.flag for each in spec_named(name).options().values() if each.is_main][1:]
        assert flags["Options"][: len(main_flags)] == main_flags
        assert "--text" in flags["Reading the data"] and "--device" in flags["Running"]


@pytest.mark.slow
def test_help_imports_nothing_heavy():
    script = "import sys, core.cli; print(sorted({'numpy', 'pandas', 'torch', 'streamlit'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout == "[]\n"
