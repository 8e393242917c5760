from math import prod
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import Field, model_validator

from core.analysis import EncodersSpec, Frozen
from core.controls.probe import Kind, Shape
from core.errors import InputError

ControlTask = Literal["word_labels", "example_labels"]
ControlFunction = Literal["word_vectors", "example_noise", "embedding", "untrained"]
Control = Literal[ControlTask, ControlFunction]
CONTROL_TASKS: tuple[ControlTask, ...] = get_args(ControlTask)
CONTROL_FUNCTIONS: tuple[ControlFunction, ...] = get_args(ControlFunction)
CONTROLS: tuple[Control, ...] = (*CONTROL_TASKS, *CONTROL_FUNCTIONS)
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

    preset: Literal["default", "published"] = Field(
        "default",
        description="default: standardised vectors, and probes that start from the label frequencies. published: raw "
        "vectors, a plain random start, controls drawn for each example, and a grid of 1,260 probes.",
    )
    controls: tuple[Control, ...] = Field(
        ("word_labels", "example_labels", "word_vectors", "example_noise"),
        description="The controls to train. Those that mean nothing for a task are left out.",
    )
    control_task: ControlTask | None = Field(
        None, description="The one behind selectivity. By default word_labels for words, else example_labels."
    )
    control_function: ControlFunction | None = Field(
        None, description="The one behind information gain. By default word_vectors for words, else example_noise."
    )
    batch_size: int = Field(64, ge=1, le=4096, description="Rows in each step.")
    early_stopping: bool = Field(
        True,
        description="Each probe and each control keeps its lowest dev loss among steps 16, 32, 64, … and its last.",
    )
    description_length: bool = Field(True, description="Also compute each layer's online code.")


class Grid(Frozen):
    """Every combination of these is a probe."""

    kinds: tuple[Kind, ...] = Field(("linear", "mlp"), description="Kinds of probe: linear, low_rank, mlp.")
    ranks: tuple[Width, ...] = Field((2, 4), description="Ranks of the low-rank probes.")
    depths: tuple[Annotated[int, Field(ge=1, le=8)], ...] = Field((1,), description="Hidden layers of the MLPs.")
    widths: tuple[Width, ...] = Field((16, 64), description="Units in each hidden layer of the MLPs.")
    dropouts: tuple[Annotated[float, Field(ge=0, lt=1)], ...] = Field(
        (0.0,), description="The share of inputs and hidden units dropped in training."
    )
    weight_decays: tuple[Annotated[float, Field(ge=0, le=1e6)], ...] = Field(
        (0.01, 0.1), description="L2 penalties on the weights."
    )
    learning_rates: tuple[Annotated[float, Field(gt=0, le=1e30)], ...] = Field(
        (0.001, 0.01), description="Learning rates of Adam."
    )
    steps: tuple[Annotated[int, Field(ge=1, le=1_000_000)], ...] = Field(
        (1024,), description="Training steps. Several are checkpoints of one run, so they cost little."
    )
    train_sizes: tuple[Annotated[int, Field(ge=2)] | None, ...] = Field(
        (None,), description="Training rows to use, or all."
    )
    seeds: tuple[Annotated[int, Field(ge=0, lt=2**32)], ...] = Field(
        (0,), description="Seeds of a probe's first weights, batches and dropout."
    )
    sample: int | None = Field(None, ge=1, description="Train only this many probes, drawn at random from the grid.")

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
