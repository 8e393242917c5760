"""Explore's form, which also takes a file of texts without labels."""

from functools import partial

from pages.components.form import Form
from pages.components.task_or_file import task_or_file


def lay_out(form: Form) -> None:
    """Draw the form. An uploaded file takes the place of the picked tasks."""
    form.lay_out({"tasks": partial(task_or_file, "tasks")})
