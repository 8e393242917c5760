import gzip
import io

import numpy as np
import pytest

from core.tasks import list_tasks, load_task, open_task

LINES = [f"Film {n} was {('dull', 'lovely')[n % 2]}.,{('neg', 'pos')[n % 2]},{n % 5}" for n in range(60)]


def csv(lines=LINES, header="text,label,stars"):
    return "\n".join([header, *lines]).encode()


@pytest.fixture
def upload(open_page):
    def with_files(files):
        app = open_page("pages/Tasks.py")
        return app.file_uploader(key="task_files").set_value([(*file, "text/plain") for file in files.items()]).run()

    return with_files


def labelled(widgets, label):
    return next(widget for widget in widgets if widget.label == label)


def figures(app):
    return {metric.label: metric.value for metric in app.metric}


def save(app):
    return labelled(app.button, "Save task").click().run()


def test_it_opens_on_a_starter_task_and_says_who_wrote_it(open_page, text_of):
    app = open_page("pages/Tasks.py")
    assert "400 texts** in **2 classes" in text_of(app.markdown)
    assert "model-written and model-labelled" in text_of(app.caption)
    assert not app.error


def test_an_upload_is_checked_saved_and_deleted(upload, open_page, text_of):
    app = upload({"films.csv": csv([*LINES, LINES[0], "No label.,,1"])})
    assert (figures(app)["Dropped rows"], figures(app)["Duplicates"]) == ("1", "1")
    assert "no usable label: line 63" in text_of(app.markdown)
    assert "Saved films" in text_of(save(app).success)
    assert list(open_task("films").dropped["line"]) == [63]

    app = open_page("pages/Tasks.py")
    assert (app.selectbox(key="task_shown").value, figures(app)["Dropped rows"]) == ("films", "1")
    next(button for button in app.button if button.label == "Delete task").click().run()
    assert "films" not in [info.name for info in list_tasks()]
    assert not app.error


def test_split_files_become_one_task(upload):
    parts = {"test": LINES[50:], "train": LINES[:40], "dev": LINES[40:50]}
    save(upload({f"films_{split}.csv.gz": gzip.compress(csv(lines)) for split, lines in parts.items()}))
    assert load_task("films").rows["split"].value_counts().to_dict() == {"train": 40, "dev": 10, "test": 10}


def test_a_changed_column_outlasts_other_options_and_scores_can_be_binned(upload, text_of):
    app = upload({"films.csv": csv()})
    labelled(app.selectbox, "Label").set_value("stars").run()
    assert "in **5 classes" in text_of(app.markdown)
    labelled(app.selectbox, "Label type").set_value("scores").run()
    assert "scores from 0 to 4" in text_of(app.markdown)
    save(app).button(key="task_save_binned").click().run()
    assert load_task("films").is_regression
    assert len(load_task("films_3_bins").classes) == 3


def test_an_unclear_file_asks_and_takes_the_answer(upload, text_of):
    app = upload({"films.csv": csv(header="text,mood,author")})
    assert "could be any of the columns 'mood', 'author'" in text_of(app.error)
    save(labelled(app.selectbox, "Label").set_value("mood").run())
    assert load_task("films").classes == ["neg", "pos"]


@pytest.mark.parametrize(("data", "message"), [(b"", "is empty"), (csv(LINES[::2]), "only one class")])
def test_a_bad_file_gets_a_message_and_cannot_be_saved(upload, text_of, data, message):
    app = upload({"films.csv": data})
    assert message in text_of(app.error)
    assert "Save task" not in [button.label for button in app.button]


def test_a_taken_name_is_replaced_only_on_request(upload, text_of):
    save(upload({"films.csv": csv()}))
    app = save(upload({"films.csv": csv(LINES[:30])}))
    assert "already called" in text_of(app.error)
    assert len(load_task("films").rows) == 60
    save(labelled(app.checkbox, "Replace the task of this name").check().run())
    assert len(load_task("films").rows) == 30


def test_vectors_need_no_columns_and_no_encoder(upload):
    buffer = io.BytesIO()
    np.savez(buffer, X=np.arange(120).reshape(60, 2), y=np.arange(60) % 2)
    app = save(upload({"mine.npz": buffer.getvalue()}))
    assert load_task("mine").kind == "vectors"
    assert "Truncated texts" not in figures(app)
    assert not app.error


@pytest.mark.slow
def test_the_share_of_truncated_texts(upload, tiny_model):
    app = upload({"films.csv": csv([*LINES[:45], *(f"{'long ' * 600}{line}" for line in LINES[45:])])})
    app.session_state["task_encoder"] = tiny_model
    assert figures(app.toggle(key="task_truncation").set_value(True).run())["Truncated texts"] == "25.0%"


def test_the_preview_shows_positions_and_other_columns_and_saving_leads_on(upload):
    app = upload({"films.csv": csv(["No label.,,1", *LINES])})
    assert app.dataframe[0].value[["row", "stars"]].iloc[0].tolist() == [1, "0"]
    assert any("Next" in link.proto.label for link in save(app).get("page_link"))


def test_annotators_still_vote_after_another_column_is_picked(upload, text_of):
    lines = [f"Film {n} was fine.,Or film {n} was not.,{n % 2},{n % 2},{n % 3 % 2}" for n in range(60)]
    app = upload({"films.csv": csv(lines, "text,remark,rater1,rater2,rater3")})
    assert "3 annotators" in text_of(app.caption)
    save(labelled(app.selectbox, "Text").set_value("remark").run())
    assert load_task("films").rows["label"].tolist() == ["0", "1"] * 30
