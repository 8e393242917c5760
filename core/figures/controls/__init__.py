"""Figures and findings of the controls analysis."""

from core.figures.controls.words import finding, headline

__all__ = ["finding", "headline"]
