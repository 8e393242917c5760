from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from core.analysis import Frozen, Spec
from core.analysis.options import option
from core.analysis.pinning import MODEL_HELP, TASK_HELP, AnyEncoder, AnyTask
from core.analysis.spec import Page, preset_option
from core.emd.spec import DEFAULT_STUDENT, DEFAULT_TEACHER, check_model
from core.errors import InputError

Method = Literal["emd", "emd_softmax", "emd_fixed", "skip", "last", "predictions", "no_teacher"]
WITHOUT_LAYERS = ("predictions", "no_teacher")
TEACHER = "teacher"
"""What the `method` column calls the teacher."""
Measure = Literal["accuracy", "f1", "matthews", "pearson", "spearman"]
METHOD_NAMES = {
    TEACHER: "Teacher",
    "emd": "EMD",
    "emd_softmax": "EMD, softmax weights",
    "emd_fixed": "EMD, fixed weights",
    "skip": "Skip",
    "last": "Last",
    "predictions": "Predictions only",
    "no_teacher": "No teacher",
}
MEASURE_NAMES = {
    "accuracy": "accuracy",
    "f1": "F1",
    "matthews": "Matthews correlation",
    "pearson": "Pearson correlation",
    "spearman": "Spearman correlation",
}

PUBLISHED: dict[str, Any] = {
    "methods": ("emd_softmax",),
    "learning_rate": 5e-5,
    "fit_maps": False,
}


def _as_pair(value: Any) -> Any:
    if isinstance(value, str) and "=" not in value:
        raise InputError(f"The teacher label '{value}' is no pair. Write it as in 1=POSITIVE.")
    return value.rsplit("=", 1) if isinstance(value, str) else value


class Fitting(Frozen):
    """The budget, which every method gets alike."""

    epochs: int = option(3, "Epochs", "A student passes this many times over the training rows.", ge=1, le=1000)
    learning_rate: float | None = option(
        None, "Learning rate", "The peak step size of AdamW.", empty="0.04 over the model's width", gt=0, le=1
    )
    batch_size: int = option(32, "Batch size", "Each step trains on this many rows.", ge=1, le=4096)


class LossOptions(Frozen):
    beta: float = option(0.005, "Beta", "The weight of the three layer losses beside the predictions.", ge=0)
    temperature: float = option(1.0, "Temperature", "This softens both models' predictions.", gt=0)
    tau: float = option(1.0, "Tau", "The temperature of cost attention's softmax.", ge=0.01)
    fit_maps: bool = option(
        True, "Fit the width maps", "Start the maps to the teacher's width from a ridge fit, and not at random."
    )


class DistilSpec(Spec, Fitting, LossOptions):
    """Students of one teacher on one task: each depth, by each method, with each seed."""

    analysis: Literal["distil"] = "distil"
    task: AnyTask = option(..., "Task", TASK_HELP, group="")
    teacher: AnyEncoder = option(
        DEFAULT_TEACHER,
        "Teacher",
        f"A fine-tuned classifier, or an encoder that is fine-tuned first. {MODEL_HELP}",
        group="",
        validate_default=True,
    )
    student: AnyEncoder | None = option(
        None, "Student", f"A pretrained model to start from. {MODEL_HELP}", empty="the teacher's own layers", group=""
    )
    student_layers: tuple[Annotated[int, Field(ge=1)], ...] = option(
        (),
        "Student layers",
        "Cut the student to this many layers. Several numbers make several students.",
        empty="all of a pretrained student's, or a third of the teacher's",
        group="",
    )
    keep: Literal["first", "spread"] = option(
        "first", "Layers that a cut keeps", "A cut keeps the first layers, or some from all over."
    )
    methods: tuple[Method, ...] = option(
        ("emd",),
        "Methods",
        "A student is trained by each. The first is compared with the others, and is the one that is saved.",
        labels=METHOD_NAMES,
        group="",
        min_length=1,
    )
    seeds: int = option(1, "Seeds", "Train each student with this many seeds.", ge=1, le=20)
    fine_tune_teacher: bool = option(
        False, "Fine-tune the teacher first", "Do so even if it is a classifier. A plain encoder is always fine-tuned."
    )
    teacher_epochs: int = option(
        3, "Teacher's epochs", "The teacher's fine-tuning makes this many passes over the rows.", ge=1, le=1000
    )
    teacher_labels: tuple[Annotated[tuple[str, str], BeforeValidator(_as_pair)], ...] = option(
        (),
        "Teacher's labels",
        "Pair a label of the task with one of the teacher, as in 1=POSITIVE.",
        flag="teacher_label",
        empty="matched for you",
    )
    measure: Measure | None = option(
        None,
        "Measure",
        "Dev chooses by this measure, and the finding quotes it.",
        empty="accuracy, or Pearson for scores",
        labels=MEASURE_NAMES,
    )
    max_length: int = option(128, "Tokens, at most", "Each model reads this many tokens of a row.", ge=8, le=512)
    mixed_precision: bool = option(
        False,
        "Mixed precision",
        "Train in bfloat16 where that is safe. It is about twice as quick on recent GPUs and processors, and far "
        "slower on old ones. Scores and speeds are always measured in float32.",
    )
    preset: Literal["default", "published"] = preset_option(
        "The published method takes the paper's softmax, weights, step size and random maps."
    )

    published: ClassVar = PUBLISHED
    page: ClassVar = Page(
        "Distil", "Can I have a smaller model?", "compress", "A small student trained to follow a large teacher."
    )
    # Three epochs of a starter task end before a student has left the base rate.
    start: ClassVar = {**Spec.start, "task": "film_reviews", "student": DEFAULT_STUDENT, "epochs": 10}
    saves: ClassVar = "the student"

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.task.own_vectors:
            raise InputError(f"{self.task.name} holds vectors, and models learn from texts. Pick a task with texts.")
        for role, model in ("teacher", self.teacher), ("student", self.student):
            if model:
                check_model(role, model)
        return self

    def title(self) -> str:
        teacher, student = (model and model.name.rpartition("/")[2] for model in (self.teacher, self.student))
        return f"{teacher} into {student or 'its own layers'} on {self.task.name}"
