import io
import json
import zipfile
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from core import example_files
from core.density import DensitySpec
from core.encoders import Encoder, files, hub
from core.errors import InputError
from core.runs import bundle_format, examples, export_bundle, import_bundle, load_result, rename_run, run
from core.runs.bundles import bundle_bytes
from core.runs.differences import differences
from core.runs.management import overview
from core.runs.privacy import without_paths, without_texts
from core.warnings import LEFT_OUT, WarningRecord


def members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(contents, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in contents.items():
            archive.writestr(name, content)
    return packed


def readable(content):
    """All that a bundle says, as one text."""
    return "\n".join(
        pd.read_parquet(io.BytesIO(each)).to_csv() if name.endswith(".parquet") else each.decode()
        for name, each in members(content).items()
    )


@pytest.fixture
def private(planted, tmp_path):
    """A run on a file in a secret folder, with secret labels of which one is rare enough for a warning."""
    import numpy as np

    task, path = planted({1: 3}, rows=300, width=6), tmp_path / "secret folder" / "mine.npz"
    labels = np.where(np.arange(300) < 4, "it's a secret", "secret " + task.rows["label"]).astype(str)
    path.parent.mkdir()
    np.savez(path, X=task.vectors, y=labels)
    return run(DensitySpec(tasks=[path], max_dims=2, resamples=0, baselines=()))


def test_a_bundle_opens_elsewhere_and_holds_texts_only_when_asked(private, move_to, tmp_path, assert_same_tables):
    rename_run(private.run, "For <b>Kim</b>")
    assert "secret" not in readable(export_bundle(private.run, tmp_path / "bare.zip").read_bytes())
    assert "secret yes" in readable(export_bundle(private.run, tmp_path / "full.zip", with_texts=True).read_bytes())
    assert import_bundle(tmp_path / "full.zip") == [private.run]  # it is here already

    move_to("elsewhere")
    (full,) = import_bundle(tmp_path / "full.zip")
    assert_same_tables(load_result(private.run), private)  # the old name finds it
    (bare,) = import_bundle(tmp_path / "bare.zip")
    assert import_bundle(tmp_path / "bare.zip") == [bare] != [full] and len(overview()) == 2
    found = load_result(bare)
    assert set(private.tables) - set(found.tables) - {"unit_values", "unit_extremes"} == {
        "values",
        "extremes",
        "predictions",
        "classes",
    }
    assert not {"unit_values", "unit_extremes"} & set(found.tables)
    assert (found.about.title, found.about.imported, found.about.with_texts) == ("For <b>Kim</b>", True, False)
    assert [each.kind for each in found.warnings] == [each.kind for each in private.warnings]
    assert any(LEFT_OUT in each for each in found.warnings)


def test_a_shared_dashboard_gives_away_texts_when_asked_but_never_its_folders(private, monkeypatch):
    assert "secret folder" in readable(bundle_bytes(private, with_texts=True))
    monkeypatch.setenv("ENCODERSCOPE_READ_ONLY", "1")
    given_away = readable(bundle_bytes(private, with_texts=True))
    assert "secret yes" in given_away and "secret folder" not in given_away


def test_an_import_replaces_no_run_and_no_run_replaces_it(toy):
    bundle = bundle_bytes(run(toy.spec()), with_texts=True)
    local = run(toy.spec(), again=True).run
    (imported,) = import_bundle(io.BytesIO(bundle))
    assert load_result(local).tables["lines"]["turn"].tolist() == [2, 2, 2]
    run(load_result(imported).spec, again=True)
    assert load_result(imported).tables["lines"]["turn"].tolist() == [1, 1, 1]


def test_typed_sentences_and_the_paths_of_models_stay_at_home():
    flow = examples.load_example("flow")
    teacher = Encoder(name="../kim/tuned", source="/home/kim/tuned", revision="1")
    student = Encoder(name=r"untrained:C:\Users\kim\tuned", family="untrained", source=r"C:\Users\kim\tuned")
    spec = flow.spec.model_copy(update={"teacher": teacher, "student": student, "sentence": "kim is ill"})
    tables = flow.tables | {"measured": flow.tables["measured"].assign(teacher=teacher.name, student=student.name)}
    result = replace(
        flow,
        spec=spec,
        tables=tables,
        warnings=[WarningRecord("No room (/home/kim/cache/x). Try 1/2 of them.", "disk")],
    )
    assert "kim" not in readable(bundle_bytes(result))
    bare = without_texts(result)
    assert bare.tables["measured"][["teacher", "student"]].iloc[0].tolist() == ["tuned", "untrained:2-tuned"]
    assert (bare.spec.teacher.source, bare.spec.student.name) == ("tuned", "untrained:2-tuned")
    assert bare.warnings == ["No room (x). Try 1/2 of them."]
    assert without_paths(flow).spec == flow.spec  # a Hugging Face name is no path


@pytest.mark.slow
def test_the_examples_are_one_ordinary_bundle_that_needs_no_model(monkeypatch):
    monkeypatch.setattr(files, "locate", lambda *arguments, **options: pytest.fail("a model was looked for"))
    results = [load_result(name) for name in import_bundle(example_files.FOLDER)]
    assert sorted(result.about.title for result in results) == sorted(examples.list_examples().values())
    assert all(result.about.command.startswith("python -m benchmarks.") for result in results)
    sizes = [path.stat().st_size for path in example_files.FOLDER.rglob("*") if path.is_file()]
    assert max(sizes) < 1_000_000 and sum(sizes) < 7_000_000


def test_an_example_holds_no_texts_or_labels(private, monkeypatch, tmp_path):
    monkeypatch.setattr(example_files, "FOLDER", tmp_path / "examples")
    examples.save_example(private, "density", "Planted", command="make it")
    assert examples.list_examples("density") == {"density": "Planted"}
    assert "secret" not in readable(bundle_bytes("density", with_texts=True))
    assert examples.load_example("density").about.command == "make it"


@pytest.fixture
def sample(toy):
    """The files of a small bundle, by the ends of their names."""
    result = replace(run(toy.spec()), run="toy-1")
    return members(bundle_bytes(result, with_texts=True))


def parquet(column, **options):
    pq.write_table(pa.table({"part": column}), buffer := io.BytesIO(), compression="zstd", **options)
    return {"runs/toy-1/tables/lines.parquet": buffer.getvalue()}


def index(*names):
    return {"runs/toy-1/tables/tables.json": json.dumps({"tables": names, "warnings": []})}


def spec_of(**fields):
    return {"runs/toy-1/spec.json": json.dumps(fields)}


TASK = {"name": "t", "digest": "0"}
REPEATED = pa.DictionaryArray.from_arrays([0] * 1000, ["x" * 10_000])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"bundle.json": '{"format": 3}'}, "Upgrade"),
        ({"bundle.json": '{"format": "1"}'}, "whole number"),
        (spec_of(analysis="toy", added_later=1), "later version"),
        ({"bundle.json": "[]"}, "damaged"),
        ({"runs/toy-1/run.json": '{"submitted": 1e99}'}, "damaged"),
        ({"runs/toy-2/run.json": "{}"}, "damaged"),
        ({"runs/toy-1/tables/lines.parquet": "PAR1"}, "damaged"),
        (parquet(["other figures"]), "checksum"),
        (index("../../../x"), "plain word"),
        ({"runs/toy-1/tables/lines.parquet": bytes(3_000_000)}, "too large"),
        (index("lines") | parquet(pa.nulls(1_000_000, pa.int8())), "too large"),
        (index("lines") | parquet(REPEATED, store_schema=False), "too large"),
        (index("lines") | parquet(pa.ListArray.from_arrays([0, 1000], REPEATED), store_schema=False), "too large"),
        (index("lines") | parquet(["x"], use_dictionary=False, column_encoding="DELTA_BYTE_ARRAY"), "encoding"),
        (spec_of(analysis="os.system"), "must be one of"),
        (spec_of(analysis="density", format=2, tasks=["film_reviews"]), "without pinning"),
        (spec_of(analysis="density", format=2, tasks=[TASK], encoders=["some/model"]), "without pinning"),
        (spec_of(analysis="flow", format=2, tasks=[TASK]), "without pinning"),
        (
            spec_of(analysis="transfer", format=2, tasks=[TASK], encoders=[{"name": "e"}], check={"model": "a/b"}),
            "pinning",
        ),
    ],
)
def test_a_bad_bundle_is_refused_whole(sample, move_to, monkeypatch, changes, message):
    monkeypatch.setattr(bundle_format, "MAX_BYTES", 2_000_000)
    monkeypatch.setattr(hub, "snapshot", lambda *arguments, **options: pytest.fail("the Hub was asked"))
    move_to("elsewhere")
    with pytest.raises(InputError, match=message):
        import_bundle(zipped(sample | changes))
    assert not overview()


def test_only_a_bundles_own_files_are_read_even_inside_another_folder(sample, move_to, tmp_path):
    move_to("deep/elsewhere")
    strays = dict.fromkeys(["../stray", "runs/../../stray/run.json", "runs/toy-1/stray", str(tmp_path / "stray")], "x")
    assert len(import_bundle(zipped({f"unpacked/{name}": each for name, each in sample.items()} | strays))) == 1
    assert len(import_bundle(zipped(sample | strays))) == 1
    assert len(import_bundle(zipped({name.replace("/", "\\"): each for name, each in sample.items()}))) == 1
    assert not list(tmp_path.rglob("stray"))
    for packed, message in (zipped(sample, zipfile.ZIP_BZIP2), "method"), (zipped({"a.csv": "x"}), "not a bundle"):
        with pytest.raises(InputError, match=message):
            import_bundle(packed)


@given(st.data())
def test_a_bundle_cut_or_changed_anywhere_gives_its_tables_or_a_message(sample, data):
    content = bytearray(zipped(sample).getvalue())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    try:
        (name,) = import_bundle(io.BytesIO(content[: data.draw(st.sampled_from([place, None]))]))
    except InputError:
        return
    assert load_result(name).tables["lines"]["part"].tolist() == ["x", "y", "z"]


def test_differences_name_the_settings_that_differ():
    first = examples.load_example("density")
    encoders = (first.spec.encoders[0].model_copy(update={"layers": (2, 3)}),)
    changes = {"seed": 4, "tasks": first.spec.tasks[:1], "encoders": encoders + first.spec.encoders[1:]}
    changes["as_typed"] = first.spec.as_typed | {"layer": ["2", "3"]}
    lines = differences(first, replace(first, spec=first.spec.model_copy(update=changes))).set_index("setting")
    assert lines["second"].to_dict() == {"Seed": "4", "Tasks": "snli", "Layers": "2, 3"}
    transfer = examples.load_example("transfer")
    lines = differences(transfer, replace(transfer, spec=transfer.spec.model_copy(update={"check": None})))
    assert len(lines) and not lines.stack().str.contains("{", regex=False).any()
    assert differences(first, first).empty
