"""Whether a model uses what a probe can read, and an eraser for it."""

from core.ablate.spec import AblateSpec

__all__ = ["AblateSpec"]
