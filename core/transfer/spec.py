from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import field_validator, model_validator

from core.access import require_own_machine
from core.analysis import EncodersSpec, Frozen, TaskJob, TaskRef
from core.analysis.options import option
from core.analysis.spec import Page
from core.density.spec import SelectionOptions
from core.encoders import Encoder, resolve_encoder
from core.errors import InputError

NO_TRANSFER = "(no transfer)"
LSTM = "lstm"
_CHECK = "Check by training"


class Training(Frozen):
    """How the advice is checked: pre-train on a source, fine-tune on a target, compare with no pre-training."""

    model: Encoder | None = option(
        None,
        "Model to train",
        "Check the advice by really training this model: lstm (as published), a Hugging Face name or a folder. "
        "Transformers take tens of times as long as the LSTM.",
        flag="check",
        empty="no check",
        group=_CHECK,
    )
    seeds: int = option(3, "Seeds", "Repeat every training with this many seeds.", group=_CHECK, ge=1, le=20)
    source_epochs: int | None = option(
        None, "Source epochs", "The most passes over a source.", empty="8 for the LSTM, else 2", group=_CHECK, ge=1
    )
    target_epochs: int | None = option(
        None, "Target epochs", "The most passes over a target.", empty="30 for the LSTM, else 8", group=_CHECK, ge=1
    )
    learning_rate: float | None = option(
        None, "Learning rate", "The step size of Adam.", empty="0.002 for the LSTM, else 0.00005", group=_CHECK, gt=0
    )
    max_length: int = option(
        100,
        "Length, at most",
        "A training reads this many words (LSTM) or tokens of each row.",
        flag="check_max_length",
        group=_CHECK,
        ge=4,
    )

    @field_validator("model", mode="before")
    @classmethod
    def _pinned(cls, model: Any) -> Any:
        if not isinstance(model, str):
            return model
        encoder = None if model.lower() == LSTM else resolve_encoder(model)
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
    max_dims: int = option(
        100, "Dimensions of a set, at most", "A source's set is cut here if it has not reached the ratio.", ge=1
    )
    budget: int = option(10, "Equal budget", "Every source gets this many dimensions under the equal budget.", ge=1)


class TransferSpec(EncodersSpec, TransferOptions):
    """Which of these tasks to pre-train on, for each target among them."""

    analysis: Literal["transfer"] = "transfer"
    sources: tuple[str, ...] = option(
        (), "Sources", "Consider only these of the tasks for pre-training.", flag="source", empty="all", spaced=True
    )
    targets: tuple[str, ...] = option(
        (), "Targets", "Give advice for only these of the tasks.", flag="target", empty="all", spaced=True
    )
    target_rows: int | None = option(
        None,
        "Training rows of a target, at most",
        "Pre-training matters most when a target has few rows. With thousands, the ranking drowns in noise.",
        empty="all rows",
        ge=8,
    )
    check: Training | None = None
    measured: tuple[Measurement, ...] = option(
        (),
        "Results of your own",
        "Check the advice against a table with the columns source, target, score and, for several runs, seed.",
        group=None,
    )

    page: ClassVar = Page(
        "Transfer",
        "Which other task should I pre-train on?",
        "grid_on",
        "Sources ranked for each target, checked by real training.",
    )
    least_tasks: ClassVar = 2
    parts: ClassVar = {**EncodersSpec.parts, "check": Training}
    start: ClassVar = {
        **EncodersSpec.start,
        "tasks": ("film_reviews", "news_topics", "paraphrases", "product_reviews", "question_types"),
    }

    @classmethod
    def _assembled(cls, fields: dict[str, Any]) -> dict[str, Any]:
        check = fields.pop("check", {})
        if model := check.pop("model", None):
            fields["check"] = model if isinstance(model, Training) else Training(model=model, **check)
        elif Training(**check) != Training():
            raise InputError("Options of the real training are set, and none is asked for. Add --check lstm.")
        names = {task.path: task.name for task in fields["tasks"] if task.path}
        for role in fields.keys() & {"sources", "targets"}:
            known = {task.name for task in fields["tasks"]}
            fields[role] = [n if n in known else names.get(str(Path(n).resolve()), str(n)) for n in fields[role]]
        if (given := fields.get("measured")) and isinstance(given[-1], str | Path):
            from core.transfer.measured import read_measurements

            require_own_machine(given[-1])
            fields["measured"] = read_measurements(given[-1])
        return super()._assembled(fields)

    def to_options(self) -> dict[str, Any]:
        return super().to_options() | {"check": self.check and (self.check.model or LSTM)}

    def changed(self, edits: Mapping[str, Any]) -> Self:
        """Results that were measured elsewhere go with the tasks that they are for, and give way to a training."""
        return super().changed({"measured": (), **edits} if edits.keys() & {"tasks", "check"} else edits)

    @model_validator(mode="after")
    def _enough_tasks(self) -> Self:
        names = [task.name for task in self.tasks]
        if len(names) < self.least_tasks:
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
