"""Notice tables whose time runs along their rows."""

import numpy as np

from bids_sgimme.core.compiled import Floats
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
