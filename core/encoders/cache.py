"""The vector cache: a folder for each model, and in it a folder of shards for each way of reading the model."""

import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from core.access import require_writable
from core.devices import device_name
from core.errors import InputError
from core.storage import fingerprint, read_json, workspace, write_json


def _model_folder(source: str) -> Path:
    return workspace("cache") / fingerprint(source)


def layer_folder(source: str, settings: Mapping[str, Any], layer: int, context: str) -> Path:
    """Return the folder for the vectors of one layer.

    Args:
        source: The model or the file of word vectors.
        settings: The encoder's `vector_settings()`.
        layer: The layer's number.
        context: Whatever else the vectors depend on, such as a hash of the training texts behind SIF's weights.
    """
    return _model_folder(source) / fingerprint([settings, layer, "float32", context])


def merged_folder(adapter: str, revision: str, *, weights: bool) -> Path:
    """Return the folder for an adapter that is merged into its base, with the weights or with the settings alone."""
    return _model_folder(adapter) / fingerprint([revision, "merged", weights])


def record_source(source: str) -> None:
    """Write a model's name into its folder, whose own name is a hash."""
    write_json(_model_folder(source) / "source.json", {"source": source})


def cached_sources() -> list[str]:
    """Return the models and word-vector files that have vectors in the cache."""
    sources = []
    for path in workspace("cache").glob("*/source.json"):
        with suppress(OSError, InputError, KeyError):
            sources.append(read_json(path)["source"])
    return sorted(source for source in sources if cache_bytes(source))


def record_speed(source: str, *, texts: int, characters: int, seconds: float) -> None:
    """Store how fast a model has just encoded on the device in use. The speeds of other devices stay."""
    device = device_name()
    speed = {"texts_per_second": texts / seconds, "characters_per_second": characters / seconds, "device": device}
    write_json(_model_folder(source) / f"speed-{fingerprint(device)}.json", speed)


def measured_speed(source: str) -> dict[str, Any] | None:
    """Return a model's latest measured speed on the device in use, or None if it has not been measured there."""
    with suppress(OSError, InputError):
        for path in sorted(_model_folder(source).glob("speed*.json")):
            speed = read_json(path)
            if speed.get("device") == device_name():
                return speed
    return None


def cache_bytes(source: str | None = None) -> int:
    """Return the bytes that clearing would free, for one model or for all."""
    models, total = workspace("cache").glob("*/") if source is None else [_model_folder(source)], 0
    for shard in (path for model in models for path in model.glob("*/**/*.safetensors")):
        with suppress(FileNotFoundError):  # a worker has just renamed it
            total += shard.stat().st_size
    return total


def clear_cache(source: str | None = None) -> None:
    """Delete computed vectors. Imported vectors and measured speeds stay.

    Args:
        source: The Hugging Face name or absolute path of the one model to clear. By default all are cleared.
    """
    require_writable()
    models = workspace("cache").iterdir() if source is None else [_model_folder(source)]
    for model in models:
        for folder in model.glob("*/"):
            shutil.rmtree(folder, ignore_errors=True)
