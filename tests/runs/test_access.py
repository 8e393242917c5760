import os

import pytest

from core import access
from core.cli import main
from core.encoders import clear_cache, files, resolve_encoder
from core.errors import InputError
from core.runs import cancel, delete_run, export_bundle, import_bundle, load_result, rename_run, run, submit
from core.runs.cluster import save_dashboard_scheduler
from core.runs.management import overview
from core.storage import copy_model, workspace
from core.tasks import delete_task, load_task, save_task


@pytest.fixture
def served(monkeypatch, capsys):
    """What `encoderscope app` would start, or else its message. Nothing listens."""
    started = []
    monkeypatch.setattr(os, "environ", dict(os.environ))
    monkeypatch.setattr(os, "execv", lambda program, command: started.append(command))
    monkeypatch.setattr("subprocess.call", lambda command: started.append(command))

    def serve(*flags):
        with pytest.raises(SystemExit):
            main(["app", *flags])
        return " ".join(started[-1]) if started else capsys.readouterr().err

    return serve


def test_listening_beyond_this_machine_needs_a_guard(served):
    for host in "0.0.0.0", "::", "lab.example", "127.0.0.1.example", "":
        assert "--read-only or a password" in served("--host", host)
    assert "--server.address=127.0.0.1" in served()
    assert not access.is_shared()
    assert "--server.address=0.0.0.0" in served("--host", "0.0.0.0", "--read-only")
    assert access.is_shared() and access.is_read_only() and access.hides_texts()


def test_texts_are_shown_read_only_when_asked(served):
    assert "is for --read-only" in served("--with-texts")
    served("--read-only", "--with-texts")
    assert access.is_read_only() and not access.hides_texts()


def test_the_password_is_not_on_the_command_line(served, monkeypatch):
    monkeypatch.setattr("typer.prompt", lambda *arguments, **options: "sésame")
    command = served("--host", "0.0.0.0", "--password")
    assert "--server.address=0.0.0.0" in command and "sésame" not in command
    assert access.is_shared() and not access.is_read_only()
    assert [access.is_password(each) for each in ("sésame", "sesame", "")] == [True, False, False]


def test_a_visitor_cannot_name_a_path_or_learn_whether_it_exists(toy, tmp_path, monkeypatch):
    run(toy.spec(parts=["11"]))
    (there := tmp_path / "there.txt").write_text("text,label\n" + "".join(f"note {n},{n % 2}\n" for n in range(40)))
    (tmp_path / "owner" / "model").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)
    assert len(load_task(there).rows) == 40
    monkeypatch.setenv(access.SHARED, "1")
    acts = [
        resolve_encoder,
        lambda path: resolve_encoder(f"sif:{path}"),
        lambda path: resolve_encoder("sif:owner/model", word_counts=path),
        files.locate,
        lambda path: copy_model("11", path),
        import_bundle,
    ]
    for path in there, tmp_path / "absent.txt", workspace("saved_models") / ".." / "runs":
        for act in acts:
            with pytest.raises(InputError, match="paths on its server cannot be named"):
                act(str(path))
        with pytest.raises(InputError, match="no file, folder or task"):
            load_task(path)
    assert files.canonical("owner/model") == "owner/model"
    assert (copy_model("11", workspace("saved_models") / "mine") / "weights").is_file()
    with pytest.raises(InputError, match="only its owner"):
        save_dashboard_scheduler("tcp://127.0.0.1:1")


@pytest.mark.skipif(os.name == "nt", reason="links need privileges on Windows")
def test_a_link_does_not_lead_out_of_the_model_folders(tmp_path, monkeypatch):
    (link := workspace("saved_models") / "link").symlink_to(tmp_path)
    monkeypatch.setenv(access.SHARED, "1")
    assert not access.may_name(link / "anything")


def test_a_read_only_workspace_is_read_and_never_changed(toy, planted, home, tmp_path, monkeypatch):
    name = run(toy.spec()).run
    save_task(planted({}, rows=50, name="mine"))
    bundle = export_bundle(name, tmp_path / "bundle.zip")
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    monkeypatch.setenv(access.READ_ONLY, "1")
    for act in (
        lambda: run(toy.spec(seed=1)),
        lambda: submit(toy.spec(seed=1)),
        lambda: cancel(name),
        lambda: rename_run(name, "Other"),
        lambda: delete_run(name),
        lambda: import_bundle(bundle),
        lambda: save_task(planted({}, rows=60, name="other")),
        lambda: delete_task("mine"),
        clear_cache,
    ):
        with pytest.raises(InputError, match="read-only"):
            act()
    assert len(overview()) == 1 and load_result(name).tables and export_bundle(name, tmp_path / "again.zip").is_file()
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before
