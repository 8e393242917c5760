"""The teacher and the student of layer flow and distillation: their defaults, and what their files say about them."""

from core.encoders import DEFAULT_ENCODER, Encoder, files
from core.encoders.description import Description, describe
from core.errors import InputError

DEFAULT_TEACHER = "sentence-transformers/all-MiniLM-L12-v2"
DEFAULT_STUDENT = DEFAULT_ENCODER


def check_model(role: str, model: Encoder) -> None:
    """Refuse an encoder that could not be pinned, or that has no layers. `role` is what the message calls it."""
    if model.problem:
        raise InputError(model.problem)
    if model.family not in ("model", "untrained"):
        raise InputError(f"The {role} {model.name} has no layers. Pick a transformer model.")


def shape_of(model: Encoder) -> Description:
    """Return a model's depth, width and other settings, without loading its weights."""
    return describe(files.locate(model.source, model.revision)[0], model.source)
