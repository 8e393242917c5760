"""The standard tasks by name: from the folder ENCODERSCOPE_DATA where it has them, else from their publishers."""

from core.tasks.catalogue.entries import CATALOGUE, CatalogueEntry
from core.tasks.catalogue.fetch import fetch_task, local_names

__all__ = ["CATALOGUE", "CatalogueEntry", "fetch_task", "local_names"]
