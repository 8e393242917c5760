"""Compare vectors that were computed elsewhere: export a task's texts, encode them, import the vectors."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from core.cli.options import ReadFlags, TaskArgument, grouped
from core.cli.output import say, show

if TYPE_CHECKING:
    from core.tasks import Task

app = typer.Typer(help="Use vectors that were computed elsewhere.", no_args_is_help=True, rich_markup_mode=None)


@app.command("export")
@partial(grouped, runs=False)
def export_texts(
    task: TaskArgument,
    read_flags: ReadFlags,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
) -> None:
    """Write a task's texts, without labels, in the order that `import` expects."""
    from core.encoders import texts_to_encode
    from core.errors import InputError

    if out.exists() and Path(task).exists() and out.samefile(task):
        raise InputError(f"--out {out} is the task's own file, and would lose its labels. Name another file.")
    found = _read(task, read_flags)
    out.write_text(texts_to_encode(found), encoding="utf-8", newline="\n")
    each = "two vectors (text and text_b)" if found.is_pair else "one vector"
    show(f"Wrote {len(found.rows):,} rows to {out}. Compute {each} for each, then use `encoderscope vectors import`.")


@app.command("import")
@partial(grouped, runs=False)
def import_file(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call the encoder, such as infersent.")],
    task: TaskArgument,
    file: Annotated[Path, typer.Argument(metavar="FILE", help=".npy, .npz, JSON Lines, or rows of numbers.")],
    read_flags: ReadFlags,
) -> None:
    """Store a vector for each exported row. Use one NAME for several tasks to compare them on one encoder."""
    from core.encoders import import_vectors

    found = _read(task, read_flags)
    encoder = import_vectors(name, found, file)
    show(f"Stored the vectors of {len(found.rows):,} rows of {found.name}. Use them with --encoder {encoder}")


def _read(task: str, read_flags: ReadFlags) -> "Task":
    from core.tasks import open_task

    reading = open_task(task, read_flags.options())
    for warning in reading.warnings:
        say(f"Warning: {warning}")
    return reading.task
