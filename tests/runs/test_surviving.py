import errno
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from core.density import DensitySpec
from core.encoders import shards
from core.errors import InputError
from core.report import write_report
from core.runs import load_result, run
from core.runs.management import overview
from core.runs.records import Run, list_runs
from core.storage import workspace
from core.tasks import delete_task, load_task, save_task

# A real worker that kills itself just before the Nth rename onto a path that matches, and logs what it computes.
DYING_WORKER = """
import pathlib, sys, psutil
from core.density import cell
from core.runs import worker

run_id, pattern, left = sys.argv[1], sys.argv[2], int(sys.argv[3])
rename, splits_for = pathlib.Path.replace, cell.splits_for

def replace(self, target):
    global left
    left -= target.match(pattern)
    if not left:
        psutil.Process().kill()
    return rename(self, target)

pathlib.Path.replace = replace
cell.splits_for = lambda task, *rest: print(task.name, flush=True) or splits_for(task, *rest)
worker.main(run_id)
"""


@pytest.mark.slow
def test_a_worker_killed_at_four_points_loses_no_finished_cell(spec, home, tmp_path, monkeypatch, assert_same_tables):
    shutil.copytree(home, tmp_path / "unbroken")
    record, computed = Run.of(spec), []
    deaths = [("state.json", 2), ("cells/*/*.parquet", 3), ("cells/*/tables.json", 2), ("tables/*.parquet", 2)]
    for pattern, count in deaths:
        record.create(spec)
        died = subprocess.run([sys.executable, "-c", DYING_WORKER, record.id, pattern, str(count)], capture_output=True)
        assert died.returncode and not died.stderr
        assert record.state().status == "interrupted"
        computed.append(died.stdout.decode().split())
    assert computed == [[], ["a"], ["a", "b"], ["b"]]
    resumed = run(spec)
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "unbroken"))
    assert_same_tables(resumed, run(spec))


@pytest.fixture
def small_disk(home, monkeypatch):
    """Writes fail halfway once the workspace would hold more than `room[0]` bytes."""
    room = [float("inf")]

    def limited(write):
        def within_room(path, content, **options):
            if sum(each.stat().st_size for each in home.rglob("*") if each.is_file()) + len(content) > room[0]:
                write(path, content[: len(content) // 2], **options)
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
            return write(path, content, **options)

        return within_room

    for method in "write_bytes", "write_text":
        monkeypatch.setattr(Path, method, limited(getattr(Path, method)))
    return room


def test_a_full_disk_stops_the_run_wherever_it_strikes_and_it_resumes(toy, small_disk, home):
    spec, kept = toy.spec(), set()
    for small_disk[0] in range(2_000, 60_000, 700):
        try:
            result = run(spec)
            break
        except InputError as error:
            assert "disk is full" in str(error)
        state = Run.of(spec).state()
        assert (state.status, state.failures) == ("failed", []) and "disk is full" in state.message
        assert not list(home.rglob(".*"))
        finished = len(list(home.glob("cells/*/tables.json")))
        assert not set(toy.computed) & set(spec.parts[: max(kept, default=0)])
        kept.add(finished)
        toy.computed.clear()
    assert kept == {0, 1, 2, 3}
    assert result.tables["lines"]["part"].tolist() == ["x", "y", "z"] and not result.warnings


def test_a_library_that_hides_the_error_number_still_stops_the_run(toy):
    def during(name):
        if name == "y":
            raise RuntimeError(f"Error while serializing: I/O error: {os.strerror(errno.ENOSPC)} (os error 28)")

    toy.during = during
    with pytest.raises(InputError, match="disk is full"):
        run(toy.spec())
    assert toy.computed == ["x", "y"]


def changed_in_the_middle(content):
    middle = len(content) // 2
    return content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :]


@pytest.mark.parametrize("file", ["lines.parquet", "tables.json"])
@pytest.mark.parametrize("damage", [lambda content: b"", lambda content: content[:-9], changed_in_the_middle])
def test_a_damaged_cell_is_computed_again(toy, home, file, damage):
    run(toy.spec(parts=["x"]))
    (path,) = home.glob(f"cells/*/{file}")
    content = path.read_bytes()
    path.write_bytes(b"[]" if (file, damage) == ("tables.json", changed_in_the_middle) else damage(content))
    assert run(toy.spec(parts=["x"])).tables["lines"]["turn"].tolist() == [2]


def test_a_changed_byte_among_cached_vectors_makes_them_missing(tmp_path):
    keys, vectors = shards.keys_of(["a", "b"]), np.ones((2, 500))
    path = tmp_path / f"{shards.write_shard(tmp_path, keys, vectors)}.safetensors"
    path.write_bytes(changed_in_the_middle(path.read_bytes()))
    os.utime(path, (1, 1))
    assert not shards.look_up([path], keys)[0].any()
    assert not shards.look_up([path], keys, read=False)[0].any()
    shards.write_shard(tmp_path, keys, vectors)
    assert (shards.look_up([path], keys)[1] == vectors).all()


@pytest.mark.parametrize("file", ["state.json", "spec.json", "tables/lines.parquet"])
def test_a_damaged_run_is_reported_while_the_others_open(toy, file):
    damaged, whole = (run(toy.spec(parts=[name])).run for name in "xy")
    (Run(damaged).folder / file).write_text("{")
    assert len(overview()) == 2 and whole in list_runs("toy") and load_result(whole).tables
    with pytest.raises(InputError, match="damaged"):
        load_result(damaged)
    assert run(toy.spec(parts=["x"])).tables["lines"]["turn"].tolist() == [1]


def test_deleting_a_task_does_not_break_its_runs(planted, assert_same_tables):
    save_task(planted({1: 3}, rows=200, width=4, name="mine"))
    first = run(DensitySpec(tasks=["mine"], max_dims=2, resamples=0, baselines=()))
    delete_task("mine")
    assert_same_tables(run(load_result(first.run).spec, again=True), first)


@pytest.mark.parametrize("format", ["3", '"1.1"'])
def test_a_workspace_of_a_newer_format_is_refused_untouched(home, toy, format):
    (home / "workspace.json").write_text(f'{{"format": {format}}}')
    for act in overview, lambda: run(toy.spec()), lambda: workspace("runs"):
        with pytest.raises(InputError, match="Upgrade"):
            act()
    assert [path.name for path in home.iterdir()] == ["workspace.json"]


def test_a_workspace_of_format_1_opens(home, tmp_path):
    """format_1/ was written by version 0.1.0, and must never be written again."""
    shutil.copytree(Path(__file__).with_name("format_1"), home, dirs_exist_ok=True)
    (entry,) = overview()
    assert (entry.state.status, entry.state.title) == ("finished", "early on own vectors")
    old = load_result(entry.record.id)
    assert old.tables["curve"]["dimension"].tolist()[0] == 2
    assert len(load_task("early").rows) == 200
    assert "early on own vectors" in write_report(old.run, tmp_path / "old.html").read_text(encoding="utf-8")
    assert run(old.spec).tables["curve"]["dimension"].tolist()[0] == 2
