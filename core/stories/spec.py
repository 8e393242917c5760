"""What to train, what to score, and with which metrics."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from core.analysis import Frozen, Spec
from core.analysis.options import option, options_of
from core.analysis.pinning import AnyEncoder
from core.analysis.spec import Page, brief
from core.encoders import DEFAULT_ENCODER
from core.errors import InputError
from core.stories.column_options import StoryColumns
from core.stories.options import FORMATS, Training
from core.stories.scorer import ScorerRef
from core.stories.store import TYPED_STORY, AnyStories, StoriesRef, pin_stories

DEFAULT_LANGUAGE_MODEL = "openai-community/gpt2"
Baseline = Literal["bleu", "perplexity", "vectors", "distinct"]
BASELINES = {
    "bleu": "BLEU",
    "perplexity": "Perplexity",
    "vectors": "MoverScore, DisScore, RUBER",
    "distinct": "Distinct-4",
}
WITHOUT_REFERENCE = ("perplexity", "distinct")
_PAPERS_BASELINES = ("bleu", "perplexity", "vectors")
WHOLE_METHOD = "whole method"

AnyScorer = Annotated[ScorerRef, BeforeValidator(lambda v: v if isinstance(v, dict | ScorerRef) else ScorerRef.of(v))]


class Variant(Frozen):
    """Another training, to compare. Its scores go by the metric `union:NAME`."""

    name: str = Field(min_length=1)
    training: Training
    is_ablation: bool = False
    """One of several on an equal budget, which are compared with the one named "whole method"."""
    sets: tuple[str, ...] = ()
    """The names of the sets that it scores; all by default."""

    @property
    def metric(self) -> str:
        return f"union:{self.name}"


def ablations(training: Training, steps: int, sets: tuple[str, ...] = ()) -> tuple[Variant, ...]:
    """The whole method, then the same without each of its parts, and the published preset. All see as many examples."""
    changes: dict[str, dict[str, Any]] = {WHOLE_METHOD: {}}
    for technique in training.techniques if len(training.techniques) > 1 else ():
        changes[f"without {technique}"] = {"techniques": tuple(t for t in training.techniques if t != technique)}
    losses = [loss for loss in ("reconstruction", "locating", "ranking") if getattr(training, loss)]
    changes |= {f"without {loss}": {loss: 0.0} for loss in losses}
    if training.negatives == "hard":
        changes["without hard negatives"] = {"negatives": "published"}
    if training.preset != "published":
        equal = -(-steps * training.batch_size // Training.published["batch_size"])
        changes["published preset"] = {**Training.published, "preset": "published", "steps": equal, "ranking": 0.0}
    short = dict(training) | {"steps": steps, "minutes": None}
    return tuple(
        Variant(name=name, training=Training(**short | change), is_ablation=True, sets=sets)
        for name, change in changes.items()
    )


class _Shortcuts(Frozen):
    """Options that stand for entries of `stories` and `variants`."""

    typed: str | None = option(None, "A story to score", "Score this story of two sentences or more.")
    ablation_steps: int | None = option(
        None,
        "Steps of each ablation",
        "Also train without each technique and each extra loss, for this many steps each.",
        empty="no ablations",
        ge=1,
    )


class StoriesSpec(Spec):
    """Stories to score, and a scorer to train or to use."""

    analysis: Literal["stories"] = "stories"
    max_rows: None = None
    stories: tuple[AnyStories, ...] = option(
        (), "Files of stories", f"Score these stories: {FORMATS}; or starter_stories.", flag="score", group=""
    )
    training: Training | None = None
    model: AnyScorer | None = option(None, "Scorer", "The folder of a scorer that is trained already.")
    second_signal: bool = option(
        False,
        "Perplexity as a second signal",
        "Also give union_perplexity, whose weights are fitted on held-out stories.",
    )
    variants: tuple[Variant, ...] = ()
    baselines: tuple[Baseline, ...] = option(
        (),
        "Baselines",
        "These metrics need no training. vectors stands for MoverScore, DisScore and RUBER-BERT, and distinct "
        "counts repeated phrases. bleu and vectors need a column `reference`. The page starts with all of them.",
        labels=BASELINES,
        empty="none beside a scorer, else all but distinct",
    )
    language_model: AnyEncoder | None = option(
        None, "Language model", "This model measures perplexity.", empty=DEFAULT_LANGUAGE_MODEL
    )
    baseline_encoder: AnyEncoder | None = option(
        None, "Encoder of the baselines", "This model gives the vectors for the baselines.", empty=DEFAULT_ENCODER
    )
    explain: int = option(
        12, "Stories to explain", "Go through this many of each set's worst stories, sentence by sentence.", ge=0
    )
    show_spoiled: AnyStories | None = None
    """The stories that are shown beside spoiled copies. By default they come from the corpus."""

    page: ClassVar = Page(
        "Stories",
        "Do my generated stories make sense?",
        "auto_stories",
        "A trained judge of stories, beside people's ratings.",
    )
    parts: ClassVar = {"training": Training, "shortcuts": _Shortcuts}
    start: ClassVar = {"score": ("starter_stories",), "baselines": tuple(BASELINES)}
    saves: ClassVar = "the scorer"
    reading: ClassVar = StoryColumns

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

    def missing_data(self) -> list[str]:
        refs = [*self.stories, *(self.training.corpora if self.training else ())]
        return [ref.name for ref in refs if not ref.is_at_hand()]

    def why_not_saved(self) -> str | None:
        return (
            None if self.training else "No scorer is trained, so none can be saved. Name a corpus, or leave out `out`."
        )

    @classmethod
    def pin(cls, sources: Mapping[str, Any], reading: Any) -> list[Any]:
        return pin_stories(sources, reading)

    @classmethod
    def _assembled(cls, fields: dict[str, Any]) -> dict[str, Any]:
        training, shortcuts = fields.pop("training", {}), _Shortcuts(**fields.pop("shortcuts", {}))
        if training.get("corpora"):
            fields["training"] = Training(**training, seed=fields.get("seed", 0))
            if shortcuts.ablation_steps:
                fields["variants"] = ablations(fields["training"], shortcuts.ablation_steps)
        elif given := [name for name in training if name != "corpora"]:
            raise InputError(
                f"The option '{given[0]}' is for training, and there is no corpus. Name one, or leave it out."
            )
        if shortcuts.typed is not None:
            fields["stories"] = [*fields.get("stories", ()), StoriesRef.typed(shortcuts.typed)]
        return {"baselines": () if fields.get("training") or fields.get("model") else _PAPERS_BASELINES, **fields}

    def option_values(self) -> dict[str, Any]:
        values = super().option_values()
        return values | {"score": [ref for ref in self.stories if not (values["typed"] and ref.name == TYPED_STORY)]}

    def changed(self, edits: Mapping[str, Any]) -> Self:
        """Further scorers, which Python alone can ask for, stay for as long as their stories do."""
        usual = self.option_values()
        values = usual | dict(edits)
        unused = () if values["corpus"] else (*options_of(Training), "second_signal")
        if not self.training:  # a first training gets the defaults that a new spec would
            unused = (*unused, *(name for name in options_of(Training) if name not in edits))
        variants = () if usual["ablation_steps"] or edits.keys() & {"corpus", "score"} else self.variants
        options = {name: values[name] for name in values if name not in unused}
        return self.from_options(options, variants=variants, show_spoiled=self.show_spoiled) if edits else self

    def title(self) -> str:
        scored = brief([each.name for each in self.stories])
        return ", scoring ".join(filter(None, [self.training.title() if self.training else "", scored]))
