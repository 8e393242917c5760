"""Figures of the flow between the layers of two models."""

from core.figures.flow.plates import METHOD, gallery, main_figure
from core.figures.flow.words import finding, headline

__all__ = ["METHOD", "finding", "gallery", "headline", "main_figure"]
