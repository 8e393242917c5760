from .analysis import reduced_vectors
from .selector import CondensedFeatureSelector
from .spec import DensitySpec
from .summary import summary_at

__all__ = ["CondensedFeatureSelector", "DensitySpec", "reduced_vectors", "summary_at"]
