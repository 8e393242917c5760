"""What every training of a torch model shares. Nothing here is public."""

from typing import Any

ADAM_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
"""For the function `torch.optim.adam.adam`, which small fits call because the class takes seconds to import."""
