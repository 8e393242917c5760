from typing import ClassVar, Literal, get_args

from pydantic import Field

from core.analysis import EncodersSpec, Frozen
from core.probes.features import PairModel

Baseline = Literal["random", "rotation", "pca", "untrained"]
BASELINES: tuple[Baseline, ...] = get_args(Baseline)


class SelectionOptions(Frozen):
    """How a condensed feature set is found. Transfer shares these."""

    preset: Literal["default", "published"] = Field(
        "default",
        description="default: standardised vectors, C chosen on dev, selection by score test. "
        "published: raw vectors, C = 1, a refit for every candidate (hundreds of times slower), bilinear pairs.",
    )
    retention: float = Field(0.8, gt=0, le=1, description="The share of the gain over the base rate to keep.")
    max_dims: int = Field(50, ge=1, description="Stop after this many dimensions.")
    pair_model: PairModel = Field(
        "products", description="For pairs: the features u, v, |u - v| and u * v, or the bilinear model u' W v."
    )

    published: ClassVar = {"pair_model": "bilinear"}


class DensityOptions(SelectionOptions):
    stop_at_retention: bool = Field(False, description="Stop as soon as the retention ratio is reached.")
    baselines: tuple[Baseline, ...] = Field(
        BASELINES, description="Curves to compare with: random dimensions, rotation, pca, the untrained encoder."
    )
    resamples: int = Field(20, ge=0, le=1000, description="Repeat the selection on this many halves of train.")

    # The other baselines and the resamples would each repeat the slow search.
    published: ClassVar = {**SelectionOptions.published, "baselines": ("random", "pca"), "resamples": 0}


class DensitySpec(EncodersSpec, DensityOptions):
    """How few dimensions carry each task, on each encoder and layer."""

    analysis: Literal["density"] = "density"
