"""Locks that end with their process, however it ends. Some file systems have none."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

logger = logging.getLogger(__name__)


def _take(file: IO[str], wait: bool) -> bool:
    """Lock a file; return False only if another process holds it."""
    if sys.platform != "win32":
        import fcntl

        try:
            fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except OSError as error:
            return not isinstance(error, BlockingIOError)
    return True


def is_locked(path: Path) -> bool:
    """Say whether a process holds this lock."""
    with suppress(FileNotFoundError), path.open("r+") as file:
        return not _take(file, wait=False)
    return False


@contextmanager
def locked(path: Path, quietly: bool = False) -> Iterator[None]:
    """Hold a lock, after waiting for any process that has it."""
    with path.open("a") as file:
        if not _take(file, wait=False):
            if not quietly:
                logger.info("Waiting for another run that holds %s.", path)
            _take(file, wait=True)
        yield
