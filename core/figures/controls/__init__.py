"""Figures and findings of the controls analysis."""

from core.figures.controls.plates import METHOD, gallery, main_figure
from core.figures.controls.words import finding, headline

__all__ = ["METHOD", "finding", "gallery", "headline", "main_figure"]
