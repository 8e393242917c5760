"""Does the model use what a probe can read?"""

from core.ablate.spec import AblateSpec

__all__ = ["AblateSpec"]
