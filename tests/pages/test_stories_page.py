import json

import pytest

from core.runs import run
from core.runs.examples import load_example
from core.stories import ScorerTraining, StoriesSpec

PAGE = "pages/Stories.py"
HOSTILE = "<img src=x> *bold*"


def rated_file():
    """BLEU and the ratings both fall as a story strays from its reference."""
    words = "one two three four five six seven eight nine ten".split()  # noqa: SIM905
    rows = [
        {
            "context": f"It was day {day}.",
            "story": " ".join(words[:kept]) + " and so on.",
            "reference": " ".join(words) + ".",
            "generator": generator,
            "rating": kept,
        }
        for day in range(6)
        for generator, kept in ((HOSTILE, 8 + day % 3), ("other", 2 + day % 3))
    ]
    return "\n".join(map(json.dumps, [*rows, {"context": "Nothing follows."}])).encode()


def html_of(app):
    return "".join(element.proto.body for element in app.get("html"))


def test_it_opens_on_a_handful_of_metrics_and_says_what_a_score_means(open_page, text_of, widget):
    app = open_page(PAGE)
    assert "“sensible” writes the stories that make most sense" in text_of(app.markdown)
    assert "near 1 if it reads like a person's" in text_of(app.markdown)
    assert len(json.loads(app.get("plotly_chart")[0].proto.spec)["data"]) == 4
    assert len(app.tabs) <= 5 and "material/warning" not in text_of(app.markdown)
    assert "train a scorer first" in text_of(app.caption) and widget(app, "Type a story").value == ""
    widget(app, "Rank by").set_value("minus_log_perplexity").run()
    assert "“repetitive” ranks first by Minus log perplexity" in text_of(app.markdown)
    assert widget(widget(app, "Set up a training").click().run(), "UNION scorer").value == "new"


@pytest.mark.parametrize("example", ["stories", "stories-starter"])
def test_an_example_leaves_the_form_to_the_user(open_page, widget, example):
    app = open_page(PAGE, run=example)
    widget(app, "Files of stories").set_value([("mine.jsonl", rated_file(), "text/plain")]).run()
    assert not widget(app, "Run").disabled and widget(app, "Stories to explain").value == 12
    app = widget(open_page(PAGE, run=example), "Or paste one story").set_value("It began. It ended.").run()
    assert not widget(app, "Run").disabled


def test_a_corpus_is_downloaded_only_by_its_button(open_page, text_of, widget, tmp_path, monkeypatch):
    downloads, file = [], tmp_path / "train.txt"
    file.write_text("\n".join(f"Al had {n} eggs. He ate them." for n in range(30)))
    monkeypatch.delenv("ENCODERSCOPE_DATA", raising=False)
    monkeypatch.setattr("core.tasks.catalogue.download.download", lambda source: downloads.append(source) or file)
    app = widget(open_page(PAGE), "UNION scorer").set_value("new").run()
    assert not downloads and widget(app, "Run").disabled and "Press Download ROCStories" in text_of(app.sidebar.info)
    widget(app, "Download ROCStories").click().run()
    assert len(downloads) == 1 and not widget(app, "Run").disabled


def test_the_study_shows_a_handful_of_metrics_first(open_page, text_of):
    app = open_page(PAGE, run="stories")
    lines = load_example("stories").tables["correlations"].query("set == 'ROCStories'").set_index("metric")
    assert not app.error and len(app.tabs) == 5
    assert f"UNION agrees with people: a rank correlation of {lines['spearman']['union']:.2f}" in text_of(app.markdown)
    shown = json.loads(app.get("plotly_chart")[0].proto.spec)["layout"]["yaxis"]["ticktext"]
    assert len(shown) == 6 and shown[:2] == ["UNION", "union (file)"]
    app = open_page(PAGE, run="stories", tab="All metrics")
    next(box for box in app.selectbox if box.label == "Against").set_value("bleu").run()
    assert f"{lines['spearman']['union'] - lines['spearman']['bleu']:+.3f} (95%" in text_of(app.markdown)
    app = open_page(PAGE, run="stories", tab="Training")
    assert [each.value for each in app.subheader] == ["From one corpus to another"]
    shown = next(each.value for each in app.dataframe if "corpora" in each.value)
    assert shown["name"].unique().tolist()[:3] == ["UNION", "UNION, seed 1", "UNION, seed 2"]
    assert not app.error


def test_the_study_ships_no_text_and_no_rating():
    tables = load_example("stories").tables
    assert not {"stories", "sentences", "spoiled", "file_scores", "named_errors"} & set(tables)
    assert not any(metric.startswith("file:") for metric in tables["scores"]["metric"])


@pytest.mark.parametrize(("tab", "shown"), [("Stories", "Score without it"), ("Spoiled copies", "<ins>")])
def test_the_starter_example_shows_the_texts(open_page, text_of, tab, shown):
    assert "starter example" in text_of(open_page(PAGE, run="stories", tab="Stories").info)
    app = open_page(PAGE, run="stories-starter", tab=tab)
    assert shown in html_of(app) and not app.error


def test_an_upload_is_scored_without_a_training(open_page, press_run, text_of, widget):
    app = open_page(PAGE, **{"set.new": "1"})
    widget(app, "Files of stories").set_value([("mine.jsonl", rated_file(), "text/plain")])
    widget(app, "Baselines").set_value(["bleu"]).run()
    app = press_run(app)
    assert not app.error
    assert "On 12 rated stories of mine, BLEU agrees with people" in text_of(app.markdown)
    assert "No metric scores row 12" in text_of(app.main.markdown)


def test_a_typed_story_gets_the_baselines_that_need_no_reference(open_page, press_run, text_of, widget):
    app = open_page(PAGE, **{"set.new": "1"})
    widget(app, "Or paste one story").set_value("It began. It was a dog. It was a dog.")
    widget(app, "Baselines").set_value(["bleu", "distinct"]).run()
    assert "Distinct-4 gives the typed story 0.800" in text_of(press_run(app).markdown)


def test_each_file_shows_how_it_was_read_and_can_be_corrected(open_page, text_of, widget):
    app = open_page(PAGE, **{"set.new": "1"})
    widget(app, "Files of stories").set_value([("mine.jsonl", rated_file().replace(b"rating", b"score"), "text/plain")])
    assert (widget(app.run(), "Generator").value, widget(app, "Other metrics").value) == ("generator", ["score"])
    widget(app, "Rating").set_value("score").run()
    assert "13 stories, 12 rated" in text_of(app.sidebar.caption) and widget(app, "Other metrics").value == []


@pytest.mark.slow
def test_after_a_run_a_column_can_be_corrected_a_direction_set_and_the_file_replaced(
    open_page, press_run, text_of, widget
):
    app, content = open_page(PAGE, **{"set.new": "1"}), rated_file().replace(b'"rating"', b'"marks"')
    widget(app, "Files of stories").set_value([("mine.jsonl", content, "text/plain")])
    widget(app, "Baselines").set_value(["bleu"]).run()
    assert "Pick a direction for marks" in text_of(app.sidebar.caption)
    widget(app, "Lower is better").set_value(["marks"]).run()
    app = open_page(PAGE, run=press_run(app).query_params["run"], tab="Generators", rank_by="file:minus_marks")
    assert json.loads(app.get("plotly_chart")[0].proto.spec)["layout"]["yaxis"]["ticktext"][0] == "other"
    assert not any(each.label == "Back to this result's settings" for each in app.button)

    widget(app, "Rating").set_value("marks").run()
    widget(app, "Lower is better").set_value([]).run()
    app = press_run(app)
    assert "On 12 rated stories of mine" in text_of(app.markdown) and widget(app, "Rating").value == "marks"

    mended = b"\n".join(rated_file().splitlines()[:10])
    widget(app, "Files of stories").set_value([("mine.jsonl", mended, "text/plain")]).run()
    app = press_run(app)
    assert "On 10 rated stories of mine" in text_of(app.markdown) and not app.error


def test_going_back_to_the_results_settings_drops_an_upload(open_page, text_of, widget):
    app = open_page(PAGE, run=run(StoriesSpec(stories=["starter_stories"], baselines=["distinct"])).run)
    widget(app, "Files of stories").set_value([("mine.jsonl", rated_file(), "text/plain")]).run()
    assert "13 stories" in text_of(app.sidebar.caption)
    assert "13 stories" not in text_of(widget(app, "Back to this result's settings").click().run().sidebar.caption)


def test_a_stored_scorer_is_picked_without_its_folder_in_the_address(open_page, widget, text_of, monkeypatch):
    stored = {"/srv/models/a": "First (a)", "/srv/models/b": "Second (b)"}
    monkeypatch.setattr("pages.components.story_form.stored_scorers", lambda: stored)
    app = open_page(PAGE, **{"set.new": "1", "set.scorer": "saved"})
    widget(app.sidebar, "Scorer").select_index(1).run()
    assert "Second" in str(app.query_params) and "/srv" not in str(app.query_params)
    assert "/srv/models/b" in text_of(app.sidebar.info)  # it was looked for there


def test_a_users_text_stays_text(open_page, tmp_path):
    (tmp_path / "mine.txt").write_text(f"It began. Then {HOSTILE} came. It ended.")
    (tmp_path / "mine.jsonl").write_bytes(rated_file())
    spec = StoriesSpec(stories=[tmp_path / "mine.jsonl"], baselines=["bleu"], show_spoiled=tmp_path / "mine.txt")
    name = run(spec).run
    shown = html_of(open_page(PAGE, run=name, tab="Spoiled copies"))
    assert "&lt;" in shown and "< img" not in shown
    assert open_page(PAGE, run=name, tab="All metrics").dataframe[-1].value["generator"].iloc[0] == HOSTILE
    app = open_page(PAGE, run=name, tab="Generators")
    assert "<img" not in json.loads(app.get("plotly_chart")[0].proto.spec)["layout"]["yaxis"]["ticktext"][0]


def test_training_starts_from_a_standard_corpus_and_the_default_scorer(
    open_page, text_of, widget, tmp_path, monkeypatch
):
    (tmp_path / "stories").mkdir()
    (tmp_path / "stories" / "roc_human.txt").write_text("\n".join(f"Al had {n} eggs. He ate them." for n in range(30)))
    monkeypatch.setenv("ENCODERSCOPE_DATA", str(tmp_path))
    app = open_page(PAGE, **{"set.new": "1", "set.scorer": "new"})
    assert "Mostafazadeh" in text_of(app.caption) and "Takes roughly" in text_of(app.caption)
    assert (widget(app, "Frozen layers").value, widget(app, "Ranking weight").value) == (None, 1)
    assert widget(widget(app, "Method").set_value("published").run(), "Frozen layers").value == 0


@pytest.mark.slow
def test_a_trained_scorer_answers_a_typed_story_and_can_be_downloaded(open_page, text_of, widget, tiny_model):
    training = ScorerTraining(corpora=["starter_corpus"], encoder=tiny_model, steps=1, mixed_precision=False)
    name = run(StoriesSpec(training=training)).run
    app = widget(open_page(PAGE, run=name), "Type a story").set_value(f"It began. Then {HOSTILE} came. It ended.").run()
    assert not app.error and 0 < float(widget(app, "UNION, from 0 to 1").value) < 1
    assert "&lt;img" in html_of(app) and "began" not in str(app.query_params)
    assert "Download the scorer" in [each.proto.label for each in app.get("download_button")]


def test_what_stops_a_run_is_said_in_the_form(open_page, text_of, widget):
    app = open_page(PAGE, **{"set.new": "1", "set.standard": "starter_corpus"})
    assert "two sentences or more" in text_of(widget(app, "Or paste one story").set_value("Just one.").run().info)
    widget(app, "Or paste one story").set_value("")
    assert "No scorer is picked" in text_of(widget(app, "UNION scorer").set_value("saved").run().info)
    widget(app, "UNION scorer").set_value("new").run()
    assert "Takes roughly" in text_of(app.caption) and not app.error
    assert "'techniques' is not valid" in text_of(widget(app, "Techniques").set_value([]).run().info)
