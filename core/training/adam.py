"""Adam's default settings, for small fits that call the function `torch.optim.adam.adam`.

They call the function because the optimiser class takes seconds to import.
"""

from typing import Any

ADAM_DEFAULTS: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "maximize": False}
