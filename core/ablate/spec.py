from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from pydantic import model_validator

from core.analysis import Frozen, Spec, TaskRef
from core.analysis.options import option
from core.analysis.pinning import MODEL_HELP, TASK_HELP, AnyEncoder, AnyTask
from core.analysis.spec import Page
from core.density.spec import ScoringOptions
from core.encoders import DEFAULT_ENCODER, Encoder, resolve_encoder
from core.encoders.sites import SITES, Site
from core.errors import InputError

if TYPE_CHECKING:
    from core.tasks import Task

Method = Literal["erase", "units"]
METHODS: dict[Method, str] = {"erase": "Erase the concept", "units": "Replace its top units"}
# Every token's state is held in memory, a layer at a time.
_USUAL_ROWS = {"train": 3000, "dev": 500, "test": 2000}


class AblateOptions(ScoringOptions):
    methods: tuple[Method, ...] = option(
        tuple(METHODS),
        "Methods",
        "Erase the concept from a layer's states with LEACE, or replace the layer's top units by their means.",
        labels=METHODS,
        min_length=1,
    )
    layers: tuple[int, ...] | None = option(
        None,
        "Layers",
        "Remove the concept at these layers. Layer 0 is the embeddings.",
        flag="layer",
        empty="all",
        spaced=True,
    )
    site: Site = option("mlp", "Kind of unit", "The units that are replaced are of this kind.", labels=SITES)
    units: int | None = option(
        None, "Units to replace", "So many are replaced in a layer.", empty="2% of the layer's, and at least one", ge=0
    )
    scrub: bool = option(
        False, "Scrub", "Erase at every later layer too, so that the model cannot rebuild the concept. It takes longer."
    )
    max_length: int = option(128, "Tokens, at most", "Longer texts are cut at the end.", ge=4)


class Rows(Frozen):
    task: TaskRef
    max_rows: int | None
    seed: int

    def load(self) -> "Task":
        task = self.task.load()
        for split, usual in _USUAL_ROWS.items():
            task = task.capped(self.max_rows or usual, seed=self.seed, splits=(split,))
        return task


class AblateSpec(Spec, AblateOptions):
    """What removing a concept at each layer costs a model on its task, beside removing something random."""

    analysis: Literal["ablate"] = "ablate"
    task: AnyTask = option(..., "Task", TASK_HELP, group="")
    model: AnyEncoder | None = option(
        None,
        "Model",
        f"A classifier for the task, or an encoder, which gets a probe on its last layer. {MODEL_HELP}",
        empty=DEFAULT_ENCODER,
        group="",
    )
    concept: AnyTask | None = option(
        None,
        "Concept",
        "Remove the label of this task, such as tense or length.",
        empty="the task's own label",
        group="",
    )
    max_rows: int | None = option(
        None, "Rows a split, at most", "Cap each split, keeping its class balance.", empty="3,000, 500 and 2,000", ge=1
    )

    page: ClassVar = Page(
        "Ablate",
        "Does the model use what a probe can read?",
        "content_cut",
        "The cost of removing a concept at each layer, and an eraser.",
    )
    saves: ClassVar = "the eraser"
    needs_out: ClassVar = False
    start: ClassVar = {"task": "news_topics", "max_rows": 1000}

    @model_validator(mode="before")
    @classmethod
    def _usual_model(cls, fields: Any) -> Any:
        has_texts = isinstance(fields, dict) and not getattr(
            fields.get("task"), "own_vectors", isinstance(fields.get("task"), dict)
        )
        return {**fields, "model": resolve_encoder()} if has_texts and not fields.get("model") else fields

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.concept and (self.concept.own_vectors or self.task.own_vectors):
            raise InputError("Vectors cannot be run through a model. For an eraser alone, give them as the only task.")
        if self.task.own_vectors:
            return self
        if self.model is None or self.model.problem:
            raise InputError(self.model.problem if self.model else f"No model is named. {MODEL_HELP}")
        if self.model.family not in ("model", "untrained"):
            raise InputError(f"{self.model.name} has no layers to remove anything from. Pick a transformer model.")
        if odd := [layer for layer in self.layers or () if not 0 <= layer <= self.model.layers[-1]]:
            raise InputError(f"{self.model.name} has no layer {odd[0]}. Choose from 0 to {self.model.layers[-1]}.")
        return self

    def rows(self, *, of_concept: bool = False) -> Rows:
        return Rows(task=(of_concept and self.concept) or self.task, max_rows=self.max_rows, seed=self.seed)

    def title(self) -> str:
        model: Encoder | None = None if self.task.own_vectors else self.model
        without = f" without {self.concept.name}" if self.concept else ""
        return f"{self.task.name}{without} on {model.name.rpartition('/')[2] if model else 'own vectors'}"
