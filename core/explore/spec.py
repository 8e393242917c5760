"""The options of explore."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from core.analysis import EncodersSpec
from core.analysis.options import option
from core.analysis.pinning import EncoderOptions
from core.analysis.spec import Page
from core.density.spec import ScoringOptions
from core.encoders.encoder import DEFAULT_ENCODER, Encoder

MOST_POINTS = 50_000
"""A task with more rows than this is sampled."""
NEIGHBOURS = 10
"""The number of each text's nearest neighbours by which a map is judged."""
NEAREST = [f"nearest_{rank + 1}" for rank in range(NEIGHBOURS)]
"""The columns of the table `neighbours`."""


DEFAULT_ENCODERS = (DEFAULT_ENCODER, "intfloat/e5-small-v2")
"""Two encoders stand side by side, and together they find far more wrong labels than one."""


class _EncoderOptions(EncoderOptions):
    """The options for encoders, with Explore's default."""

    encoder: tuple[Encoder | str | Path, ...] = option(
        DEFAULT_ENCODERS, "Encoders", str(EncoderOptions.model_fields["encoder"].description), spaced=True
    )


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
    parts: ClassVar = {"encoders": _EncoderOptions}
    start: ClassVar = {**EncodersSpec.start, "tasks": ("news_topics",), "layer": ("all",)}

    @classmethod
    def from_options(cls, values: Mapping[str, Any], **fields: Any) -> Self:
        """Build a spec as any other does, with the default encoders where there are texts to encode."""
        has_texts = not all(getattr(task, "own_vectors", False) for task in values.get("tasks") or ())
        return super().from_options({"encoder": DEFAULT_ENCODERS, **values} if has_texts else values, **fields)

    @classmethod
    def pin(cls, sources: Mapping[str, Any], reading: Any) -> list[Any]:
        """Read and pin tasks as other analyses do, and also texts without labels."""
        from core.analysis.unlabelled import pin_with_or_without_labels

        return pin_with_or_without_labels(sources, reading)
