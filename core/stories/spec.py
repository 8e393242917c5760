"""What to train, what to score, and with which metrics."""

from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from core.analysis import Frozen, Spec, TaskRef
from core.analysis.spec import AnyEncoder, brief
from core.encoders import DEFAULT_ENCODER
from core.errors import InputError
from core.stories.options import Training
from core.stories.scorer import ScorerRef
from core.stories.store import AnyStories

DEFAULT_LANGUAGE_MODEL = "openai-community/gpt2"
Baseline = Literal["bleu", "perplexity", "vectors"]
BASELINES: tuple[Baseline, ...] = get_args(Baseline)
WHOLE_METHOD = "whole method"

AnyScorer = Annotated[ScorerRef, BeforeValidator(lambda v: v if isinstance(v, dict | ScorerRef) else ScorerRef.of(v))]


class Variant(Frozen):
    """Another training, to compare. Its scores go by the metric `union:NAME`."""

    name: str = Field(min_length=1)
    training: Training
    is_ablation: bool = False
    """One of several on an equal budget, which are compared with the one named "whole method"."""
    sets: tuple[str, ...] = Field((), description="The names of the sets that it scores; all by default.")

    @property
    def metric(self) -> str:
        return f"union:{self.name}"


def ablations(training: Training, steps: int, sets: tuple[str, ...] = ()) -> tuple[Variant, ...]:
    """The whole method, then the same without each of its parts, and the published preset. All see as many examples."""
    changes: dict[str, dict[str, Any]] = {WHOLE_METHOD: {}}
    for technique in training.techniques if len(training.techniques) > 1 else ():
        changes[f"without {technique}"] = {"techniques": tuple(t for t in training.techniques if t != technique)}
    changes |= {f"without {loss}": {loss: 0.0} for loss in ("reconstruction", "locating") if getattr(training, loss)}
    if training.negatives == "hard":
        changes["without hard negatives"] = {"negatives": "published"}
    if training.preset != "published":
        equal = -(-steps * training.batch_size // Training.published["batch_size"])
        changes["published preset"] = {**Training.published, "preset": "published", "steps": equal}
    short = dict(training) | {"steps": steps, "minutes": None}
    return tuple(
        Variant(name=name, training=Training(**short | change), is_ablation=True, sets=sets)
        for name, change in changes.items()
    )


class StoriesSpec(Spec):
    analysis: Literal["stories"] = "stories"
    max_rows: None = None
    stories: tuple[AnyStories, ...] = Field((), description="The sets of stories to score.")
    training: Training | None = Field(None, description="Train a scorer, and score with it.")
    model: AnyScorer | None = Field(None, description="The folder of a scorer that is trained already.")
    second_signal: bool = Field(False, description="Add perplexity to the trained scorer, as union_perplexity.")
    variants: tuple[Variant, ...] = ()
    baselines: tuple[Baseline, ...] = Field((), description="vectors stands for MoverScore, DisScore and RUBER-BERT.")
    language_model: AnyEncoder | None = Field(None, description="For perplexity. GPT-2 by default.")
    baseline_encoder: AnyEncoder | None = Field(None, description="For the baselines on vectors.")
    explain: int = Field(
        12, ge=0, description="Go through this many of each set's worst stories, sentence by sentence."
    )
    show_spoiled: AnyStories | None = Field(None, description="Shown beside spoiled copies. By default the corpus.")

    @model_validator(mode="before")
    @classmethod
    def _models_where_needed(cls, fields: Any) -> Any:
        if not isinstance(fields, dict) or not isinstance(asked := fields.get("baselines", ()), list | tuple):
            return fields
        needed = {
            "language_model": ("perplexity" in asked or fields.get("second_signal")) and DEFAULT_LANGUAGE_MODEL,
            "baseline_encoder": "vectors" in asked and DEFAULT_ENCODER,
        }
        return fields | {name: (fields.get(name) or usual) if usual else None for name, usual in needed.items()}

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.training and self.model:
            raise InputError("A training and a trained scorer are both given. Leave one out.")
        if not (self.training or self.stories):
            raise InputError("There is nothing to do. Name stories to score, or a corpus to train on.")
        if self.second_signal and not self.training:
            raise InputError("The second signal is fitted when a scorer is trained. Name a corpus, or leave it out.")
        if self.second_signal and self.language_model and self.language_model.problem:
            raise InputError(self.language_model.problem)
        sets = [each.name for each in self.stories]
        for kind, names in ("set of stories", sets), ("variant", [each.name for each in self.variants]):
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"The {kind} '{twice[0]}' is given twice. Leave one out, or rename it.")
        if unknown := [name for variant in self.variants for name in variant.sets if name not in sets]:
            raise InputError(f"A variant is to score '{unknown[0]}', which is not among the stories. Add it.")
        return self

    def task_refs(self) -> tuple[TaskRef, ...]:
        return ()

    def title(self) -> str:
        scored = brief([each.name for each in self.stories])
        return ", scoring ".join(filter(None, [self.training.title() if self.training else "", scored]))
