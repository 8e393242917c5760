"""Where cells are computed on this machine."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

# More would wait for the interpreter's lock.
_MOST_THREADS = 4


class InlineExecutor(Executor):
    """One cell at a time in this thread: a single cell already keeps every core busy."""

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        future: Future = Future()
        try:
            future.set_result(fn(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future


@contextmanager
def thread_a_core() -> Iterator[Executor]:
    """For light cells."""
    from threadpoolctl import threadpool_info, threadpool_limits

    cores = max((library["num_threads"] for library in threadpool_info()), default=1)
    pool = ThreadPoolExecutor(min(cores, _MOST_THREADS))
    with threadpool_limits(1, user_api="blas"):
        try:
            yield pool
        finally:
            pool.shutdown(cancel_futures=True)
