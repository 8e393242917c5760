"""The encoders that the dashboard offers: a short list, those that the user added, and imported vectors."""

from pathlib import Path
from typing import NamedTuple

from core.encoders import imported
from core.encoders.encoder import DEFAULT_ENCODER, resolve_encoder
from core.encoders.word_files import word_vector_width
from core.storage import read_json, workspace, write_json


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
    "google-bert/bert-base-uncased": Listed(12, 768, 110, "The usual subject of probing"),
    "distilbert/distilbert-base-uncased": Listed(6, 768, 67, "BERT at half its depth"),
    "FacebookAI/roberta-base": Listed(12, 768, 125, "BERT trained on more text"),
    "openai-community/gpt2": Listed(12, 768, 124, "A decoder; try last-token pooling"),
    "google-t5/t5-small": Listed(6, 512, 61, "Read through its encoder half"),
}
_BASELINES = (f"sif:{DEFAULT_ENCODER}", f"untrained:{DEFAULT_ENCODER}")


def added() -> list[str]:
    path = workspace() / "encoders.json"
    names = read_json(path).get("added") if path.is_file() else None
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def offered() -> list[str]:
    """The default, the user's own, then the rest of the short list."""
    vectors = [f"vectors:{about['name']}" for about in imported.listed()]
    return list(dict.fromkeys([DEFAULT_ENCODER, *added(), *vectors, *SHORT_LIST, *_BASELINES]))


def add(name: str) -> str:
    """Check that an encoder exists, and offer it from now on. Returns its name, with any path made absolute."""
    encoder = resolve_encoder(name)
    if encoder.family in ("sif", "mean") and Path(encoder.source).is_file():
        word_vector_width(Path(encoder.source))
    name = encoder.source if encoder.family == "model" else f"{encoder.family}:{encoder.source}"
    if name not in offered():
        _save([*added(), name])
    return name


def remove(name: str) -> None:
    """Take a name off the list. Its files and its cached vectors stay."""
    _save([other for other in added() if other != name])


def _save(names: list[str]) -> None:
    write_json(workspace() / "encoders.json", {"added": names})
