from typing import ClassVar, Literal

from core.analysis import EncodersSpec, Frozen
from core.analysis.options import option
from core.analysis.spec import Page, preset_option
from core.probes import PairModel

Baseline = Literal["random", "rotation", "pca", "untrained"]
BASELINES: dict[Baseline, str] = {
    "random": "Random dimensions",
    "rotation": "Random rotation",
    "pca": "Principal components",
    "untrained": "Untrained encoder",
}


class SelectionOptions(Frozen):
    """How a condensed feature set is found. Transfer shares these."""

    preset: Literal["default", "published"] = preset_option(
        "The default standardises the vectors, chooses C on dev and selects by a score test. The published method "
        "takes raw vectors and C = 1, and refits for every candidate, which is hundreds of times slower."
    )
    retention: float = option(
        0.8,
        "Retention ratio",
        "The condensed set is the smallest that keeps this share of the gain over the base rate on dev.",
        widget="slider",
        gt=0,
        le=1,
    )
    max_dims: int = option(50, "Dimensions, at most", "The search stops after this many dimensions.", ge=1)
    pair_model: PairModel = option(
        "products", "Model for pairs", "A pair's probe reads u, v, |u - v| and u * v, or is the bilinear u' W v."
    )

    published: ClassVar = {"pair_model": "bilinear"}


class DensityOptions(SelectionOptions):
    stop_at_retention: bool = option(False, "Stop at the retention ratio", "Stop as soon as the ratio is reached.")
    baselines: tuple[Baseline, ...] = option(
        tuple(BASELINES),
        "Baselines",
        "These curves are drawn for comparison. The untrained encoder doubles the time for encoding.",
        labels=BASELINES,
    )
    resamples: int = option(20, "Resamples", "Repeat the selection on this many halves of train.", ge=0, le=1000)

    # The other baselines and the resamples would each repeat the slow search.
    published: ClassVar = {**SelectionOptions.published, "baselines": ("random", "pca"), "resamples": 0}


class DensitySpec(EncodersSpec, DensityOptions):
    """How few dimensions carry each task, on each encoder and layer."""

    analysis: Literal["density"] = "density"

    page: ClassVar = Page(
        "Density",
        "How few dimensions carry my task, in which encoder and layer?",
        "show_chart",
        "Accuracy against the number of dimensions kept.",
    )
    start: ClassVar = {**EncodersSpec.start, "tasks": ("film_reviews", "news_topics", "question_types")}
