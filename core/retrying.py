"""Asking a busy server again."""

from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
BUSY = {429: "limits the requests from this machine (429)", 503: "is overloaded or down for now (503)"}
TRIES, FIRST_WAIT_SECONDS = 4, 2.0


def status_of(error: BaseException | None) -> int | None:
    """Return the HTTP status behind an error of urllib or of the Hub's client."""
    if error is None:
        return None
    status = getattr(getattr(error, "response", None), "status_code", getattr(error, "status", None))
    return status or status_of(error.__cause__)


def retried(request: Callable[[], T]) -> T:
    """Make a request, and repeat it after growing waits while the server says that it is busy."""
    import tenacity

    return tenacity.Retrying(
        retry=tenacity.retry_if_exception(lambda error: status_of(error) in BUSY),
        wait=tenacity.wait_exponential(FIRST_WAIT_SECONDS),
        stop=tenacity.stop_after_attempt(TRIES),
        reraise=True,
    )(request)
