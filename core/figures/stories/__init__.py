"""Figures of story scores, and of their agreement with people's ratings."""

from core.figures.stories.plates import METHOD, gallery
from core.figures.stories.words import finding, headline

__all__ = ["METHOD", "finding", "gallery", "headline"]
