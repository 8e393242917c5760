from .cache import clear_cache
from .encode import encode_task, encode_texts, truncated_share
from .encoder import DEFAULT_ENCODER, Encoder, resolve_encoder, resolve_encoders
from .imported import import_vectors, texts_to_encode

__all__ = [
    "DEFAULT_ENCODER",
    "Encoder",
    "clear_cache",
    "encode_task",
    "encode_texts",
    "import_vectors",
    "resolve_encoder",
    "resolve_encoders",
    "texts_to_encode",
    "truncated_share",
]
