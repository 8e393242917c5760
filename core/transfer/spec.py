from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from pydantic import ValidationInfo, field_validator, model_validator

from core.access import require_own_machine
from core.analysis import EncodersSpec, Frozen, TaskJob, TaskRef
from core.analysis.options import option
from core.analysis.spec import Page
from core.density.spec import SelectionOptions
from core.encoders import Encoder, resolve_encoder, resolve_encoders
from core.errors import InputError

NO_TRANSFER = "(no transfer)"
LSTM = "lstm"
SMALL_MODEL = "google/bert_uncased_L-2_H-128_A-2"
AUTO, NONE = "auto", "none"
_CHECK = "Check by training"
_DRAWS = 4


def _trainable(name: str, encoder: Encoder, other: str) -> Encoder:
    if encoder.family != "model":
        raise InputError(f"{name} cannot be trained. Name a Hugging Face model or folder, or '{other}'.")
    return encoder


class Training(Frozen):
    """How the advice is checked: pre-train on a source, fine-tune on a target, compare with no pre-training."""

    model: Encoder | None = option(
        None,
        "Model to train",
        "Check the advice by really training this model: default (a two-layer BERT), any other Hugging Face name or "
        "folder, or lstm (as published).",
        flag="check",
        empty="no check",
        group=_CHECK,
    )
    seeds: int = option(3, "Seeds", "Repeat every training with this many seeds.", group=_CHECK, ge=1, le=20)
    draws: int = option(
        _DRAWS,
        "Draws for each seed",
        "Fine-tune on this many draws of the target's rows, for a fixed number of steps. With 0, and always for the "
        "LSTM, there is one set of rows and early stopping.",
        group=_CHECK,
        ge=0,
        le=50,
    )
    source_epochs: int | None = option(
        None, "Source epochs", "The passes over a source.", empty="set by the model and rows", group=_CHECK, ge=1
    )
    target_epochs: int | None = option(
        None, "Target epochs", "The passes over a target.", empty="set by the model and rows", group=_CHECK, ge=1
    )
    learning_rate: float | None = option(
        None, "Learning rate", "The step size of Adam.", empty="set by the model", group=_CHECK, gt=0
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
        name = SMALL_MODEL if model.lower() == "default" else model
        return None if name.lower() == LSTM else _trainable(name, resolve_encoder(name), LSTM)

    @model_validator(mode="before")
    @classmethod
    def _lstm_as_published(cls, fields: Any) -> Any:
        is_lstm = isinstance(fields, dict) and str(fields.get("model") or LSTM).lower() == LSTM
        return {**fields, "draws": 0} if is_lstm else fields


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
    tune: Encoder | None = option(
        AUTO,
        "Model to tune",
        "The tuned gain is predicted by tuning this model on each source. With auto it is the model of the check, or "
        "else a two-layer BERT. With none, only the quick methods run.",
        validate_default=True,
    )
    keep_shared: bool = option(
        False,
        "Keep shared texts",
        "Tune on a source's rows even where the target has the same texts. This flatters the source.",
    )
    check_targets: tuple[str, ...] = option(
        (),
        "Targets to check",
        "Train for only these targets. The others keep their predictions.",
        flag="check_target",
        empty="all",
        spaced=True,
        group=_CHECK,
    )
    minutes: float | None = option(
        None,
        "Minutes to find the best source",
        "Find one target's best source in about this time: train the best predicted sources, and drop clear losers "
        "early. The quick methods are left out.",
        empty="no search",
        group=_CHECK,
        gt=0,
        le=10_000,
    )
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
    needs_classes: ClassVar = True
    saves: ClassVar = "the best model"
    needs_out: ClassVar = False
    parts: ClassVar = {**EncodersSpec.parts, "check": Training}
    start: ClassVar = {
        **EncodersSpec.start,
        "tasks": ("film_reviews", "news_topics", "paraphrases", "product_reviews", "question_types"),
    }

    @classmethod
    def _assembled(cls, fields: dict[str, Any]) -> dict[str, Any]:
        check = fields.pop("check", {})
        if model := check.pop("model", None) or (fields.get("minutes") and _model_to_search(fields)):
            fields["check"] = model if isinstance(model, Training) else Training(model=model, **check)
        elif fields.get("check_targets") or any(check[name] != Training.model_fields[name].default for name in check):
            raise InputError("Options of the real training are set, and none is asked for. Add --check default.")
        names = {task.path: task.name for task in fields["tasks"] if task.path}
        for role in fields.keys() & {"sources", "targets", "check_targets"}:
            known = {task.name for task in fields["tasks"]}
            fields[role] = [n if n in known else names.get(str(Path(n).resolve()), str(n)) for n in fields[role]]
        if (given := fields.get("measured")) and isinstance(given[-1], str | Path):
            from core.transfer.measured import read_measurements

            require_own_machine(given[-1])
            fields["measured"] = read_measurements(given[-1])
        return super()._assembled(fields)

    @model_validator(mode="before")
    @classmethod
    def _search_trains(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and fields.get("minutes") and not fields.get("check"):
            return {**fields, "check": Training(model=_model_to_search(fields))}
        return fields

    @field_validator("tune", mode="before")
    @classmethod
    def _pinned(cls, name: Any, info: ValidationInfo) -> Any:
        if not isinstance(name, str | Path):
            return name
        word, check = str(name).lower(), info.data.get("check")
        if word == AUTO and check and check.model:
            return check.model
        if word == NONE or (word == AUTO and not _reads_texts(info.data.get("encoders", ()))):
            return None
        if word == AUTO:
            return resolve_encoders([SMALL_MODEL])[0]  # where it cannot be had, the quick methods still run
        return _trainable(str(name), resolve_encoder(str(name)), NONE)

    def option_values(self) -> dict[str, Any]:
        options = super().option_values() | {"check": self.check and (self.check.model or LSTM)}
        usual = NONE if _reads_texts(self.encoders) and not self.tune else AUTO
        options["tune"] = self.tune if self.tune and not self.tune.problem else usual
        return options | ({"draws": _DRAWS} if options["check"] == LSTM else {})

    def changed(self, edits: Mapping[str, Any]) -> Self:
        """Results that were measured elsewhere go with the tasks that they are for."""
        return super().changed({"measured": (), **edits} if "tasks" in edits else edits)

    def with_results(self, measured: Sequence[Measurement]) -> "TransferSpec":
        """The user's results take the place of any earlier check of their targets. The other targets keep theirs."""
        given = {each.target for each in measured}
        trained = [ref.name for ref in self.checked_refs() if ref.name not in given]
        kept = [each for each in self.measured if each.target not in given]
        check = {"check_targets": trained} | ({} if trained else {"check": None, "minutes": None})
        return TransferSpec(**dict(self) | check | {"measured": (*kept, *measured)})

    @model_validator(mode="after")
    def _enough_tasks(self) -> Self:
        names = [task.name for task in self.tasks]
        if len(names) < self.least_tasks:
            raise InputError("Transfer compares tasks, and there is only one. Add a second task.")
        if unknown := [name for name in (*self.sources, *self.targets, *self.check_targets) if name not in names]:
            raise InputError(f"'{unknown[0]}' is not among the tasks. Choose from {', '.join(names)}.")
        if not self.pairs():
            raise InputError("The only source is the only target. Add another source or target.")
        if self.check:
            self._check_training()
        if self.measured:
            self._check_measured()
        return self

    def _check_training(self) -> None:
        assert self.check is not None
        if obstacle := self.why_not_trainable():
            raise InputError(obstacle)
        if not self.checked_refs():
            raise InputError("None of the targets to check is a target with a source. Name one that is.")
        if self.measured and not self.check_targets:
            raise InputError(
                "A target is checked by training here or by your own results, not both. Name the targets to train "
                "for with --check-target, or drop one of the two."
            )
        if self.minutes and not (self.check.draws and self.tune):
            raise InputError(
                "The search for the best source tunes a pretrained model. Leave out --check lstm, --draws 0 and "
                "--tune none, or leave out --minutes."
            )
        if self.minutes and len(self.checked_refs()) > 1:
            raise InputError("The search for the best source takes one target. Name it with --target.")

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

    def sources_for(self, target: TaskRef) -> list[TaskRef]:
        return [source for source in self.source_refs() if source.name != target.name]

    def checked_refs(self) -> list[TaskRef]:
        """The targets that are checked by training."""
        named = [ref for ref in self.target_refs() if not self.check_targets or ref.name in self.check_targets]
        return [ref for ref in named if self.sources_for(ref)] if self.check else []

    def pairs(self) -> list[tuple[TaskRef, TaskRef]]:
        targets = self.target_refs()
        return [(source, target) for source in self.source_refs() for target in targets if source.name != target.name]

    def why_not_saved(self) -> str | None:
        if not (self.check and self.check.model):
            return "Only a check with a pretrained model leaves a model to save. Add --minutes 5 or --check default."
        return "One folder takes one target's model. Name it with --target." if len(self.checked_refs()) > 1 else None

    def why_not_trainable(self) -> str | None:
        if all(source.own_vectors or target.own_vectors for source, target in self.pairs()):
            return "Real training needs texts, and these tasks bring vectors. Use results of your own."
        return None

    def title(self) -> str:
        if self.minutes:
            return f"The best source for {self.checked_refs()[0].name}, of {len(self.source_refs())} tasks"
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


def _reads_texts(encoders: Sequence[Encoder]) -> bool:
    """Someone who brings all the vectors may have no use for a model, nor a way to download one."""
    return any(encoder.family != "vectors" for encoder in encoders)


def _model_to_search(fields: Mapping[str, Any]) -> Any:
    tune = fields.get("tune") or AUTO
    return SMALL_MODEL if str(tune).lower() in (AUTO, NONE) else tune
