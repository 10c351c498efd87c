"""A run's messages, on the terminal and in its log."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


def listed(names: Sequence[object], most: int = 10) -> str:
    """Join names with commas: the first few, and a count of the rest if that is more than one."""
    more = f" and {len(names) - most:,} more" if len(names) > most + 1 else ""
    return ", ".join(map(str, names[:most] if more else names)) + more


class Format(logging.Formatter):
    """Begins a warning or an error with that word."""

    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: D102
        prefix = f"{record.levelname.capitalize()}: " if record.levelno > logging.INFO else ""
        return prefix + record.message


class MessageLog(logging.Handler):
    """Appends messages to a file. Until it is given one, it holds them back."""

    def __init__(self, path: Path | None = None) -> None:
        super().__init__()
        self.path, self._lines = path, list[str]()

    def emit(self, record: logging.LogRecord) -> None:  # noqa: D102
        self._lines.append(self.format(record) + "\n")
        self.flush()

    def flush(self) -> None:  # noqa: D102
        if self.path is None or not self._lines:
            return
        lines, self._lines = self._lines, []
        with suppress(OSError):  # a full disk stops the run elsewhere, with its own message
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self.path.open("a", encoding="utf-8", errors="backslashreplace") as file:
                file.writelines(lines)


def log_to(path: Path) -> None:
    """Have a command's messages written to this file, from the first on."""
    for handler in logging.getLogger("bids_sgimme").handlers:
        if isinstance(handler, MessageLog) and handler.path is None:
            handler.path = path
            handler.flush()
