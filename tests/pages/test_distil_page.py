import json

import pandas as pd
import pytest

from core.emd import DistilSpec
from core.encoders import model_list
from core.figures.drawing import charts_of, finding_of
from core.figures.view import View
from core.runs import Result, run, stages
from core.runs.examples import load_example
from core.runs.records import Run
from core.tasks import save_task

PAGE = "pages/Distil.py"
QUICK = {"epochs": 2, "variations": 40, "baselines": False}


def press(app, label):
    next(button for button in app.button if button.label == label).click().run()
    assert not app.exception


def test_it_opens_on_the_frontier_and_follows_the_tolerance(open_page, text_of, widget):
    app = open_page(PAGE)
    assert not app.error and "times as fast" in text_of(app.markdown) and len(app.tabs) <= 5
    names = [trace.get("name") for trace in json.loads(app.get("plotly_chart")[0].proto.spec)["data"]]
    assert {"Teacher", "Student", "Teacher in int8", "Static model", "TF-IDF"} <= set(names)
    buttons = [button.label for button in app.button]
    assert "Save" not in buttons and "Train the student" in buttons
    before = text_of(app.markdown)
    widget(app, "Loss that you accept").set_value(0.1).run()
    assert text_of(app.markdown) != before and not app.exception


def test_a_run_without_a_frontier_has_its_table_and_plays_its_flow(open_page):
    app, summary = open_page(PAGE, run="distil", tab="All models"), load_example("distil").tables["summary"]
    assert app.dataframe[0].value["method"][:2].tolist() == ["Teacher", "Student"]
    assert (
        "({speed_up_low:.1f} to {speed_up_high:.1f})".format(**summary.iloc[1]) in app.dataframe[0].value["speed_up"][1]
    )
    app = open_page(PAGE, run="distil", tab="The flow, step by step")
    assert len(json.loads(app.get("plotly_chart")[0].proto.spec)["frames"]) > 2


def test_a_new_run_goes_without_the_example_s_text(open_page, small_bert, keyword_task, widget, monkeypatch):
    started = []
    monkeypatch.setattr("pages.components.run_panel.start", lambda spec, **more: started.append(spec))
    save_task(keyword_task())
    model_list.add(teacher := small_bert())
    app = open_page(PAGE, **{"set.task": "keyword", "set.baselines": "false", "set.speed_up": "1.1"})
    widget(app.sidebar, "Teacher").set_value(teacher).run()
    press(app, "Run")
    assert load_example("distil").spec.unlabelled and started[0].unlabelled == ()


def test_an_upload_is_described_and_goes_with_the_other_edits(open_page, text_of):
    app = open_page(PAGE)
    app.file_uploader[0].set_value(
        [("more.csv", b"Our reviews\nid,text\n1,a good film\n2,a bad one\n", "text/csv")]
    ).run()
    assert "2 rows" in text_of(app.caption) and "as a title" in text_of(app.caption)
    press(app, "Back to the defaults")
    assert not app.file_uploader[0].value


@pytest.mark.slow
def test_a_student_is_saved_and_never_over_other_files(
    open_page, text_of, small_bert, keyword_task, tmp_path, monkeypatch
):
    result = run(DistilSpec(task=keyword_task(rows=100), teacher=small_bert(), teacher_epochs=1, **QUICK))
    started, opened = [], []
    monkeypatch.setattr("core.runs.submit", lambda spec, **more: started.append(spec) or "explore-0")
    monkeypatch.setattr("streamlit.switch_page", lambda page, query_params: opened.append(query_params))
    app = open_page(PAGE, run=result.run)
    (tmp_path / "notes.txt").touch()
    for folder in tmp_path, tmp_path / "student":
        next(box for box in app.text_input if "folder" in box.label).set_value(str(folder))
        press(app, "Save")
        assert ("would be overwritten" in text_of(app.error)) == (folder == tmp_path)
    assert (folder / "model.safetensors").is_file() and str(folder) in model_list.offered()

    next(box for box in app.text_input if box.label == "Type a sentence").set_value("a good film").run()
    assert [each.label for each in app.metric] == ["Teacher", "Student"]
    uploader = next(each for each in app.file_uploader if each.label.startswith("Label a file"))
    uploader.set_value(("new.csv", b"id,text\n7,a good film\n8,a bad film\n", "text/csv")).run()
    assert not app.error and len(app.dataframe[0].value) == 2 and "id" in app.dataframe[0].value

    press(app, "Explore it beside its teacher")
    assert not text_of(app.error)
    teacher, student = started[0].encoders
    assert started[0].tasks == (result.spec.task,) and "student" in student.name
    assert opened == [{"run": "explore-0", "encoder": teacher.name, "beside": student.name}]


@pytest.mark.slow
def test_every_stage_of_a_training_can_be_drawn(small_bert, keyword_task, monkeypatch):
    monkeypatch.setattr(stages, "_PARTIAL_EVERY_SECONDS", 0)
    monkeypatch.setattr(stages, "_PARTIAL_SHARE_OF_TIME", 1e9)
    spec = DistilSpec(
        task=keyword_task(rows=100), teacher=small_bert(), methods=("skip", "emd"), teacher_epochs=2, **QUICK
    )
    shown: dict[tuple, dict[str, pd.DataFrame]] = {}
    stages.execute(spec, on_partial=lambda t: shown.setdefault((*sorted(t), len(t.get("summary", ()))), t))
    drawn = []
    for tables in shown.values():
        view = View(Result("distil-0", spec, tables, []))
        assert finding_of(view.result)
        drawn.append((len(tables.get("summary", ())), len(list(charts_of(view)))))
    assert (0, 1) in drawn and any(finished == 1 and charts >= 5 for finished, charts in drawn)


@pytest.mark.slow
def test_a_cancelled_run_shows_its_finished_students(open_page, text_of, small_bert, keyword_task, monkeypatch):
    def stop(self, rows, step):
        raise KeyboardInterrupt

    monkeypatch.setattr("core.emd.distil.objectives.PredictionObjective.losses_on", stop)
    spec = DistilSpec(task=keyword_task(rows=100), teacher=small_bert(), methods=("emd", "predictions"), **QUICK)
    with pytest.raises(KeyboardInterrupt):
        run(spec)
    app = open_page(PAGE, run=Run.of(spec).id, tab="All models")
    assert app.dataframe[0].value["method"].tolist() == ["Teacher", "Student"]
    app = open_page(PAGE, run=Run.of(spec).id)
    assert {"Resume", "Save"} <= {button.label for button in app.button}


def test_the_form_refuses_a_teacher_of_another_task(open_page, text_of, small_bert, keyword_task, widget):
    save_task(keyword_task())
    model_list.add(teacher := small_bert(labels=("x", "y", "z")))
    app = open_page(PAGE, **{"set.new": "1", "set.speed_up": "1.1"})
    widget(app.sidebar, "Teacher").set_value(teacher).run()
    assert "gives 3 labels" in text_of(app.info)
    widget(app.sidebar, "Fine-tune the teacher first").set_value(True).run()
    assert not app.sidebar.info and not next(button for button in app.button if button.label == "Run").disabled


@pytest.mark.slow
def test_an_encoder_answers_a_sentence_and_its_form_has_no_option_of_a_classifier(
    open_page, text_of, widget, tiny_model
):
    options = {"student_layers": [1], "student_width": 64, "variations": 0, "epochs": 1, "baselines": False}
    result = run(DistilSpec(task="news_topics", teacher=tiny_model, embeddings=True, **options))
    app = open_page(PAGE, run=result.run)
    labels = {each.label for each in app.sidebar.number_input}
    assert "Minutes" in labels and not labels & {"Tolerance", "Seeds"} and not widget(app.sidebar, "Run").disabled
    assert "Their cosine is" in text_of(widget(app, "Type a sentence").set_value("The match was won.").run().markdown)
    titles = [chart.figure.layout.title.text or "" for chart in charts_of(View(result))]
    assert any("1 − CKA" in title for title in titles) and not any("squared error" in title for title in titles)
