"""Checks of values that need everyone's tables: their orientation, missing codes, and copies."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from bids_sgimme.core.checks.codes import filled_rows, find_code
from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.tables.numbers import code_message, trusts_values
from bids_sgimme.tables.timeseries import Table, TransposedError

#: Fewer values than this in a line cannot be a usable series.
MIN_POINTS = 20
#: How much more alike neighbours must be in one direction for time to run that way.
MARGIN = 0.25


def _likeness(values: Floats) -> float:
    """Return the mean correlation of consecutive rows, each column on its own scale."""
    values = values[:, np.ptp(values, axis=0) > 0]
    if not values.size:
        return 0.0
    centred = values - values.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    power = np.maximum((centred**2).sum(axis=0), np.finfo(float).tiny)
    return float(np.median((centred[1:] * centred[:-1]).sum(axis=0) / power))


def _looks_transposed(table: Table) -> bool:
    rows, columns = table.values.shape
    if columns < MIN_POINTS and columns <= rows:
        return False
    values = table.values[:, np.isfinite(table.values).any(axis=0)]
    values = values[np.isfinite(values).all(axis=1)]
    if min(values.shape) < 3:
        return columns > rows
    along_rows = _likeness(values.T) - _likeness(values)
    if columns > rows:
        return columns >= MIN_POINTS and (rows < MIN_POINTS or along_rows > -MARGIN)
    return along_rows > MARGIN


def refuse_transposed(tables: list[Table]) -> None:
    """Ask rather than guess where most tables look as if their regions were in rows."""
    sample = tables[:: max(len(tables) // 20, 1)]
    suspects = [table for table in sample if _looks_transposed(table)]
    if 2 * len(suspects) > len(sample):
        rows, columns = suspects[0].values.shape
        raise TransposedError(
            f"{suspects[0].path} has {rows} rows and {columns} columns, and looks transposed: "
            "time seems to run along its rows. Say where the regions are with --regions-in rows "
            "or --regions-in columns."
        )


def check_codes(tables: list[Table], inputs: Collection[str], declared: Collection[str]) -> int:
    """Make gaps of the rows that hold one code throughout, and count them. Refuse other codes."""
    alike, count = defaultdict(list), 0
    for table in tables:
        alike[tuple(table.names or ())].append(table)
    for names, own in alike.items():
        runs, columns = [t.values for t in own], [k for k, n in enumerate(names) if n not in inputs]
        if not columns:
            continue
        for run, rows in zip(
            runs, filled_rows(runs, columns, trusts_values(declared)), strict=True
        ):
            run[rows[:, None], columns] = np.nan
            count += len(rows)
        if not trusts_values(declared) and (found := find_code(runs, columns)):
            k, row, column = found
            message = code_message(
                f"{own[k].where(row)}, column {names[column]}", runs[k][row, column]
            )
            raise DataError(message, Reason("a value looks like a code for a missing one"))
    return count


def copies(tables: list[Table]) -> Iterator[tuple[int, int]]:
    """Yield the position of each table that repeats another, and of the one with a shorter name."""
    seen: dict[bytes, int] = {}
    for k in sorted(range(len(tables)), key=lambda k: (len(tables[k].file), tables[k].file)):
        values = tables[k].values[:, np.argsort(tables[k].names or [])]
        known = values[~np.isnan(values)]
        # A few ratings, or none that vary, can be the same by chance.
        if len(known) >= 60 and np.count_nonzero(known[1:] != known[:-1]) > len(known) / 4:
            first = seen.setdefault(hashlib.blake2b(known.data).digest(), k)
            if first != k:
                yield k, first
