"""Open an output folder for a run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bids_sgimme.core.locks import locked
from bids_sgimme.core.messages import log_to
from bids_sgimme.io.config import as_toml
from bids_sgimme.io.dataset import NAME, start_dataset
from bids_sgimme.io.files import write_text
from bids_sgimme.io.migration import migrate
from bids_sgimme.io.output_folder import OutputFolder
from bids_sgimme.settings import COMMAND_SECTIONS, Settings


def save_settings(folder: Path, settings: Settings, command: str) -> None:
    """Save a command's settings, as ``--config-file`` takes them."""
    write_text(folder / f"{NAME}.toml", as_toml(settings, COMMAND_SECTIONS[command]))


@contextmanager
def open_output(out: Path, source: Path | None, *, alone: bool = True) -> Iterator[OutputFolder]:
    """Provide the output folder, and at the end say what was replaced in it.

    Runs that need it ``alone`` take turns. Without a ``source``, it must hold results already.
    """
    if source is not None:
        start_dataset(out, source)
    output = OutputFolder(out.absolute())
    log_to(output.logs / "messages.log")
    migrate(output)
    try:
        if alone:
            (out / "logs").mkdir(exist_ok=True)
            with locked(out / "logs" / ".lock"):
                yield output
        else:
            yield output
    finally:
        output.announce()
