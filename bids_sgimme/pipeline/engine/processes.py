"""Worker processes, for what holds the interpreter: extracting and drawing."""

import multiprocessing
import os
import sys
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from multiprocessing.context import BaseContext
from typing import TypeVar

from bids_sgimme.core.errors import SgimmeError
from bids_sgimme.core.workers import available_cpus
from bids_sgimme.pipeline.engine.allocation import spare_memory
from bids_sgimme.settings.running import Execution

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The memory that is set aside for a process that draws, and the most that are worth starting.
MEMORY, MOST = 2**30, 8


def _context() -> BaseContext:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["bids_sgimme.pipeline.engine.preload"])
    return context


def drawing_processes(execution: Execution) -> int:
    """Return how many processes may draw at once."""
    cpus = 1 if sys.platform == "win32" else execution.nprocs or available_cpus()
    return max(min(cpus, spare_memory(execution) // MEMORY, MOST), 1)


def start_server(execution: Execution) -> None:
    """If workers are going to be used, have their server do its imports while this one does."""
    if drawing_processes(execution) > 1:
        from multiprocessing.forkserver import ensure_running

        _context()
        ensure_running()


def _end_with_run(lifeline: Connection) -> None:
    """Have this worker stop when the run closes its end of a pipe, as it also does by dying."""

    def watch() -> None:
        with suppress(EOFError):
            lifeline.recv()
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def processes(count: int) -> Iterator[ProcessPoolExecutor]:
    """Provide worker processes, and end them afterwards even in the middle of a task."""
    context = _context()
    lifeline, own_end = context.Pipe(duplex=False)
    pool = ProcessPoolExecutor(count, context, _end_with_run, (lifeline,))
    try:
        yield pool
    finally:
        own_end.close()
        pool.shutdown(cancel_futures=True)
        lifeline.close()


def in_processes(
    task: Callable[[Item], Result], items: Sequence[Item], count: int
) -> Generator[Result, None, None]:
    """Yield each item's result in order, using up to ``count`` processes."""
    if min(count, len(items)) < 2:
        yield from map(task, items)
        return
    try:
        with processes(min(count, len(items))) as pool:
            yield from pool.map(task, items)
    except BrokenExecutor:
        raise SgimmeError(
            "A process that draws the pages was killed, perhaps for its memory. Run again with "
            "--nprocs 1; finished work is kept."
        ) from None
