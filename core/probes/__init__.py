"""The classifiers and the statistics that every analysis shares. Nothing here is public."""

from typing import Literal

PairModel = Literal["products", "bilinear"]
Metric = Literal["accuracy", "balanced_accuracy", "macro_f1", "auroc"]
METRICS: dict[Metric, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "auroc": "AUROC",
}
