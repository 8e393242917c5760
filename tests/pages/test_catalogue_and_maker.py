import socket
from itertools import product

import pytest
from streamlit.testing.v1 import AppTest

from core.tasks import load_task
from core.tasks.catalogue import CATALOGUE

WORDS = ["red", "blue", "old", "new", "big"], ["cats", "dogs", "owls", "mice"], ["ran", "sat", "hid", "ate", "met"]
CORPUS = "\n".join(f"The {' '.join(words)} all day." for words in product(*WORDS))


def panel(name):
    script = f"from pages.components.{name} import {name}_panel\n{name}_panel()"
    return AppTest.from_string(script, default_timeout=30).run()


def shown(elements):
    """The text as a reader sees it, without Markdown's escapes."""
    return "\n".join(element.value for element in elements).replace("\\", "").replace("\u2060", "")


def test_every_task_shows_its_source_and_licence():
    app = panel("catalogue")
    assert len(app.button) == len(CATALOGUE)
    for entry in CATALOGUE.values():
        assert all(fact in shown(app.caption) for fact in (entry.source, entry.licence, entry.credit))


@pytest.mark.parametrize("name", ["trec", "[my] task"])
def test_one_click_adds_a_task(tmp_path, monkeypatch, name):
    (folder := tmp_path / "tasks" / name).mkdir(parents=True)
    for split in ("train", "dev", "test"):
        lines = [f"{split} question number {n}\t{['human', 'number'][n % 2]}" for n in range(20)]
        (folder / f"{split}.tsv").write_text("\n".join(["text\tlabel", *lines]))
    monkeypatch.setenv("ENCODERSCOPE_DATA", str(tmp_path))
    app = panel("catalogue").button(key=f"catalogue_{name}").click().run()
    assert app.button(key=f"catalogue_{name}").label == "In your tasks: 60 rows"
    monkeypatch.delenv("ENCODERSCOPE_DATA")
    assert len(load_task(name).rows) == 60


def test_offline_is_a_message(monkeypatch):
    with socket.socket() as dead:
        dead.bind(("127.0.0.1", 0))
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{dead.getsockname()[1]}")
        app = panel("catalogue").button(key="catalogue_sst2").click().run()
    assert not app.exception
    assert "offline" in shown(app.error)


def test_an_upload_becomes_a_saved_task():
    app = panel("maker")
    app.radio(key="maker_kind").set_value("bshift")
    app.file_uploader(key="maker_files").set_value([("pets.txt", CORPUS.encode(), "text/plain")])
    app.button(key="maker_go").click().run()
    assert "bshift_pets**: 100 rows in 2 classes" in shown(app.success)
    assert load_task("bshift_pets").classes == ["inverted", "original"]


def test_the_maker_explains_what_is_missing(tmp_path):
    app = panel("maker").button(key="maker_go").click().run()
    assert "no corpus yet" in shown(app.error)
    (tmp_path / "pets.txt").write_text(CORPUS)
    app.radio(key="maker_kind").set_value("somo")
    app.text_input(key="maker_path").set_value(str(tmp_path / "pets.txt"))
    app.button(key="maker_go").click().run()
    assert "not a treebank" in shown(app.error)
    assert not app.exception
