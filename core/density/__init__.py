"""How few dimensions carry a task."""

from typing import TYPE_CHECKING, Any

from core.density.analysis import reduced_vectors
from core.density.spec import DensitySpec
from core.density.summary import summary_at

if TYPE_CHECKING:
    from core.density.selector import CondensedFeatureSelector

__all__ = ["CondensedFeatureSelector", "DensitySpec", "reduced_vectors", "summary_at"]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, and only the selector needs it.
    if name == "CondensedFeatureSelector":
        from core.density.selector import CondensedFeatureSelector

        return CondensedFeatureSelector
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
