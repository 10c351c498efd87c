"""The user's own decisions on independent components, from --eeg-components."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.names import SOURCE_ENTITIES, Scan, entities_of
from bids_sgimme.signals.eeg.glossary import BY_USER
from bids_sgimme.tables.names import name_key
from bids_sgimme.tables.sheet import Column, Sheet, read_sheet

_REMOVED = {"removed": True, "remove": True, "kept": False, "keep": False}
#: Shares of variance that differ by more than this belong to different components.
SAME_SHARE = 0.002


@dataclass(frozen=True)
class Choice:
    """What to do with one component."""

    component: int  #: from 1
    remove: bool
    variance_share: float | None = None  #: in the decomposition that the user looked at


def _recording_named(name: str, scans: Sequence[Scan], where: str) -> str:
    """Return the one recording that has the entities of a file's name, or of a person's id."""
    name = Path(name).name
    named = entities_of(Path(name if name.startswith("sub-") else f"sub-{name}"))
    named = {key: value for key, value in named.items() if key in SOURCE_ENTITIES}
    found = {scan.source for scan in scans if named and named.items() <= scan.entities.items()}
    if len(found) != 1:
        raise DataError(
            f"{where}: {name!r} fits {len(found)} EEG recordings. Name one in the column file, as "
            f"in {min(found, default=scans[0].source)}."
        )
    return found.pop()


def _choice(sheet: Sheet, row: int, at: dict[str, Column]) -> Choice:
    number, status = at["component"].numbers[row], at["status"].cell(row).lower()
    if not (number >= 1 and float(number).is_integer()):
        raise DataError(f"{sheet.where(row)}: component must be a whole number, counted from 1.")
    if status not in _REMOVED:
        raise DataError(f"{sheet.where(row)}: status must be kept or removed, not {status!r}.")
    share = float(at["varianceshare"].numbers[row]) if "varianceshare" in at else math.nan
    return Choice(int(number), _REMOVED[status], None if math.isnan(share) else share)


def read_choices(path: Path, scans: Sequence[Scan]) -> dict[str, tuple[Choice, ...]]:
    """Return the decisions in the user's table, by the name of each of a dataset's recordings."""
    names = ("file", "recording", "participantid")
    sheet = read_sheet(path, header="yes", verbatim=lambda name: name_key(name) in names)
    at = {name_key(column.name): column for column in sheet.columns}
    which = next((at[name] for name in names if name in at), None)
    if which is None or not {"component", "status"} <= at.keys():
        raise DataError(
            f"{path} needs the columns file, component and status. Start from a copy of "
            "group/*_desc-eeg_components.tsv."
        )
    recordings: dict[str, str] = {}
    choices: dict[str, dict[int, Choice]] = defaultdict(dict)
    for row in np.flatnonzero(sheet.filled()).tolist():
        name, choice = which.cell(row), _choice(sheet, row, at)
        if name not in recordings:
            recordings[name] = _recording_named(name, scans, sheet.where(row))
        if choices[recordings[name]].setdefault(choice.component, choice) != choice:
            raise DataError(f"{sheet.where(row)}: an earlier row says otherwise. Remove one.")
    return {name: tuple(own[k] for k in sorted(own)) for name, own in choices.items()}


def with_choices(table: pd.DataFrame, choices: Sequence[Choice]) -> pd.DataFrame:
    """Override the ``status`` in a recording's table of components."""
    table = table.copy()
    for choice in choices:
        row, seen = choice.component - 1, choice.variance_share
        if row >= len(table):
            raise DataError(
                f"--eeg-components names component {choice.component}, and there are {len(table)}.",
                Reason("--eeg-components names a component that it lacks"),
            )
        if seen is not None and abs(table["variance_share"][row] - seen) > SAME_SHARE:
            raise DataError(
                f"component {choice.component} is not the one in --eeg-components, since the "
                "recording, the cleaning or the seed has changed. Run without that table, and "
                "choose again.",
                Reason("its components are not those of --eeg-components"),
            )
        status = "removed" if choice.remove else "kept"
        if status != table["status"][row]:
            table.loc[row, ["status", "reason"]] = status, BY_USER
    return table
