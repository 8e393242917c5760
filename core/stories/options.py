"""How a scorer is trained."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, field_validator, model_validator

from core.analysis import Frozen
from core.analysis.spec import AnyEncoder, brief
from core.encoders import DEFAULT_ENCODER, Encoder
from core.errors import InputError
from core.stories.spoiling import TECHNIQUES, Negatives, Technique
from core.stories.store import AnyAntonyms, AnyStories


def require_model(encoder: Encoder) -> Encoder:
    if encoder.problem:
        raise InputError(encoder.problem)
    if encoder.family not in ("model", "untrained"):
        raise InputError(f"{encoder.name} is no transformer. Name a Hugging Face model or its folder.")
    return encoder


class Training(Frozen):
    corpora: tuple[AnyStories, ...] = Field(min_length=1, description="Stories that people wrote.")
    encoder: AnyEncoder = Field(DEFAULT_ENCODER, validate_default=True)
    preset: Literal["default", "published"] = "default"
    steps: int | None = Field(None, ge=1, description="Train for this many steps. Without a limit: three epochs.")
    minutes: float | None = Field(None, gt=0, description="Stop after this time, if that comes first.")
    negatives: Negatives = Field("hard", description="hard adds variants that imitate generators' errors.")
    techniques: tuple[Technique, ...] = Field(TECHNIQUES, min_length=1)
    reconstruction: float = Field(0.1, ge=0, description="The weight of the reconstruction loss.")
    locating: float = Field(1.0, ge=0, description="The weight of the loss for telling which sentences were spoiled.")
    placeholders: bool = Field(True, description="Replace first names by [MALE], [FEMALE] and [NEUTRAL].")
    antonyms: AnyAntonyms | None = Field(None, description="A ConceptNet file. Without it, a short built-in list.")
    batch_size: int = Field(16, ge=2, multiple_of=2, description="Half are human stories, half their spoiled copies.")
    learning_rate: float = Field(1e-4, gt=0, le=1)
    dropout: bool = False
    frozen_layers: int = Field(0, ge=0, description="Leave this many of the lowest layers as they are, for speed.")
    mixed_precision: bool = Field(False, description="Train in bfloat16: quicker where the processor has it built in.")
    window: int = Field(128, ge=16, description="Longer stories are read in windows of this many tokens.")
    max_stories: int | None = Field(None, ge=1, description="Train on a random sample of this size.")
    seed: int = Field(0, ge=0)

    published: ClassVar[Mapping[str, Any]] = {
        "negatives": "published",
        "locating": 0.0,
        "batch_size": 10,
        "learning_rate": 5e-5,
        "dropout": True,
    }

    _is_model = field_validator("encoder")(require_model)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len(set(self.techniques)) < len(self.techniques):
            raise InputError("A technique is named twice. Name each once.")
        return self

    def encoder_name(self) -> str:
        return self.encoder.name.replace("\\", "/").rstrip("/").rpartition("/")[2]

    def title(self) -> str:
        return f"{self.encoder_name()} trained on {brief([corpus.name for corpus in self.corpora])}"
