"""Files, folders and names to tasks: labelled rows in three splits."""

from core.tasks.lookup import load_task, open_task
from core.tasks.options import ReadOptions
from core.tasks.reader import read_task
from core.tasks.reading import Reading
from core.tasks.store import TaskInfo, delete_task, list_tasks, save_task, snapshot, task_by_digest
from core.tasks.task import SPLITS, Task

__all__ = [
    "SPLITS",
    "ReadOptions",
    "Reading",
    "Task",
    "TaskInfo",
    "delete_task",
    "list_tasks",
    "load_task",
    "open_task",
    "read_task",
    "save_task",
    "snapshot",
    "task_by_digest",
]
