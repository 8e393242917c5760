import json
import time

import pandas as pd
import pytest
from filelock import FileLock

from core.density import DensitySpec, cell
from core.errors import InputError
from core.runs import cancel, estimate_seconds, examples, execution, load_result, parse_spec, run, submit
from core.runs.records import Run
from core.storage import workspace


@pytest.fixture
def spec(planted):
    return DensitySpec(tasks=[planted({1: 3}, name="a"), planted({2: 3}, name="b")], max_dims=3, resamples=0)


def wait_until(run_id, *statuses):
    deadline = time.monotonic() + 120
    while (state := Run(run_id).state()).status not in statuses:
        assert state.is_active and time.monotonic() < deadline, state
        time.sleep(0.05)


def test_a_worker_waits_its_turn_can_be_cancelled_and_gives_the_same_tables(spec, monkeypatch, tmp_path):
    with FileLock(workspace("runs") / "queue.lock"):
        wait_until(run_id := submit(spec), "queued")
        cancel(run_id)
        wait_until(run_id, "cancelled")
    wait_until(submit(spec), "finished")
    from_worker = load_result(run_id)
    for folder in workspace("cells").iterdir():
        (folder / "curve.parquet").write_text("damaged")
    again = run(parse_spec(json.loads(spec.model_dump_json())))
    assert again.run == run_id
    for name, table in again.tables.items():
        pd.testing.assert_frame_equal(table, from_worker.tables[name])


def test_an_interrupted_run_keeps_its_finished_cells(spec, monkeypatch):
    computed, real, whole = [], cell.splits_for, estimate_seconds(spec)

    def splits_for(task, *arguments):
        computed.append(task.name)
        if computed == ["a", "b"]:
            raise KeyboardInterrupt
        return real(task, *arguments)

    monkeypatch.setattr(cell, "splits_for", splits_for)
    with pytest.raises(KeyboardInterrupt):
        run(spec)
    assert Run.of(spec).state().status == "cancelled"
    assert estimate_seconds(spec) < whole
    assert run(spec).tables["summary"]["task"].tolist() == ["a", "b"]
    assert computed == ["a", "b", "b"]


def test_a_dead_worker_is_not_shown_as_running(spec):
    record = Run.of(spec)
    record.create(spec)
    record.update(status="running")
    assert record.state().status == "interrupted"


def test_finished_cells_are_offered_while_others_run(spec, monkeypatch):
    monkeypatch.setattr(execution, "_PARTIAL_EVERY_SECONDS", 0)
    seen = []
    execution.execute(spec, on_partial=lambda tables: seen.append(tables["summary"]["task"].tolist()))
    assert seen[0] == ["a"]


def test_a_spec_refuses_other_rows_under_its_name(spec):
    document = spec.model_dump(mode="json")
    document["tasks"] = [{"name": "film_reviews", "digest": "0" * 24}]
    with pytest.raises(InputError, match="other rows"):
        run(parse_spec(document))


def test_a_workspace_of_a_newer_format_is_refused(home):
    (home / "workspace.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="Upgrade"):
        workspace("runs")
    assert [path.name for path in home.iterdir()] == ["workspace.json"]


def test_an_example_holds_no_texts_or_labels(spec, monkeypatch, tmp_path):
    monkeypatch.setattr(examples, "FOLDER", tmp_path)
    result = run(spec)
    examples.save_example(result, "density", "Planted")
    assert examples.list_examples("density") == {"density": "Planted"}
    assert set(result.tables) - set(examples.load_example("density").tables) == {"values", "extremes"}
