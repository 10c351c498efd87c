"""The memory that a scheduler or container grants this job, and holding a run to it."""

import atexit
import logging
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from bids_sgimme.core.errors import ExitCode
from bids_sgimme.settings.running import MEGABYTE, Execution

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_LOOKS = 0.05
#: Listing child processes reads every process of the machine, so it is done less often.
SECONDS_BETWEEN_LISTS = 1.0


def _count(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0


def granted_memory(execution: Execution) -> int | None:
    """Return the bytes that ``--mem`` or else Slurm allows."""
    per_cpu = _count("SLURM_MEM_PER_CPU") * _count("SLURM_CPUS_ON_NODE")
    return execution.memory_bytes() or (_count("SLURM_MEM_PER_NODE") or per_cpu) * MEGABYTE or None


def cgroup_limits(
    membership: Path = Path("/proc/self/cgroup"), mount: Path = Path("/sys/fs/cgroup")
) -> Iterator[int]:
    """Yield the memory limits of this process's control group and of those above it."""
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, name = line.split(":", 2)
        if controllers in ("", "memory"):
            group, file = Path(name.lstrip("/")), "limit_in_bytes" if controllers else "max"
            for folder in (group, *group.parents):
                with suppress(OSError, ValueError):  # not mounted here, or "max"
                    yield int((mount / controllers / folder / f"memory.{file}").read_text())


def spare_memory(execution: Execution) -> int:
    """Return the bytes that are left for worker processes."""
    limit = granted_memory(execution) or min([psutil.virtual_memory().total, *cgroup_limits()])
    return limit - psutil.Process().memory_info().rss


def _used(own: psutil.Process, children: list[psutil.Process]) -> int:
    """Add up resident memory, counting shared libraries once."""
    total = own.memory_info().rss
    for child in children:
        with suppress(psutil.Error):
            memory = child.memory_info()
            total += memory.rss - getattr(memory, "shared", 0)
    return total


def _watch(limit: int, over: threading.Event) -> None:
    own, children, listed = psutil.Process(), [], 0.0
    while not over.wait(SECONDS_BETWEEN_LOOKS):
        if time.monotonic() > listed + SECONDS_BETWEEN_LISTS:
            children, listed = own.children(recursive=True), time.monotonic()
        if _used(own, children) > limit:
            logger.error(
                "The run needs more than the %d MB of memory that it may use. Raise --mem or the "
                "job's memory, or lower --nprocs, and run it again; finished work is kept.",
                limit // MEGABYTE,
            )
            # Compiled code cannot be interrupted, and outputs are safe against a sudden end.
            atexit._run_exitfuncs()  # removes the temporary folders
            os._exit(ExitCode.FAILURE)


@contextmanager
def memory_bound(execution: Execution) -> Iterator[None]:
    """End this process, with a message, if it and its workers pass the memory granted.

    A limit on address space would not do: libraries reserve far more than they use, and
    several abort or hang when refused.
    """
    over = threading.Event()
    if limit := granted_memory(execution):
        threading.Thread(target=_watch, args=(limit, over), daemon=True).start()
    try:
        yield
    finally:
        over.set()
