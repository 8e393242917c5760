from core.cli.options import AsJson, MaxRows, ReadFlags, TaskArgument
from core.cli.output import say, show, show_json, show_table
from core.errors import InputError

_KINDS = {"single": "single texts", "pair": "pairs of texts", "word": "words in sentences", "vectors": "vectors"}


def inspect_task(task: TaskArgument, read_flags: ReadFlags, max_rows: MaxRows = None, as_json: AsJson = False) -> None:
    """Show how a task is read: its columns, its labels and its health."""
    from core.tasks import open_task

    if max_rows is not None and max_rows < 1:
        raise InputError(f"--max-rows cannot be {max_rows}. Give 1 or more.")
    reading = open_task(task, read_flags.options())
    found, chosen = reading.task.capped(max_rows), reading.chosen.model_dump(exclude_none=True)
    for warning in reading.warnings:
        say(f"Warning: {warning}")
    if as_json:
        about = {"name": found.name, "digest": found.digest, "kind": found.kind, "regression": found.is_regression}
        tables = {"labels": found.label_counts(), "dropped": reading.dropped}
        show_json(None, {**about, "options": chosen}, reading.warnings, tables)
        return
    labels = "scores" if found.is_regression else f"{len(found.classes)} classes"
    show(f"{found.name}: {len(found.rows):,} rows of {_KINDS[found.kind]}, with {labels}. {found.note}".strip())
    if chosen:
        show("Read with " + ", ".join(f"{name} = {value}" for name, value in chosen.items()) + ".")
    counts = found.label_counts()
    wide = counts.pivot(index="label", columns="split", values="count")[counts["split"].unique()]
    show_table(wide.fillna(0).astype(int).reset_index())
