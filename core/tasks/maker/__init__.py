"""Make probing tasks from a corpus of one's own, after the recipes of SentEval (Conneau et al. 2018)."""

from core.tasks.maker.corpus import MAX_CORPUS_BYTES
from core.tasks.maker.make import DEFAULT_MAX_ROWS, MIN_MAX_ROWS, RECIPES, Recipe, make_task

__all__ = ["DEFAULT_MAX_ROWS", "MAX_CORPUS_BYTES", "MIN_MAX_ROWS", "RECIPES", "Recipe", "make_task"]
