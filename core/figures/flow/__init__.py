"""Figures of the flow between the layers of two models."""

from core.figures.flow.plates import METHOD, gallery
from core.figures.flow.words import finding, headline

__all__ = ["METHOD", "finding", "gallery", "headline"]
