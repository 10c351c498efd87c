"""The working folder: one of its own for each run."""

import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bids_sgimme.core.errors import OutputError, UsageError
from bids_sgimme.core.locks import is_locked, locked
from bids_sgimme.io.dataset import NAME
from bids_sgimme.settings.running import Workflow

_RUN = f"{NAME}-run-"


def _clean(work_dir: Path) -> None:
    """Remove our own leftovers, but not the folders of jobs that are running."""
    for run in work_dir.glob(f"{_RUN}*"):
        if (run / ".lock").exists() and not is_locked(run / ".lock"):
            shutil.rmtree(run, ignore_errors=True)


@contextmanager
def working_folder(settings: Workflow, shared: Path | None) -> Iterator[Path]:
    """Provide a new folder, since array jobs share ``--work-dir`` and their nodes share names.

    ``shared`` is given if cluster jobs must reach the folder, and is then the default place.
    """
    parent = settings.work_dir.absolute() if settings.work_dir else shared
    if shared and not re.fullmatch(r"[\w./+@:=,-]+", str(parent)):
        raise UsageError(
            f"nipype cannot submit jobs from {parent}, because it does not quote paths. Give a "
            "--work-dir without spaces or special characters that every node can reach."
        )
    try:
        if parent:
            parent.mkdir(parents=True, exist_ok=True)
            if settings.clean_workdir:
                _clean(parent)
        folder = tempfile.TemporaryDirectory(prefix=_RUN, dir=parent, ignore_cleanup_errors=True)
    except OSError as error:
        place = parent or "the temporary folder"
        raise OutputError(
            f"Cannot write to {place}: {error.strerror}. Choose another --work-dir."
        ) from None
    with folder as name, locked(Path(name) / ".lock"):
        yield Path(name).absolute()
