"""The warning that a model read only the start of some texts."""

from core.warnings import warn


def warn_of_truncation(task: str, model: str, share: float, limit: int) -> None:
    """Say that `share` of a task's texts are longer than the `limit` of tokens that `model` reads, if any are."""
    if share > 0:
        amount = f"{share:.0%}" if share >= 0.01 else "under 1%"
        warn(
            f"{task} on {model}: {amount} of the texts are longer than {limit} tokens, and only their start was read.",
            "truncated_texts",
            about=task,
        )
