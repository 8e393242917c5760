"""The options of explore."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from core.analysis import EncodersSpec
from core.analysis.options import option
from core.analysis.spec import Page
from core.density.spec import ScoringOptions

MOST_POINTS = 50_000
"""A task with more rows than this is sampled."""
NEIGHBOURS = 10
"""The number of each text's nearest neighbours by which a map is judged."""
NEAREST = [f"nearest_{rank + 1}" for rank in range(NEIGHBOURS)]
"""The columns of the table `neighbours`."""


class MapOptions(ScoringOptions):
    """The options that decide the result of a map's cell."""

    condensed: bool = option(
        True,
        "Map the condensed set",
        "Also map each encoder's best layer from its condensed set: the few dimensions that retain 80% of the "
        "probe's gain over guessing.",
    )


class ExploreSpec(EncodersSpec, MapOptions):
    """A map of the texts at each layer of each encoder, with a probe's answers and the labels to check."""

    analysis: Literal["explore"] = "explore"

    page: ClassVar = Page(
        "Explore",
        "How does this encoder see my texts, and which labels are wrong?",
        "scatter_plot",
        "A map of the texts, any sentence's neighbours, and the labels to check.",
    )
    main: ClassVar = ("tasks", "encoder", "layer", "max_rows")
    version: ClassVar = 2
    start: ClassVar = {**EncodersSpec.start, "tasks": ("news_topics",), "layer": ("all",)}

    @classmethod
    def pin(cls, sources: Mapping[str, Any], reading: Any) -> list[Any]:
        """Read and pin tasks as other analyses do, and also texts without labels."""
        from core.explore.rows import pin_with_or_without_labels

        return pin_with_or_without_labels(sources, reading)
