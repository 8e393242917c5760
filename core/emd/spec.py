from typing import Any, ClassVar, Literal, Self

from pydantic import Field, model_validator

from core.analysis import Frozen, Spec, TaskRef
from core.analysis.spec import AnyEncoder, AnyTask, brief
from core.encoders import DEFAULT_ENCODER, Encoder, files
from core.encoders.description import Description, describe
from core.errors import InputError

DEFAULT_TEACHER = "sentence-transformers/all-MiniLM-L12-v2"
DEFAULT_STUDENT = DEFAULT_ENCODER
TYPED = "typed text"
"""What the `task` column calls a text that was given in the spec."""

HiddenDistance = Literal["cka", "ridge", "mse"]
AttentionDistance = Literal["matched", "mean", "mse"]
PUBLISHED: dict[str, Any] = {"hidden_distance": "mse", "attention_distance": "mse", "special_tokens": True}


class DistanceOptions(Frozen):
    """How two layers are compared."""

    hidden_distance: HiddenDistance = Field(
        default="cka",
        description="cka: 1 − linear CKA of standardised states. ridge: the share of the teacher layer's variance that "
        "a ridge map from the student layer leaves unexplained. mse: that map's squared error in the teacher's units.",
    )
    attention_distance: AttentionDistance = Field(
        default="matched",
        description="matched: 1 − correlation of raw scores, with heads paired by likeness. mean: the same for the "
        "mean of the heads. mse: squared error of raw scores, head by head in order.",
    )
    special_tokens: bool = Field(
        default=False,
        description="Also compare tokens such as [CLS] and [SEP]. Their extreme values can drown the words.",
    )
    max_length: int = Field(
        default=128, ge=8, le=512, description="Each model reads at most this many tokens of a text."
    )


class WeightOptions(Frozen):
    """How much each layer sends or takes. Changing these measures nothing again."""

    weights: Literal["uniform", "cost_attention"] = Field(
        default="uniform", description="uniform: 1/M and 1/N. cost_attention: layers that are cheap to move get more."
    )
    normalisation: Literal["sum", "softmax"] = Field(
        default="sum", description="How cost attention scales its raw weights. Softmax can put everything on one layer."
    )
    tau: float = Field(default=1.0, ge=0.01, description="The temperature of that softmax.")
    updates: int = Field(default=10, ge=1, le=100, description="How many times cost attention renews the weights.")
    teacher_weights: tuple[float, ...] | None = Field(default=None, description="One weight for each teacher layer.")
    student_weights: tuple[float, ...] | None = Field(default=None, description="One weight for each student layer.")


class FlowSpec(Spec, DistanceOptions, WeightOptions):
    """Which layers of a teacher correspond to which of a student, on each task and on a typed text."""

    analysis: Literal["flow"] = "flow"
    tasks: tuple[AnyTask, ...] = Field(min_length=1)
    teacher: AnyEncoder = Field(default=DEFAULT_TEACHER, validate_default=True)
    student: AnyEncoder = Field(default=DEFAULT_STUDENT, validate_default=True)
    sentence: str | None = Field(
        default=None, description="Also measure this one text, with what was fitted on the first task."
    )
    sentence_b: str | None = Field(default=None, description="The second text, to make it a pair.")
    preset: Literal["default", "published"] = Field(
        default="default",
        description="published: squared errors in raw units, special tokens included, as in BERT-EMD.",
    )

    published: ClassVar = PUBLISHED

    @model_validator(mode="after")
    def _check(self) -> Self:
        names = [task.name for task in self.tasks] + [TYPED]
        if twice := [name for name in names if names.count(name) > 1]:
            raise InputError(f"The task name '{twice[0]}' is taken. Leave that task out, or rename it.")
        if vectors := [task.name for task in self.tasks if task.own_vectors]:
            raise InputError(f"{vectors[0]} holds vectors, and layers are compared on texts. Pick a task with texts.")
        if (self.sentence, self.sentence_b) != (None, None) and not all(text.strip() for text in self.typed()):
            raise InputError("The typed text is empty. Type a sentence, or both sentences of a pair.")
        if self.weights != "uniform" and (self.teacher_weights or self.student_weights):
            raise InputError("Weights are both given and to be learned by cost attention. Choose one of the two.")
        check_model("teacher", self.teacher)
        check_model("student", self.student)
        return self

    def typed(self) -> tuple[str, ...]:
        if self.sentence_b is not None:
            return (self.sentence or "", self.sentence_b)
        return () if self.sentence is None else (self.sentence,)

    def task_refs(self) -> tuple[TaskRef, ...]:
        return self.tasks

    def title(self) -> str:
        teacher, student = (model.name.rpartition("/")[2] for model in (self.teacher, self.student))
        return f"{teacher} to {student} on {brief([task.name for task in self.tasks] + [TYPED] * bool(self.sentence))}"


def check_model(role: str, model: Encoder) -> None:
    if model.problem:
        raise InputError(model.problem)
    if model.family not in ("model", "untrained"):
        raise InputError(f"The {role} {model.name} has no layers. Pick a transformer model.")


def shape_of(model: Encoder) -> Description:
    return describe(files.locate(model.source, model.revision)[0], model.source)


class FlowJob(Frozen):
    """One task, or one typed text, through both models."""

    task: TaskRef
    typed: tuple[str, ...] = ()
    teacher: Encoder
    student: Encoder
    options: DistanceOptions
    max_rows: int | None
    seed: int

    @property
    def name(self) -> str:
        return TYPED if self.typed else self.task.name
