"""How a column's values move from row to row. That gives no column a role: it raises questions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's rows in units, such as people or their sessions. Nothing is compared across."""

    unit: Ints  #: each row's, numbered from 0 in order of appearance

    @cached_property
    def order(self) -> Ints:
        """The rows by unit, and within it as in the file."""
        return np.argsort(self.unit, kind="stable")

    @cached_property
    def count(self) -> int:
        """The number of units."""
        return int(self.unit.max(initial=0)) + 1

    def split(self, *columns: Floats) -> "Rows":
        """Make a unit of each combination of these values within a unit."""
        unit = self.unit
        for values in columns:
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
            unit = pd.factorize(unit * len(distinct) + codes)[0]
        return Rows(unit)

    def sorted_by(self, *columns: Floats) -> Ints:
        """Return the rows by unit, and within it by these values."""
        return np.lexsort((*columns[::-1], self.unit))

    def steps(self, values: Floats, order: Ints | None = None) -> Floats:
        """Return the differences between consecutive values that exist."""
        rows = self.order if order is None else order
        rows = rows[np.isfinite(values[rows])]
        with np.errstate(over="ignore"):
            return np.asarray(np.diff(values[rows])[np.diff(self.unit[rows]) == 0])

    def changes(self, values: Floats, order: Ints | None = None) -> int:
        """Count the values that differ from the one before."""
        return int(np.count_nonzero(self.steps(values, order)))

    def distinct(self, *columns: Floats) -> float:
        """Return the share of rows whose combination of values is new in their unit."""
        known = np.isfinite(columns[0])
        return len(np.unique(self.split(*columns).unit[known])) / max(int(known.sum()), 1)

    def in_blocks(self, values: Floats, order: Ints | None = None) -> bool:
        """Say whether each value fills one stretch of several rows, as a session's label does."""
        known = np.isfinite(values)
        blocks = self.changes(values, order) + len(np.unique(self.unit[known]))
        return 2 * blocks <= known.sum() and blocks == round(self.distinct(values) * known.sum())
