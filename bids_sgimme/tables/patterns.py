"""How a column's values move from row to row. That gives no column a role: it raises questions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bids_sgimme.core.checks import clock_pattern
from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.tables.sheet import Column


def combined(*columns: Floats | Ints) -> Ints:
    """Number the distinct combinations of values from 0, in order of appearance."""
    found = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        found = pd.factorize(found * len(distinct) + codes)[0]
    return found


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's rows in units, such as people or their sessions. Nothing is compared across."""

    unit: Ints  #: each row's, numbered from 0

    @cached_property
    def order(self) -> Ints:
        """The rows by unit, and within it as in the file."""
        return np.argsort(self.unit, kind="stable")

    @cached_property
    def count(self) -> int:
        """The number of units."""
        return int(self.unit.max(initial=0)) + 1

    def sorted_by(self, *values: Floats) -> Ints:
        """Return the rows by unit, and within it by these values."""
        return np.lexsort((*values[::-1], self.unit))

    def steps(self, values: Floats | Ints, known: Flags, order: Ints | None = None) -> Floats:
        """Return the differences between consecutive known values."""
        order = self.order if order is None else order
        rows = order[known[order]]
        with np.errstate(invalid="ignore", over="ignore"):
            return np.diff(values[rows].astype(float))[np.diff(self.unit[rows]) == 0]

    def distinct(self, *values: Floats | Ints) -> float:
        """Return the share of rows whose combination of values is new in their unit."""
        known = np.isfinite(values[0])
        count = combined(self.unit[known], *(own[known] for own in values)).max(initial=-1) + 1
        return float(count / max(known.sum(), 1))

    def changes(self, column: Column) -> int:
        """Count the rows whose value differs from the one before."""
        values = column.numbers if column.codes is None else column.codes
        return int(np.count_nonzero(self.steps(values, column.filled)))

    def in_blocks(self, column: Column, order: Ints | None = None) -> bool:
        """Say whether each value fills one stretch of several rows, as a session's label does."""
        keys = column.keys()
        known = keys >= 0
        steps = self.steps(keys, known, order)
        blocks = np.count_nonzero(steps) + known.sum() - len(steps)
        if not 0 < 2 * blocks <= known.sum():
            return False
        return bool(blocks == combined(self.unit[known], keys[known]).max() + 1)

    def looks_like(self, values: Floats, order: Ints | None = None) -> str | None:
        """Return "time", "day" or "prompt" if numbers move as those do."""
        return clock_pattern(self.steps(values, np.isfinite(values), order), self.count)

    def fluctuate(self, columns: list[Column]) -> Flags:
        """Say quickly which columns are plainly signals: with decimals, going up and down."""
        first = self.order[:20][self.unit[self.order[:20]] == 0]
        start = np.array([column.numbers[first] for column in columns]).reshape(-1, len(first))
        ups, downs = (start[:, 1:] > start[:, :-1]), (start[:, 1:] < start[:, :-1])
        return (np.floor(start) < start).any(axis=1) & ups.any(axis=1) & downs.any(axis=1)
