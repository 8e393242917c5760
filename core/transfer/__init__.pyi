from .analysis import save_best_model
from .measured import read_measurements
from .spec import Training, TransferSpec, TransferTraining

__all__ = ["Training", "TransferSpec", "TransferTraining", "read_measurements", "save_best_model"]
