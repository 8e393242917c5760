"""Finished studies that ship in the package, so that a page has a real result before the user's first run.

They are one ordinary bundle, unpacked.
"""

import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path

from core.runs.bundle_format import manifest, open_bundle, run_files
from core.runs.privacy import without_paths, without_texts
from core.runs.results import Result
from core.storage import read_json, write_file

FOLDER = Path(__file__).parents[1] / "examples"
# Otherwise the shortest name comes first.
_FIRST = ("transfer-tuned",)


def list_examples(analysis: str = "") -> dict[str, str]:
    """Titles by name. A name starts with its analysis, and a page opens on the first."""
    found = (path.parent for path in FOLDER.glob(f"runs/{analysis}*/run.json"))
    folders = sorted(found, key=lambda folder: (folder.name not in _FIRST, folder.name))
    return {folder.name: read_json(folder / "run.json")["title"] for folder in folders}


def load_example(name: str) -> Result:
    with open_bundle(FOLDER) as bundle:
        return bundle.result(name)


def save_example(result: Result, name: str, title: str, *, with_data: bool = False, command: str = "") -> None:
    """Keep the computed figures, and nothing of this machine. `with_data` is for the starter tasks alone.

    The command that makes it again is the module that is being run, unless another is given.
    """
    module = getattr(sys.modules["__main__"].__spec__, "name", None)
    command = command or (shlex.join(["python", "-m", module, *sys.argv[1:]]) if module else "")
    about = result.about.model_copy(update={"title": title, "command": command, "imported": True})
    kept = (without_paths if with_data else without_texts)(replace(result, about=about))
    files = manifest() | run_files(name, kept)
    shutil.rmtree(FOLDER / "runs" / name, ignore_errors=True)
    for place, content in files.items():
        write_file(FOLDER / place, content)
