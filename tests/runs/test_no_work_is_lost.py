import io
import os
import shutil
import time
from pathlib import Path

import numpy as np
import pytest

from core.analysis.pinning import as_task
from core.density import DensitySpec
from core.encoders import files
from core.errors import InputError
from core.runs import bundles, cancel, import_bundle, load_result, run
from core.runs.differences import distinct_titles
from core.runs.management import overview, sweep
from core.runs.records import Run, all_runs, list_runs
from core.storage import copy_model, scratch_beside, workspace


def test_a_cancel_before_the_worker_has_started_takes_effect_at_once(toy):
    (record := Run.of(toy.spec())).create(toy.spec())
    cancel(record.id)
    assert record.state().status == "cancelled"


def test_the_result_and_its_model_outlive_a_cancelled_second_run(toy, tmp_path):
    name = run(spec := toy.spec(parts=["x", "11"])).run

    def interrupt(part):
        raise KeyboardInterrupt

    toy.during = interrupt
    with pytest.raises(KeyboardInterrupt):
        run(spec, again=True)
    assert Run(name).has_result(Run(name).state()) and load_result(name).tables["lines"]["turn"].tolist() == [1, 1]
    assert (copy_model("11", tmp_path / "saved") / "weights").is_file()
    toy.during = lambda part: None
    assert run(spec).tables["lines"]["turn"].tolist() == [3, 2]
    assert len(list(workspace().rglob("weights"))) == 1


@pytest.mark.parametrize(("renames", "left"), [(0, 0), (1, 5), (3, 5)])
def test_an_import_that_is_killed_leaves_all_runs_or_none(toy, move_to, monkeypatch, renames, left):
    content = bundles.bundle_bytes([run(toy.spec(parts=[part])).run for part in "abcde"])
    move_to("elsewhere")
    runs, allowed = workspace("runs"), [renames]

    def dying(move):
        def moved(path, target):
            if Path(target).parent == runs:
                allowed[0] -= 1
                if allowed[0] < 0:
                    raise SystemExit
            return move(path, target)

        return moved

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        for method in "rename", "replace":
            patch.setattr(Path, method, dying(getattr(Path, method)))
        import_bundle(io.BytesIO(content))
    assert [entry.status for entry in overview()] == ["finished"] * left


def test_a_start_on_a_full_disk_leaves_no_run(toy, monkeypatch):
    workspace()

    def full(*_, **__):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(Path, "write_text", full)
    with pytest.raises(InputError, match="disk is full"):
        run(toy.spec())
    assert not all_runs()


def test_a_run_with_a_cut_table_is_listed_as_damaged(toy):
    table = Run(run(toy.spec()).run).folder / "tables" / "lines.parquet"
    table.write_bytes(table.read_bytes()[:-20])
    assert [entry.status for entry in overview()] == ["damaged"]


def test_old_scratch_files_go_at_any_depth_and_only_from_our_folders(home):
    places = ["runs/a/tables", "runs/a/partial/1", "cells/b", "cache/vectors/c/d", "tasks/names", "vectors/e", "mine"]
    for place in places:
        (home / place).mkdir(parents=True)
        (old := scratch_beside(home / place / "x.json")).touch()
        os.utime(old, (time.time() - 2 * 86_400,) * 2)
    (fresh := scratch_beside(home / "cells/b/x.json")).touch()
    sweep()
    assert set(home.rglob(".*")) == {old, fresh}


def test_another_try_sees_vectors_that_were_imported_since(keyword_task, tmp_path):
    from core.encoders import import_vectors

    task = keyword_task()
    spec = DensitySpec(tasks=[task], encoders=["vectors:mine"], max_dims=1, baselines=(), resamples=0)
    with pytest.raises(InputError, match="No vectors were imported"):
        run(spec)
    np.save(tmp_path / "x.npy", [[text.count(letter) for letter in "aeio"] for text in task.rows["text"]])
    import_vectors("mine", task, tmp_path / "x.npy")
    assert run(spec.for_another_try()).tables["summary"]["width"].tolist() == [4]


def test_another_try_finds_a_model_that_was_missing_and_reads_it_as_was_asked(keyword_task, tiny_model, tmp_path):
    late = str(tmp_path / "late")
    typed = {"encoder": [tiny_model, late], "layer": "1", "pooling": "cls, max"}
    spec = DensitySpec.from_options({"tasks": [as_task(keyword_task())], **typed})
    assert len(spec.for_another_try().problems()) == 2
    shutil.copytree(files.locate(tiny_model, weights=True)[0], late)
    found = spec.for_another_try().encoders
    assert found[:2] == spec.encoders[:2]
    assert [(each.problem, each.layers, each.pooling) for each in found[2:]] == [
        (None, (1,), "cls"),
        (None, (1,), "max"),
    ]


def test_runs_of_one_title_are_told_apart_by_their_settings(toy):
    names = [run(toy.spec(parts=parts, seed=seed)).run for parts, seed in [(["x"], 0), (["x"], 1), (["y"], 1)]]
    titles = distinct_titles(list_runs("toy"))
    assert [titles[name] for name in names] == ["x · Seed: 0", "x · Seed: 1", "y"]


def test_a_run_says_how_many_texts_were_cut(keyword_task, small_bert):
    task = keyword_task()
    task.rows["text"] = [
        f"{'film ' * 40 * (row % 4 == 0)}{'a ' * (row // 4 % 8)}{text}" for row, text in enumerate(task.rows["text"])
    ]
    quick = {"max_dims": 1, "baselines": (), "resamples": 0}
    texts = task.rows["text"].drop_duplicates()
    spec = DensitySpec.from_options(
        {
            "tasks": DensitySpec(tasks=[task], encoders=[str(small_bert(2))]).tasks,
            "encoder": [str(small_bert(2))],
            "max_length": 40,
            **quick,
        }
    )
    expected = f"{(texts.str.split().str.len() > 38).mean():.0%} of the texts are longer than 40 tokens"
    assert all(any(expected in each for each in run(spec).warnings) for _ in "12")


def test_a_second_run_in_which_a_part_fails_keeps_the_whole_result(toy, tmp_path):
    first = run(spec := toy.spec(parts=["x", "11"]))

    def fail(part):
        if part == "11":
            raise MemoryError

    toy.during = fail
    with pytest.raises(InputError, match="result from before is kept"):
        run(spec, again=True)
    kept = load_result(first.run)
    assert (len(kept.tables["lines"]), kept.about) == (2, first.about)
    assert (copy_model("11", tmp_path / "saved") / "weights").is_file()
