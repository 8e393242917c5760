"""The encoders that the dashboard offers: a short list, those that the user added, and imported vectors."""

from core.encoders import imported
from core.encoders.encoder import DEFAULT_ENCODER
from core.storage import read_json, workspace, write_json

SHORT_LIST = {
    DEFAULT_ENCODER: "Small and quick sentence encoder",
    "sentence-transformers/all-MiniLM-L12-v2": "The same at twice the depth",
    "sentence-transformers/all-mpnet-base-v2": "Stronger and slower sentence encoder",
    "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2": "Sentence encoder for many languages",
    "intfloat/e5-small-v2": "Trained for retrieval",
    "google-bert/bert-base-uncased": "The usual subject of probing papers",
    "distilbert/distilbert-base-uncased": "BERT distilled to half its depth",
    "FacebookAI/roberta-base": "BERT trained for longer, on more text",
    "openai-community/gpt2": "A decoder; try last-token pooling",
    "google-t5/t5-small": "The encoder of an encoder-decoder",
    f"sif:{DEFAULT_ENCODER}": "Baseline that ignores word order",
    f"untrained:{DEFAULT_ENCODER}": "Control with random weights",
}


def added() -> list[str]:
    path = workspace() / "encoders.json"
    names = read_json(path).get("added") if path.is_file() else None
    return [name for name in names if isinstance(name, str)] if isinstance(names, list) else []


def offered() -> list[str]:
    """The default, the user's own, then the rest of the short list."""
    vectors = [f"vectors:{about['name']}" for about in imported.listed()]
    return list(dict.fromkeys([DEFAULT_ENCODER, *added(), *vectors, *SHORT_LIST]))


def remove(name: str) -> None:
    """Take a name off the list. Its files and its cached vectors stay."""
    _save([other for other in added() if other != name])


def _save(names: list[str]) -> None:
    write_json(workspace() / "encoders.json", {"added": names})
