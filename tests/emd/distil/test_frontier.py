"""Which model the frontier names, how its models are scored, and the live answers."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax

import encoderscope as es
from core.emd.distil import live
from core.emd.distil.findings import fastest_within, model_names, models_to_choose_from, student_finding
from core.emd.distil.summary import chosen_training
from core.emd.distil.tabs import FIGURES
from core.figures.drawing import chart_named
from core.figures.view import View
from core.runs import run
from core.runs.examples import load_example
from core.runs.privacy import without_texts
from core.storage import model_to_save
from core.tasks import Task

COLUMNS = ["method", "dev_score", "score", "speed_up", "single_speed_up"]


def tables_with(*rivals):
    """Each rival has COLUMNS. The teacher scores 0.90, and the student 0.89 at 20 times its speed, or 40 singly."""
    frontier = pd.DataFrame([("teacher", 0.9, 0.9, 1, 1), ("emd", 0.89, 0.89, 20, 40), *rivals], columns=COLUMNS)
    frontier = frontier.assign(architecture="a", base_rate=0.5, score_low=frontier["score"] - 0.03)
    summary = frontier.head(2).assign(lead=np.nan, steps=1, seeds=1)
    about = pd.DataFrame([{"task": "t", "measure": "accuracy"}])
    return {"frontier": frontier, "summary": summary, "trainings": summary, "about": about}


def test_the_finding_names_the_fastest_model_within_the_tolerance():
    tables = tables_with(("static", 0.86, 0.87, 900, 500), ("teacher_int8", 0.9, 0.9, 2, 3))
    assert student_finding(tables, 0.02).startswith("Yes: on t, the student is 40 times as fast, with 89% accuracy")
    assert "the student is 20 times" in student_finding(tables, 0.01, "batches")
    assert student_finding(tables, 0.05).startswith("Yes: on t, a static model is 500 times")
    assert "The student is 40 times" in student_finding(tables, 0.05)
    assert "the teacher in int8 is 3.0 times" in student_finding(tables, 0)
    assert student_finding(tables_with(), 0).startswith("No: ")


def test_a_model_that_falls_short_on_test_is_still_the_one_reported():
    finding = student_finding(tables_with(("tf_idf", 0.9, 0.7, 900, 500)), 0.02)
    assert finding.startswith("Perhaps: on t, TF-IDF") and "70% accuracy" in finding and "not on the test" in finding


def test_it_says_when_a_probe_is_as_good():
    assert "probe on the frozen encoder is as good" in student_finding(tables_with(("probe", 0.91, 0.92, 3, 3)), 0.02)
    for dev, test in (0.8, 0.92), (0.91, 0.8):
        assert "probe" not in student_finding(tables_with(("probe", dev, test, 3, 3)), 0.15)


@given(st.lists(st.floats(0, 1), min_size=4, max_size=4), st.floats(0, 0.2))
def test_no_test_score_changes_the_choice(scores, tolerance):
    models = models_to_choose_from(tables_with(("static", 0.8, 0, 9, 90), ("probe", 0.9, 0, 2, 2)), "single")
    assert fastest_within(models.assign(score=scores), tolerance).name == fastest_within(models, tolerance).name


def test_a_student_is_named_by_what_tells_it_apart():
    table = pd.DataFrame({"method": ["teacher", "emd", "no_teacher", "skip"], "architecture": "2 layers"})
    assert model_names(table[:3]) == ["Teacher", "Student", "Student (no teacher)"]
    assert model_names(table)[1::2] == ["Student (EMD)", "Student (Skip)"]


def test_the_flow_has_frames_of_equal_traces_and_opens_on_the_last():
    example = load_example("distil-sick")
    chart = chart_named(example, "flow_hidden")
    frames = chart.figure.frames
    assert len(frames) > 2 and frames[-1].name == str(chart.data["step"].max())
    assert len({tuple(trace.type for trace in frame.data) for frame in frames}) == 1
    assert [trace.to_plotly_json().keys() for trace in frames[-1].data] == [
        trace.to_plotly_json().keys() for trace in chart.figure.data
    ]
    ribbons = [sum(getattr(trace, "fill", "") == "toself" and trace.visible for trace in each.data) for each in frames]
    links = chart.data[chart.data["flow"] > 0].groupby("step").size()
    assert ribbons == [links[int(frame.name)] for frame in frames]


def test_the_disagreements_show_the_other_columns_of_the_file():
    example = load_example("distil-starter")
    tables = example.tables | {"disagreements": example.tables["disagreements"].assign(ticket="T-1")}
    *_, table = next(tab for tab in FIGURES if tab.title == "Disagreements").draw(View(replace(example, tables=tables)))
    assert {"row", "text", "ticket"} <= table.columns.keys()
    assert "disagreements" not in without_texts(example).tables


@pytest.mark.slow
def test_pairs_with_scores_get_the_whole_frontier(small_bert, keyword_task):
    rows = keyword_task(rows=120).rows
    scores = 10.0 + 3 * (rows["label"] == rows["label"].iloc[0])
    task = Task("pairs", rows.assign(text_b=rows["text"] + " film", label=scores))
    options = {"student_layers": 1, "variations": 0, "epochs": 2, "teacher_epochs": 8, "batch_size": 16}
    tables = es.distil(task, teacher=small_bert(2), pretrained=small_bert(2), **options).tables
    frontier, summary = tables["frontier"].set_index("method"), tables["summary"].set_index("method")
    assert frontier.index.tolist() == ["teacher", "emd", "pretrained", "teacher_int8", "probe", "static", "tf_idf"]
    assert frontier.loc["emd", "score"] == pytest.approx(summary.loc["emd", "score"], abs=0.05)
    assert frontier.loc["tf_idf", "score"] > 0.9 and frontier.loc["probe", "score"] > 0.3
    # In other units than the teacher's, the divergence would be far above 1.
    assert summary.loc["teacher_int8", "divergence"] < 0.05


@pytest.mark.slow
def test_both_models_answer_a_typed_text_as_transformers_does(spec_for, outputs_of):
    result = run(spec_for(student_layers=(1,), variations=0, epochs=1))
    student = chosen_training(result.tables["trainings"])
    models, row = live.models_at_hand(result, student), result.spec.task.load().rows.tail(1)
    blocks = live.answer(result, models, row["text"].iloc[0])
    for block, folder in zip(blocks, (result.spec.teacher.source, model_to_save(models.student)), strict=False):
        logits, config = outputs_of(folder, row)
        assert block.value == config.id2label[logits.argmax()]
        assert block.interval.endswith(f" ms, probability {softmax(logits[0]).max():.3f}")
    assert live.models_at_hand(without_texts(result), student) == (None, None)
