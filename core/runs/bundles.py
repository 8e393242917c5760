"""Exporting runs as one file, and importing them into another workspace."""

import io
import zipfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import IO

from core.access import is_shared, require_own_machine, require_writable
from core.analysis.options import identity
from core.errors import InputError
from core.runs.bundle_format import manifest, open_bundle, run_files
from core.runs.examples import list_examples, load_example
from core.runs.management import MAX_TITLE_CHARACTERS
from core.runs.privacy import without_paths, without_texts
from core.runs.records import IMPORT, RUN_NAME, Run, State, all_runs, find_run, finish_imports
from core.runs.results import Result, checksum, save_tables, table_files
from core.storage import atomic, fingerprint, workspace, write_file, write_json

Runs = Iterable[str | Result] | str | Result


def load_result(run_id: str) -> Result:
    """Load the result of a finished run or of a shipped example, by its name."""
    return load_example(run_id) if run_id in list_examples() else find_run(run_id).result()


def results_to_share(runs: Runs, *, with_texts: bool) -> list[Result]:
    given = [runs] if isinstance(runs, str | Result) else runs
    results = {result.run: result for result in (load_result(r) if isinstance(r, str) else r for r in given)}
    if not results:
        raise InputError("No run is named. `encoderscope runs` lists them.")
    if not with_texts:
        return list(map(without_texts, results.values()))
    return [without_paths(result) if is_shared() else result for result in results.values()]


def bundle_bytes(runs: Runs, *, with_texts: bool = False) -> bytes:
    files = manifest()
    for result in results_to_share(runs, with_texts=with_texts):
        files |= run_files(result.run, result)
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for place, content in files.items():
            archive.writestr(place, content)
    return packed.getvalue()


def export_bundle(runs: Runs, out: str | Path, *, with_texts: bool = False) -> Path:
    """Write runs, given by name or as results, as one zip. Texts, labels and paths stay out unless `with_texts`."""
    return write_file(out, bundle_bytes(runs, with_texts=with_texts))


def import_bundle(source: str | Path | IO[bytes]) -> list[str]:
    """Add a bundle's runs to the workspace, all or none, and return their names. No run here is replaced."""
    require_writable()
    if isinstance(source, str | Path):
        require_own_machine(source)
    with open_bundle(source, Path(getattr(source, "name", "")).name) as bundle:
        results = [bundle.result(name) for name in bundle.names]
    if not results:
        raise InputError("The bundle holds no runs. Export it again.")
    records = [_place_for(result) for result in results]
    new = {record.id: result for record, result in zip(records, results, strict=True) if not record.folder.exists()}
    with atomic(workspace("runs") / f"{IMPORT}{fingerprint(list(new))}") as folder:
        folder.mkdir()
        for name, result in new.items():
            _write(folder / name, result)
    finish_imports()
    return list(dict.fromkeys(record.id for record in records))


def _content(result: Result) -> str:
    files = table_files(result.tables, result.warnings)
    return fingerprint([identity(result.spec), {name: checksum(each) for name, each in files.items()}])


def _place_for(result: Result) -> Run:
    """An imported run has its old name and a hash of its content, so it replaces no run, and comes in only once."""
    analysis, content = result.spec.analysis, _content(result)
    if not (RUN_NAME.fullmatch(result.run) and result.run.startswith(f"{analysis}-")):
        return Run(f"{analysis}-{content[:20]}")
    for other in all_runs(result.run[: len(analysis) + 13]):
        with suppress(InputError):
            if other.state().status == "finished" and _content(other.result()) == content:
                return other
    return Run(result.run[: len(analysis) + 13] + content[:8])


def _write(folder: Path, result: Result) -> None:
    title = " ".join((result.about.title or result.spec.title()).split())[:MAX_TITLE_CHARACTERS]
    about = result.about.model_dump() | {"title": title, "imported": True}
    save_tables(folder / "tables", result.tables, result.warnings)
    write_json(folder / "spec.json", result.spec.model_dump(mode="json"))
    write_json(folder / "state.json", State(status="finished", fraction=1, models=[], **about).model_dump())
