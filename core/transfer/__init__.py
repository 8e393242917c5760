"""Which other task to pre-train on, predicted cheaply and checked by real training."""

from core.transfer.analysis import save_best_model
from core.transfer.measured import read_measurements
from core.transfer.spec import Training, TransferSpec

__all__ = ["Training", "TransferSpec", "read_measurements", "save_best_model"]
