"""How a column's values move from row to row, which tells labels and counters from measures."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.tables.sheet import Column


def is_whole(numbers: Floats) -> bool:
    """Say whether every number that exists is whole."""
    return not (np.floor(numbers) < numbers).any()


def combined(*columns: Floats | Ints) -> Ints:
    """Number the distinct combinations of values from 0, in order of appearance."""
    found = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        codes, distinct = pd.factorize(column, use_na_sentinel=False)
        found *= len(distinct)
        found += codes
        del codes
        found = pd.factorize(found)[0]
    return found


@dataclass(frozen=True, eq=False)
class Rows:
    """A table's rows in units, such as people or their sessions. Nothing is compared across."""

    unit: Ints  #: each row's, numbered from 0

    @cached_property
    def order(self) -> Ints:
        """The rows by unit, and within it as in the file."""
        return np.argsort(self.unit, kind="stable")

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

    def orderly(self, values: Floats) -> bool:
        """Say whether values nearly always move one way, or fill a grid when sorted."""
        known = np.isfinite(values)
        moves = np.sign(self.steps(values, known))
        if abs(moves.sum()) > 0.7 * np.count_nonzero(moves) > 0:
            return True
        steps = self.steps(values, known, self.sorted_by(values))
        return len(steps) > 0 and bool(steps.all() and np.isclose(steps, steps.min()).mean() > 0.7)

    def rises(self, column: Column, sign: int = 1) -> bool:
        """Say whether a column rises in every row, which no measurement does for long."""
        first = self.order[:20]
        start = sign * column.numbers[first[self.unit[first] == self.unit[first[:1]]]]
        if (start[1:] <= start[:-1]).any():
            return False
        steps = sign * self.steps(column.numbers, ~np.isnan(column.numbers))
        if len(steps) < 4 or not (steps > 0).all():
            return False
        return len(steps) >= 20 or np.allclose(steps, steps[0], 1e-6, 0)

    def climbs(self, column: Column) -> bool:
        """Say whether whole numbers only ever rise, a stretch of rows at a time, as days do."""
        if not is_whole(column.numbers):
            return False
        steps = self.steps(column.numbers, column.filled)
        return bool((steps >= 0).all()) and np.count_nonzero(steps) > 4 * self.unit.max() + 4

    def cycles(self, column: Column) -> bool:
        """Say whether whole numbers count up and start again, as a day's prompts do."""
        if not is_whole(column.numbers):
            return False
        steps = self.steps(column.numbers, ~np.isnan(column.numbers))
        if len(steps) < 20 or np.mean(steps == 0) > 0.05 or np.mean(steps < 0) < 0.04:
            return False
        return bool(np.mean(steps == 1) > 0.45 and np.ptp(column.numbers[column.filled]) < 30)
