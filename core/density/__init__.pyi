from .analysis import reduced_vectors
from .saved_probe import Probe, load_probe, save_probe
from .selector import CondensedFeatureSelector
from .spec import DensitySpec
from .summary import summary_at

__all__ = [
    "CondensedFeatureSelector",
    "DensitySpec",
    "Probe",
    "load_probe",
    "reduced_vectors",
    "save_probe",
    "summary_at",
]
