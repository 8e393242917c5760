from math import prod
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, model_validator

from core.analysis import EncodersSpec, Frozen
from core.analysis.options import option
from core.analysis.spec import Page, preset_option
from core.controls.probe import Kind, Shape
from core.errors import InputError

ControlTask = Literal["word_labels", "example_labels"]
ControlFunction = Literal["word_vectors", "example_noise", "embedding", "untrained"]
Control = Literal[ControlTask, ControlFunction]
CONTROL_TASKS: tuple[ControlTask, ...] = get_args(ControlTask)
CONTROL_FUNCTIONS: tuple[ControlFunction, ...] = get_args(ControlFunction)
CONTROLS: tuple[Control, ...] = (*CONTROL_TASKS, *CONTROL_FUNCTIONS)
CONTROL_NAMES = {
    "real": "Real task",
    "word_labels": "Random label for each word",
    "example_labels": "Random label for each example",
    "word_vectors": "Random vector for each word",
    "example_noise": "Noise for each example",
    "embedding": "Embedding layer",
    "untrained": "Untrained encoder",
}
KIND_NAMES = {"linear": "Linear", "low_rank": "Low rank", "mlp": "MLP"}
MAX_PROBES = 200_000
_MAX_GRID = 10**15

Width = Annotated[int, Field(ge=1, le=4096)]

# Zhu and Rudzicz's procedure. Their steps and rates suit whole treebanks; these suit a few thousand rows.
PUBLISHED: dict[str, Any] = {
    "kinds": ("linear", "mlp"),
    "depths": (1, 2),
    "widths": (10, 20, 40, 80),
    "weight_decays": (0, 0.01, 0.1, 1),
    "learning_rates": (1e-4, 3e-4, 1e-3, 3e-3, 1e-2),
    "steps": (16, 32, 64, 128, 256, 512, 1024),
    "batch_size": 32,
    "control_task": "example_labels",
    "control_function": "example_noise",
    "controls": (),
}


class Procedure(Frozen):
    """How every probe of a sweep is trained, and what it is compared with."""

    preset: Literal["default", "published"] = preset_option(
        "The default standardises the vectors, and starts each probe from the label frequencies. The published method "
        "takes raw vectors, a plain random start, controls drawn for each example, and a grid of 1,260 probes.",
        group="Probes",
    )
    controls: tuple[Control, ...] = option(
        ("word_labels", "example_labels", "word_vectors", "example_noise"),
        "Controls",
        "These controls are trained, except for those that mean nothing for a task. The untrained encoder doubles the "
        "time for encoding, and so does the embedding layer if the texts are cached without it.",
        labels=CONTROL_NAMES,
    )
    control_task: ControlTask | None = option(
        None,
        "Control for selectivity",
        "Selectivity is the gap in accuracy to this control.",
        empty="word_labels for words, else example_labels",
        labels=CONTROL_NAMES,
    )
    control_function: ControlFunction | None = option(
        None,
        "Control for information gain",
        "Information gain is the gap in loss to this control.",
        empty="word_vectors for words, else example_noise",
        labels=CONTROL_NAMES,
    )
    batch_size: int = option(64, "Batch size", "Each step trains on this many rows.", ge=1, le=4096)
    early_stopping: bool = option(
        True, "Early stopping", "Each probe and control keeps its lowest dev loss among steps 16, 32, … and its last."
    )
    description_length: bool = option(True, "Description length", "Also compute each layer's online code.")


def _axis(default: tuple, title: str, help: str) -> Any:
    return option(default, title, f"{help} Separate values with commas; 0..9 is a range.", group="Probes")


class Grid(Frozen):
    """Every combination of these is a probe."""

    kinds: tuple[Kind, ...] = option(
        ("linear", "mlp"), "Kinds", "The grid has these kinds of probe.", labels=KIND_NAMES, group="Probes"
    )
    ranks: tuple[Width, ...] = _axis((2, 4), "Ranks", "The low-rank probes have these ranks.")
    depths: tuple[Annotated[int, Field(ge=1, le=8)], ...] = _axis(
        (1,), "Depths", "The MLPs have these numbers of hidden layers."
    )
    widths: tuple[Width, ...] = _axis((16, 64), "Widths", "The MLPs' hidden layers have these numbers of units.")
    dropouts: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = _axis(
        (0.0,), "Dropouts", "Training drops these shares of the inputs and hidden units."
    )
    weight_decays: tuple[Annotated[float, Field(ge=0, le=1e6)], ...] = _axis(
        (0.01, 0.1), "Weight decays", "The weights get these L2 penalties."
    )
    learning_rates: tuple[Annotated[float, Field(gt=0, le=1e30)], ...] = _axis(
        (0.001, 0.01), "Learning rates", "Adam takes steps of these sizes."
    )
    steps: tuple[Annotated[int, Field(ge=1, le=1_000_000)], ...] = _axis(
        (1024,), "Training steps", "Several numbers of steps are checkpoints of one training, so they cost little."
    )
    train_sizes: tuple[Annotated[int, Field(ge=2)] | None, ...] = _axis(
        (None,), "Training sizes", "The probes train on these numbers of rows, or on all."
    )
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = _axis(
        (0,), "Seeds", "These seed a probe's first weights, batches and dropout."
    )
    sample: int | None = option(
        None,
        "Random sample",
        "Train only this many probes, drawn from the grid.",
        empty="the whole grid",
        group="Probes",
        ge=1,
    )

    def shapes(self) -> list[Shape]:
        shapes = [Shape("linear"), *(Shape("low_rank", 1, rank) for rank in self.ranks)]
        shapes += [Shape("mlp", depth, width) for depth in self.depths for width in self.widths]
        return [shape for shape in dict.fromkeys(shapes) if shape.kind in self.kinds]

    def axes(self) -> dict[str, list[Any]]:
        """In the order of the fields of `Training`, then the steps."""
        names = ("seeds", "train_sizes", "dropouts", "learning_rates", "weight_decays", "steps")
        return {"shapes": self.shapes(), **{name: list(dict.fromkeys(getattr(self, name))) for name in names}}

    @property
    def grid_size(self) -> int:
        return prod(map(len, self.axes().values()))

    @property
    def size(self) -> int:
        """Probes for each task, encoder and layer."""
        return min(self.grid_size, self.sample or self.grid_size)


class ControlsSpec(EncodersSpec, Grid, Procedure):
    """A sweep of probes, each beside its controls, on each task, encoder and layer."""

    analysis: Literal["controls"] = "controls"

    published: ClassVar = PUBLISHED
    version: ClassVar = 2
    page: ClassVar = Page(
        "Controls",
        "Does the encoder know this, or did the probe learn it?",
        "balance",
        "A probe, or small classifier, beside random labels and vectors.",
    )
    start: ClassVar = {**EncodersSpec.start, "tasks": ("question_types",)}

    @model_validator(mode="after")
    def _sensible_size(self) -> Self:
        if empty := [name for name, values in self.axes().items() if not values]:
            wanted = "kinds, with their ranks, depths and widths" if empty[0] == "shapes" else empty[0]
            raise InputError(f"The grid has 0 probes, since it has no {wanted.replace('_', ' ')}. Give one or more.")
        layers = sum(len(job.encoder.layers) for job in self.jobs())
        if self.grid_size > _MAX_GRID:
            raise InputError(f"The grid has {self.grid_size:,} probes, too many even to sample. Give fewer values.")
        if (total := self.size * layers) > MAX_PROBES:
            each = f" ({self.size:,} on each of {layers} layers)" * (layers > 1)
            raise InputError(
                f"The sweep has {total:,} probes{each}, and the limit is {MAX_PROBES:,}. "
                "Give fewer values, or train a random sample of the grid."
            )
        return self
