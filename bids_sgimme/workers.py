"""Threads across people. Compiled kernels release the interpreter, so threads are enough."""

import functools
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

from bids_sgimme.compiled import Ints
from bids_sgimme.errors import UsageError

#: Told the name of the current step, how much of it is done, and its size if that is known.
Progress = Callable[[str, int, int | None], None]


def silent(step: str, done: int, total: int | None) -> None:
    """Report no progress."""


def available_cpus() -> int:
    """Count the CPUs that this job may use, which a scheduler or container can limit."""
    granted = os.environ.get("SLURM_CPUS_PER_TASK", "")
    return min(cpu_count(), int(granted)) if granted.isdecimal() else cpu_count()


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True)
class Workers:
    """Runs a task over items that do not affect each other."""

    count: int = 1
    pool: ThreadPoolExecutor | None = None
    progress: Progress = silent

    def run(self, task: Callable[[Ints], object], items: Ints, step: str | None = None) -> None:
        """Call ``task`` on disjoint parts of ``items``, reporting progress if ``step`` is named."""
        watched = step is not None and self.progress is not silent
        if (self.pool is None and not watched) or len(items) < 2:
            task(items)
            return
        pieces = min(len(items), self.count * (1 if step is None else 20))
        parts = np.array_split(items, pieces)
        done = 0
        for part, _ in zip(parts, (self.pool.map if self.pool else map)(task, parts), strict=True):
            done += len(part)
            if step is not None:
                self.progress(step, done, len(items))


@contextmanager
def workers(n_jobs: int | None, progress: Progress | None = None) -> Iterator[Workers]:
    """Provide ``n_jobs`` threads (-1: one per CPU), and hold BLAS to the same number."""
    count = 1 if n_jobs is None else n_jobs
    if count == 0:
        raise UsageError("n_jobs is 0. Give a number of threads, or -1 for one per CPU.")
    if count < 0:
        count = max(available_cpus() + 1 + count, 1)
    with _blas().limit(limits=count, user_api="blas"):
        if count == 1:
            yield Workers(progress=progress or silent)
        else:
            with ThreadPoolExecutor(count) as pool:
                yield Workers(count, pool, progress or silent)
