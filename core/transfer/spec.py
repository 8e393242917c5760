from collections import Counter
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from core.analysis import EncodersSpec, Frozen, TaskJob, TaskRef
from core.density.spec import SelectionOptions
from core.encoders import Encoder, resolve_encoder
from core.errors import InputError

NO_TRANSFER = "(no transfer)"


class Training(Frozen):
    """How the advice is checked: pre-train on a source, fine-tune on a target, compare with no pre-training."""

    model: Encoder | None = Field(None, description="A Hugging Face name or folder; None is the published LSTM.")
    seeds: int = Field(3, ge=1, le=20, description="Repeat every training with this many seeds.")
    source_epochs: int | None = Field(None, ge=1, description="The most passes over a source: 8 (LSTM) or 2.")
    target_epochs: int | None = Field(None, ge=1, description="The most passes over a target: 30 (LSTM) or 8.")
    learning_rate: float | None = Field(None, gt=0, description="Adam's step size: 0.002 (LSTM) or 0.00005.")
    max_length: int = Field(100, ge=4, description="Read this many words (LSTM) or tokens of each row.")

    @field_validator("model", mode="before")
    @classmethod
    def _pinned(cls, model: Any) -> Any:
        if not isinstance(model, str):
            return model
        encoder = None if model.lower() == "lstm" else resolve_encoder(model)
        if encoder and encoder.family != "model":
            raise InputError(f"{model} cannot be trained. Name a Hugging Face model or folder, or 'lstm'.")
        return encoder


class Measurement(Frozen):
    """One transfer result from elsewhere. Higher is better."""

    source: str
    target: str
    score: float
    seed: str = ""


class TransferOptions(SelectionOptions):
    max_dims: int = Field(100, ge=1, description="Cut a source's set here if it has not reached the retention ratio.")
    budget: int = Field(10, ge=1, description="How many dimensions every source gets under the equal budget.")


class TransferSpec(EncodersSpec, TransferOptions):
    """Which of these tasks to pre-train on, for each target among them."""

    analysis: Literal["transfer"] = "transfer"
    sources: tuple[str, ...] = Field((), description="The names of the tasks to pre-train on; all by default.")
    targets: tuple[str, ...] = Field((), description="The names of the tasks to advise on; all by default.")
    target_rows: int | None = Field(None, ge=8, description="Cap the training rows of each target.")
    check: Training | None = None
    measured: tuple[Measurement, ...] = ()

    @model_validator(mode="after")
    def _enough_tasks(self) -> Self:
        names = [task.name for task in self.tasks]
        if len(names) < 2:
            raise InputError("Transfer compares tasks, and there is only one. Add a second task.")
        if unknown := [name for name in (*self.sources, *self.targets) if name not in names]:
            raise InputError(f"'{unknown[0]}' is not among the tasks. Choose from {', '.join(names)}.")
        if not self.pairs():
            raise InputError("The only source is the only target. Add another source or target.")
        if self.check and self.measured:
            raise InputError("The advice is checked by training here or by your own results, not both. Drop one.")
        if self.check and (obstacle := self.why_not_trainable()):
            raise InputError(obstacle)
        if self.measured:
            self._check_measured()
        return self

    def _check_measured(self) -> None:
        if not {(s.name, t.name) for s, t in self.pairs()} & {(each.source, each.target) for each in self.measured}:
            names = ", ".join(task.name for task in self.tasks)
            raise InputError(f"None of your results is for a source and a target of this run. Use its names: {names}.")
        counts = Counter((each.source, each.target, each.seed) for each in self.measured if each.seed)
        for (source, target, seed), count in counts.items():
            if count > 1:
                raise InputError(f"Your results give '{source}' to '{target}' twice for seed {seed}. Keep one line.")

    def source_refs(self) -> list[TaskRef]:
        return [task for task in self.tasks if not self.sources or task.name in self.sources]

    def target_refs(self) -> list[TaskRef]:
        by_name = {task.name: task for task in self.tasks}
        return [by_name[name] for name in dict.fromkeys(self.targets or by_name)]

    def pairs(self) -> list[tuple[TaskRef, TaskRef]]:
        return [(source, target) for source in self.source_refs() for target in self.target_refs() if source != target]

    def why_not_trainable(self) -> str | None:
        if all(source.own_vectors or target.own_vectors for source, target in self.pairs()):
            return "Real training needs texts, and these tasks bring vectors. Use results of your own."
        return None

    def title(self) -> str:
        return super().title() + ", checked" * bool(self.check or self.measured)

    def jobs(self) -> list[TaskJob]:
        """One for each layer: dimensions of different layers have nothing in common."""
        jobs = []
        for job in super().jobs():
            for layer in job.encoder.layers:
                name = job.encoder.name + f" (layer {layer})" * (len(job.encoder.layers) > 1)
                encoder = job.encoder.at_layer(layer).model_copy(update={"name": name})
                jobs.append(job.model_copy(update={"encoder": encoder}))
        return jobs
