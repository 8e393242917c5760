"""Vectors computed elsewhere, kept under a name so that they can be compared with any other encoder.

They are the user's data, so they live outside the cache. A revision lists the imports, newest first; importing
more never changes what an earlier run reads.
"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from core.access import require_writable
from core.encoders import shards
from core.encoders.vector_files import FORMS, read_vectors
from core.errors import InputError
from core.storage import disk_bytes, fingerprint, read_json, workspace, write_json
from core.tasks.formats.vectors import finite_float32
from core.tasks.reading import counted
from core.tasks.task import LABEL_SET, Task


def texts_to_encode(task: Task) -> str:
    """JSON Lines: the task's rows, without labels, in the order that `import_vectors` expects."""
    _require_texts(task)
    rows = task.rows.drop(columns=["label", LABEL_SET], errors="ignore").to_dict("records")
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    # JSON lets these stand, but many programs end a line at them.
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", lines)


def import_vectors(name: str, task: Task, vectors: np.ndarray | str | Path) -> str:
    """Store one vector for each row of `task` (two for pairs), and return the encoder's name, `vectors:NAME`.

    Import under the same name for several tasks to use them as one encoder.
    """
    _require_texts(task)
    name = name.strip().removeprefix("vectors:").strip()
    if not name:
        raise InputError("The vectors have no name. Give one, such as infersent.")
    if isinstance(vectors, str | Path):
        vectors = read_vectors(Path(vectors), task.rows[LABEL_SET if task.is_multilabel else "label"].tolist())
    vectors = np.asarray(vectors)
    count, width = vectors.shape[1] if vectors.ndim == 3 + task.is_pair else 1, vectors.shape[-1] if vectors.ndim else 0
    flat = _checked(vectors, task)
    about = _about(name) or {"name": name, "width": width, "layers": count, "imports": []}
    if about["width"] != width:
        raise InputError(f"vectors:{name} is {about['width']} wide, and these are {width}. Use another name.")
    if (stored := about.get("layers", 1)) != count:
        raise InputError(f"vectors:{name} has {counted(stored, 'layer')}, and these have {count}. Use another name.")
    codes, items = pd.factorize(pd.Series(_items(task)))
    first = np.unique(codes, return_index=True)[1]
    _require_same_text_same_vector(flat, first[codes], len(task.rows))
    shard = shards.write_shard(_folder(name), shards.keys_of(list(items)), flat[first])
    entry = {"task": task.name, "shard": shard}
    about["imports"] = [entry, *(other for other in about["imports"] if other != entry)]
    write_json(_folder(name) / "about.json", about)
    return f"vectors:{name}"


def listed() -> list[dict]:
    """Name, width and imports of each stored set."""
    return sorted(map(read_json, workspace("vectors").glob("*/about.json")), key=lambda about: about["name"])


def width(name: str) -> int | None:
    return (_about(name) or {}).get("width")


def layers(name: str) -> int:
    return (_about(name) or {}).get("layers", 1)


def stored_bytes(name: str) -> int:
    return disk_bytes(_folder(name))


def delete(name: str) -> None:
    require_writable()
    shutil.rmtree(_folder(name), ignore_errors=True)


def revision(name: str) -> str:
    about = _about(name)
    if about is None:
        known = ", ".join(about["name"] for about in listed()) or "none yet"
        raise InputError(
            f"No vectors were imported as '{name}' (stored: {known}). "
            "Import them on the Encoders page or with `encoderscope vectors import`."
        )
    return "+".join(dict.fromkeys(entry["shard"] for entry in about["imports"]))


def vectors_for(task: Task, name: str, revision: str) -> np.ndarray:
    """(rows, width), or (rows, 2, width) for pairs. Several layers lie side by side."""
    codes, items = pd.factorize(pd.Series(_items(task)))
    # Tasks can share texts, and an encoder fitted to each task gives such a text two vectors: the task's own win.
    own = {entry["shard"] for entry in (_about(name) or {}).get("imports", []) if entry["task"] == task.name}
    preferred = sorted(revision.split("+"), key=lambda shard: shard not in own)
    files = [_folder(name) / f"{shard}.safetensors" for shard in preferred]
    found, vectors = shards.look_up(files, shards.keys_of(list(items)))
    if not found.all():
        row = task.rows.index[int(np.argmin(found[codes])) % len(task.rows)]
        raise InputError(f"vectors:{name} has no vector for row {row} of {task.name}. Import vectors for this task.")
    return np.stack(np.split(vectors[codes], 2), axis=1) if task.is_pair else vectors[codes]


def _folder(name: str) -> Path:
    return workspace("vectors") / fingerprint(name)


def _about(name: str) -> dict | None:
    path = _folder(name) / "about.json"
    return read_json(path) if path.is_file() else None


def _require_texts(task: Task) -> None:
    if task.kind == "vectors":
        raise InputError(f"{task.name} brings its own vectors and has no texts. Pick a task with texts.")


def _items(task: Task) -> list[str]:
    """A pair's vectors are filed under the whole pair, since some encoders read each side in view of the other."""
    columns = [task.rows[column].tolist() for column in ("text", "text_b", "start", "end") if column in task.rows]
    rows = ["\0".join(map(str, cells)) for cells in zip(*columns, strict=True)]
    return [f"{side}\0{row}" for side in range(1 + task.is_pair) for row in rows]


def _checked(vectors: np.ndarray, task: Task) -> np.ndarray:
    """(sides * rows, width): all first texts, then all second texts."""
    sides = (2,) if task.is_pair else ()
    if vectors.shape[2:-1] == sides and vectors.ndim == 3 + task.is_pair and vectors.size:
        vectors = np.concatenate(list(vectors.swapaxes(0, 1)), axis=-1)
    if vectors.dtype.kind not in "fiu" or vectors.ndim < 2 or vectors.shape[1:-1] != sides or not vectors.size:
        kind = "pairs" if task.is_pair else "single texts"
        raise InputError(f"{task.name} has {kind}, and the array is {vectors.dtype} {vectors.shape}. {FORMS}")
    if len(vectors) != len(task.rows):
        lacking = "vector" if len(vectors) < len(task.rows) else "text"
        raise InputError(
            f"There are {len(vectors):,} rows of vectors and {len(task.rows):,} rows in {task.name}, so row "
            f"{min(len(vectors), len(task.rows))} (from 0) has no {lacking}. Encode the texts that the Encoders "
            "page or `encoderscope vectors export` gives, in that order."
        )
    vectors = finite_float32(vectors, "the vectors")
    return np.concatenate([vectors[:, 0], vectors[:, 1]]) if task.is_pair else vectors


def _require_same_text_same_vector(flat: np.ndarray, first_with_text: np.ndarray, rows: int) -> None:
    """Repeated texts are the one chance to notice vectors in the wrong order."""
    repeats = np.flatnonzero(first_with_text != np.arange(len(flat)))
    gaps = np.linalg.norm(flat[repeats] - flat[first_with_text[repeats]], axis=1)
    if len(repeats) and gaps.max() > 0.2 * np.linalg.norm(flat.std(axis=0)):
        worst = repeats[gaps.argmax()]
        raise InputError(
            f"Rows {first_with_text[worst] % rows} and {worst % rows} (from 0) have the same text and different "
            "vectors, so the order looks wrong. Encode the exported texts in their order, with dropout off."
        )
