"""How a scorer is trained."""

from collections.abc import Mapping
from math import ceil, inf
from typing import Any, ClassVar, Literal, Self, get_args

from pydantic import Field, field_validator, model_validator

from core.analysis import Frozen
from core.analysis.options import option
from core.analysis.pinning import MODEL_HELP, AnyEncoder
from core.analysis.spec import brief, preset_option
from core.encoders import Encoder
from core.errors import InputError
from core.stories.store import AnyAntonyms, AnyStories

Technique = Literal["repetition", "substitution", "reordering", "negation"]
TECHNIQUES: tuple[Technique, ...] = get_args(Technique)
Negatives = Literal["hard", "published"]
SCORER_ENCODER = "cross-encoder/nli-deberta-v3-base"
SCORER_SETTINGS = {
    "frozen_layers": 6,
    "learning_rate": 6e-5,
    "max_examples": 6400,
    "mixed_precision": True,
    "sentence_scores": True,
    "ranking": 1.0,
    "scoring_window": 512,
}
"""These come with the default encoder. They would not suit every encoder that a user names."""
FORMATS = "JSON Lines, a table, plain text or UNION's ||| layout"
_EPOCHS = 3


def _brought(name: str) -> str:
    value = SCORER_SETTINGS[name]
    return f"If you name no encoder, it is {'on' if value is True else f'{value:,g}'}."


def require_model(encoder: Encoder) -> Encoder:
    if encoder.problem:
        raise InputError(encoder.problem)
    if encoder.family not in ("model", "untrained"):
        raise InputError(f"{encoder.name} is no transformer. Name a Hugging Face model or its folder.")
    return encoder


class Training(Frozen):
    """How a scorer is trained, and on which stories."""

    corpora: tuple[AnyStories, ...] = option(
        ...,
        "Human stories to train on",
        f"Train a scorer on these stories that people wrote: {FORMATS}; or rocstories, writingprompts or "
        "starter_corpus.",
        flag="corpus",
        min_length=1,
    )
    encoder: AnyEncoder = option(
        SCORER_ENCODER,
        "Encoder",
        f"The scorer starts from this model. {MODEL_HELP} If you name none, the default preset brings the settings "
        "that were chosen for this one.",
        validate_default=True,
    )
    preset: Literal["default", "published"] = preset_option(
        "The published method takes the paper's negatives, losses, batch size and learning rate."
    )
    steps: int | None = option(None, "Steps", "Train for this many steps.", empty="set by the stories", ge=1)
    minutes: float | None = option(
        None, "Minutes", "Train for this long, or until any steps that you set are done.", empty="no limit", gt=0
    )
    max_examples: int | None = option(
        None,
        "Examples, at most",
        "Without steps or minutes, training ends after three epochs or after this many stories and spoiled copies. "
        + _brought("max_examples"),
        empty="three epochs",
        ge=2,
    )
    negatives: Negatives = option(
        "hard", "Negatives", "The hard ones add variants that imitate generators' errors to those of the paper."
    )
    techniques: tuple[Technique, ...] = option(
        TECHNIQUES, "Techniques", "Copies of the stories are spoiled in these ways.", min_length=1
    )
    reconstruction: float = option(0.1, "Reconstruction weight", "The weight of the reconstruction loss.", ge=0)
    locating: float = option(
        1.0, "Locating weight", "The weight of the loss for telling which sentences were spoiled.", ge=0
    )
    ranking: float = option(
        0.0,
        "Ranking weight",
        f"The weight of the loss for scoring a story above its own spoiled copy. {_brought('ranking')}",
        ge=0,
    )
    sentence_scores: bool = option(
        False,
        "Sentences count in the score",
        "Average the story's logit with the locating head's mean logit, unless the locating weight is 0. "
        + _brought("sentence_scores"),
    )
    placeholders: bool = option(
        True, "Placeholders for names", "Replace first names by [MALE], [FEMALE] and [NEUTRAL]."
    )
    antonyms: AnyAntonyms | None = option(
        None,
        "Antonyms",
        "A file of ConceptNet's assertions, or of lines such as `hot|||/r/Antonym|||cold`.",
        empty="a short built-in list",
    )
    batch_size: int = option(
        16, "Batch size", "Half of a batch are human stories, and half their spoiled copies.", ge=2, multiple_of=2
    )
    learning_rate: float = option(
        1e-4, "Learning rate", f"The peak step size of AdamW. {_brought('learning_rate')}", gt=0, le=1
    )
    dropout: bool = option(False, "Dropout", "Use the encoder's dropout in training.")
    frozen_layers: int = option(
        0,
        "Frozen layers",
        f"Leave this many of the lowest layers as they are, for speed. {_brought('frozen_layers')}",
        ge=0,
    )
    mixed_precision: bool = option(
        False,
        "Mixed precision",
        f"Train in bfloat16 where the GPU or processor has it built in. {_brought('mixed_precision')}",
    )
    window: int = option(
        128, "Window in tokens", "Training cuts longer stories into windows of this many tokens.", ge=16
    )
    scoring_window: int | None = option(
        None,
        "Scoring window in tokens",
        "The scorer is saved to read this many tokens at once, or as many as its encoder can. "
        + _brought("scoring_window"),
        empty="as in training",
        ge=16,
    )
    max_stories: int | None = option(
        None, "Stories, at most", "Train on a random sample of this size.", empty="all", ge=1
    )
    seed: int = Field(0, ge=0)

    published: ClassVar[Mapping[str, Any]] = {
        "negatives": "published",
        "locating": 0.0,
        "batch_size": 10,
        "learning_rate": 5e-5,
        "dropout": True,
    }

    _is_model = field_validator("encoder")(require_model)

    def __init__(self, **fields: Any) -> None:
        is_default = "encoder" not in fields and fields.get("preset") != "published"
        super().__init__(**(SCORER_SETTINGS | fields if is_default else fields))

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.techniques)) < len(self.techniques):
            raise InputError("A technique is named twice. Name each once.")
        return self

    def planned_steps(self, passages: float) -> int | None:
        """There are none where the clock alone ends the training."""
        if self.steps or self.minutes:
            return self.steps
        return ceil(min(2 * _EPOCHS * passages, self.max_examples or inf) / self.batch_size)

    def encoder_name(self) -> str:
        return self.encoder.name.replace("\\", "/").rstrip("/").rpartition("/")[2]

    def title(self) -> str:
        return f"{self.encoder_name()} trained on {brief([corpus.name for corpus in self.corpora])}"
