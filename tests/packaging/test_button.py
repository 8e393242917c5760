import io
import zipfile

import pytest
from streamlit.testing.v1 import AppTest

import encoderscope as es
from core.outputs import zip_of
from pages.components import package_button

pytestmark = pytest.mark.slow
QUICK = {"baselines": "none", "resamples": 0, "max_dims": 3}


def page(run, row):
    from core.runs.visible import visible_result
    from pages.components.package_button import offer_package

    result = visible_result(run)
    offer_package(result, result.tables["models"]["model"].iloc[row], "probe")


def test_the_button_gives_a_zip_of_the_model_on_screen(model, keyword_task, monkeypatch):
    run = es.density(keyword_task(), encoder=model, layer=[1, 2], **QUICK).run
    app = AppTest.from_function(page, args=(run, 0), default_timeout=60).run()
    assert not app.get("download_button")
    app.button[0].click().run()
    assert app.get("download_button") and not app.button and "test rows" in app.caption[0].value
    made = app.session_state[package_button._LATEST]
    assert b"layer 1" in zipfile.ZipFile(io.BytesIO(zip_of(made.files))).read("README.md")

    app.args = (run, 1)
    assert app.run().button and not app.get("download_button")
    monkeypatch.setenv("ENCODERSCOPE_READ_ONLY", "1")
    assert not app.run().button and not app.exception


def test_a_probe_on_vectors_is_told_why_it_has_no_package(planted):
    run = es.density(planted({0: 3}, rows=300), **QUICK).run
    app = AppTest.from_function(page, args=(run, 0), default_timeout=60).run()
    assert "no encoder to ship" in app.button[0].click().run().error[0].value
