from pathlib import Path

import pytest

from core.storage import read_json, write_json


@pytest.mark.parametrize("refusals", [2, 1000])
def test_a_write_outlasts_a_reader_on_windows_and_loses_nothing_if_it_cannot(refusals, tmp_path, monkeypatch):
    write_json(target := tmp_path / "state.json", {"step": 1})
    replace, left = Path.replace, iter(range(refusals))

    def held_open(path, other):
        if next(left, None) is not None:
            raise PermissionError("The file is in use")
        return replace(path, other)

    monkeypatch.setattr(Path, "replace", held_open)
    monkeypatch.setattr("core.storage.time.sleep", lambda seconds: None)
    if refusals == 2:
        write_json(target, {"step": 2})
    else:
        with pytest.raises(PermissionError):
            write_json(target, {"step": 2})
    assert read_json(target) == {"step": 2 if refusals == 2 else 1}
    assert list(tmp_path.iterdir()) == [target]
