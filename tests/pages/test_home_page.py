from pages.components.frame import PAGES


def test_it_says_what_each_analysis_answers_and_who_wrote_the_starter_tasks(open_page, text_of):
    app = open_page("app.py")
    assert not app.error
    assert all(PAGES[title].question in text_of(app.markdown) for title in ("Density", "Transfer", "Controls"))
    assert "model-written and model-labelled" in text_of(app.caption)
