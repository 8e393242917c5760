"""The encoders that the dashboard offers, and what is known about each without loading it or using the network."""

from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from core.encoders import cache, files, hub, imported
from core.encoders.description import describe, is_static
from core.encoders.encoder import DEFAULT_ENCODER, join_name, resolve_encoder, split_name
from core.encoders.word_files import word_vector_width
from core.errors import InputError, explain
from core.storage import read_json, workspace, write_json

_COLUMNS = "source note parameters layers width pooling max_length is_here texts_per_second cache_bytes problem"


class Listed(NamedTuple):
    """A model's shape as its config.json gives it, to show before anything is downloaded."""

    layers: int
    width: int
    million_parameters: int
    note: str


SHORT_LIST = {
    DEFAULT_ENCODER: Listed(6, 384, 23, "Small, quick sentence encoder"),
    "sentence-transformers/all-MiniLM-L12-v2": Listed(12, 384, 33, "MiniLM at twice the depth"),
    "sentence-transformers/all-mpnet-base-v2": Listed(12, 768, 109, "Stronger, slower sentence encoder"),
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": Listed(12, 384, 118, "For many languages"),
    "intfloat/e5-small-v2": Listed(12, 384, 33, "Trained for retrieval"),
    "google-bert/bert-base-uncased": Listed(12, 768, 110, "The standard subject of probing"),
    "distilbert/distilbert-base-uncased": Listed(6, 768, 67, "BERT at half its depth"),
    "FacebookAI/roberta-base": Listed(12, 768, 125, "BERT trained on more text"),
    "openai-community/gpt2": Listed(12, 768, 124, "A decoder; try last-token pooling"),
    "google-t5/t5-small": Listed(6, 512, 61, "Read through its encoder half"),
}
_BASELINES = (f"sif:{DEFAULT_ENCODER}", f"untrained:{DEFAULT_ENCODER}")


def added() -> list[str]:
    """Return the names that the user has added to the list."""
    path = workspace() / "encoders.json"
    names = read_json(path).get("added") if path.is_file() else None
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def offered() -> list[str]:
    """Return the names to offer: the default, the user's own, the rest of the short list, and two baselines."""
    vectors = [f"vectors:{about['name']}" for about in imported.listed()]
    return list(dict.fromkeys([DEFAULT_ENCODER, *added(), *vectors, *SHORT_LIST, *_BASELINES]))


def add(name: str) -> str:
    """Check that an encoder exists, and offer it from now on. Returns its name, with any path made absolute."""
    encoder = resolve_encoder(name)
    if encoder.family in ("sif", "mean") and Path(encoder.source).is_file():
        word_vector_width(Path(encoder.source))
    family, source = split_name(name)
    has_revision = files.split_revision(source)[1] is not None
    name = join_name(family, source if has_revision else encoder.source)
    if name not in offered():
        _save([*added(), name])
    return name


def remove(name: str) -> None:
    """Take a name off the list. Its files and its cached vectors stay."""
    _save([other for other in added() if other != name])


def _save(names: list[str]) -> None:
    write_json(workspace() / "encoders.json", {"added": names})


def model_table() -> pd.DataFrame:
    """Return a row for each model or word-vector file that is offered, or that has vectors in the cache."""
    named = [source for family, source in map(split_name, offered()) if family != "vectors"]
    sources = dict.fromkeys([*named[:1], *cache.cached_sources(), *named])
    return pd.DataFrame(map(_model_row, sources), columns=_COLUMNS.split())


def imported_table() -> pd.DataFrame:
    """Return a row for each set of imported vectors, with its width, its tasks and its size on disk."""
    rows = []
    for about in imported.listed():
        tasks = sorted({entry["task"] for entry in about["imports"]})
        rows.append((about["name"], about["width"], tasks, imported.stored_bytes(about["name"])))
    return pd.DataFrame(rows, columns=["name", "width", "tasks", "bytes"])


def _model_row(source: str) -> dict[str, Any]:
    """Describe one source by its files on this machine, or else by the short list."""
    row: dict[str, Any] = {"source": source, "is_here": False, "cache_bytes": cache.cache_bytes(source)}
    row["texts_per_second"] = (cache.measured_speed(source) or {}).get("texts_per_second")
    listed = SHORT_LIST.get(source)
    if listed:
        row |= {"note": listed.note, "layers": listed.layers, "width": listed.width}
        row["parameters"] = listed.million_parameters * 1e6
    try:
        if Path(source).is_file():
            row |= {"note": "Word vectors", "width": word_vector_width(Path(source)), "is_here": True}
            return row
        folder = files.on_disk(*files.split_revision(source))
        if folder and is_static(folder):
            row |= {"note": "Static token vectors", "is_here": hub.has_weights(folder)}
        elif folder:
            model = describe(folder, source)
            row |= {"layers": model.layers, "width": model.width, "is_here": hub.has_weights(folder)}
            row |= {"pooling": model.sentence.pooling or "mean", "max_length": model.max_length}
            if row["is_here"] or not listed:
                row["parameters"] = model.parameters
        elif Path(source).is_dir():
            row |= {"note": "An adapter" if (Path(source) / hub.ADAPTER).is_file() else None, "is_here": True}
        elif Path(source).is_absolute():
            row["problem"] = f"{source} is no longer there. Restore it, or take it off the list."
    except (InputError, OSError) as error:
        row["problem"] = explain(error)
    return row
