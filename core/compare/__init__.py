"""Which encoder and layer to use, and how small its vectors can be."""

from core.compare.spec import CompareSpec

__all__ = ["CompareSpec"]
