"""Checks of values that need everyone's tables: missing codes, rows of zeros, and copies."""

import hashlib
from collections.abc import Collection, Iterator

import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.tables.codes import code_message, undeclared_code
from bids_sgimme.tables.patterns import is_whole
from bids_sgimme.tables.timeseries import Table

#: Whole numbers up to this size are ratings or counts, where zero is an answer like any other.
HIGHEST_RATING = 100


def are_ratings(tables: list[Table]) -> bool:
    """Say whether all values are small whole numbers."""
    return all(is_whole(t.values) and not (abs(t.values) > HIGHEST_RATING).any() for t in tables)


def refuse_undeclared_codes(tables: list[Table], declared: Collection[str]) -> None:
    """Judge each variable over everyone: one person's own range may be narrow."""
    places: dict[str, list[tuple[Table, int]]] = {}
    for table in tables:
        for k, name in enumerate(table.names or ()):
            places.setdefault(name, []).append((table, k))
    for own in places.values():
        code = undeclared_code(np.concatenate([t.values[:, k] for t, k in own]), declared)
        for table, k in own if code is not None else ():
            if len(rows := np.flatnonzero(table.values[:, k] == code)):
                raise DataError(code_message(table.where(rows[0], k), table.values[rows[0], k]))


def censor_zero_rows(values: Floats, columns: list[int]) -> int:
    """Make gaps of the rows where all these columns are zero, as AFNI leaves censored volumes.

    That is not done where zeros are common in the other rows too. Returns the number of rows.
    """
    zero = (values == 0)[:, columns]
    rows = zero.any(axis=1) & (zero | np.isnan(values)[:, columns]).all(axis=1)
    rows &= zero.sum(axis=1) > 1
    if not rows.any() or rows.all():
        return 0
    shares = zero[~rows].mean(axis=0)
    if np.median(shares) > 0.05:
        return 0
    values[np.ix_(rows, columns)] = np.nan
    return int(rows.sum())


def copies(tables: list[Table], names: list[str]) -> Iterator[tuple[int, int]]:
    """Yield the position of each table that repeats another, and of the one with a shorter name."""
    seen: dict[bytes, int] = {}
    for k in sorted(range(len(tables)), key=lambda k: (len(names[k]), names[k])):
        values = tables[k].values[:, np.argsort(tables[k].names or [])]
        known = values[~np.isnan(values)]
        # A few ratings, or none that vary, can be the same by chance.
        if len(known) >= 60 and np.count_nonzero(known[1:] != known[:-1]) > len(known) / 4:
            first = seen.setdefault(hashlib.blake2b(known.data).digest(), k)
            if first != k:
                yield k, first
