"""Tell the columns that say when and whose a row is from the regions, and order the rows."""

import re

import numpy as np

from bids_sgimme.compiled import Floats
from bids_sgimme.errors import DataError
from bids_sgimme.io.tables.grid import is_value, name_key
from bids_sgimme.io.tables.phenotypes import ID_COLUMNS, find_column
from bids_sgimme.limits import MAX_TIME_POINTS

#: Names of a column that gives the time, without case, punctuation or a unit.
TIME_COLUMNS = frozenset(
    {"time", "times", "timepoint", "timestamp", "t", "tr", "volume", "vol", "frame", "sample"}
    | {"index", "unnamed0", "row", "onset", "seconds", "sec", "occasion", "day", "date", "subbrick"}
)
RUN_COLUMNS = (("session", "session_id", "ses"), ("run", "run_id", "scan"))
#: A time may be off its step by this share of a step, as rounded times are.
JITTER = 0.25


def counts_up(column: Floats) -> bool:
    """Say whether a column rises in equal steps, as a counter does and no measurement."""
    steps = np.diff(column)
    return len(steps) > 3 and steps[0] > 0 and bool(np.allclose(steps, steps[0], 1e-6, 0))


def on_timeline(values: Floats, times: Floats, origin: str) -> Floats:
    """Sort rows by time, with an empty one for each step skipped. ``origin`` names the times."""
    known = np.isfinite(times)
    if not np.isnan(values[~known]).all():
        raise DataError(f"{origin} is empty in a row that has data. Give every row its time.")
    order = np.argsort(times[known], kind="stable")
    values, times = values[known][order], times[known][order]
    steps = np.diff(times)
    if not len(steps):
        return values
    if not steps.all():
        raise DataError(
            f"{origin} has {times[np.argmin(steps)]:g} twice. Give each time one row; tell people "
            "apart by an id column in a single table, and runs by a column named run."
        )
    steps = steps / np.quantile(steps, 0.25, method="lower")
    whole = np.maximum(np.round(steps), 1)
    if (uneven := np.abs(steps - whole) > JITTER * whole).any() or whole.sum() > MAX_TIME_POINTS:
        k = int(np.argmax(uneven if uneven.any() else whole))
        raise DataError(
            f"{origin} is not evenly spaced: {times[k + 1]:g} follows {times[k]:g}. A lag needs "
            "equal steps. Resample the series, or delete the column to take the rows as they are."
        )
    rows = np.concatenate([[0], np.cumsum(whole)]).astype(int)
    spread = np.full((rows[-1] + 1, values.shape[1]), np.nan)
    spread[rows] = values
    return spread


def is_time(name: str, wanted: str | None) -> bool:
    """Say whether a column is named as the time, by ``--time-column`` or by custom."""
    return name_key(name) == name_key(wanted) if wanted else name_key(name) in TIME_COLUMNS


def is_label(name: str | None, cells: list[str], wanted: str | None) -> bool:
    """Say whether a column of text labels the rows, or names their file, and is no region."""
    if any(map(is_value, cells)):
        return False
    if name and is_time(name, wanted):
        return True
    numbered = name == "" and len({re.sub(r"\d+", "", cell) for cell in cells}) == 1
    return numbered or (len(set(cells)) == 1 and not cells[0].startswith("#"))


def _is_whole(column: Floats) -> bool:
    known = column[~np.isnan(column)]
    return len(known) > 0 and bool((known == np.round(known)).all())


def _ticks(column: Floats) -> bool:
    """Tell times from a region that happens to be called T or TR."""
    known = column[~np.isnan(column)]
    distinct = len(np.unique(known))
    return distinct > 1 and (
        bool((np.diff(known) > 0).all())
        or (distinct == len(known) and counts_up(np.sort(known)))
        or (distinct > len(known) / 10 and _is_whole(known) and counts_up(np.unique(known)))
    )


def _owner_columns(values: Floats, names: list[str], origin: str) -> list[int]:
    """Find the columns that number the person or the run."""
    found = [find_column(names, spellings) for spellings in (ID_COLUMNS, *RUN_COLUMNS)]
    owners = [k for k in found if k is not None and _is_whole(values[:, k])]
    for k in owners:
        if np.nanmax(values[:, k]) > np.nanmin(values[:, k]) and not counts_up(values[:, k]):
            raise DataError(
                f"{origin} stacks several values of {names[k]}. Give one long table with an id "
                "column as FOLDER, or save one file per person and run."
            )
    return owners


def regions_over_time(
    values: Floats, names: list[str] | None, time_column: str | None, origin: str
) -> tuple[Floats, list[str] | None]:
    """Take out the columns that are no regions, and order the rows by the one that is time."""
    other = [k for k in range(min(values.shape[1], 3)) if counts_up(values[:, k])]
    if names is not None:
        other += _owner_columns(values, names, origin)
        clocks = [
            k
            for k, name in enumerate(names)
            if is_time(name, time_column)
            and (time_column or name_key(name).startswith("time") or _ticks(values[:, k]))
        ]
        if not names[0] and (_is_whole(values[:, 0]) or _ticks(values[:, 0])):
            other.append(0)  # row names, as R and pandas write them
            clocks += [0] * bool((np.diff(values[:, 0]) > 0).all())
        if clocks:
            column = names[clocks[0]] or "of row numbers"
            values = on_timeline(values, values[:, clocks[0]], f"{origin}: the column {column}")
        other += clocks
    keep = [k for k in range(values.shape[1]) if k not in other]
    if not keep:
        raise DataError(f"{origin} has no regions. Give it one column per region.")
    return np.ascontiguousarray(values[:, keep]), names and [names[k] for k in keep]
