"""Vectors computed elsewhere, kept under a name so that they can be compared with any other encoder.

They are the user's data, so they live outside the cache. A revision lists the imports, newest first; importing
more never changes what an earlier run reads.
"""

import json
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from core.access import require_writable
from core.encoders import shards
from core.encoders.vector_files import FORMS, FileVectors, read_vector_file, stacked_sides
from core.errors import InputError
from core.storage import disk_bytes, fingerprint, read_json, workspace, write_json
from core.tasks.formats.vectors import finite_float32
from core.tasks.reading import counted
from core.tasks.task import LABEL_SET, Task


def texts_to_encode(task: Task) -> str:
    """Return a task's rows as JSON Lines, without labels, in the order that `import_vectors` expects.

    Args:
        task: A task with texts.
    """
    _require_texts(task)
    rows = task.rows.drop(columns=["label", LABEL_SET], errors="ignore").to_dict("records")
    lines = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    # JSON lets these stand, but many programs end a line at them.
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", lines)


def import_vectors(name: str, task: Task, vectors: np.ndarray | Mapping[str, np.ndarray] | str | Path) -> str:
    """Store vectors that were computed elsewhere for a task, and return the encoder's name, `vectors:NAME`.

    Args:
        name: What to call them. Import under one name for several tasks to use them as one encoder.
        task: The task whose rows they belong to, in order.
        vectors: An array or the path of a file. It is (rows, width) or (rows, layers, width), and for pairs
            (rows, 2, width) or (rows, layers, 2, width). A dict may hold the two sides of pairs as "u" and "v".
    """
    _require_texts(task)
    name = name.strip().removeprefix("vectors:").strip()
    if not name:
        raise InputError("The vectors have no name. Give one, such as infersent.")
    by_layer = _by_layer(_given(vectors, task), task)
    _, layer_count, _, width = by_layer.shape
    about = _about(name) or {"name": name, "width": width, "layers": layer_count, "imports": []}
    if about["width"] != width:
        raise InputError(f"vectors:{name} is {about['width']} wide, and these are {width}. Use another name.")
    if about["imports"] and layers(name) != layer_count:
        stored = counted(layers(name), "layer")
        raise InputError(f"vectors:{name} has {stored}, and these have {layer_count}. Use another name.")
    # All first texts come before all second texts, and the layers of a text lie side by side.
    flat = by_layer.transpose(2, 0, 1, 3).reshape(-1, layer_count * width)
    codes, items = pd.factorize(pd.Series(_items(task)))
    first = np.unique(codes, return_index=True)[1]
    _require_same_text_same_vector(flat, first[codes], len(task.rows))
    shard = shards.write_shard(_folder(name), shards.keys_of(list(items)), flat[first])
    entry = {"task": task.name, "shard": shard}
    about["imports"] = [entry, *(other for other in about["imports"] if other != entry)]
    write_json(_folder(name) / "about.json", about)
    return f"vectors:{name}"


def listed() -> list[dict]:
    """Return the name, width and imports of each stored set of vectors."""
    return sorted(map(read_json, workspace("vectors").glob("*/about.json")), key=lambda about: about["name"])


def width(name: str) -> int | None:
    """Return the width of the vectors under a name, or None if there are none."""
    return (_about(name) or {}).get("width")


def layers(name: str) -> int:
    """Return the number of layers of the vectors under a name."""
    return (_about(name) or {}).get("layers", 1)


def stored_bytes(name: str) -> int:
    """Return the size on disk of the vectors under a name."""
    return disk_bytes(_folder(name))


def delete(name: str) -> None:
    """Delete the vectors under a name, for every task."""
    require_writable()
    shutil.rmtree(_folder(name), ignore_errors=True)


def revision(name: str) -> str:
    """Return the present revision of the vectors under a name: their shards, newest first."""
    about = _about(name)
    if about is None:
        known = ", ".join(about["name"] for about in listed()) or "none yet"
        raise InputError(
            f"No vectors were imported as '{name}' (stored: {known}). "
            "Import them on the Encoders page or with `encoderscope vectors import`."
        )
    return "+".join(dict.fromkeys(entry["shard"] for entry in about["imports"]))


def vectors_for(task: Task, name: str, revision: str) -> np.ndarray:
    """Return a task's vectors as (rows, width), or (rows, 2, width) for pairs. Several layers lie side by side."""
    codes, items = pd.factorize(pd.Series(_items(task)))
    # Tasks can share texts, and an encoder fitted to each task gives such a text two vectors: the task's own win.
    of_this_task = {entry["shard"] for entry in (_about(name) or {}).get("imports", []) if entry["task"] == task.name}
    preferred = sorted(revision.split("+"), key=lambda shard: shard not in of_this_task)
    files = [_folder(name) / f"{shard}.safetensors" for shard in preferred]
    found, vectors = shards.look_up(files, shards.keys_of(list(items)))
    if not found.all():
        row = task.rows.index[int(np.argmin(found[codes])) % len(task.rows)]
        raise InputError(f"vectors:{name} has no vector for row {row} of {task.name}. Import vectors for this task.")
    return np.stack(np.split(vectors[codes], 2), axis=1) if task.is_pair else vectors[codes]


def _folder(name: str) -> Path:
    return workspace("vectors") / fingerprint(name)


def _about(name: str) -> dict | None:
    """Return the record of the vectors under a name, or None if there are none."""
    path = _folder(name) / "about.json"
    return read_json(path) if path.is_file() else None


def _require_texts(task: Task) -> None:
    if task.kind == "vectors":
        raise InputError(f"{task.name} brings its own vectors and has no texts. Pick a task with texts.")


def _items(task: Task) -> list[str]:
    """Return the text that each vector is stored under: those of all first sides, then those of all second sides.

    It holds the whole pair, since some encoders read each side in view of the other.
    """
    columns = [task.rows[column].tolist() for column in ("text", "text_b", "start", "end") if column in task.rows]
    rows = ["\0".join(map(str, cells)) for cells in zip(*columns, strict=True)]
    return [f"{side}\0{row}" for side in range(2 if task.is_pair else 1) for row in rows]


def _given(vectors: np.ndarray | Mapping[str, np.ndarray] | str | Path, task: Task) -> FileVectors:
    """Return the vectors in any of the forms that `import_vectors` takes."""
    if isinstance(vectors, str | Path):
        return read_vector_file(Path(vectors), task.rows[LABEL_SET if task.is_multilabel else "label"].tolist())
    if not isinstance(vectors, Mapping):
        return FileVectors(np.asarray(vectors))
    try:
        return FileVectors(stacked_sides(vectors["u"], vectors["v"]), names_sides=True)
    except (KeyError, ValueError):
        raise InputError("A dict of vectors needs two arrays of one shape, under 'u' and 'v'. Correct it.") from None


def _by_layer(given: FileVectors, task: Task) -> np.ndarray:
    """Check the shape of vectors against their task, and return them as float32 (rows, layers, sides, width)."""
    vectors, sides = given.array, 2 if task.is_pair else 1
    if given.names_sides and not task.is_pair:
        raise InputError(f"{task.name} has single texts, and u and v are the two sides of pairs. {FORMS}")
    pair_axis = (2,) if task.is_pair else ()
    # Between the rows and the width there is the axis of a pair, and before it perhaps one of layers.
    fits = vectors.ndim >= 2 and pair_axis in (vectors.shape[1:-1], vectors.shape[2:-1])
    if vectors.dtype.kind not in "fiu" or not fits or not vectors.size:
        kind = "pairs" if task.is_pair else "single texts"
        raise InputError(f"{task.name} has {kind}, and the array is {vectors.dtype} {vectors.shape}. {FORMS}")
    if vectors.shape[1:-1] == (2, 2) and not given.names_sides:
        raise InputError(
            f"The array is {vectors.shape}, so either axis of 2 could be the layers and the other the sides of a "
            "pair. Give the sides as u and v, each (rows, 2, width), in an .npz or a dict."
        )
    if len(vectors) != len(task.rows):
        lacking = "vector" if len(vectors) < len(task.rows) else "text"
        raise InputError(
            f"There are {len(vectors):,} rows of vectors and {len(task.rows):,} rows in {task.name}, so row "
            f"{min(len(vectors), len(task.rows))} (from 0) has no {lacking}. Encode the texts that the Encoders "
            "page or `encoderscope vectors export` gives, in that order."
        )
    return finite_float32(vectors, "the vectors").reshape(len(vectors), -1, sides, vectors.shape[-1])


def _require_same_text_same_vector(flat: np.ndarray, first_with_text: np.ndarray, rows: int) -> None:
    """Refuse clearly different vectors for one text. Repeated texts are the one chance to notice a wrong order."""
    repeats = np.flatnonzero(first_with_text != np.arange(len(flat)))
    gaps = np.linalg.norm(flat[repeats] - flat[first_with_text[repeats]], axis=1)
    if len(repeats) and gaps.max() > 0.2 * np.linalg.norm(flat.std(axis=0)):
        worst = repeats[gaps.argmax()]
        raise InputError(
            f"Rows {first_with_text[worst] % rows} and {worst % rows} (from 0) have the same text and different "
            "vectors, so the order looks wrong. Encode the exported texts in their order, with dropout off."
        )
