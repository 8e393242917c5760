"""The flags that commands share, in groups."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, fields, is_dataclass
from functools import wraps
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from core.cli.output import run_flags, say

if TYPE_CHECKING:
    from core.analysis import TaskRef
    from core.encoders import Encoder
    from core.tasks import ReadOptions

_TASK_HELP = "A file, a folder of split files, or the name of a stored, starter or catalogue task."
TaskArgument = Annotated[str, Argument(metavar="TASK", help=_TASK_HELP)]
TasksArgument = Annotated[list[str], Argument(metavar="TASK...", help=_TASK_HELP)]
MaxRows = Annotated[int | None, Option(help="Cap each split at this many rows, stratified.")]
Seed = Annotated[int | None, Option(help="Seeds the cap, the baselines and the intervals.  [default: 0]")]
AsJson = Annotated[bool, Option("--json", help="Print the spec, the warnings and all tables as one JSON document.")]
Scheduler = Annotated[
    str | None,
    Option(metavar="ADDRESS", envvar="ENCODERSCOPE_SCHEDULER", help="Compute on the Dask cluster at this address."),
]


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set. The others keep the spec's defaults, which thus stand in one place."""
    return {name: value for name, value in options.items() if value is not None}


@dataclass(frozen=True)
class ReadFlags:
    text: Annotated[str | None, Option(help="The text column, by header or by number from 0.")] = None
    text_b: Annotated[str | None, Option(help="The second text column of a pair.")] = None
    label: Annotated[str | None, Option(help="The label column; for CoNLL-U, upos, xpos, deprel or a feature.")] = None
    split_column: Annotated[str | None, Option(help="The column that says train, dev or test, or 'none'.")] = None
    bins: Annotated[int | None, Option(help="Turn scores into this many classes.")] = None
    label_type: Annotated[str | None, Option(help="What numeric labels are: classes or scores.")] = None
    ignore_labels: Annotated[str | None, Option(help="Labels that mean 'no label', separated by commas.")] = None
    separator: Annotated[str | None, Option(help="tab, comma, semicolon, pipe, space or any one character.")] = None
    quoting: Annotated[str | None, Option(help="csv, backslash or none.")] = None
    header: Annotated[bool | None, Option(help="Whether the first row names the columns.")] = None
    skip_lines: Annotated[int | None, Option(help="Lines to skip at the top of each table.")] = None
    encoding: Annotated[str | None, Option(help="The text encoding, such as utf-8 or cp1251.")] = None
    sheet: Annotated[str | None, Option(help="The sheet of an Excel workbook.")] = None
    split_seed: Annotated[int | None, Option(help="The seed of the splits that are made.")] = None

    def options(self) -> "ReadOptions":
        from core.tasks import ReadOptions

        return ReadOptions(**asdict(self))

    def tasks(self, sources: Sequence[str]) -> tuple[list["TaskRef"], list[str]]:
        """The tasks, pinned, and the warnings of their reading. Files of one name are told apart by their paths."""
        from core.analysis import TaskRef
        from core.tasks import open_task

        readings = {source: open_task(source, self.options()) for source in sources}
        names = [reading.task.name for reading in readings.values()]
        refs, warnings = [], []
        for source, reading in readings.items():
            name = reading.task.name if names.count(reading.task.name) == 1 else source
            refs.append(TaskRef.of(reading.task, source, self.options()).model_copy(update={"name": name}))
            warnings += [f"{name}: {warning}" for warning in reading.warnings]
        return refs, warnings


@dataclass(frozen=True)
class EncoderFlags:
    encoder: Annotated[
        list[str] | None,
        Option(
            help="One or more of: a Hugging Face name or folder, untrained:MODEL, sif:SOURCE, mean:SOURCE, "
            "vectors:NAME.  [default: sentence-transformers/all-MiniLM-L6-v2]"
        ),
    ] = None
    layer: Annotated[list[str] | None, Option(help="Numbers (0 is the embeddings), last or all.  [default: last]")] = (
        None
    )
    pooling: Annotated[list[str] | None, Option(help="mean, cls, max or last.  [default: the model's own]")] = None
    max_length: Annotated[int | None, Option(help="Read this many tokens of each text.")] = None
    prefix: Annotated[str | None, Option(help="Put this before every text.")] = None
    word_counts: Annotated[str | None, Option(help="A file of word counts for SIF.")] = None

    def encoders(self, tasks: Sequence["TaskRef"]) -> tuple["Encoder", ...]:
        from core.encoders import DEFAULT_ENCODER, resolve_encoders

        if all(task.own_vectors for task in tasks):
            if given(**asdict(self)):
                say("Warning: These tasks bring their own vectors, so the encoder flags are not used.")
            return ()
        return resolve_encoders(
            self.encoder or [DEFAULT_ENCODER],
            layers=self.layer or "last",
            poolings=self.pooling or (),
            max_length=self.max_length,
            prefix=self.prefix,
            word_counts=self.word_counts,
        )


@dataclass(frozen=True)
class _RunFlags:
    scheduler: Scheduler = None
    again: Annotated[bool, Option("--again", help="Compute anew what earlier runs have finished.")] = False


def grouped(command: Callable[..., None], *, runs: bool = True) -> Callable[..., None]:
    """Let a command take a dataclass of flags as one parameter: typer sees the fields one by one.

    A command that `runs` a spec also gets the flags that say how.
    """
    signature = inspect.signature(command)
    groups: dict[str, Any] = {n: p.annotation for n, p in signature.parameters.items() if is_dataclass(p.annotation)}
    flags = [parameter for name, parameter in signature.parameters.items() if name not in groups]
    for group in [*groups.values(), *[_RunFlags] * runs]:
        flags += inspect.signature(group).parameters.values()

    @wraps(command)
    def spread(**values: Any) -> None:
        built = {name: group(**{f.name: values.pop(f.name) for f in fields(group)}) for name, group in groups.items()}
        token = run_flags.set({field.name: values.pop(field.name) for field in fields(_RunFlags) if runs})
        try:
            command(**built, **values)
        finally:
            run_flags.reset(token)

    keywords = [flag.replace(kind=inspect.Parameter.KEYWORD_ONLY) for flag in flags]
    spread.__dict__["__signature__"] = signature.replace(parameters=keywords)
    spread.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return spread
