"""Which connections the model estimates, and the rows of a series that it takes them from."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import Sample, describe_mismatch
from bids_sgimme.core.workers import batches
from bids_sgimme.gimme.inputs.layout import Layout, build_layout
from bids_sgimme.gimme.model.correlations import Correlations, person_rows
from bids_sgimme.settings.model import Modelling

#: The kinds of cell, in the order in which they are held. The first two are the strengths. The
#: last is the diagonal of the tangent space, which is no connection.
KINDS = ("pair", "lagged", "autoregression", "input", "diagonal")
#: So many cells, of at least so many people, tell the noise of an estimate.
ENOUGH_CELLS, ENOUGH_PEOPLE = 300_000, 20
#: Chooses some of a person's rows.
Part = Callable[[Floats], Floats]
#: Some people's positions, and the correlations of the two halves of their series.
Halves = Iterator[tuple[Ints, Correlations, Correlations]]


def with_variables(sample: Sample, variables: list[str]) -> Sample:
    """Return a sample with a model's variables alone, in their order."""
    if sample.variables == variables:
        return sample
    if not set(variables) <= set(sample.variables):
        raise DataError(
            "These series do not have the model's variables: the sample "
            f"{describe_mismatch(sample.variables, variables)}. Give the same ones.",
            Reason("the series lack some of the model's variables"),
        )
    at = [sample.variables.index(name) for name in variables]
    runs = [[run[:, at] for run in own] for own in sample.runs]
    return replace(sample, variables=variables, runs=runs)


@dataclass(frozen=True, eq=False)
class Design:
    """The cells of a layout, each a target and a column, that get an estimate."""

    layout: Layout
    lagged: bool  #: whether one variable's past may forecast another
    whole_rows: bool = False  #: whether rows that lack some cells are left out

    @cached_property
    def columns(self) -> Ints:
        """The layout's columns that enter the correlations."""
        node = self.layout.node[: len(self.layout.columns)]
        p, position = len(self.layout.targets), np.arange(len(node))
        return np.flatnonzero(self.lagged | (position < p) | (node >= p))

    @cached_property
    def _cells_by_kind(self) -> list[tuple[Ints, Ints]]:
        layout, p = self.layout, len(self.layout.targets)
        target, column = np.indices((p, len(layout.columns)))
        node, lag = layout.node[column], layout.lag[column]
        earlier = (lag > 0) & (node < p)
        cells = [np.triu_indices(p, 1)[::-1]]
        for chosen in (
            earlier & (node != target) & self.lagged,
            earlier & (node == target),
            node >= p,
        ):
            order = np.argsort(lag[chosen], kind="stable")
            cells.append((target[chosen][order], column[chosen][order]))
        return [*cells, (np.arange(p), np.arange(p))]

    @cached_property
    def cells(self) -> tuple[Ints, Ints]:
        """The target and the column of each cell."""
        targets, columns = zip(*self._cells_by_kind, strict=True)
        return np.concatenate(targets), np.concatenate(columns)

    @cached_property
    def kinds(self) -> dict[str, slice]:
        """Where each kind lies among the cells."""
        bounds = np.cumsum([0, *(len(targets) for targets, _ in self._cells_by_kind)]).tolist()
        return {kind: slice(*ends) for kind, ends in zip(KINDS, pairwise(bounds), strict=True)}

    @property
    def inertia(self) -> slice:
        """Where the autoregressions at lag 1 lie among the cells."""
        start = self.kinds["autoregression"].start
        return slice(start, start + len(self.layout.targets))

    @cached_property
    def connections(self) -> pd.DataFrame:
        """``first``, ``second`` and ``lag`` of each cell that is a connection."""
        targets, columns = (own[: self.kinds["diagonal"].start] for own in self.cells)
        names = pd.array(self.layout.nodes, dtype="str")
        first, second = names.take(self.layout.node[columns]), names.take(targets)
        return pd.DataFrame({"first": first, "second": second, "lag": self.layout.lag[columns]})

    def grid(self, values: Floats) -> Floats:
        """Lay cells (..., C) out as targets × columns, symmetric within a time point."""
        targets, columns = (own[: values.shape[-1]] for own in self.cells)
        pairs = self.kinds["pair"]
        grid = np.zeros((*values.shape[:-1], len(self.layout.targets), len(self.layout.columns)))
        grid[..., targets, columns] = values
        grid[..., columns[pairs], targets[pairs]] = values[..., pairs]
        return grid

    def as_cells(self, now: Floats, weights: Floats, autocorrelation: Floats) -> Floats:
        """Take the cells from matrices on the targets, and on the other correlated columns."""
        p = len(self.layout.targets)
        grid = np.zeros((len(now), p, len(self.layout.columns)))
        grid[:, np.arange(p), p + np.arange(p)] = autocorrelation
        grid[:, :, self.columns] = np.concatenate([now, weights], axis=2)
        return grid[:, *self.cells]

    def rows(self, sample: Sample) -> Iterator[Floats]:
        """Yield each person's centred rows. An input that the sample lacks counts as missing."""
        inputs = self.layout.variables[len(self.layout.targets) :]
        lacking = [name for name in inputs if name not in sample.variables]
        sample = with_variables(sample, [v for v in self.layout.variables if v not in lacking])
        for runs in sample.runs:
            if lacking:
                runs = [np.hstack([run, np.full((len(run), len(lacking)), np.nan)]) for run in runs]
            rows = person_rows(runs, sample.variables + lacking, self.layout, self.lagged)
            if self.whole_rows:
                missing = np.isnan(rows[:, self.columns])
                rows = rows[(missing == missing.all(axis=0)).all(axis=1)]
            yield rows

    def correlate(self, sample: Sample, part: Part = np.asarray) -> Correlations:
        """Return everyone's correlations, from a ``part`` of their rows."""
        rows = map(part, self.rows(sample))
        return Correlations.of(rows, len(sample.ids), self.layout, self.columns)

    def some_of(self, sample: Sample) -> Sample:
        """Return evenly spaced people, enough to measure the noise of all cells together."""
        enough = max(ENOUGH_CELLS // len(self.cells[0]), ENOUGH_PEOPLE)
        return sample.subset(range(0, len(sample.ids), len(sample.ids) // enough or 1))

    def halves(self, sample: Sample, part: Part = np.asarray) -> Halves:
        """Correlate the first and the second half of that part, for some people at a time."""
        for people in batches(np.arange(len(sample.ids)), len(self.columns) ** 2):
            rows = map(part, self.rows(sample.subset(people.tolist())))
            early, late = (
                Correlations.of(half, len(people), self.layout, self.columns)
                for half in zip(*(np.array_split(own, 2) for own in rows), strict=True)
            )
            yield people, early, late

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON takes it."""
        layout = self.layout
        inputs = layout.variables[len(layout.targets) :]
        with_lags = {column.name for column in layout.columns if column.lag}
        return {
            "Variables": layout.variables,
            "Lagged": self.lagged,
            "Lags": layout.lags,
            "Exogenous": [f"{name}&lag" if name in with_lags else name for name in inputs],
            "Products": [f"{first}*{second}" for first, second in layout.products.values()],
            "CenterProducts": layout.center_products,
            "WholeRows": self.whole_rows,
        }

    @classmethod
    def from_dict(cls, state: dict[str, Any]) -> Self:
        """Restore what ``to_dict`` gave."""
        settings = Modelling(
            lags=state["Lags"],
            exogenous=tuple(state["Exogenous"]),
            products=tuple(state["Products"]),
            center_products=state["CenterProducts"] if state["Products"] else None,
        )
        return cls(build_layout(state["Variables"], settings), state["Lagged"], state["WholeRows"])
