"""Temporary, until distillation imports this from core.emd.matrix_charts."""

from core.emd.matrix_charts import distance_matrix

__all__ = ["distance_matrix"]
