"""The commands that inspect a task, apply a saved model, and exchange vectors with other programs."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from core import encoders, tasks
from core.analysis import Spec
from core.cli.analyses import READ_OPTIONS, Task
from core.cli.flags import MAIN, READING, AsJson, Force, with_flags
from core.cli.output import messages_beside, progress_line, say, show, show_json, show_table, show_warnings
from core.errors import InputError
from core.outputs import FileKind, OutputFile, is_stream, start_of, user_path
from core.progress import listening
from core.warnings import collecting_warnings

if TYPE_CHECKING:
    import pandas as pd

    from core.tasks import Reading

_KINDS = {"single": "single texts", "pair": "pairs of texts", "word": "words in sentences", "vectors": "vectors"}
_ABOUT_TEXTS = ("text", "text_b", "separator", "quoting", "header", "skip_lines", "encoding", "sheet", "span")


def _read(task: str, flags: dict[str, Any]) -> "Reading":
    """Read a task with the reading flags, and print the warnings."""
    reading = tasks.open_task(task, tasks.ReadOptions(**flags))
    show_warnings(reading.warnings)
    return reading


@with_flags({MAIN: [Spec.options()["max_rows"]], READING: READ_OPTIONS.values()})
def inspect_task(task: Task, as_json: AsJson = False, **flags: Any) -> None:
    """Show how a task is read: its columns, its labels and its health."""
    max_rows = Spec(analysis="", max_rows=flags.pop("max_rows", None)).max_rows
    reading = _read(task, flags)
    found, chosen = reading.task.capped(max_rows), reading.chosen.model_dump(exclude_none=True)
    if as_json:
        about = {"name": found.name, "digest": found.digest, "kind": found.kind, "regression": found.is_regression}
        tables = {"labels": found.label_counts(), "dropped": reading.dropped}
        show_json(None, {**about, "multilabel": found.is_multilabel, "options": chosen}, reading.warnings, tables)
        return
    from core.tasks.reading import labels_in_words

    labels = labels_in_words(found)
    if found.layers > 1:
        labels += f", in {found.layers} layers"
    show(f"{found.name}: {len(found.rows):,} rows of {_KINDS[found.kind]}, with {labels}. {found.note}".strip())
    if chosen:
        show("Read with " + ", ".join(f"{name} = {value}" for name, value in chosen.items()) + ".")
    counts = found.label_counts()
    wide = counts.pivot(index="label", columns="split", values="count")[counts["split"].unique()]
    show_table(wide.fillna(0).astype(int).reset_index())


@with_flags({READING: [READ_OPTIONS[name] for name in _ABOUT_TEXTS]})
def predict(
    model: Annotated[
        Path, typer.Argument(metavar="DIR", help="A saved probe, as a folder or a page's zip, or a saved student.")
    ],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Any table of texts, or a text on each line.")],
    out: Annotated[
        str | None, typer.Option(metavar="FILE.csv", help="Write the file here, with the answers added.")
    ] = None,
    force: Force = False,
    encoder: Annotated[str | None, typer.Option(help="The probe's encoder, if it has moved or is code.")] = None,
    as_json: AsJson = False,
    **flags: Any,
) -> None:
    """Label every row of a file with a saved probe or student, and give the probabilities."""
    from core.api.saved_models import load_labeller
    from core.density.labeller import PREDICTIONS
    from core.figures.export import to_csv

    output = OutputFile(out, PREDICTIONS, inputs=[model, file, encoder or ""], force=force) if out else None
    with collecting_warnings() as warnings, progress_line() as progress, listening(progress):
        labeller = load_labeller(model, encoder=encoder)
        table = labeller.predict_file(file, **flags)
    show_warnings(warnings)
    if output:
        say(f"The predictions are in {output.write(to_csv(table))}")
    if as_json:
        show_json(None, labeller.description(), warnings, {"predictions": table})
    elif not output:
        show_table(_for_the_terminal(table))


def _for_the_terminal(table: "pd.DataFrame") -> "pd.DataFrame":
    """Return each row's number and answer, and the start of its cells in the file's two wordiest columns."""
    from core.density.labeller import answer_columns

    added = answer_columns(table)
    cells = table.iloc[:, 1 : -len(added)].astype("str")
    longest = sorted(cells, key=lambda name: -cells[name].str.len().sum())[:2]
    starts = {name: cells[name].str.replace(r"\s+", " ", regex=True).str[:45] for name in cells if name in longest}
    answer = [name for name in added if not name.startswith(("probability of ", "predicted_set"))]
    return table[[table.columns[0], *answer]].assign(**starts)


def erase(
    eraser: Annotated[Path, typer.Argument(metavar="DIR", help="What ablate's --out wrote, or the page's zip.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help=".npy, .npz, JSON Lines, or rows of numbers.")],
    out: Annotated[str, typer.Option(metavar="FILE.npy", help="Write the erased vectors here.")],
    force: Force = False,
) -> None:
    """Remove a concept from your own vectors with a saved eraser."""
    import io

    import numpy as np

    from core.ablate.saved_eraser import load_eraser
    from core.encoders.vector_files import read_vectors

    if user_path(out).suffix.lower() != ".npy" and not is_stream(user_path(out)):
        raise InputError(f"The erased vectors are written in NumPy's format, so end --out {out} with .npy.")
    loaded = load_eraser(eraser)
    kind = FileKind("the output of this eraser", lambda path: loaded.has_erased(np.load(path, mmap_mode="r")))
    output = OutputFile(out, kind, inputs=[eraser, file], force=force)
    buffer = io.BytesIO()
    np.save(buffer, loaded(read_vectors(user_path(file))), allow_pickle=False)
    say(f"The erased vectors are in {output.write(buffer.getvalue())}")


def _holds_exported_texts(path: Path) -> bool:
    """Tell whether a file's first row has a split and texts, and nothing that an export lacks, such as a label."""
    first_row = json.loads(start_of(path, 10_000_000).partition(b"\n")[0])
    keys = set(first_row) if isinstance(first_row, dict) else set()
    return {"split", "text"} <= keys <= {"split", "text", "text_b", "start", "end"}


@with_flags({READING: READ_OPTIONS.values()})
def export_texts(
    task: Task,
    out: Annotated[str, typer.Option(metavar="FILE", help="The JSON Lines file to write.")],
    force: Force = False,
    **flags: Any,
) -> None:
    """Write a task's texts, without labels, in the order that `import` expects."""
    output = OutputFile(out, FileKind("an export of texts", _holds_exported_texts), inputs=[task], force=force)
    found = _read(task, flags).task
    written = output.write(encoders.texts_to_encode(found).encode())
    vectors = "two vectors (text and text_b)" if found.is_pair else "one vector"
    with messages_beside(written):
        show(f"Wrote {len(found.rows):,} rows to {written}.")
        show(f"Compute {vectors} for each, then use `encoderscope vectors import`.")


@with_flags({READING: READ_OPTIONS.values()})
def import_vectors(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call the encoder, such as infersent.")],
    task: Task,
    file: Annotated[Path, typer.Argument(metavar="FILE", help=".npy, .npz, JSON Lines, or rows of numbers.")],
    **flags: Any,
) -> None:
    """Store a vector for each exported row. Use one NAME for several tasks to compare them on one encoder."""
    found = _read(task, flags).task
    encoder = encoders.import_vectors(name, found, user_path(file))
    show(f"Stored the vectors of {len(found.rows):,} rows of {found.name}. Use them with --encoder {encoder}")
