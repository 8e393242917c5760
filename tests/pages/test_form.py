"""The form is always the next run, and the address holds every edit and choice."""

import pytest

from core.density import DensitySpec
from core.encoders import files
from core.runs import examples, run
from core.runs.records import Run
from core.tasks import load_task, save_task
from core.transfer.spec import SMALL_MODEL
from pages.components.frame import ANALYSIS_PAGES, script_of
from pages.components.pickers import carry

PAGE = "pages/Density.py"


@pytest.fixture
def two_runs(planted):
    task = planted({1: 4}, rows=300, width=8)
    return [run(DensitySpec(tasks=[task], max_dims=n, resamples=0, baselines=("pca",))).run for n in (3, 4)]


@pytest.mark.slow
@pytest.mark.parametrize("name", examples.list_examples())
def test_an_example_leaves_the_form_alone_and_draws_every_tab_without_a_look_up(name, open_page, widget, monkeypatch):
    from core.figures.drawing import tabs_of

    located, locate, result = [], files.locate, examples.load_example(name)
    monkeypatch.setattr(files, "locate", lambda name, *a, **k: located.append(name) or locate(name, *a, **k))
    app = open_page(script_of(ANALYSIS_PAGES[result.spec.analysis].title), run=name)
    assert not widget(app.sidebar, "Run").disabled
    if "max_rows" in result.spec.options():
        rows = widget(app.sidebar, result.spec.options()["max_rows"].title)
        assert rows.value == type(result.spec).start.get("max_rows")
    # Only the form's defaults are looked up, and the model that answers a typed sentence.
    expected = ("MiniLM", "e5-small-v2", "openai-community/gpt2", SMALL_MODEL, "finetuned-sst-2")
    assert not [name for name in located if not any(each in name for each in expected)]
    for tab in tabs_of(result)[1:] if "-" not in name else ():
        app.query_params["tab"] = tab.title
        assert not app.run().exception and not app.error, tab.title


def test_edits_and_choices_survive_a_reload_and_go_with_their_run(open_page, widget, two_runs):
    app = open_page(PAGE, run=two_runs[0])
    assert (widget(app, "Dimensions, at most").value, widget(app, "Baselines").value) == (3, ["pca"])
    widget(app, "Resamples").set_value(5).run()
    widget(app, "Reading").set_value("ratio").run()
    widget(app.main, "Retention ratio").set_value(0.5).run()
    again = open_page(PAGE, **app.query_params)
    assert [widget(again.main, label).value for label in ("Reading", "Retention ratio")] == ["ratio", 0.5]
    assert widget(again, "Resamples").value == 5
    assert widget(widget(again, "Back to this result's settings").click().run(), "Resamples").value == 0

    widget(app, "Result shown").set_value(two_runs[1]).run()
    assert [widget(app, label).value for label in ("Dimensions, at most", "Resamples", "Reading")] == [4, 0, "gain"]


def test_an_edit_changes_that_option_alone(open_page, widget, press_run, two_runs):
    app = open_page(PAGE, run=two_runs[0])
    press_run(widget(app, "Dimensions, at most").set_value(4).run())
    assert two_runs[1] in app.query_params["run"] and len(app.query_params) == 1


def test_a_preset_brings_its_values(open_page, widget, two_runs):
    app = widget(open_page(PAGE, run=two_runs[0]), "Method").set_value("published").run()
    assert [widget(app, label).value for label in ("Model for pairs", "Dimensions, at most")] == ["bilinear", 50]


def test_a_mangled_link_opens(open_page, widget, two_runs):
    app = open_page(
        PAGE, run=two_runs[0], reading="x", retention="nan", tab="y", **{"set.max_dims": "-1", "set.tasks": "z"}
    )
    assert not app.error and [widget(app, label).value for label in ("Reading", "Dimensions, at most")] == ["gain", 3]


def test_beside_an_example_the_form_runs_the_users_own_task(open_page, widget, press_run, planted):
    save_task(planted({1: 4}, name="mine", rows=300, width=8))
    app = press_run(widget(open_page(PAGE), "Resamples").set_value(1).run())
    spec = Run("".join(app.query_params["run"])).spec()
    assert ([each.name for each in spec.tasks], spec.resamples, spec.max_rows) == (["mine"], 1, 4000)


def test_a_page_that_opens_on_an_earlier_run_offers_the_latest_task_even_after_a_reload(open_page, widget, two_runs):
    assert widget(open_page(PAGE), "Tasks").value == ["planted"]
    carry("tasks", "news_topics")
    app = open_page(PAGE)
    assert widget(app, "Tasks").value == widget(open_page(PAGE, **app.query_params), "Tasks").value == ["news_topics"]
    assert widget(open_page(PAGE, run=two_runs[0]), "Tasks").value == ["planted"]


def test_run_is_off_with_the_reason_for_a_task_that_does_not_suit(open_page, widget, text_of, monkeypatch):
    refusal = classmethod(lambda cls, task: "It has topics." if task.name == "news_topics" else None)
    monkeypatch.setattr(DensitySpec, "why_unsuited", refusal)
    carry("tasks", ["news_topics", "film_reviews"])
    app = open_page(PAGE)
    assert widget(app, "Tasks").value == ["film_reviews"]
    widget(app, "Tasks").set_value(["news_topics"]).run()
    assert widget(app, "Run").disabled and "It has topics." in text_of(app.sidebar.info)


def test_a_typed_encoder_and_its_options_reach_the_spec(open_page, widget, monkeypatch, tiny_model):
    submitted = []
    monkeypatch.setattr("pages.components.run_panel.start", lambda spec, **_: submitted.append(spec))
    app = open_page(PAGE, **{"set.new": "1", "set.encoder": f"{tiny_model} "})
    widget(app, "Layers").set_value("0, last")
    widget(widget(app, "Prefix").set_value(" ").run(), "Run").click().run()
    assert [(each.name, each.layers, each.prefix) for each in submitted[0].encoders] == [(tiny_model, (0, 2), "")]


def test_the_page_never_encodes_for_a_download(open_page, text_of, tiny_model):
    from core.encoders import clear_cache

    name = run(
        DensitySpec(tasks=["news_topics"], encoders=[tiny_model], max_rows=40, max_dims=1, baselines=(), resamples=0)
    ).run

    def offered(app):
        return "Download the vectors with 1 dimension" in [each.proto.label for each in app.get("download_button")]

    assert offered(open_page(PAGE, run=name, tab="Take away"))
    clear_cache()
    assert not offered(app := open_page(PAGE, run=name, tab="Take away")) and "no longer in the cache" in text_of(
        app.caption
    )


def test_a_task_that_was_saved_anew_is_named_and_can_be_run(open_page, widget, text_of, planted, monkeypatch):
    submitted = []
    monkeypatch.setattr("pages.components.run_panel.start", lambda spec, **_: submitted.append(spec))
    save_task(planted({1: 4}, name="mine", rows=300, width=8))
    name = run(DensitySpec(tasks=["mine"], max_dims=2, resamples=0, baselines=())).run
    assert "other rows" not in text_of(open_page(PAGE, run=name).sidebar.caption)
    mended = save_task(planted({2: 4}, name="mine", rows=300, width=8), replace=True)
    app = open_page(PAGE, run=name)
    assert "mine had other rows" in text_of(app.sidebar.caption)
    widget(widget(app, "Use the new rows").set_value(True).run(), "Run").click().run()
    assert (submitted[0].tasks[0].digest, submitted[0].max_dims) == (mended.digest, 2)


def test_a_layer_that_the_model_lacks_is_refused_before_the_run(open_page, widget, text_of, tiny_model):
    app = open_page(PAGE, **{"set.new": "1", "set.encoder": tiny_model, "set.layer": "99"})
    assert widget(app, "Run").disabled and "has no layer '99'" in text_of(app.sidebar.info)


@pytest.mark.parametrize("typed", ["0,01", "0.1, 0,5", "0,001 0,01"])
def test_a_decimal_comma_is_named(typed, open_page, text_of):
    app = open_page("pages/Controls.py", **{"set.new": "1", "set.learning_rates": typed})
    assert "Write decimals with a point" in text_of(app.sidebar.info)


def test_a_warning_that_changes_the_reading_stands_beside_the_finding(open_page, text_of, planted):
    tasks = [planted({1: 4}, name=name, rows=rows, width=4) for name, rows in (("few", 150), ("many", 600))]
    name = run(DensitySpec(tasks=tasks, resamples=0, baselines=())).run
    assert "few has only 30 test rows" in text_of(open_page(PAGE, run=name, task="few").main.markdown[:4])
    assert "few has only" not in text_of(open_page(PAGE, run=name, task="many").main.markdown)


def test_the_annotators_agreement_stands_beside_the_scores(open_page, text_of, tiny_model, tmp_path):
    rows = load_task("news_topics").rows.head(100)
    votes = {f"annotator{number}": rows["label"] for number in (1, 2, 3)}
    rows[["text"]].assign(**votes).to_csv(tmp_path / "votes.csv", index=False)
    save_task(load_task(tmp_path / "votes.csv"))
    spec = DensitySpec(tasks=["votes"], encoders=[tiny_model], max_dims=1, baselines=(), resamples=0)
    assert "alpha" in text_of(open_page(PAGE, run=run(spec).run).main.caption)
