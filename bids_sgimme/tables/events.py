"""Find, read and check a BIDS events table."""

import logging
import os
import unicodedata
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.io.names import SOURCE_ENTITIES, entities_of
from bids_sgimme.tables.folder import stem_of
from bids_sgimme.tables.names import name_key
from bids_sgimme.tables.numbers import MISSING
from bids_sgimme.tables.sheet import read_sheet

logger = logging.getLogger(__name__)

#: What events are called in a table without ``trial_type``.
UNNAMED = "event"
_NOT_SECONDS = Reason("events whose times are not seconds within the run")


def events_beside(series: Path, folder: Path) -> Path | None:
    """Return a file's own table of events, or else that of its task or of the whole folder."""
    stem, entities = stem_of(series.name), entities_of(series)
    own = "_".join(f"{key}-{entities[key]}" for key in entities if key in SOURCE_ENTITIES)
    shared = [f"task-{entities['task']}_events.tsv"] if "task" in entities else []
    paths = [series.with_name(f"{name}_events.tsv") for name in (stem, own) if name]
    paths += [place / name for place in (series.parent, folder) for name in (*shared, "events.tsv")]
    return next(filter(os.path.lexists, paths), None)


def read_events(path: Path) -> pd.DataFrame:
    """Return ``onset``, ``duration`` and ``trial_type``. An unknown onset is NaN."""
    sheet = read_sheet(path, header="yes", verbatim=lambda name: name_key(name) == "trialtype")
    sheet, table = sheet.without_empty_rows(), {}
    columns = {name_key(column.name): column for column in sheet.columns[::-1]}
    for name in ("onset", "duration"):
        if (column := columns.get(name)) is None:
            raise DataError(
                f"{path} has no column {name}. Give it one, in seconds.",
                Reason("the events lack a column"),
            )
        table[name] = column.numbers
        wrong = column.text | np.isinf(column.numbers) | (column.numbers < 0) & (name == "duration")
        if wrong.any():
            row = int(wrong.argmax())
            raise DataError(
                f"{sheet.where(row)}: {column.cell(row)[:40]!r} is no {name}. Correct it.",
                Reason("an event's time is not a number"),
            )
    kinds = columns["trialtype"].cells if "trialtype" in columns else UNNAMED
    return pd.DataFrame(table).assign(trial_type=kinds)


def kinds_in(files: Iterable[Path | None]) -> set[str]:
    """Return the kinds of event that these tables have."""
    return {kind for path in set(files) if path for kind in read_events(path)["trial_type"]}


def check_unit(path: Path | str, events: pd.DataFrame, run_length: float) -> None:
    """Refuse times that cannot be seconds. A scan that was stopped early loses only some events."""
    onsets, durations = events["onset"].dropna(), events["duration"].dropna()
    late = int((onsets > run_length).sum())
    if 2 * late > len(onsets) or (late and onsets[onsets > 0].min() > run_length):
        raise DataError(
            f"{path}: {late} of {len(onsets)} onsets are after the run's end, at {run_length:g} s; "
            f"the last is {onsets.max():g}. Give them in seconds from the first volume, not in "
            "milliseconds or on the stimulus computer's clock.",
            _NOT_SECONDS,
        )
    if 2 * (durations > run_length).sum() > len(durations) and durations.max() > 1.5 * run_length:
        raise DataError(
            f"{path}: events last up to {durations.max():g}, and the whole run {run_length:g} s. "
            "Give durations in seconds, not in milliseconds.",
            _NOT_SECONDS,
        )
    if late:
        logger.warning("%s: %d of its events begin after the run's end.", path, late)


def check_kinds(path: Path | str, kinds: Collection[str], names: Collection[str]) -> None:
    """Refuse a table whose ``kinds`` of event would hide those that are to be convolved."""

    def key(kind: str) -> str:
        return unicodedata.normalize("NFKC", kind).casefold().rstrip(".\0")

    keys = {key(name): name for name in names}
    for kind in sorted(set(kinds) - set(names)):
        if key(kind) in keys:
            raise DataError(
                f"{path} has events {kind!r}, and {keys[key(kind)]!r} is to be convolved. Spell "
                "them alike or, if they are two kinds, convolve both.",
                Reason("an event is spelt in two ways"),
            )
    if kinds and {kind.lower() for kind in kinds} <= {UNNAMED, *MISSING} and UNNAMED not in names:
        raise DataError(
            f"{path} does not say which events are {min(names)!r}. Give a trial_type.",
            Reason("the events have no trial_type"),
        )
