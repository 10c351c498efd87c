"""Checks of values that need everyone's tables: codes for missing values, and copies."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from bids_sgimme.core.checks.codes import filled_rows, find_code
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.tables.numbers import code_message, trusts_values
from bids_sgimme.tables.timeseries import Table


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
