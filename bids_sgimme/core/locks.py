"""Locks that end with their process, however it ends. Some file systems have none."""

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import IO

logger = logging.getLogger(__name__)

SECONDS_BETWEEN_TRIES = 0.05


def _take(file: IO[bytes]) -> bool:
    """Lock a file; return False only if another process holds it."""
    try:
        with suppress(ImportError):
            fcntl = import_module("fcntl")
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        with suppress(ImportError):
            msvcrt = import_module("msvcrt")  # Windows
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
    except OSError as error:
        return not isinstance(error, BlockingIOError | PermissionError)
    return True


def is_locked(path: Path) -> bool:
    """Say whether a process holds this lock."""
    with suppress(FileNotFoundError), path.open("r+b") as file:
        return not _take(file)
    return False


@contextmanager
def locked(path: Path, quietly: bool = False) -> Iterator[None]:
    """Hold a lock, after waiting for any process that has it."""
    with path.open("ab") as file:
        if not (taken := _take(file)) and not quietly:
            logger.info("Waiting for another run that holds %s.", path)
        while not taken:
            time.sleep(SECONDS_BETWEEN_TRIES)
            taken = _take(file)
        yield
