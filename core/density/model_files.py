"""The two files of a saved probe or eraser: KIND.json with its settings, and KIND.safetensors with its arrays."""

import hashlib
import json
import zipfile
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from core.errors import InputError
from core.migrations import saved_models
from core.outputs import user_path
from core.storage import atomic, workspace

Kind = Literal["probe", "eraser"]
Arrays = Mapping[str, np.ndarray]
_FORMAT = 2
_SAVED_BY = {"probe": "--save-probe", "eraser": "ablate's --out"}
_DAMAGE = (OSError, ValueError, TypeError, LookupError, EOFError, SafetensorError, zipfile.BadZipFile, zlib.error)


def store_model(kind: Kind, key: str, settings: Mapping[str, Any], arrays: Arrays) -> None:
    """Store a model in the workspace under its key, with the format and the checksum of its arrays."""
    weights = safetensors.numpy.save({name: np.ascontiguousarray(each) for name, each in arrays.items()})
    fields = {"format": _FORMAT, "checksum": hashlib.sha256(weights).hexdigest(), **settings}
    with atomic(workspace("models") / key) as folder:
        folder.mkdir()
        (folder / f"{kind}.json").write_text(json.dumps(fields, indent=1), encoding="utf-8")
        (folder / f"{kind}.safetensors").write_bytes(weights)


@contextmanager
def open_model(kind: Kind, path: str | Path) -> Iterator[tuple[dict[str, Any], Arrays]]:
    """Yield the settings and arrays of the model in a folder or zip, once its format and checksum are verified.

    The block checks that the two fit together. An error that it raises is reported as damage to the model.
    """
    place = user_path(path)
    try:
        folder = zipfile.Path(place) if place.is_file() and zipfile.is_zipfile(place) else place
        if not (folder / f"{kind}.json").is_file():
            raise _no_model(kind, place)
        fields = dict(json.loads((folder / f"{kind}.json").read_bytes()))
        if isinstance(fields.get("format"), int) and fields["format"] > _FORMAT:
            raise InputError(f"The {kind} in {place} was saved by a later version. Upgrade Encoderscope.")
        weights = (folder / f"{kind}.safetensors").read_bytes()
        arrays = safetensors.numpy.load(weights)
        fields = saved_models.settings(fields, weights, arrays)
        if fields.pop("format", None) != _FORMAT:
            raise ValueError("its format is not known")
        if fields.pop("checksum", None) != hashlib.sha256(weights).hexdigest():
            raise ValueError("its weights differ from their checksum")
        if not all(np.isfinite(each).all() for each in arrays.values()):
            raise ValueError("its weights are not all finite")
        yield fields, arrays
    except InputError:
        raise
    except _DAMAGE as error:
        cause = str(error).partition("\n")[0][:120]
        raise InputError(
            f"The {kind} in {place} is damaged or incomplete ({cause}). Save it again from its run."
        ) from error


def _no_model(kind: Kind, place: Path) -> InputError:
    inside = sorted(each.parent.name for each in place.glob(f"*/{kind}.json"))
    cure = f"Name one of its folders: {', '.join(inside)}" if inside else f"Name a folder that {_SAVED_BY[kind]} wrote"
    return InputError(f"There is no {kind} in {place}. {cure}.")
