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
    max_dims: int | None = option(
        None,
        "Dimensions, at most",
        "The search tries every size up to this one, and stops there. Without it, the steps grow sparser after "
        f"{EVERY_SIZE_UP_TO} dimensions.",
        empty="no limit",
        ge=1,
    )
    pair_model: PairModel = option(
        "products", "Model for pairs", "A pair's probe reads u, v, |u - v| and u * v, or is the bilinear u' W v."
    )

    published: ClassVar = {"pair_model": "bilinear"}

    def chooses_c(self) -> bool:
        """Whether dev chooses C for the probes on chosen dimensions."""
        return False

    def tunes_full_probe(self) -> bool:
        return self.preset != "published" or self.chooses_c()


class ScoringOptions(Frozen):
    """How probes are judged. Compare shares these."""

    metric: Metric | None = option(
        None,
        "Metric",
        "Dev chooses by this, and the figures show it. A task is skewed if a third of its classes have a quarter of "
        "the commonest one's rows or fewer. Several labels a row count as skewed, and scores get R².",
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
        spelled = re.sub(r"[\s-]+", "_", name.strip().lower().replace("²", "2")) if isinstance(name, str) else name
        return None if spelled == "auto" else spelled

    def scoring(self, task: "Task") -> "Scoring":
        from core.probes.splits import scoring_for

        return scoring_for(task, self.metric, self.class_weights)


class DensityOptions(SelectionOptions, ScoringOptions):
    choose_c: bool = option(
        True, "Choose C along the curve", "Dev chooses the penalty as the set grows. Otherwise C is 1."
    )
    probe: Literal["all", "set"] = option(
        "all",
        "Probe to keep",
        "The probe that is saved, and whose predictions are shown, reads all dimensions or the condensed set.",
        labels={"all": "All dimensions", "set": "The condensed set"},
    )
    stop_at_retention: bool = option(False, "Stop at the retention ratio", "Stop as soon as the ratio is reached.")
    baselines: tuple[Baseline, ...] = option(
        tuple(BASELINES),
        "Baselines",
        "These curves are drawn for comparison. The untrained encoder doubles the time for encoding.",
        labels=BASELINES,
    )
    resamples: int = option(20, "Resamples", "Repeat the selection on this many halves of train.", ge=0, le=1000)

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
        None, "A sentence of your own", "Also trace the best units and the probe over this text's tokens."
    )

    page: ClassVar = Page(
        "Density",
        "How few dimensions carry my task, in which encoder and layer?",
        "show_chart",
        "The score against the number of dimensions kept, and a probe to take away.",
    )
    version: ClassVar = 2
    saves: ClassVar = "the probe"
    out_option: ClassVar = "save_probe"
    needs_out: ClassVar = False
    start: ClassVar = {**EncodersSpec.start, "tasks": ("film_reviews", "news_topics", "question_types")}
