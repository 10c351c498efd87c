"""Worker processes, for what holds the interpreter: extracting and drawing."""

import multiprocessing
import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import NoReturn, TypeVar

from bids_sgimme.core.allocation import spare_memory
from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.workers import available_cpus
from bids_sgimme.settings.running import Execution

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The memory that is set aside for a process that draws, and the most that are worth starting.
DRAWING_MEMORY, MAX_DRAWING = 2**30, 8


def drawing_processes(execution: Execution) -> int:
    """Return how many processes may draw at once."""
    cpus = execution.nprocs or available_cpus()
    return max(min(cpus, spare_memory(execution) // DRAWING_MEMORY, MAX_DRAWING), 1)


def start_server(preload: str) -> None:
    """Start the server that workers are forked from, which imports this module meanwhile."""
    from multiprocessing.forkserver import ensure_running

    multiprocessing.set_forkserver_preload([preload])
    ensure_running()


def _end_with_run(lifeline: Connection) -> None:
    """Have this worker stop when the run closes its end of a pipe, as it also does by dying."""

    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _pool(count: int) -> Iterator[ProcessPoolExecutor]:
    """Provide worker processes, and end them afterwards even in the middle of a task."""
    context = multiprocessing.get_context("forkserver")
    lifeline, own_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _end_with_run, (lifeline,))
    try:
        yield pool
    finally:
        own_end.close()
        pool.shutdown(cancel_futures=True)
        lifeline.close()


def _until_a_death(
    task: Callable[[Item], Result], waiting: deque[Item], count: int
) -> Generator[tuple[Item, Result], None, list[Item]]:
    """Take items from ``waiting``; return those that were under way when a worker died."""
    running: dict[Future[Result], Item] = {}
    with _pool(count) as pool, suppress(BrokenExecutor):
        while waiting or running:
            while waiting and len(running) <= count:  # one more, so that no worker waits for us
                future = pool.submit(task, waiting[0])
                running[future] = waiting.popleft()
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                result = future.result()
                yield running.pop(future), result
    return list(running.values())


def _stop(item: object) -> NoReturn:
    raise SgimmeError(
        "A worker process was killed, perhaps for its memory. Run again with --nprocs 1; "
        "finished work is kept.",
        Reason("a process was killed, perhaps for its memory"),
    )


def in_processes(
    task: Callable[[Item], Result],
    items: Iterable[Item],
    count: int,
    died: Callable[[Item], Result] = _stop,
) -> Generator[tuple[Item, Result], None, None]:
    """Yield each item with its result as soon as it is done, using up to ``count`` processes.

    One worker's death ends all that are running, so each of their items gets another try, alone.
    If that kills its worker too, ``died`` gives the result.
    """
    waiting = deque(items)
    if (count := min(count, len(waiting))) < 2:
        yield from ((item, task(item)) for item in waiting)
        return
    while waiting:
        for item in (yield from _until_a_death(task, waiting, count)):
            if (yield from _until_a_death(task, deque([item]), 1)):
                yield item, died(item)
