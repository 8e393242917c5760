"""Tell from a task's summary alone that no probe can be fitted to it. Specs use this, so its imports are late."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from core.tasks import TaskInfo


def why_no_probe(task: "TaskInfo", *, train_rows: int = 0) -> str | None:
    """Say why a task cannot be probed, or return None if it may be. An analysis can ask for more `train_rows`."""
    from core.tasks.task import MIN_ROWS

    needed = max(train_rows, MIN_ROWS["train"]) + MIN_ROWS["dev"] + MIN_ROWS["test"]
    if task.rows < needed:
        return f"{task.name} has too few rows: {task.rows}, where {needed} are needed. Add rows, or pick another task."
    if len(task.classes) < 2 and not (task.is_regression or task.is_multilabel):
        return f"{task.name} has fewer than two labels, so there is nothing to tell apart. Pick another task."
    return None
