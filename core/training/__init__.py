"""What every training of a torch model shares. Nothing here is public."""

from core.training.adam import ADAM_DEFAULTS

__all__ = ["ADAM_DEFAULTS"]
