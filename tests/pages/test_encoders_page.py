import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from core.encoders import DEFAULT_ENCODER, cache, encode_task, encode_texts, import_vectors, model_list
from core.tasks import load_task

PAGE = "pages/Encoders.py"


@pytest.fixture
def folder(tmp_path):
    """The page reads a model's settings and nothing else."""
    (folder := tmp_path / "my model").mkdir()
    config = {"model_type": "bert", "num_hidden_layers": 3, "hidden_size": 100, "vocab_size": 6400}
    (folder / "config.json").write_text(json.dumps(config))
    return folder


def press(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def models(app):
    table = app.dataframe[0].value
    return table.set_axis([str(Path(owner, name)) for owner, name in zip(table["owner"], table["name"], strict=True)])


def add(app, name):
    app.text_input(key="encoder_name").set_value(str(name))
    return press(app, "Add")


def test_it_opens_on_the_short_list(open_page, text_of):
    app = open_page(PAGE)
    assert not app.error
    assert list(models(app).index) == list(model_list.SHORT_LIST)
    assert models(app).loc[DEFAULT_ENCODER, ["layers", "width"]].tolist() == [6, 384]
    assert models(app).loc[DEFAULT_ENCODER, "parameters"] == pytest.approx(23, abs=0.5)
    assert "No vectors are cached yet" in text_of(app.markdown)


def test_an_added_model_is_described_offered_and_can_be_taken_off(open_page, folder, text_of):
    cache.record_speed(str(folder), texts=500, characters=9000, seconds=2)
    app = add(open_page(PAGE), folder)
    facts = models(app).loc[str(folder), ["parameters", "layers", "width", "texts_per_second"]]
    assert facts.tolist() == [1, 3, 100, 250]
    assert str(folder) in model_list.offered()
    folder.rename(folder.with_name("moved"))
    assert "no longer there" in text_of(app.run().warning)
    assert str(folder) not in models(press(app, "Take off the list")).index


def test_what_is_no_encoder_is_refused(open_page, tmp_path, text_of):
    (tmp_path / "notes.txt").write_text("Plain prose here")
    assert "no config.json" in text_of(add(open_page(PAGE), tmp_path).error)
    assert "Line 1 of notes.txt" in text_of(add(open_page(PAGE), f"sif:{tmp_path}/notes.txt").error)
    assert model_list.added() == []


def test_the_cache_is_shown_and_cleared(open_page, tmp_path, text_of):
    paths = [tmp_path / "a.txt", tmp_path / "b.txt"]
    for path in paths:
        path.write_text("cat" + " 0.5" * 250)
        encode_texts([f"cat {n}" for n in range(1000)], f"mean:{path}")
    app = open_page(PAGE)
    assert "The cache holds 2.0 MB" in text_of(app.markdown)
    assert models(app).loc[str(paths[0]), ["width", "cache_bytes"]].tolist() == pytest.approx([250, 1], abs=0.02)
    app.selectbox(key="encoder_cached").set_value(str(paths[0])).run()
    assert "Freed 1.0 MB" in text_of(press(app, "Clear vectors").success)
    assert cache.cached_sources() == [str(paths[1])]
    press(app, "Clear vectors")
    assert cache.cache_bytes() == 0


def test_vectors_are_uploaded_checked_and_deleted(open_page, text_of):
    task, app = load_task("film_reviews"), open_page(PAGE)
    vectors = np.random.default_rng(0).normal(size=(len(task.rows), 3)).astype(np.float32)

    def upload(array):
        np.save(stream := io.BytesIO(), array)
        app.selectbox(key="import_task").set_value(task.name)
        app.text_input(key="import_name").set_value("mine")
        app.file_uploader(key="import_file").set_value(("v.npy", stream.getvalue(), "application/octet-stream"))
        return press(app, "Import")

    assert "Upload a file" in text_of(press(app, "Import").error)
    assert "row 7 (from 0) has no vector" in text_of(upload(vectors[:7]).error)
    assert "now offers vectors:mine" in text_of(upload(vectors).success)
    assert np.array_equal(next(encode_task(task, "vectors:mine"))[1], vectors)
    assert app.dataframe[1].value.loc[0, ["name", "width"]].tolist() == ["vectors:mine", 3]
    press(app, "Delete vectors")
    assert "vectors:mine" not in model_list.offered()


def test_a_question_does_not_pass_on_to_the_next_vectors(open_page, text_of):
    for name in "first", "second":
        import_vectors(name, load_task("film_reviews"), np.ones((400, 2)))
    app = open_page(PAGE)
    (asked,) = (button.key for button in app.button if button.label == "Delete vectors")
    assert "- vectors:first" in text_of(app.markdown)
    assert "Deleted vectors:first" in text_of(press(app, "Delete vectors").success)
    assert "- vectors:second" in text_of(app.markdown)
    assert asked not in [button.key for button in app.button]


@pytest.mark.slow
def test_the_page_loads_neither_torch_nor_transformers():
    script = (
        "import sys; from streamlit.testing.v1 import AppTest\n"
        f"app = AppTest.from_file('app.py', default_timeout=60).switch_page('{PAGE}').run()\n"
        "print(len(app.dataframe), {'torch', 'transformers'} & set(sys.modules))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout.strip() == "1 set()", done.stderr
