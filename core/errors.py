"""The one error that users are meant to see."""


class InputError(ValueError):
    """Something that the user can mend. The message names the cause, then the cure."""


def is_out_of_memory(error: BaseException) -> bool:
    """Tell whether an error means that memory ran out. torch raises a plain RuntimeError for that."""
    words = ("out of memory", "can't allocate memory", "not enough memory")
    return isinstance(error, MemoryError) or (isinstance(error, RuntimeError) and any(w in str(error) for w in words))


def explain(error: BaseException) -> str:
    """Put any failure into a sentence for a page or a terminal."""
    if isinstance(error, InputError):
        return str(error)
    if is_out_of_memory(error) and ("CUDA" in str(error) or "MPS" in str(error)):
        return (
            "The GPU ran out of memory. Lower the length or the batch size, pick a smaller model, or use --device cpu."
        )
    if is_out_of_memory(error):
        return "This machine ran out of memory. Cap the rows, or pick a smaller encoder."
    if isinstance(error, OSError) and error.strerror:
        place = f" ({error.filename})" if error.filename else ""
        return f"{error.strerror}{place}. Check the path, its permissions and the free disk space, then try again."
    return f"Unexpected {type(error).__name__}: {error}. If it happens again, please report it."
