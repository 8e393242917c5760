"""What is known about each encoder without the network, and without loading it."""

from pathlib import Path
from typing import Any

import pandas as pd

from core.encoders import cache, files, imported, shelf
from core.encoders.description import describe
from core.encoders.encoder import split_name
from core.encoders.word_files import word_vector_width
from core.errors import InputError, explain

_COLUMNS = "source note parameters layers width pooling max_length is_here texts_per_second cache_bytes problem"


def model_table() -> pd.DataFrame:
    """A line for each model or word-vector file that is offered, or that has vectors in the cache."""
    offered = [source for family, source in map(split_name, shelf.offered()) if family != "vectors"]
    sources = dict.fromkeys([*offered[:1], *cache.cached_sources(), *offered])
    return pd.DataFrame(map(_line, sources), columns=_COLUMNS.split())


def imported_table() -> pd.DataFrame:
    lines = []
    for about in imported.listed():
        tasks = sorted({entry["task"] for entry in about["imports"]})
        lines.append((about["name"], about["width"], tasks, imported.stored_bytes(about["name"])))
    return pd.DataFrame(lines, columns=["name", "width", "tasks", "bytes"])


def _line(source: str) -> dict[str, Any]:
    line: dict[str, Any] = {"source": source, "is_here": False, "cache_bytes": cache.cache_bytes(source)}
    line["texts_per_second"] = (cache.measured_speed(source) or {}).get("texts_per_second")
    if listed := shelf.SHORT_LIST.get(source):
        line |= {"note": listed.note, "layers": listed.layers, "width": listed.width}
        line["parameters"] = listed.million_parameters * 1e6
    try:
        if Path(source).is_file():
            line |= {"note": "Word vectors", "width": word_vector_width(Path(source)), "is_here": True}
        elif folder := files.on_disk(source):
            model = describe(folder, source)
            line |= {"layers": model.layers, "width": model.width, "is_here": files.has_weights(folder)}
            line |= {"pooling": model.own_pooling or "mean", "max_length": model.max_length}
            if line["is_here"] or not listed:
                line["parameters"] = model.parameters
        elif Path(source).is_absolute():
            line["problem"] = f"{source} is no longer there. Restore it, or take it off the list."
    except (InputError, OSError) as error:
        line["problem"] = explain(error)
    return line
