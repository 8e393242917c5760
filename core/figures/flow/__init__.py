"""Figures of the flow between the layers of two models."""

from core.figures.flow.words import finding, headline

__all__ = ["finding", "headline"]
