"""Pin tasks for the analyses that also take texts without labels."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from core.analysis.pinning import TaskRef, pin_tasks
from core.errors import InputError
from core.tasks.options import ReadOptions
from core.tasks.unlabelled import lacks_labels, read_unlabelled
from core.warnings import collecting_warnings, pass_on, warn


def pin_with_or_without_labels(sources: Mapping[str, Any], options: ReadOptions) -> list[TaskRef]:
    """Pin tasks. Data is read without labels if the option label is "none", or if no column could hold them."""
    if (options.label or "").casefold() == "none":
        return [_pin_unlabelled(key, source, options) for key, source in sources.items()]
    try:
        return pin_tasks(sources, options)
    except InputError:
        with collecting_warnings():
            unlabelled = [key for key, source in sources.items() if not options.label and lacks_labels(source, options)]
        if not unlabelled:
            raise
    refs = [
        _pin_unlabelled(key, source, options) if key in unlabelled else pin_tasks({key: source}, options)[0]
        for key, source in sources.items()
    ]
    for key, ref in zip(sources, refs, strict=True):
        if key in unlabelled:
            message = f"{ref.name} has no column of labels, so its texts are read without any."
            warn(message, "no_labels", caution=False, about=ref.name)
    return refs


def _pin_unlabelled(key: str, source: Any, options: ReadOptions) -> TaskRef:
    is_named_by_its_file = isinstance(source, str | Path) and key == str(source)
    reading = read_unlabelled(source, options, None if is_named_by_its_file else key)
    for warning in reading.warnings:
        pass_on(warning.about_task(reading.task.name))
    return TaskRef.of(reading.task)
