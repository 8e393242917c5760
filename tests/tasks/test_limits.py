import gzip
import io
import zipfile

import pandas as pd
import pytest

from core.errors import InputError
from core.tasks import limits, read_task
from core.tasks.formats import delimited, header, sources


def saved(rows, method, **options):
    buffer = io.BytesIO()
    getattr(pd.DataFrame(rows, columns=["text", "label"]), method)(buffer, **options)
    return buffer.getvalue()


FORMS = [("to_csv", {}), ("to_json", {}), ("to_json", {"orient": "records"}), ("to_parquet", {}), ("to_excel", {})]


def test_a_file_past_the_limit_is_not_opened(tmp_path, monkeypatch):
    with (path := tmp_path / "huge.csv").open("wb") as sparse:
        sparse.truncate(limits.MAX_BYTES + 1)
    monkeypatch.setattr(sources.Source, "unpacked", lambda _: pytest.fail("it was read"))
    with pytest.raises(InputError, match="more than 2 GB"):
        read_task(path)


def test_the_unpacked_size_counts(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 100_000)
    text, archive = b"a film,pos\n" * 10_000, io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
        zipped.writestr("rows.csv", text)
    for data in (gzip.compress(text), archive.getvalue(), saved([("long " * 200, "a")] * 200, "to_parquet")):
        assert len(data) < limits.MAX_BYTES
        with pytest.raises(InputError, match="when unpacked"):
            read(data)


def test_too_many_lines_are_refused_before_any_is_parsed(read, monkeypatch):
    monkeypatch.setattr(delimited, "_sniffed", lambda *_: pytest.fail("it was parsed"))
    with pytest.raises(InputError, match="more than 5,000,000 rows"):
        read(b"a,1\n" * (limits.MAX_ROWS + 1))


@pytest.mark.parametrize(("method", "options"), FORMS)
def test_rows_and_cells_are_limited_in_every_form(read, rows, monkeypatch, method, options):
    monkeypatch.setattr(limits, "MAX_ROWS", 30)
    monkeypatch.setattr(limits, "MAX_CELL_CHARACTERS", 500)
    with pytest.raises(InputError, match="more than 30 rows"):
        read(saved(rows, method, **options))
    with pytest.raises(InputError, match=r"Line 2[12] .* more than 500 characters"):
        read(saved([*rows[:20], ("long " * 101, "pos")], method, **options))


def test_a_long_text_within_the_limit_is_whole(read, rows, content):
    rows[7] = ("word, " * 100_000 + "end", "pos")
    assert content(read(saved(rows, "to_csv"))) == rows


def test_too_many_columns_are_refused_before_a_header_is_sought(read, monkeypatch):
    monkeypatch.setattr(header, "_find_start", lambda *_: pytest.fail("it was sought"))
    with pytest.raises(InputError, match="more than 2,000 columns"):
        read(("a," * 2_001 + "\n") * 3)


def test_too_many_classes(read, tsv):
    with pytest.raises(InputError, match="2,001 different labels"):
        read(tsv([(f"Text {n}", f"class_{n // 2}") for n in range(4002)]))
