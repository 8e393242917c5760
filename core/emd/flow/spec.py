from typing import Any, ClassVar, Literal, Self

from pydantic import model_validator

from core.analysis import Frozen, Spec, TaskRef
from core.analysis.options import option
from core.analysis.pinning import MODEL_HELP, TASK_HELP, AnyEncoder, AnyTask
from core.analysis.spec import Page, brief, preset_option
from core.emd.models import DEFAULT_STUDENT, DEFAULT_TEACHER, check_model
from core.emd.models import shape_of as shape_of
from core.encoders import Encoder
from core.errors import InputError

TYPED = "typed text"
"""What the `task` column calls a text that was given in the spec."""

HiddenDistance = Literal["cka", "ridge", "mse"]
AttentionDistance = Literal["matched", "mean", "mse"]
PUBLISHED: dict[str, Any] = {"hidden_distance": "mse", "attention_distance": "mse", "special_tokens": True}


class DistanceOptions(Frozen):
    """How two layers are compared."""

    hidden_distance: HiddenDistance = option(
        "cka",
        "Distance of hidden states",
        "cka is 1 − linear CKA of standardised states. ridge is the share of the teacher layer's variance that a "
        "ridge map from the student layer leaves unexplained. mse is that map's squared error in the teacher's units.",
    )
    attention_distance: AttentionDistance = option(
        "matched",
        "Distance of attention",
        "matched is 1 − the correlation of raw scores, with heads paired by likeness. mean is the same for the mean "
        "of the heads. mse is the squared error of raw scores, head by head in order.",
    )
    special_tokens: bool = option(
        False,
        "Special tokens",
        "Also compare tokens such as [CLS] and [SEP]. Their extreme values can drown the words.",
    )
    max_length: int = option(128, "Tokens, at most", "Each model reads this many tokens of a text.", ge=8, le=512)


class WeightOptions(Frozen):
    """How much each layer sends or takes. Changing these measures nothing again."""

    weights: Literal["uniform", "cost_attention"] = option(
        "uniform",
        "Layer weights",
        "Uniform weights are 1/M and 1/N. Cost attention gives more to the layers that are cheap to move.",
        labels={"uniform": "Uniform", "cost_attention": "Cost attention"},
        group="Weights",
    )
    normalisation: Literal["sum", "softmax"] = option(
        "sum",
        "Normalise by",
        "Cost attention scales its raw weights in this way. A softmax can put everything on one layer.",
        group="Weights",
        widget="buttons",
    )
    tau: float = option(1.0, "Temperature", "The temperature of cost attention's softmax.", group="Weights", ge=0.01)
    updates: int = option(
        10,
        "Updates",
        "Cost attention renews the weights this many times.",
        group="Weights",
        widget="slider",
        ge=1,
        le=100,
    )
    teacher_weights: tuple[float, ...] | None = option(
        None, "Teacher's weights", "Give one weight for each teacher layer.", empty="equal", group="Weights"
    )
    student_weights: tuple[float, ...] | None = option(
        None, "Student's weights", "Give one weight for each student layer.", empty="equal", group="Weights"
    )


class FlowSpec(Spec, DistanceOptions, WeightOptions):
    """Which layers of a teacher correspond to which of a student, on each task and on a typed text."""

    analysis: Literal["flow"] = "flow"
    tasks: tuple[AnyTask, ...] = option(..., "Tasks", TASK_HELP, group="", min_length=1)
    teacher: AnyEncoder = option(
        DEFAULT_TEACHER,
        "Teacher",
        f"The first model, usually the deeper. {MODEL_HELP}",
        group="",
        validate_default=True,
    )
    student: AnyEncoder = option(
        DEFAULT_STUDENT, "Student", f"The second model. {MODEL_HELP}", group="", validate_default=True
    )
    sentence: str | None = option(
        None, "A sentence of your own", "Also measure this one text, with what was fitted on the first task.", group=""
    )
    sentence_b: str | None = option(None, "A second, to make a pair", "This makes the typed text a pair.", group="")
    preset: Literal["default", "published"] = preset_option(
        "The published method takes squared errors in raw units, special tokens included, as in BERT-EMD."
    )

    published: ClassVar = PUBLISHED
    page: ClassVar = Page(
        "Layer flow",
        "Which layers of two models correspond?",
        "account_tree",
        "The cheapest matching of one model's layers to another's.",
    )
    version: ClassVar = 2
    start: ClassVar = {"tasks": ("film_reviews",), "max_rows": 500}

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

    def title(self) -> str:
        teacher, student = (model.name.rpartition("/")[2] for model in (self.teacher, self.student))
        return f"{teacher} to {student} on {brief([task.name for task in self.tasks] + [TYPED] * bool(self.sentence))}"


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
