"""Figures of a distillation. All cope with the tables of a run that is still under way."""

from core.figures.distil.plates import METHOD, gallery, main_figure
from core.figures.distil.words import finding, headline

__all__ = ["METHOD", "finding", "gallery", "headline", "main_figure"]
