"""Share the processor's cores out by batch. A batch on each core loses less time than all cores on each batch."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

Batch = TypeVar("Batch")
Result = TypeVar("Result")

# More threads than this would wait for the interpreter's lock.
_MOST_WORKERS = 4


def map_over_cores(work: Callable[[Batch], Result], batches: Sequence[Batch]) -> Iterator[Result]:
    """`map(work, batches)` within PyTorch's number of threads. Closing it waits only for the batches under way."""
    threads = torch.get_num_threads()
    workers = max(count for count in range(1, _MOST_WORKERS + 1) if threads % count == 0)
    if workers == 1 or len(batches) < 2 * workers:
        yield from map(work, batches)
        return
    pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(threads // workers,))
    try:
        waiting: deque[Future[Result]] = deque(pool.submit(work, batch) for batch in batches)
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # sets this thread up now, or its first operation would undo the next line
    torch.set_num_threads(count)
