"""How an encoder sees a task's texts: a map of them, layer by layer, and the labels that may be wrong."""

from core.explore.spec import ExploreSpec

__all__ = ["ExploreSpec"]
