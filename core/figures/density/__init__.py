"""The figures and findings of the density analysis."""

import pandas as pd

from core.analysis import Tables
from core.figures.density.findings import summary_finding

_PRINTED = ["task", "encoder", "layer", "status", "base_rate", "full_accuracy", "cfs_size", "cfs_accuracy"]


def finding(tables: Tables) -> str:
    return summary_finding(tables["summary"], tables["curve"])


def headline(tables: Tables) -> list[pd.DataFrame]:
    return [tables["summary"][_PRINTED]]
