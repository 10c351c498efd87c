"""The record of how the input was read: what each file and column was taken for."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import pandas as pd

from bids_sgimme.core.messages import listed
from bids_sgimme.core.reasons import Reason

logger = logging.getLogger(__name__)

#: So many names are spelt out in a line. The table has them all.
SHOWN = 6
ORDER = ("id", "session", "run", "day", "prompt", "time", "variable", "indicator", "")
COUNTED = ("variable", "phenotype", "indicator", "outcome", "covariate")


@dataclass(frozen=True)
class Entry:
    """What one file or column was taken for, or a note on the whole."""

    item: str  #: file, column or note
    name: str
    role: str  #: id, session, run, day, prompt, time, variable, phenotype, ignored and so on
    reason: str = ""


def note(text: str) -> Entry:
    """Return a sentence for the record."""
    return Entry("note", "", "", text)


def label_note(count: int) -> list[Entry]:
    """Record the rows under a header that describe its columns, if there are any."""
    text = Reason("Rows of labels under the header are passed over: {count}.", count=count)
    return [note(text)] if count else []


def reading_table(entries: Iterable[Entry]) -> pd.DataFrame:
    """Return a row for each entry."""
    return pd.DataFrame(map(vars, entries), columns=["item", "name", "role", "reason"])


def reading_lines(entries: Iterable[Entry]) -> list[str]:
    """Sum the record up in a few lines: the columns in use, what was not used, and the notes."""
    groups: dict[tuple[str, str], dict[str, list[str]]] = {}
    for entry in sorted(entries, key=lambda e: ORDER.index(e.role if e.role in ORDER else "")):
        groups.setdefault((entry.item, entry.role), {}).setdefault(entry.reason, []).append(
            entry.name
        )
    used, others = [], []
    for (item, role), by_reason in groups.items():
        text = "; ".join(
            listed(names, SHOWN) + (f" ({reason})" if reason else "")
            for reason, names in by_reason.items()
        )
        if item in ("note", "caution"):
            others += list(by_reason)
        elif role == "ignored":
            others.append(
                f"{'Files passed over' if item == 'file' else 'Columns ignored'}: {text}."
            )
        else:
            several = role in COUNTED and sum(map(len, by_reason.values())) > 1
            used.append(f"{role.capitalize()}{'s' * several}: {text}.")
    return [" ".join(used), *others] if used else others


def announce_reading(entries: Iterable[Entry]) -> None:
    """Print how the input was read."""
    for line in reading_lines(entries):
        logger.info("%s", line)
