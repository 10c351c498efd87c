"""Threads across people. Compiled kernels release the interpreter, so threads are enough."""

import functools
import os
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

from threadpoolctl import ThreadpoolController

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.errors import UsageError

T = TypeVar("T")

#: Told the name of the current step, how much of it is done, and its size if that is known.
Progress = Callable[[str, int, int | None], None]

BATCH_CELLS = 100_000
#: Where Slurm, Grid Engine, PBS and LSF state a job's CPUs.
_GRANTS = ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE", "NSLOTS", "NCPUS", "LSB_DJOB_NUMPROC")


def silent(step: str, done: int, total: int | None) -> None:
    """Report no progress."""


def cpu_count() -> int:
    """Count the CPUs within this process's affinity and its container's quota."""
    import joblib  # slow to import

    return joblib.cpu_count()


def available_cpus() -> int:
    """Count the CPUs that this job may use, which a scheduler or container can limit."""
    # The least counts, since a job inherits the variables of the one that submitted it.
    granted = [int(value) for name in _GRANTS if (value := os.environ.get(name, "")).isdecimal()]
    return min([cpu_count(), *filter(None, granted)])


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True)
class Workers:
    """Runs a task over items that do not affect each other."""

    count: int = 1
    pool: ThreadPoolExecutor | None = None
    progress: Progress = silent

    def __reduce__(self) -> tuple[type["Workers"], tuple[()]]:
        """Leave the threads behind when pickled."""
        return Workers, ()

    def run(self, task: Callable[[Ints], object], items: Ints, step: str | None = None) -> None:
        """Call ``task`` on disjoint parts of ``items``, reporting progress if ``step`` is named."""
        if len(items) < 2 or (self.pool is None and step is None):
            task(items)
            return
        # Parts shrink towards the end, so that threads finish together however fast each is.
        parts: deque[Ints] = deque()
        taken, smallest = 0, len(items) // (16 * self.count) + 1
        while taken < len(items):
            size = 1 if step else max((len(items) - taken) // (2 * self.count), smallest)
            parts.append(items[taken : taken + size])
            taken += size

        def drain(report: bool) -> None:
            try:
                while part := _next(parts):
                    task(part[0])
                    if report and step:
                        self.progress(step, len(items) - len(parts), len(items))
            finally:
                parts.clear()

        if step:
            self.progress(step, 0, len(items))
        if self.pool is None:
            drain(True)
            return
        others = [self.pool.submit(drain, False) for _ in range(self.count - 1)]
        drain(True)
        for other in others:
            if not other.cancel():  # its thread may still be busy with something else
                other.result()

    def begin(self, task: Callable[[], T]) -> Callable[[], T]:
        """Start a task beside the caller's work, if there is a thread; return what awaits it."""
        return task if self.pool is None else self.pool.submit(task).result


def batches(items: Ints, cells: int) -> list[Ints]:
    """Divide items of this many cells each into batches that stay in the processor's cache."""
    size = BATCH_CELLS // cells + 1
    return [items[start : start + size] for start in range(0, len(items), size)]


def _next(parts: deque[Ints]) -> list[Ints]:
    try:
        return [parts.popleft()]
    except IndexError:
        return []


SERIAL = Workers()


@contextmanager
def workers(n_jobs: int | None, progress: Progress | None = None) -> Iterator[Workers]:
    """Provide ``n_jobs`` threads (-1: one per CPU), and hold BLAS to one.

    Its own threads would go on spinning after each product, on the CPUs that ours need.
    """
    count = 1 if n_jobs is None else n_jobs
    if count == 0:
        raise UsageError("n_jobs is 0. Give a number of threads, or -1 for one per CPU.")
    if count < 0:
        count = max(available_cpus() + 1 + count, 1)
    with _blas().limit(limits=1, user_api="blas"):
        if count == 1:
            yield Workers(progress=progress or silent)
        else:
            with ThreadPoolExecutor(count - 1) as pool:
                yield Workers(count, pool, progress or silent)
