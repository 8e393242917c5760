from .analysis import save_scorer
from .options import ScorerTraining, Training
from .spec import StoriesSpec, Variant, ablations
from .store import open_stories
from .story import StoryColumns

__all__ = [
    "ScorerTraining",
    "StoriesSpec",
    "StoryColumns",
    "Training",
    "Variant",
    "ablations",
    "open_stories",
    "save_scorer",
]
