"""Specs: everything that decides a result, and nothing else."""

import os
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from core.access import may_name, require_look_ups
from core.encoders.encode import encoding_seconds
from core.encoders.encoder import DEFAULT_ENCODER, OWN_VECTORS, Encoder, resolve_encoders
from core.errors import InputError
from core.storage import workspace
from core.tasks import ReadOptions, Task, load_task, snapshot, task_by_digest
from core.tasks.in_memory import well_formed


class Frozen(BaseModel):
    """An immutable model whose complaints are written for users."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    published: ClassVar[Mapping[str, Any]] = {}
    """The options that `preset="published"` fills in, where they are not given."""

    def __init__(self, **fields: Any) -> None:
        if fields.get("preset") == "published":
            fields = {**self.published, **fields}
        try:
            super().__init__(**fields)
        except ValidationError as error:
            first = error.errors()[0]
            if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
                raise cause from None
            place = ".".join(map(str, first["loc"]))
            raise InputError(f"The option '{place}' is not valid. {first['msg']}.") from error


class TaskRef(Frozen):
    """A task by its content. The source is only a way to find that content in another workspace."""

    name: str
    digest: str
    own_vectors: bool = False
    path: str | None = None
    options: ReadOptions | None = None

    @classmethod
    def of(cls, task: Task, source: str | Path | None = None, options: ReadOptions | None = None) -> "TaskRef":
        task = well_formed(task)
        is_file = source is not None and may_name(source) and os.path.exists(source)  # noqa: PTH110 (odd names)
        return cls(
            name=task.name,
            digest=snapshot(task),
            own_vectors=task.kind == "vectors",
            path=str(Path(source or "").resolve()) if is_file else None,
            options=None if options == ReadOptions() else options,
        )

    def load(self) -> Task:
        return _load(self, workspace())


@lru_cache(maxsize=32)
def _load(ref: TaskRef, home: Path) -> Task:
    task = task_by_digest(ref.digest) or load_task(ref.path or ref.name, ref.options)
    if task.digest != ref.digest:
        raise InputError(
            f"The task '{ref.name}' here has other rows than the one that this spec was made from. "
            "Supply the same data, or start a new run."
        )
    return replace(task, name=ref.name)


def _as_task(value: Any) -> Any:
    if isinstance(value, str | Path):
        require_look_ups()
        return TaskRef.of(load_task(value), value)
    return TaskRef.of(value) if isinstance(value, Task) else value


def _as_encoder(value: Any) -> Any:
    if isinstance(value, str | Path):
        require_look_ups()
        return resolve_encoders([str(value)])[0]
    return value


AnyTask = Annotated[TaskRef, BeforeValidator(_as_task)]
"""Takes a name, a path or a Task, and pins it."""
AnyEncoder = Annotated[Encoder, BeforeValidator(_as_encoder)]


class Spec(Frozen):
    analysis: str
    max_rows: int | None = Field(None, ge=1, description="Cap each split at this many rows, stratified.")
    seed: int = Field(0, ge=0, description="Seeds the cap, the baselines and the intervals.")

    def task_refs(self) -> tuple[TaskRef, ...]:
        raise NotImplementedError

    def title(self) -> str:
        """What a list of runs calls it."""
        return brief([task.name for task in self.task_refs()])


def brief(names: list[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


class TaskJob(Frozen):
    """One task on one encoder: what most cells start from."""

    task: TaskRef
    encoder: Encoder
    max_rows: int | None
    seed: int

    @property
    def label(self) -> str:
        return f"{self.task.name} on {self.encoder.name}"

    def load(self) -> Task:
        return self.task.load().capped(self.max_rows, seed=self.seed)

    def encoding_seconds(self) -> float:
        return encoding_seconds(self.load(), self.encoder)

    def names(self, layer: int) -> dict[str, Any]:
        """The columns that tell this job's lines from others in a table."""
        return {"task": self.task.name, "encoder": self.encoder.name, "layer": layer}


class EncodersSpec(Spec):
    """A spec over tasks and encoders. A task that brings its own vectors needs no encoder."""

    tasks: tuple[AnyTask, ...] = Field(min_length=1)
    encoders: tuple[AnyEncoder, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _default_encoder(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and not fields.get("encoders") and isinstance(fields.get("tasks"), list | tuple):
            tasks = [TaskRef(**task) if isinstance(task, dict) else _as_task(task) for task in fields["tasks"]]
            has_texts = any(not getattr(task, "own_vectors", True) for task in tasks)
            return {**fields, "tasks": tasks, "encoders": [DEFAULT_ENCODER] if has_texts else []}
        return fields

    @model_validator(mode="after")
    def _distinct_names(self) -> Self:
        for kind, names in ("task", [t.name for t in self.tasks]), ("encoder", [e.name for e in self.encoders]):
            if twice := [name for name in names if names.count(name) > 1]:
                raise InputError(f"The {kind} name '{twice[0]}' is given twice. Leave one out, or rename it.")
        return self

    def task_refs(self) -> tuple[TaskRef, ...]:
        return self.tasks

    def title(self) -> str:
        encoders = brief([encoder.name.rpartition("/")[2] for encoder in self.encoders])
        return f"{super().title()} on {encoders or OWN_VECTORS.name}"

    def jobs(self) -> list[TaskJob]:
        """Encoder by encoder, so that each model is loaded once."""
        pairs = [(task, OWN_VECTORS) for task in self.tasks if task.own_vectors]
        pairs += [(task, encoder) for encoder in self.encoders for task in self.tasks if not task.own_vectors]
        return [TaskJob(task=task, encoder=encoder, max_rows=self.max_rows, seed=self.seed) for task, encoder in pairs]
