import pytest
import streamlit as st

import encoderscope as es
from core import access
from core.runs.examples import load_example

pytestmark = pytest.mark.slow
PAGE = "pages/Explore.py"


def html_of(app):
    return "\n".join(each.proto.body for each in app.get("html"))


def test_the_page_opens_on_the_examples_texts_and_a_search_narrows_them(open_page, widget, text_of):
    app = open_page(PAGE)
    assert not app.error and "predicts the labels of news_topics" in text_of(app.markdown)
    texts = load_example("explore").tables["rows"]["text"]
    assert texts[0] in html_of(app)
    widget(app, "Search").set_value("MINISTER").run()
    assert f"**{texts.str.contains('minister', case=False).sum()} of all texts**" in text_of(app.caption)
    assert texts[0] not in html_of(app)


@pytest.mark.parametrize(
    "query",
    [
        {"beside": "intfloat/e5-small-v2", "colour": "prediction", "layer": "2"},
        {"beside": "condensed", "encoder": "intfloat/e5-small-v2"},
        {"tab": "Mistakes", "cell": "0-0"},
        {"tab": "Layers", "layer": "99", "colour": "unknown"},
    ],
)
def test_every_view_of_the_example_draws(query, open_page):
    assert not open_page(PAGE, **query).error


def test_a_typed_sentence_is_answered_as_text_and_only_where_texts_may_show(open_page, widget, small_bert, monkeypatch):
    run = es.explore("film_reviews", encoder=small_bert(2), max_rows=40).run
    app = open_page(PAGE, run=run)
    widget(app, "Type a sentence").set_value("a <i>good</i> film").run()
    assert not app.error and "&lt;i&gt;good" in html_of(app) and "Its nearest texts" in html_of(app)
    monkeypatch.setenv(access.READ_ONLY, "1")
    st.cache_resource.clear()
    app = open_page(PAGE, run=run)
    assert not app.error and not app.text_input


def test_an_uploaded_file_without_labels_is_mapped(open_page, widget, press_run, small_bert, text_of):
    app = open_page(PAGE, **{"set.encoder": str(small_bert(2))})
    lines = "\n".join(es.load_task("film_reviews").rows["text"][:30])
    widget(app, "A table, or a text on each line").set_value(("notes.txt", lines.encode(), "text/plain")).run()
    app = press_run(app)
    assert not app.error and "The map places 30 texts of notes" in text_of(app.markdown)
    assert not next(each for each in app.button if each.label == "Run").disabled
