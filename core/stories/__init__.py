"""Do generated stories make sense? UNION (Guan and Huang 2020) and its baselines, against people's ratings."""

from core.stories.analysis import save_scorer
from core.stories.columns import StoryColumns
from core.stories.options import Training
from core.stories.spec import StoriesSpec, Variant, ablations
from core.stories.store import open_stories

__all__ = ["StoriesSpec", "StoryColumns", "Training", "Variant", "ablations", "open_stories", "save_scorer"]
