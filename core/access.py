"""What visitors to a shared dashboard may see and do. The mode is in the environment, so workers inherit it."""

import hmac
import ipaddress
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from core.errors import InputError
from core.home import home

READ_ONLY, PASSWORD, SHARED = "ENCODERSCOPE_READ_ONLY", "ENCODERSCOPE_PASSWORD", "ENCODERSCOPE_SHARED"
WITH_TEXTS = "ENCODERSCOPE_WITH_TEXTS"
_MODEL_FOLDERS = ("models", "saved_models")
_pinned_only: ContextVar[bool] = ContextVar("pinned_only", default=False)


def _is_on(variable: str) -> bool:
    return os.environ.get(variable, "").strip().lower() not in ("", "0", "false", "no", "off")


def is_read_only() -> bool:
    return _is_on(READ_ONLY)


def hides_texts() -> bool:
    """Tell whether the user's data must stay out of every page and download."""
    return is_read_only() and not _is_on(WITH_TEXTS)


def is_shared() -> bool:
    """Tell whether the user may be someone other than this machine's owner."""
    return _is_on(SHARED) or is_read_only()


def has_password() -> bool:
    return bool(os.environ.get(PASSWORD))


def is_password(attempt: str) -> bool:
    """Compare an attempt with the dashboard's password, in constant time."""
    typed, real = (text.encode(errors="replace") for text in (attempt, os.environ.get(PASSWORD, "")))
    return has_password() and hmac.compare_digest(typed, real)


def serve_at(address: str | None) -> None:
    """Refuse to serve other machines without a password or read-only mode, and record that a dashboard is shared.

    `address` is where the server listens, and None means every address.
    """
    if has_password():
        os.environ[SHARED] = "1"
    elif not (_is_loopback(address) or is_read_only()):
        raise InputError(
            f"A dashboard that listens on {address or 'every address'} is open to other machines. Start it with "
            f"`encoderscope app --host ADDRESS` and either --read-only or a password (--password, or {PASSWORD})."
        )


def _is_loopback(address: str | None) -> bool:
    try:
        return address == "localhost" or ipaddress.ip_address(address or "").is_loopback
    except ValueError:
        return False


def may_name(path: str | Path) -> bool:
    """Tell whether the user may name this path.

    Visitors may name only the workspace's model folders, and not through a link that leads out of them.
    """
    if not is_shared():
        return True
    try:
        place = Path(os.path.realpath(os.path.expanduser(path)))  # noqa: PTH111 (pathlib raises on odd names)
    except (OSError, ValueError):
        return False
    return any((home() / folder).resolve() in place.parents for folder in _MODEL_FOLDERS)


def require_own_machine(path: str | Path) -> None:
    """Refuse a path that a visitor may not name.

    Call it before the path is opened, so that nothing shows whether it exists.
    """
    require_look_ups()
    if not may_name(path):
        raise InputError(
            "This dashboard is shared, so paths on its server cannot be named. Upload the file, give a Hugging Face "
            "name, or use a folder inside the workspace's saved_models."
        )


def require_writable() -> None:
    """Refuse any change while the workspace is open read-only."""
    if is_read_only():
        raise InputError(
            "This workspace is open read-only, so nothing can be started or changed. "
            f"Its owner can open it without --read-only and {READ_ONLY}."
        )


def require_writable_at(path: Path) -> None:
    """Refuse to write at a path inside a read-only workspace."""
    if is_read_only() and path.resolve().is_relative_to(home().resolve()):
        require_writable()


@contextmanager
def pinned_only() -> Iterator[None]:
    """Forbid looking up tasks and models within the block.

    It is for reading a stored spec, which may be a stranger's and must not make this machine read or download anything.
    """
    token = _pinned_only.set(True)
    try:
        yield
    finally:
        _pinned_only.reset(token)


def require_look_ups() -> None:
    """Refuse to look up a task or a model within `pinned_only`."""
    if _pinned_only.get():
        raise InputError("A stored spec names a task or an encoder without pinning it. Export the run again.")
