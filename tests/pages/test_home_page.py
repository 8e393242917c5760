import os
import subprocess
import sys
from pathlib import Path

from core.density import DensitySpec
from core.runs import examples, run
from core.tasks import save_task
from pages.components.frame import PAGE_OF, PAGES


def test_each_analysis_has_its_question_and_a_labelled_example(open_page, text_of):
    app = open_page("app.py")
    assert not app.error
    assert all(PAGES[title].question in text_of(app.markdown) for title in PAGE_OF.values())
    shipped = sum(bool(examples.list_examples(analysis)) for analysis in PAGE_OF)
    assert len(app.get("plotly_chart")) == text_of(app.caption).count("**Example:**") == shipped >= 4
    assert "model-written and model-labelled" in text_of(app.caption)


def test_it_imports_no_heavy_library():
    script = (
        "import sys; from streamlit.testing.v1 import AppTest; app = AppTest.from_file(sys.argv[1]).run(timeout=60); "
        "print(len(app.get('plotly_chart')) >= 4, {'torch', 'transformers', 'sklearn'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, Path(__file__).parents[2] / "app.py"]
    ran = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert ran.stdout.strip() == "True set()", ran.stderr


def test_a_run_of_your_own_takes_the_card_and_no_example_is_needed(open_page, text_of, planted, monkeypatch):
    monkeypatch.setattr(examples, "list_examples", lambda analysis="": {})
    run(DensitySpec(tasks=[planted({1: 4}, rows=200)], max_dims=2, baselines=(), resamples=0))
    app = open_page("app.py")
    assert len(app.get("plotly_chart")) == 1
    assert "**Latest:** planted on own vectors" in text_of(app.caption)
    assert text_of(app.caption).count("No result yet") == len(PAGE_OF) - 1


def test_the_button_ends_in_the_report_and_says_what_it_left_out(open_page, text_of, planted, monkeypatch):
    monkeypatch.setattr("pages.components.home.study.submit", lambda spec, scheduler: run(spec).run)
    save_task(planted({1: 4}, name="mine", rows=200, width=6))
    app = open_page("app.py")
    app.button[0].click().run()
    assert not app.error
    assert "1 of 6 dimensions" in text_of(app.markdown)
    assert [each.value for each in app.subheader] == ["The report"]
    assert len(app.get("download_button")) == 1
    assert "Transfer is left out. It needs another task with vectors" in text_of(app.caption)
    assert "Layer flow is left out" in text_of(app.caption)


def test_a_choice_follows_the_user_from_page_to_page(open_page, monkeypatch):
    monkeypatch.setattr("pages.components.run_panel._finished", lambda *arguments, **options: None)
    app = open_page("app.py")
    app.selectbox("study_task").set_value("news_topics")
    app.selectbox("study_encoder").set_value("intfloat/e5-small-v2").run()
    app.switch_page("pages/Transfer.py").run()
    assert app.multiselect("transfer_tasks").value[:2] == ["news_topics", "film_reviews"]
    assert app.multiselect("transfer_encoders").value == ["intfloat/e5-small-v2"]
    app.switch_page("pages/Layer_flow.py").run()
    assert app.multiselect("flow_tasks").value == ["news_topics"]
    assert app.selectbox("flow_teacher").value == "intfloat/e5-small-v2"
