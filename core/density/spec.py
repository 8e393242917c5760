"""The options of density."""

import re
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import field_validator

from core.analysis import EncodersSpec, Frozen
from core.analysis.options import option
from core.analysis.spec import Page, preset_option
from core.probes.names import METRICS, Metric, PairModel

if TYPE_CHECKING:
    from core.probes.splits import Scoring
    from core.tasks import Task

EVERY_SIZE_UP_TO = 50

Baseline = Literal["random", "rotation", "pca", "untrained"]
BASELINES: dict[Baseline, str] = {
    "random": "Random dimensions",
    "rotation": "Random rotation",
    "pca": "Principal components",
    "untrained": "Untrained encoder",
}


class SelectionOptions(Frozen):
    """The options for finding a condensed feature set. Transfer shares them."""

    preset: Literal["default", "published"] = preset_option(
        "The default standardises the vectors, chooses the penalty C on the validation set and selects by a score "
        "test. The published method takes raw vectors and C = 1, and refits for every candidate dimension, which is "
        "hundreds of times slower."
    )
    retention: float = option(
        0.8,
        "Retention ratio",
        "The share of the full probe's gain over the base rate that the condensed set must retain on the validation "
        "set.",
        widget="slider",
        gt=0,
        le=1,
    )
    max_dims: int | None = option(
        None,
        "Dimensions, at most",
        "The largest set to try. Every size up to it is tried. Without a limit, the steps grow sparser after "
        f"{EVERY_SIZE_UP_TO} dimensions.",
        empty="no limit",
        ge=1,
    )
    pair_model: PairModel = option(
        "products", "Model for pairs", "A pair's probe reads u, v, |u - v| and u * v, or is the bilinear u' W v."
    )

    published: ClassVar = {"pair_model": "bilinear"}

    def chooses_c(self) -> bool:
        """Tell whether C is chosen on the validation set for the probes on selected dimensions."""
        return False

    def tunes_full_probe(self) -> bool:
        """Tell whether C is chosen on the validation set for the probe on all dimensions."""
        return self.preset != "published" or self.chooses_c()


class ScoringOptions(Frozen):
    """The options for scoring probes. Compare and ablate share them."""

    metric: Metric | None = option(
        None,
        "Metric",
        "The metric for every choice and every figure. A task is skewed if a third of its classes have at most a "
        "quarter as many rows as the commonest, or if a row can have several labels. Regression tasks get R².",
        empty="accuracy, or balanced accuracy if skewed",
        labels={name: title[0].upper() + title[1:] for name, title in METRICS.items()},
    )
    class_weights: Literal["auto", "balanced", "none"] = option(
        "auto",
        "Class weights",
        "Balanced weights give every class the same weight in a probe's loss. Auto uses them for every metric but "
        "accuracy.",
    )

    @field_validator("metric", mode="before")
    @classmethod
    def _as_people_type_it(cls, name: Any) -> Any:
        """Accept spellings such as "Macro-F1" and "R²"."""
        spelled = re.sub(r"[\s-]+", "_", name.strip().lower().replace("²", "2")) if isinstance(name, str) else name
        return None if spelled == "auto" else spelled

    def scoring(self, task: "Task") -> "Scoring":
        """Return the metric and the class weights that these options give for a task."""
        from core.probes.splits import scoring_for

        return scoring_for(task, self.metric, self.class_weights)


class DensityOptions(SelectionOptions, ScoringOptions):
    """The options that decide the result of a density cell."""

    choose_c: bool = option(
        True, "Choose C along the curve", "Choose the penalty on the validation set as the set grows. Otherwise C is 1."
    )
    probe: Literal["all", "set"] = option(
        "all",
        "Probe to save",
        "Whether the probe that is saved, and whose predictions are shown, reads all dimensions or the condensed set.",
        labels={"all": "All dimensions", "set": "The condensed set"},
    )
    stop_at_retention: bool = option(
        False, "Stop at the retention ratio", "Stop adding dimensions once the retention ratio is reached."
    )
    baselines: tuple[Baseline, ...] = option(
        tuple(BASELINES),
        "Baselines",
        "The curves to draw for comparison. The untrained encoder doubles the time for encoding.",
        labels=BASELINES,
    )
    resamples: int = option(
        20,
        "Resamples",
        "The number of random halves of the training rows on which to repeat the selection.",
        ge=0,
        le=1000,
    )

    # The other baselines and the resamples would each repeat the slow search.
    published: ClassVar = {
        **SelectionOptions.published,
        "max_dims": 50,
        "metric": "accuracy",
        "choose_c": False,
        "baselines": ("random", "pca"),
        "resamples": 0,
    }

    def chooses_c(self) -> bool:
        return self.choose_c


class DensitySpec(EncodersSpec, DensityOptions):
    """How few dimensions carry each task, on each encoder and layer."""

    analysis: Literal["density"] = "density"
    sentence: str | None = option(
        None,
        "A sentence of your own",
        "A text on whose tokens to show the values of the selected units and of the probe.",
    )

    page: ClassVar = Page(
        "Density",
        "How few dimensions carry my task, in which encoder and layer?",
        "show_chart",
        "The score against the number of dimensions kept, and a probe to take away.",
    )
    main: ClassVar = ("tasks", "encoder", "layer", "site", "retention", "metric", "preset", "max_rows")
    version: ClassVar = 5
    saves: ClassVar = "the probe"
    out_option: ClassVar = "save_probe"
    needs_out: ClassVar = False
    start: ClassVar = {**EncodersSpec.start, "tasks": ("film_reviews", "news_topics", "question_types")}
