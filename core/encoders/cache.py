"""The vector cache: a folder for each model, and in it a folder of shards for each way of reading the model."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from core.access import require_writable
from core.encoders.encoder import Encoder
from core.errors import InputError
from core.storage import fingerprint, read_json, workspace, write_json

_SINCE_FORMAT_1 = ("site", "end_token")


def _model_folder(source: str) -> Path:
    return workspace("cache") / fingerprint(source)


def layer_folder(encoder: Encoder, layer: int, context: str = "") -> Path:
    """`context` is whatever else the vectors depend on, such as the training texts behind SIF's weights."""
    unused = {name for name in _SINCE_FORMAT_1 if getattr(encoder, name) == Encoder.model_fields[name].default}
    settings = encoder.model_dump(exclude={"name", "source", "layers", "problem", "word_counts", *unused})
    return _model_folder(encoder.source) / fingerprint([settings, layer, "float32", context])


def merged_folder(adapter: str, revision: str, *, weights: bool) -> Path:
    return _model_folder(adapter) / fingerprint([revision, "merged", weights])


def record_source(source: str) -> None:
    """A folder's name is a hash, so the model's name is kept inside it."""
    write_json(_model_folder(source) / "source.json", {"source": source})


def cached_sources() -> list[str]:
    """The models and word-vector files that have vectors in the cache."""
    sources = []
    for path in workspace("cache").glob("*/source.json"):
        with suppress(OSError, InputError, KeyError):
            sources.append(read_json(path)["source"])
    return sorted(source for source in sources if cache_bytes(source))


def record_speed(source: str, *, texts: int, characters: int, seconds: float, device: str) -> None:
    speed = {"texts_per_second": texts / seconds, "characters_per_second": characters / seconds, "device": device}
    write_json(_model_folder(source) / "speed.json", speed)


def measured_speed(source: str) -> dict[str, Any] | None:
    """The speed of the last sizeable encoding on this machine."""
    with suppress(OSError, InputError):
        return read_json(_model_folder(source) / "speed.json")
    return None


def cache_bytes(source: str | None = None) -> int:
    """The size of the vectors alone, which is what clearing frees."""
    total = 0
    for shard in (workspace("cache") if source is None else _model_folder(source)).rglob("*.safetensors"):
        with suppress(FileNotFoundError):  # a worker has just renamed it
            total += shard.stat().st_size
    return total


def clear_cache(source: str | None = None) -> None:
    """Delete computed vectors, of one model or of all. Imported vectors and measured speeds stay."""
    require_writable()
    for model in workspace("cache").iterdir() if source is None else [_model_folder(source)]:
        for folder in model.glob("*/"):
            shutil.rmtree(folder, ignore_errors=True)
