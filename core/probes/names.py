"""The names of metrics, label types and pair models. Specs read these, so nothing heavy is imported here."""

from typing import Literal

PairModel = Literal["products", "bilinear"]
LabelType = Literal["classes", "multilabel", "scores"]
Metric = Literal["accuracy", "balanced_accuracy", "macro_f1", "auroc", "r2", "spearman"]
METRICS: dict[Metric, str] = {
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "macro_f1": "macro F1",
    "auroc": "AUROC",
    "r2": "R²",
    "spearman": "Spearman",
}
OF_SCORES: tuple[Metric, ...] = ("r2", "spearman")
