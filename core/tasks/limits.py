"""The limits on the size of a task. Each is checked before the work that it guards."""

from core.errors import InputError

MAX_BYTES = 2_000_000_000
MAX_ROWS = 5_000_000
MAX_FILES = 500_000
MAX_COLUMNS = 2_000
MAX_CLASSES = 2_000
MAX_CELL_CHARACTERS = 1_000_000


def check_bytes(size: int, name: str) -> None:
    """Refuse a file or folder whose unpacked size in bytes is over the limit."""
    if size > MAX_BYTES:
        raise InputError(f"{name} holds more than {MAX_BYTES / 1e9:g} GB when unpacked. Use a sample of it.")


def check_rows(count: int, name: str) -> None:
    """Refuse a table with too many rows."""
    if count > MAX_ROWS:
        raise InputError(f"{name} has more than {MAX_ROWS:,} rows. Use a sample of it.")


def check_files(count: int, name: str) -> None:
    """Refuse a folder or zip with too many files."""
    if count > MAX_FILES:
        raise InputError(f"{name} holds more than {MAX_FILES:,} files. Name the folder of one task, or use a sample.")


def check_columns(count: int, name: str) -> None:
    """Refuse a table with too many columns."""
    if count > MAX_COLUMNS:
        raise InputError(f"{name} has more than {MAX_COLUMNS:,} columns. Keep the text and label columns only.")


def check_classes(count: int, column: str) -> None:
    """Refuse a column with too many different labels."""
    if count > MAX_CLASSES:
        raise InputError(
            f"The column '{column}' has {count:,} different labels, and the limit is {MAX_CLASSES:,} classes. "
            "Choose another column with the option label, or set label_type to scores for numbers."
        )


def long_cell(name: str, line: int) -> InputError:
    """Return the error for an overlong cell on a line of a file."""
    return InputError(
        f"Line {line} of {name} has a cell of more than {MAX_CELL_CHARACTERS:,} characters. "
        "Shorten it, or close the quotation mark that opens there."
    )
