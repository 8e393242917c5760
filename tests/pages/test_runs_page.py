import json

import numpy as np
import pytest
from streamlit import config

from core import access
from core.density import DensitySpec
from core.runs import export_bundle, import_bundle, load_result, run
from core.runs.cluster import dashboard_scheduler
from core.runs.records import Run
from core.tasks import save_task
from pages.components.frame import ANALYSIS_PAGES, PAGES, script_of

RUNS = "pages/Runs.py"


@pytest.fixture
def spec(planted, tmp_path):
    task, path = planted({1: 3}, rows=200, width=4), tmp_path / "private folder" / "mine.npz"
    path.parent.mkdir()
    np.savez(path, X=task.vectors, y=task.rows["label"].to_numpy(dtype=str))
    return DensitySpec(tasks=[path], max_dims=2, resamples=0, baselines=())


def labels(app):
    return {button.label for button in app.button}


def press(app, label):
    return next(button for button in app.button if button.label == label).click().run()


def unfinished(spec, seed, status):
    (record := Run.of(other := spec.model_copy(update={"seed": seed}))).create(other)
    record.update(status=status)
    return record


@pytest.mark.slow
def test_every_state_is_listed_and_a_dead_run_resumes(spec, open_page, press_run, text_of):
    run(spec)
    dead, alive, damaged = (unfinished(spec, seed, "running") for seed in (1, 2, 3))
    (damaged.folder / "state.json").write_text("{")
    with alive.lock():
        app = open_page(RUNS, run=damaged.id)
        states = app.dataframe[0].value["State"].tolist()
        assert states[:4] == ["running", "interrupted", "finished", "damaged"] and set(states[4:]) == {"example"}
        assert "damaged" in text_of(app.error)
        press(app, "Cancel")
        assert alive.cancel_flag.exists()
    app = press_run(open_page(RUNS, run=dead.id), "Resume")
    assert not app.error and load_result(dead.id).tables["curve"]["dimension"][0] == 1


def test_two_runs_are_compared_by_what_differs(spec, open_page):
    names = [run(each).run for each in (spec, spec.model_copy(update={"max_dims": 3}))]
    app = open_page(RUNS, run=names)
    assert app.dataframe[1].value.to_numpy().tolist() == [["Dimensions, at most", "2", "3"]]
    assert len(app.get("plotly_chart")) == 2 and not app.error


def test_the_ticks_follow_the_address_and_the_question_lists_what_will_go(spec, open_page, text_of):
    first, second, third = (unfinished(spec, seed, "cancelled") for seed in (1, 2, 3))
    app = open_page(RUNS, run=first.id)
    app.query_params["run"] = [second.id, third.id, "density"]  # the last is an example
    table = app.run().dataframe[0]
    assert set(table.value["Name"][app.session_state[table.key]["selection"]["rows"]]) == {
        second.id,
        third.id,
        "density",
    }
    listed = [line for line in text_of(app.markdown).splitlines() if line.startswith("- ")]
    assert listed == [f"- mine on own vectors ({each.id})" for each in (second, third)]
    press(app, "Delete for good")
    assert [each.folder.is_dir() for each in (first, second, third)] == [True, False, False]


def test_the_scheduler_is_kept_only_if_it_is_an_address(open_page, text_of):
    app = open_page(RUNS)
    for typed, kept in ("my cluster", None), ("tcp://127.0.0.1:8786", "tcp://127.0.0.1:8786"), ("", None):
        app.sidebar.text_input[0].set_value(typed)
        assert ("tcp://HOST:PORT" in text_of(press(app, "Keep this address").error)) == (typed == "my cluster")
        assert dashboard_scheduler() == kept


@pytest.mark.slow
def test_no_page_shows_anything_before_the_password(open_page, monkeypatch):
    monkeypatch.setenv(access.PASSWORD, "sesame")
    for path in ["pages/Analysis.py", *map(script_of, PAGES)]:
        app = open_page(path)
        assert labels(app) == {"Enter"} and not (app.markdown or app.caption or app.dataframe), path
    app.text_input[0].set_value("sesame")
    assert press(app, "Enter").dataframe and not app.sidebar.text_input  # a visitor names no scheduler


@pytest.mark.slow
def test_no_page_shows_anything_where_an_unguarded_server_would_listen_widely(open_page, monkeypatch, text_of):
    real = config.get_option
    monkeypatch.setattr("streamlit.get_option", lambda name: None if name == "server.address" else real(name))
    for path in [*map(script_of, PAGES), "pages/Analysis.py"]:
        app = open_page(path)
        assert "--read-only or a password" in text_of(app.error) and not (app.title or app.button), path


@pytest.mark.slow
def test_read_only_pages_start_nothing_and_show_no_folder(spec, open_page, home, monkeypatch):
    name, stopped = run(spec).run, unfinished(spec, 1, "cancelled").id
    monkeypatch.setenv(access.READ_ONLY, "1")
    before = {path: path.stat().st_mtime_ns for path in home.rglob("*")}
    visits = [
        (script_of(title), {}) for title in ("Tasks", "Encoders", *(page.title for page in ANALYSIS_PAGES.values()))
    ]
    for path, query in [*visits, (RUNS, {"run": stopped}), (RUNS, {"run": name})]:
        app = open_page(path, **query)
        assert not (app.error or labels(app) - {"Play"} or app.get("file_uploader")), path
        assert str(home) not in str([each.value for each in (*app.code, *app.caption)])
    assert json.loads(app.json[0].value)["tasks"][0]["path"] == "mine.npz"
    assert {path: path.stat().st_mtime_ns for path in home.rglob("*")} == before


def test_run_here_is_offered_only_where_the_rows_are(spec, open_page, text_of, monkeypatch, tmp_path):
    task, bundle = spec.tasks[0].load(), export_bundle(run(spec).run, tmp_path / "run.zip")
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "elsewhere"))
    (name,) = import_bundle(bundle)
    app = open_page("pages/Runs.py", run=name)
    assert "Run here" not in [each.label for each in app.button] and "first add the same rows" in text_of(app.caption)
    save_task(task)
    assert "Run here" in [each.label for each in app.run().button]
