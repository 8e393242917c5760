from .from_files import read_task
from .lookup import load_task, open_task
from .options import ReadOptions
from .reading import Reading
from .store import TaskInfo, delete_task, list_tasks, save_task, snapshot, task_by_digest
from .task import SPLITS, Task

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
