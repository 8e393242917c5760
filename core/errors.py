"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something that the user can mend. The message names the cause, then the cure."""


def explain(error: BaseException) -> str:
    """Put any failure into a sentence for a page or a terminal."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This machine ran out of memory. Cap the rows, or pick a smaller encoder."
    if isinstance(error, OSError) and error.strerror:
        place = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror}{place}. Check the path, its permissions and the free disk space, then try again."
    return f"Unexpected {type(error).__name__}: {error}. If it happens again, please report it."
