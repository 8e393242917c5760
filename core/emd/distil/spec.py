from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, model_validator

from core.analysis import Frozen, Spec, TaskRef
from core.analysis.spec import AnyEncoder, AnyTask
from core.emd.spec import DEFAULT_TEACHER, check_model
from core.errors import InputError

Method = Literal["emd", "emd_softmax", "emd_fixed", "skip", "last", "predictions", "no_teacher"]
METHODS: tuple[Method, ...] = get_args(Method)
WITHOUT_LAYERS = ("predictions", "no_teacher")
TEACHER = "teacher"
"""What the `method` column calls the teacher."""
Measure = Literal["accuracy", "f1", "matthews", "pearson", "spearman"]

PUBLISHED: dict[str, Any] = {
    "methods": ("emd_softmax",),
    "learning_rate": 5e-5,
    "fit_maps": False,
}


class Fitting(Frozen):
    """The budget, which every method gets alike."""

    epochs: int = Field(default=3, ge=1, le=1000, description="Passes over the training rows.")
    learning_rate: float | None = Field(
        default=None, gt=0, le=1, description="AdamW's peak step size. By default 0.04 over the model's width."
    )
    batch_size: int = Field(default=32, ge=1, le=4096, description="Rows in each step.")


class LossOptions(Frozen):
    beta: float = Field(default=0.005, ge=0, description="The weight of the three layer losses beside the predictions.")
    temperature: float = Field(default=1.0, gt=0, description="Softens both models' predictions.")
    tau: float = Field(default=1.0, ge=0.01, description="The temperature of cost attention's softmax.")
    fit_maps: bool = Field(
        default=True, description="Start the maps to the teacher's width from a ridge fit, and not at random."
    )


class DistilSpec(Spec, Fitting, LossOptions):
    """Students of one teacher on one task: each depth, by each method, with each seed."""

    analysis: Literal["distil"] = "distil"
    task: AnyTask
    teacher: AnyEncoder = Field(default=DEFAULT_TEACHER, validate_default=True)
    student: AnyEncoder | None = Field(default=None, description="A pretrained model. None: the teacher's own layers.")
    student_layers: tuple[Annotated[int, Field(ge=1)], ...] = Field(
        default=(),
        description="Cut the student to this many layers; several make several students. By default a pretrained "
        "student stays whole, and one from the teacher's own layers gets a third of them.",
    )
    keep: Literal["first", "spread"] = Field(
        default="first", description="Which layers a cut keeps: the first ones, or some from all over."
    )
    methods: tuple[Method, ...] = Field(default=("emd",), min_length=1, description="The first is the one to export.")
    seeds: int = Field(default=1, ge=1, le=20, description="Train each student with this many seeds.")
    fine_tune_teacher: bool = Field(
        default=False, description="Fine-tune the teacher first even if it is a classifier. A plain encoder always is."
    )
    teacher_epochs: int = Field(default=3, ge=1, le=1000, description="Passes of the teacher's fine-tuning.")
    teacher_labels: tuple[tuple[str, str], ...] = Field(
        default=(), description="Pairs of a task's label and the teacher's. By default they are matched for you."
    )
    measure: Measure | None = Field(
        default=None, description="What dev chooses by, and findings quote. By default accuracy, or Pearson for scores."
    )
    max_length: int = Field(default=128, ge=8, le=512, description="Each model reads this many tokens of a row.")
    mixed_precision: bool = Field(
        default=False,
        description="Train in bfloat16 where that is safe: about twice as quick on recent GPUs and processors, far "
        "slower on old ones. Scores and speeds are always measured in float32.",
    )
    preset: Literal["default", "published"] = Field(
        default="default", description="published: the paper's softmax, weights, step size and random maps."
    )

    published: ClassVar = PUBLISHED

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.task.own_vectors:
            raise InputError(f"{self.task.name} holds vectors, and models learn from texts. Pick a task with texts.")
        for role, model in ("teacher", self.teacher), ("student", self.student):
            if model:
                check_model(role, model)
        return self

    def task_refs(self) -> tuple[TaskRef, ...]:
        return (self.task,)

    def title(self) -> str:
        teacher, student = (model and model.name.rpartition("/")[2] for model in (self.teacher, self.student))
        return f"{teacher} into {student or 'its own layers'} on {self.task.name}"
