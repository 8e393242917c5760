import json
from dataclasses import replace

import pandas as pd
import pytest

from core.errors import InputError
from core.tasks import ReadOptions, delete_task, list_tasks, load_task, open_task, save_task, task_by_digest
from core.tasks.health import check_health
from core.tasks.store import stored_tasks


def test_a_saved_task_keeps_its_rows_and_the_account_of_its_reading(read, rows, tsv):
    reading = read(tsv(rows + [("No label.", "")] * 1500))
    save_task(replace(reading.task, name="../my: reviews"), reading.warnings, dropped=reading.dropped)
    again = open_task("../my: reviews")
    pd.testing.assert_frame_equal(again.task.rows, reading.task.rows)
    pd.testing.assert_frame_equal(again.dropped, reading.dropped)
    assert [each.as_dict() for each in again.warnings] == [each.as_dict() for each in reading.warnings]


def test_a_name_is_replaced_only_on_request(read, rows, tsv):
    first, second = read(tsv([*rows, ("", "pos")])), read(tsv(rows[:30])).task
    save_task(first.task, dropped=first.dropped)
    with pytest.raises(InputError, match="already called"):
        save_task(second)
    save_task(second, replace=True)
    assert (len(load_task("task").rows), len(open_task("task").dropped)) == (30, 0)


def test_a_deleted_task_is_still_there_for_earlier_runs(read, rows, tsv):
    info = save_task(read(tsv(rows)).task)
    delete_task(info.name)
    with pytest.raises(InputError, match=r"no file, folder or task called 'task'.*film_reviews"):
        load_task(info.name)
    assert len(task_by_digest(info.digest).rows) == 40


def test_damage_is_reported_and_saving_again_mends_it(read, rows, tsv, home):
    task = read(tsv(rows)).task
    save_task(task)
    next(home.rglob("rows.parquet")).write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        load_task("task")
    save_task(task)
    assert load_task("task").digest == task.digest
    next(home.glob("tasks/names/*.json")).write_text("{")
    assert "damaged" in stored_tasks()[1][0]
    assert {info.origin for info in list_tasks()} == {"starter"}


def test_options_that_cannot_apply_to_a_name_are_reported():
    assert open_task("film_reviews", ReadOptions(label="0")).warnings[0].kind == "unused_option"


def test_starter_tasks_are_clean_and_say_who_wrote_them():
    infos = list_tasks()
    assert len(infos) >= 4
    assert any(info.is_pair for info in infos)
    for info in infos:
        assert info.rows >= 300
        assert "model-written and model-labelled" in info.note
        assert check_health(load_task(info.name)) == []


def test_an_entry_of_format_1_gets_records_that_cite_the_users_data(read, rows, tsv, home):
    save_task(read(tsv(rows)).task)
    path = next(home.glob("tasks/names/*.json"))
    messages = [
        "Left out 2 rows of secret survey.csv with no text: lines 3, 9.",
        "secret.csv is not UTF-8, so it was read as Windows-1252. If letters look wrong, set encoding.",
        "Read as a class: 'secret'. If that means 'no label', name it in the option ignore_labels.",
    ]
    entry = json.loads(path.read_text())
    del entry["provenance"]
    path.write_text(json.dumps(entry | {"warnings": messages}))
    warnings = open_task("task").warnings
    assert warnings == messages and [each.caution for each in warnings] == [False, True, True]
    assert not any("secret" in each.without_citations() for each in warnings)
