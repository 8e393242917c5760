"""Nothing that the user has is lost when a command writes a file or a folder."""

import os
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import encoderscope as es
from core import outputs
from core.errors import InputError
from core.outputs import FileKind, OutputFile, copy_to_folder, user_path

NOTE = FileKind("a note", lambda path: path.read_bytes().startswith(b"note"))
posix_only = pytest.mark.skipif(os.name == "nt", reason="Windows has no pipes in folders, and links need privileges")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")


@pytest.fixture
def result(planted):
    task = planted({1: 3}, rows=200, width=4)
    np.savez("mine.npz", X=task.vectors, y=task.rows["label"].to_numpy(dtype=str))
    return es.density("mine.npz", max_dims=2, resamples=0, baselines="none")


@pytest.fixture
def model(tmp_path):
    """Make a stored model, with weights that only their owner can read, as safetensors writes them."""

    def make(name="model"):
        (tmp_path / name / "pooling").mkdir(parents=True)
        (tmp_path / name / "pooling" / "config.json").write_text("{}")
        (tmp_path / name / "model.safetensors").write_text(name)
        (tmp_path / name / "model.safetensors").chmod(0o600)
        return tmp_path / name

    return make


def test_only_an_empty_file_or_one_of_the_same_kind_is_replaced_without_force():
    for old in b"", b"note 1":
        Path("out").write_bytes(old)
        assert OutputFile("out", NOTE).write(b"note 2").read_bytes() == b"note 2"
    Path("out").write_bytes(b"thesis")
    with pytest.raises(InputError, match="--force"):
        OutputFile("out", NOTE)
    assert OutputFile("out", NOTE, force=True).write(b"note 3").read_bytes() == b"note 3"
    assert [path.name for path in Path().iterdir()] == ["out"]


def test_a_file_that_appears_during_the_work_is_not_replaced():
    output = OutputFile("out", NOTE)
    Path("out").write_bytes(b"thesis")
    with pytest.raises(InputError, match="is not a note"):
        output.write(b"note")


@posix_only
def test_an_input_is_never_replaced_under_any_name():
    Path("splits").mkdir()
    for name in "data", "splits/train":
        Path(name).write_text("rows")
    Path("link").symlink_to("data")
    Path("hard").hardlink_to("data")
    Path("alias").symlink_to("splits")
    Path("into").symlink_to("splits/train")
    for name in "data", "./splits/../data", "link", "hard", "splits/train", "alias/train", "into":
        with pytest.raises(InputError, match="never replaced"):
            OutputFile(name, NOTE, inputs=["data", "splits", "film_reviews"], force=True)
    for content in b"note 1", b"note 2":
        assert OutputFile("splits/note", NOTE, inputs=["splits"]).write(content).read_bytes() == content


@posix_only
def test_a_link_is_written_through_and_a_private_file_stays_private():
    Path("link").symlink_to("later/note")
    OutputFile("link", NOTE).write(b"note 1")
    Path("later/note").chmod(0o600)
    OutputFile("link", NOTE).write(b"note 2")
    assert Path("link").is_symlink() and Path("later/note").read_bytes() == b"note 2"
    assert stat.S_IMODE(Path("later/note").stat().st_mode) == 0o600
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match="back to itself"):
        OutputFile("loop", NOTE)


@posix_only
def test_a_pipe_is_written_into():
    os.mkfifo("pipe")
    with ThreadPoolExecutor() as pool:
        received = pool.submit(Path("pipe").read_bytes)
        OutputFile("pipe", NOTE).write(b"note")
        assert received.result(timeout=30) == b"note" and Path("pipe").is_fifo()


@posix_only
@pytest.mark.slow
def test_standard_output_gets_the_file_alone_and_is_appended_to():
    Path("log").write_text("earlier\n")
    with Path("log").open("ab") as log:
        command = [sys.executable, "-m", "core.cli", "vectors", "export", "film_reviews", "--out", "/dev/stdout"]
        subprocess.run(command, stdout=log, check=True)
    first, *rows = Path("log").read_text(encoding="utf-8").splitlines()
    assert first == "earlier" and len(rows) == 400 and all(row.startswith("{") for row in rows)


@pytest.mark.parametrize(
    "typed", ['"my models/a"', "'my models/a'", ' "my models/a" ', 'my models/a"', "“my models/a”"]
)
def test_quotation_marks_are_no_part_of_a_path(typed, model):
    assert copy_to_folder(model(), typed) == Path("my models/a").resolve()
    assert [path.name for path in Path().iterdir()] == ["my models"]


@pytest.mark.parametrize("wrong", [None, 3, "", '""', "a\0b"])
def test_what_is_no_path_gets_a_message(wrong):
    with pytest.raises(InputError, match="Name a file or a folder"):
        user_path(wrong)


@posix_only
def test_the_working_folder_is_filled_and_the_files_get_the_umask(model):
    before, source, umask = Path().stat().st_ino, model(), os.umask(0o027)
    try:
        copy_to_folder(source, ".")
    finally:
        os.umask(umask)
    assert Path.cwd().stat().st_ino == before
    assert sorted(path.name for path in Path().iterdir()) == ["model.safetensors", "pooling"]
    assert stat.S_IMODE(Path("model.safetensors").stat().st_mode) == 0o640
    assert copy_to_folder(source, ".") == Path.cwd()
    with pytest.raises(InputError, match="would be overwritten"):
        copy_to_folder(model("other"), ".")


def test_of_two_saves_to_one_folder_exactly_one_succeeds(model, monkeypatch):
    both_have_checked, check = threading.Barrier(2), outputs.check_model_folder

    def check_together(*arguments, **options):
        folder = check(*arguments, **options)
        both_have_checked.wait(timeout=30)
        return folder

    monkeypatch.setattr(outputs, "check_model_folder", check_together)
    with ThreadPoolExecutor(2) as pool:
        saves = {name: pool.submit(copy_to_folder, model(name), "out") for name in "ab"}
    (winner,) = (name for name, save in saves.items() if not isinstance(save.exception(), InputError))
    assert Path("out/model.safetensors").read_text() == winner


@pytest.mark.parametrize("call", ["report", "pdf", "bundle"])
def test_each_python_call_replaces_its_own_file_and_no_other(call, result):
    def bundle(path, **options):
        return es.export_bundle(result, path, **options)

    write, data = {"report": result.report, "pdf": result.pdf, "bundle": bundle}[call], Path("mine.npz").read_bytes()
    assert write("out") == write("out")
    Path("thesis").write_text("chapter 1")
    for path, options, cause in (
        ("thesis", {}, "force"),
        ("mine.npz", {"force": True}, "is an input"),
        (None, {}, "path"),
    ):
        with pytest.raises(InputError, match=cause):
            write(path, **options)
    assert Path("thesis").read_text() == "chapter 1" and Path("mine.npz").read_bytes() == data
    assert write("thesis", force=True).stat().st_size > 1000


def test_each_command_refuses_before_it_computes(command, monkeypatch):
    monkeypatch.setattr("core.study.plan_study", lambda *arguments: pytest.fail("the work was started"))
    Path("mine.csv").write_text(rows := "text,label\n" + "".join(f"note {n},{n % 2}\n" for n in range(40)))
    Path("other.jsonl").write_text('{"split": "train", "text": "a note", "label": 1}\n')
    for start in ["study", "mine.csv"], ["vectors", "export", "mine.csv"]:
        code, _, message = command(*start, "--out", "mine.csv", "--force")
        assert code == 2 and "is an input" in message
    for start in ["study", "mine.csv"], ["vectors", "export", "mine.csv"], ["report", "flow"], ["export", "flow"]:
        assert "--force" in command(*start, "--out", "other.jsonl")[2]
    assert "would be overwritten" in command("study", "mine.csv", "--save-probe", ".")[2]
    assert Path("mine.csv").read_text() == rows
    assert command("vectors", "export", "mine.csv", "--out", "other.jsonl", "--force")[0] == 0
    assert command("vectors", "export", "film_reviews", "--out", "other.jsonl")[0] == 0
