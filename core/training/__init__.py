"""What every training of a torch model shares. Nothing here is public."""

from typing import Any

ADAM_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
"""These go to the function `torch.optim.adam.adam`. Small fits call that, since the class is slow to import."""
