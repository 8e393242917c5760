"""Tables to Plotly figures and to findings in words. Nothing here is public."""

from importlib import import_module
from types import ModuleType


def figures_of(analysis: str) -> ModuleType:
    """An analysis's package.

    Each has `finding(tables)`, a text; `headline(tables)`, tables to print; `gallery(tables)`, the plates of a
    report; and `METHOD`, a paragraph. None of them needs the tables that quote the user's data. One may also
    have `main_figure(tables)` for the home page, where that is quicker or better than the first plate.
    """
    return import_module(f"{__name__}.{analysis}")
