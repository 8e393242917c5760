from .analysis import save_scorer
from .column_options import StoryColumns
from .options import Training
from .spec import StoriesSpec, Variant, ablations
from .store import open_stories

__all__ = ["StoriesSpec", "StoryColumns", "Training", "Variant", "ablations", "open_stories", "save_scorer"]
