"""Take the independent cells of one stage to their ends. A failed cell does not stop the others."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, Future, wait
from contextlib import suppress
from functools import partial
from pathlib import Path

from core.analysis import Cell, Tables
from core.errors import InputError
from core.progress import previewing, report, step
from core.runs import board as boards
from core.runs.cell_store import Finished, RunStopped, cell_folder, finish, looks_finished, stored
from core.runs.executors import InlineExecutor, thread_a_core

_POLL_SECONDS = 0.3
_LEAST_SECONDS = 0.01


def seconds_left(cell: Cell, attempt: str | None = None) -> float:
    with suppress(InputError):  # the cell itself will say what is wrong
        return 0.0 if looks_finished(cell_folder(cell), attempt) else cell.seconds()
    return 0.0


def _is_light(cell: Cell) -> bool:
    with suppress(InputError):
        return cell.is_light()
    return False


class Stage:
    """`on_change` is called when a cell ends or has a preview, with a function for the unfinished cells' tables."""

    def __init__(
        self, cells: list[Cell], attempt: str | None, on_change: Callable[[Callable[[], list[Tables]]], None]
    ) -> None:
        self.cells, self._attempt, self._on_change = cells, attempt, on_change
        self._folders = [cell_folder(cell) for cell in cells]
        found = {place: stored(folder, attempt) for place, folder in enumerate(self._folders)}
        self.finished: dict[int, Finished] = {place: each for place, each in found.items() if each}
        self.errors: dict[int, BaseException] = {}
        self._costs = {
            place: seconds_left(cell, attempt) + _LEAST_SECONDS for place, cell in enumerate(cells) if not found[place]
        }
        self.seconds = sum(self._costs.values()) + _LEAST_SECONDS
        self._done = 0.0

    def tables(self) -> list[Tables]:
        """In the order of the cells, whichever ended first."""
        return [self.finished[place][0] for place in sorted(self.finished)]

    def work(self, executor: Executor) -> None:
        places = list(self._costs)
        if not isinstance(executor, InlineExecutor):
            self._side_by_side(executor, places)
            return
        light = [place for place in places if type(executor) is InlineExecutor and _is_light(self.cells[place])]
        for place in sorted(set(places) - set(light)):
            self._in_this_thread(executor, place)
        if light:
            with thread_a_core() as threads:
                self._side_by_side(threads, light)

    def _job(self, place: int) -> tuple[Callable[..., Tables], tuple, Path, str | None]:
        return self.cells[place].compute, self.cells[place].arguments, self._folders[place], self._attempt

    def _in_this_thread(self, executor: Executor, place: int) -> None:
        stretch = step(self._done, self._done + self._costs[place] / self.seconds, self.cells[place].label)
        with stretch, previewing(lambda make_tables: self._on_change(lambda: [make_tables()])):
            report(0, "Starting")
            future = executor.submit(finish, *self._job(place))
        self._take(place, future)
        self._on_change(list)

    def _side_by_side(self, executor: Executor, places: list[int]) -> None:
        waiting: dict[Future, int] = {}
        with boards.open_board() as board:
            try:
                for place in places:
                    waiting[executor.submit(boards.finish_and_post, *self._job(place), board)] = place
                while waiting:
                    ended = wait(waiting, _POLL_SECONDS, FIRST_COMPLETED).done
                    # `wait` misses a future that was cancelled from outside.
                    for future in ended | {future for future in waiting if future.cancelled()}:
                        self._take(waiting.pop(future), future)
                    boards.keep_open(board)
                    posts = boards.posted_progress(board)
                    keys = {place: key for place in waiting.values() if (key := self._folders[place].name) in posts}
                    self._report({place: posts[key] for place, key in keys.items()}, len(waiting))
                    if ended or keys:
                        self._on_change(partial(list, map(partial(boards.posted_preview, board), keys.values())))
            finally:
                for future in waiting:
                    future.cancel()

    def _report(self, under_way: dict[int, tuple[float, str]], left: int) -> None:
        count = f"{len(self.cells) - left} of {len(self.cells)} parts done"
        share = sum(self._costs[place] * fraction for place, (fraction, _) in under_way.items()) / self.seconds
        if first := next(iter(under_way.items()), None):
            report(
                self._done + share, f"{count}, {len(under_way)} under way. {self.cells[first[0]].label}: {first[1][1]}"
            )
        else:
            report(self._done, count + ". Waiting for a worker to take the next" * bool(left))

    def _take(self, place: int, future: Future) -> None:
        if future.cancelled() or isinstance(error := future.exception(), BrokenExecutor):
            raise RunStopped("The scheduler or its workers went away. Start them again, then resume the run.")
        if isinstance(error, RunStopped):
            raise error
        if error:
            self.errors[place] = error
        else:
            self.finished[place] = future.result()
        self._done += self._costs[place] / self.seconds
