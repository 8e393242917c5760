"""Tables to Plotly figures and to findings in words. Nothing here is public."""

from importlib import import_module
from types import ModuleType


def figures_of(analysis: str) -> ModuleType:
    """An analysis's package. Each has `finding(tables) -> str` and `headline(tables)`, a list of tables to print."""
    return import_module(f"{__name__}.{analysis}")
