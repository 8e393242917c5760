"""What the first release stored opens whole, under the same names."""

import json
import shutil
import zipfile
from dataclasses import replace
from html import escape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from core.analysis.registry import analysis_named
from core.cli import main
from core.encoders import encode_task, resolve_encoder
from core.report import write_report
from core.runs import cell_store, export_bundle, import_bundle, load_result, parse_spec, run
from core.runs.records import Run
from core.tasks import list_tasks, load_task, open_task
from tests.released.surface import recorded_part
from tests.released.typed_specs import TINY, TYPED

STORED = Path(__file__).parent / "format_1"
EXPECTED = json.loads((STORED / "expected.json").read_text())
RUNS = EXPECTED["runs"]
NAMES = {label: each["name"] for label, each in RUNS.items()} | {"cancelled": EXPECTED["cancelled"]}
# Paired intervals had no width where no row or seed differed, and skewed labels on noise counted as compressed.
CORRECTED = {
    "baselines": ["lead_low", "lead_high"],
    "leaderboard": ["gap_low", "gap_high"],
    "gains": ["gain_low", "gain_high"],
    "layers": ["compression"],
}
WITHOUT_A_MODEL = ["density", "density, published", "transfer, measured", "controls", "controls, published"]


@pytest.fixture
def stored(home):
    with zipfile.ZipFile(STORED / "workspace.zip") as archive:
        archive.extractall(home)
    return home


def written_spec(workspace, name):
    return json.loads((workspace / "runs" / name / "spec.json").read_text())


def written_tables(workspace, name):
    return {path.stem: pd.read_parquet(path) for path in (workspace / "runs" / name / "tables").glob("*.parquet")}


def assert_has_tables(result, tables, **tolerance):
    """A later version may add tables and columns."""
    for name, table in tables.items():
        pd.testing.assert_frame_equal(result.tables[name][list(table)], table, obj=name, **tolerance)


@pytest.mark.parametrize("label", RUNS)
def test_a_run_opens_whole(label, stored):
    name, expected = NAMES[label], RUNS[label]
    fields, tables = written_spec(stored, name), written_tables(stored, name)
    index = json.loads((stored / "runs" / name / "tables" / "tables.json").read_text())
    result = load_result(name)
    assert (result.run, result.about.title, result.warnings) == (name, expected["title"], index["warnings"])
    assert recorded_part(result.spec.model_dump(mode="json"), fields) == fields
    assert {table: len(result.tables[table]) for table in expected["rows"]} == expected["rows"]
    assert_has_tables(result, tables, check_exact=True)
    for table, row in expected["first_row"].items():
        assert json.loads(result.tables[table][list(row)].head(1).to_json(orient="records")) == [row]


@pytest.mark.parametrize("label", NAMES)
def test_a_stored_spec_keeps_its_name(label, stored):
    assert Run.of(parse_spec(written_spec(stored, NAMES[label]))).id == NAMES[label]


@pytest.mark.parametrize("label", NAMES)
def test_the_same_options_find_the_stored_run(label, stored):
    assert Run.of(TYPED[label]()).id == NAMES[label]


@pytest.mark.parametrize("example", EXPECTED["examples"])
def test_the_spec_of_an_example_keeps_its_name(example):
    replaced = STORED / "example_specs" / f"{example}.json"
    spec = parse_spec(json.loads(replaced.read_text())) if replaced.exists() else load_result(example).spec
    assert Run.of(spec).id == EXPECTED["examples"][example]


def test_the_list_has_every_run_with_its_state_and_title(stored, capsys):
    with pytest.raises(SystemExit):
        main(["runs"])
    lines = {line.split()[0]: line for line in capsys.readouterr().out.splitlines()}
    states = {name: line.split()[1] for name, line in lines.items()}
    assert states == dict.fromkeys(NAMES.values(), "finished") | {NAMES["cancelled"]: "cancelled"}
    assert lines[NAMES["density"]].endswith("Figure 2 of the paper")


@pytest.mark.parametrize("label", RUNS)
def test_a_run_has_a_report(label, stored, tmp_path):
    page = write_report([NAMES[label]], tmp_path / "report.html").read_text(encoding="utf-8")
    assert escape(RUNS[label]["title"]) in page
    assert "<figure" in page and "<table" in page


def test_the_runs_travel_to_another_workspace(stored, tmp_path, monkeypatch):
    names = sorted(each["name"] for each in RUNS.values())
    bundle = export_bundle(names, tmp_path / "again.zip", with_texts=True)
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "elsewhere"))
    for name, imported in zip(names, import_bundle(bundle), strict=True):
        assert imported.startswith(name)
        assert_has_tables(load_result(imported), written_tables(stored, name), check_exact=True)


@pytest.mark.parametrize("bundle", EXPECTED["bundles"])
def test_a_bundle_imports_under_the_same_names(bundle, stored, tmp_path, monkeypatch):
    """Otherwise a bundle that was imported before an upgrade would come in a second time after it."""
    monkeypatch.setenv("ENCODERSCOPE_HOME", str(tmp_path / "elsewhere"))
    assert import_bundle(STORED / bundle) == EXPECTED["bundles"][bundle]
    for imported in EXPECTED["bundles"][bundle]:
        (original,) = (each for each in RUNS.values() if imported.startswith(each["name"]))
        result, tables = load_result(imported), written_tables(stored, original["name"])
        shared = original["rows"] if result.about.with_texts else original["shared_tables"]
        assert (result.about.title, result.about.with_texts) == (original["title"], "with_texts" in bundle)
        assert_has_tables(result, {name: tables[name] for name in shared}, check_exact=True)


def test_saved_tasks_load(stored):
    assert EXPECTED["tasks"].items() <= {info.name: info.digest for info in list_tasks()}.items()
    assert {name: load_task(name).digest for name in EXPECTED["tasks"]} == EXPECTED["tasks"]
    notes = open_task("my notes")
    assert notes.task.rows["label"].value_counts().to_dict() == {"kept": 50, "returned": 50}
    assert list(notes.dropped["line"]) == [102]
    assert "Left out 1 row of notes.csv with no usable label: line 102." in notes.warnings
    expected = np.random.default_rng(0).standard_normal((150, 6)).astype(np.float32)
    assert np.array_equal(np.sort(load_task("planted").vectors, axis=0), np.sort(expected, axis=0))


def test_imported_vectors_load(stored):
    """They count a note's four words in twelve dimensions, and those of one label have 6 more."""
    notes = load_task("my notes")
    vectors = dict(encode_task(notes, resolve_encoder("vectors:hashed")))[0]
    assert vectors.shape == (100, 12)
    assert np.array_equal(vectors.sum(axis=1), np.where(notes.rows["label"] == "kept", 10, 4))


def test_the_added_encoder_is_offered(stored):
    from streamlit.testing.v1 import AppTest

    app = AppTest.from_file(str(Path(__file__).parents[2] / "app.py"), default_timeout=60)
    app.switch_page("pages/Encoders.py").run()
    assert [box.options for box in app.selectbox if box.label == "Added by you"] == [[TINY]]


@pytest.mark.parametrize("label", WITHOUT_A_MODEL)
def test_a_stored_spec_computes_the_stored_tables(label, stored):
    name = NAMES[label]
    spec, tables = parse_spec(written_spec(stored, name)), written_tables(stored, name)
    shutil.rmtree(stored / "runs" / name)
    result = run(spec, again=True)
    assert result.run == name
    kept = {
        key: table.drop(columns=["seconds", *CORRECTED.get(key, ())], errors="ignore") for key, table in tables.items()
    }
    assert_has_tables(result, kept, rtol=1e-3, atol=1e-4)
    if "compression" in tables.get("layers", ()):
        assert np.allclose(result.tables["layers"]["uniform_compression"], tables["layers"]["compression"], rtol=1e-3)


def test_the_cancelled_run_resumes(stored):
    result = run(parse_spec(written_spec(stored, NAMES["cancelled"])))
    assert result.run == NAMES["cancelled"]
    assert list(result.tables["summary"]["task"]) == ["film_reviews", "product_reviews"]


def test_a_finished_cell_is_found_under_its_old_name(stored, monkeypatch):
    """The stored cells are density's, which has changed since. The other analyses' are found in the same way."""
    spec = parse_spec(written_spec(stored, NAMES["cancelled"]))
    cell = replace(analysis_named("density").cells(0, spec, {})[0], version=1)
    assert not cell_store.looks_finished(cell_store.cell_folder(cell))
    monkeypatch.setitem(cell_store._FORMAT_1_FUNCTIONS, cell.name, "density.cell.compute")
    assert cell_store.looks_finished(cell_store.cell_folder(cell))
