from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from core.analysis import Spec
from core.analysis.options import option
from core.analysis.pinning import MODEL_HELP, TASK_HELP, AnyEncoder, AnyTask
from core.analysis.spec import Page, preset_option
from core.emd.distil.unlabelled import AnyUnlabelled
from core.emd.flow.spec import DEFAULT_STUDENT, DEFAULT_TEACHER, check_model
from core.errors import InputError

Method = Literal["emd", "emd_softmax", "emd_fixed", "skip", "last", "predictions", "no_teacher"]
TEACHER, INT8, PRETRAINED = "teacher", "teacher_int8", "pretrained"
"""What the `method` column calls the teacher, its quantised form, and the pretrained baseline."""
WITHOUT_TEACHER = ("no_teacher", PRETRAINED)
WITHOUT_LAYERS = ("predictions", *WITHOUT_TEACHER)
Recipe = Literal["scaled", "raw", "published"]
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
    PRETRAINED: "Small pretrained model",
    INT8: "Teacher in int8",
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
# The first options describe a student of whole layers under the raw losses, and the second ask for more than that.
_OF_WHOLE_LAYERS = ("student", "student_layers", "keep", "beta")
_OF_THE_CUT = (
    *("speed_up", "minutes", "unlabelled", "variations", "student_width", "student_feed_forward"),
    *("layer_weight", "pretrained"),
)


def _as_pair(value: Any) -> Any:
    if isinstance(value, str) and "=" not in value:
        raise InputError(f"The teacher label '{value}' is no pair. Write it as in 1=POSITIVE.")
    return value.rsplit("=", 1) if isinstance(value, str) else value


class DistilSpec(Spec):
    """Students of one teacher on one task: each shape, by each method, with each seed."""

    analysis: Literal["distil"] = "distil"
    task: AnyTask = option(..., "Task", TASK_HELP, group="")
    teacher: AnyEncoder = option(
        DEFAULT_TEACHER,
        "Teacher",
        f"A fine-tuned classifier, or an encoder that is fine-tuned first. {MODEL_HELP}",
        group="",
        validate_default=True,
    )
    speed_up: tuple[Annotated[float, Field(gt=1, le=1000)], ...] = option(
        (),
        "Times as fast",
        "The student is the largest that runs this many times as fast as the teacher on this machine's processor. "
        "Several numbers make several students, and show how quality trades against speed.",
        empty="about 10",
        group="",
        spaced=True,
    )
    minutes: float | None = option(
        None,
        "Minutes",
        "The student is taught on as much text as fits into about this time, baselines included. Fine-tuning a "
        "teacher, and further methods and seeds, come on top.",
        empty="a fixed amount of text",
        group="",
        gt=0,
        le=100_000,
    )
    unlabelled: tuple[AnyUnlabelled, ...] = option(
        (),
        "Unlabelled text",
        "Files with more texts like the task's, for the teacher to teach on: any table, or a text on each line.",
        group="",
        spaced=True,
    )
    variations: int | None = option(
        None,
        "Variations",
        "The teacher also teaches on this many variations of the training rows and of any unlabelled text.",
        empty="what the minutes allow, or else 20 a row and at most 20,000",
        ge=0,
        le=2_000_000,
    )
    student: AnyEncoder | None = option(
        None, "Student", f"A pretrained model to start from. {MODEL_HELP}", empty="cut from the teacher"
    )
    student_layers: tuple[Annotated[int, Field(ge=1)], ...] = option(
        (),
        "Student layers",
        "Cut the student to this many layers. Several numbers make several students.",
        empty="picked for you",
    )
    student_width: int | None = option(
        None,
        "Student width",
        "The width of a student that is cut from the teacher. It keeps whole heads, so this also sets their number.",
        empty="picked for you",
        ge=2,
    )
    student_feed_forward: int | None = option(
        None,
        "Student feed-forward size",
        "Each layer of a student that is cut from the teacher keeps this many neurons.",
        empty="picked for you",
        ge=1,
    )
    keep: Literal["first", "spread"] = option(
        "first", "Layers that a cut keeps", "A cut in depth alone keeps the first layers, or some from all over."
    )
    methods: tuple[Method, ...] = option(
        ("emd",),
        "Methods",
        "A student is trained by each. The first is compared with the others, and is the one that is saved.",
        labels=METHOD_NAMES,
        min_length=1,
    )
    baselines: bool = option(
        True,
        "Baselines",
        "Also train each student without a teacher and a pretrained model on the labels, and quantise the teacher.",
    )
    pretrained: AnyEncoder | None = option(
        None,
        "Pretrained baseline",
        f"The first layers of this model make the pretrained baseline. {MODEL_HELP}",
        empty=DEFAULT_STUDENT,
    )
    recipe: Recipe = option(
        "scaled",
        "Recipe",
        "The scaled recipe divides each layer loss by its target's variance. The raw one compares states and attention "
        "scores as they are. The published one is raw, with the schedule and the teacher's step size of BERT-EMD.",
    )
    epochs: int = option(3, "Epochs", "A student passes this many times over its text.", ge=1, le=1000)
    learning_rate: float | None = option(
        None, "Learning rate", "The peak step size of AdamW.", empty="by the model's width", gt=0, le=1
    )
    batch_size: int = option(32, "Batch size", "Each step trains on this many rows.", ge=1, le=4096)
    layer_weight: float = option(
        25.0, "Layer weight", "The weight of the scaled layer losses beside the predictions.", ge=0
    )
    beta: float = option(0.005, "Beta", "The weight of the raw layer losses beside the predictions.", ge=0)
    temperature: float = option(1.0, "Temperature", "This softens both models' predictions.", gt=0)
    tau: float = option(1.0, "Tau", "The temperature of cost attention's softmax.", ge=0.01)
    fit_maps: bool = option(
        True, "Fit the width maps", "Start the maps to the teacher's width from a ridge fit, and not at random."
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
        "Train in bfloat16 where the GPU or processor has it built in, which is about twice as quick. Scores and "
        "speeds are always measured in float32.",
    )
    preset: Literal["default", "published"] = preset_option(
        "The published method takes the raw losses, softmax, step sizes, schedule and random maps of BERT-EMD."
    )

    published: ClassVar = PUBLISHED
    page: ClassVar = Page(
        "Distil", "Can I have a smaller model?", "compress", "A small student trained to follow a large teacher."
    )
    version: ClassVar = 2
    start: ClassVar = {**Spec.start, "task": "film_reviews", "speed_up": (6.0,), "minutes": 5.0}
    saves: ClassVar = "the student"

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, fields: Any) -> Any:
        """A spec that only describes a student of whole layers is taught on the training rows alone, by raw losses."""

        def is_set(name: str) -> bool:
            default = cls.model_fields[name].default
            return fields.get(name, default) not in (default, [])

        asks_for_more = any(map(is_set, _OF_THE_CUT)) or fields.keys() & {"recipe", "baselines"}
        if any(map(is_set, _OF_WHOLE_LAYERS)) and not asks_for_more:
            return fields | {"recipe": "raw", "variations": 0, "baselines": False}
        if fields.get("preset") == "published" and not is_set("recipe"):
            fields = fields | {"recipe": "published"}
        if fields.get("baselines", True) and not fields.get("pretrained"):
            return fields | {"pretrained": DEFAULT_STUDENT}
        return fields

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.task.own_vectors:
            raise InputError(f"{self.task.name} holds vectors, and models learn from texts. Pick a task with texts.")
        for role, model in ("teacher", self.teacher), ("student", self.student):
            if model:
                check_model(role, model)
        if self.student and (self.student_width or self.student_feed_forward):
            raise InputError("A pretrained student keeps its width. Leave out the student, or the width and size.")
        if self.recipe == "scaled" and self.beta != type(self).model_fields["beta"].default:
            raise InputError("Beta weighs the raw losses. Set the layer weight in its place, or choose the raw recipe.")
        return self

    def missing_data(self) -> list[str]:
        return super().missing_data() + [each.name for each in self.unlabelled if not each.is_stored()]

    def all_methods(self) -> list[str]:
        """The methods by which each student is trained."""
        return list(dict.fromkeys([*self.methods, *["no_teacher"] * self.baselines]))

    def title(self) -> str:
        teacher, student = (model and model.name.rpartition("/")[2] for model in (self.teacher, self.student))
        own = "its own layers" if self.recipe == "raw" else "a cut of itself"
        return f"{teacher} into {student or own} on {self.task.name}"
