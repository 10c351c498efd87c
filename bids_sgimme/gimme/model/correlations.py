"""Each person's correlations, from series that may be short, gappy or partly constant."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.series import FLAT
from bids_sgimme.core.statistics import column_means
from bids_sgimme.core.workers import batches
from bids_sgimme.gimme.inputs.layout import Layout
from bids_sgimme.gimme.inputs.rows import LONG_RUN, lagged_rows

#: Fewer rows say nothing about a correlation.
MIN_ROWS = 2
#: EM ends after this many steps, or once no covariance moves by this much.
EM_STEPS, SETTLED = 20, 2e-3
#: A mean product of two squares counts from this multiple of its value in normal series.
USUAL_KURTOSIS = 1.5


def person_rows(runs: list[Floats], variables: list[str], layout: Layout, lagged: bool) -> Floats:
    """Return a person's rows in time order, each run centred, with NaN for missing cells.

    A row needs some value at its time point and, if ``lagged``, at each earlier one. A variable
    that is constant throughout a long run counts as missing there.
    """
    p, blocks = len(layout.targets), [np.empty((0, len(layout.columns)))]
    needed = layout.lags + 1 if lagged else 1
    for run in runs:
        rows = np.ascontiguousarray(lagged_rows(run, variables, layout))
        if np.isnan(run).any():
            empty = np.isnan(rows[:, : p * needed]).reshape(len(rows), needed, p).all(axis=2)
            rows = rows[~np.any(empty, axis=1)]
        if len(rows) < 2:  # a lone row is all zeros once centred
            continue
        means = column_means(rows)
        rows -= means
        if len(flat := np.flatnonzero(column_means(rows * rows) <= (FLAT * means) ** 2)):
            rows[:, flat] *= 0.0
            if len(rows) >= LONG_RUN:
                rows[:, flat[layout.node[flat] < p]] = np.nan
        blocks.append(rows)
    return np.concatenate(blocks)


def _expected(rows: Floats) -> tuple[Floats, Floats]:
    """Return standardised rows with their missing cells predicted, and their covariance, by EM.

    Missing values are predicted under a covariance with a few more rows of independent values, so
    that the prediction exists however short the series is.
    """
    rows = np.column_stack([rows, np.ones(len(rows))])
    (count, width), missing = rows.shape, np.isnan(rows)
    filled, partial = np.nan_to_num(rows), np.flatnonzero(missing.any(axis=1))
    # Each incomplete row's missing columns, padded to the same number.
    at = np.argsort(~missing[partial], axis=1, kind="stable")[:, : missing.sum(axis=1).max()]
    cells, real = (partial[:, None], at), missing[partial[:, None], at]
    both, blocks = real[:, :, None] & real[:, None], at[:, :, None] * width + at[:, None]
    known, uncertainty = filled[partial], np.diag(missing.sum(axis=0))
    before = np.zeros((width, width))
    for _ in range(EM_STEPS):
        products = filled.T @ filled + uncertainty + width / 4 * np.eye(width)
        if np.abs(products - before).max() < SETTLED * count:
            break
        precision, before = np.linalg.inv(products / (count + width / 4)), products
        spread = np.linalg.inv(np.where(both, precision.take(blocks), np.eye(at.shape[1])))
        spread = np.where(both, spread, 0.0)
        pull = np.take_along_axis(known @ precision, at, axis=1)
        filled[cells] = np.where(real, -np.einsum("rab,rb->ra", spread, pull), filled[cells])
        uncertainty = np.bincount(blocks.ravel(), spread.ravel(), width**2).reshape(width, width)
    products = (filled.T @ filled + uncertainty) / count
    return filled[:, :-1], products[:-1, :-1] - np.outer(products[-1, :-1], products[-1, :-1])


@dataclass(frozen=True, eq=False)
class Correlations:
    """Of N people. A variable that never varies is uncorrelated, with ``sd`` and ``seen`` 0."""

    values: Floats  #: (N, w, w) among the chosen columns of the layout
    autocorrelation: Floats  #: (N, p) of each target, at lag 1
    sd: Floats  #: (N, D) of all columns
    seen: Floats  #: (N, D) the share of rows that have each column
    n_rows: Ints  #: (N,)
    n_whole: Ints  #: (N,) the rows that have all chosen columns that vary
    #: (N, p, w) the factor by which rare values inflate a correlation's sampling variance
    inflation: NDArray[np.float32]

    @classmethod
    def of(cls, people: Iterable[Floats], count: int, layout: Layout, chosen: Ints) -> Self:
        """Correlate the ``chosen`` columns of the rows of ``count`` people."""
        p, width = len(layout.targets), len(layout.columns)
        found = cls(
            np.tile(np.eye(len(chosen)), (count, 1, 1)),
            np.zeros((count, p)),
            np.zeros((count, width)),
            np.zeros((count, width)),
            np.zeros(count, np.int64),
            np.zeros(count, np.int64),
            np.ones((count, p, len(chosen)), np.float32),
        )
        for k, rows in enumerate(people):
            found.n_rows[k] = len(rows)
            if len(rows) >= MIN_ROWS:
                found._fill(k, rows, layout.node[:width], chosen)
        found._normalise()
        return found

    def _fill(self, k: int, rows: Floats, node: Ints, chosen: Ints) -> None:
        p, means, missing = self.autocorrelation.shape[1], column_means(rows), np.isnan(rows)
        rows, has_gaps = rows - means, missing.any()
        sd = np.sqrt(column_means(rows * rows))
        varies = np.bincount(node, sd <= FLAT * np.abs(means))[node] == 0
        rows *= varies / np.where(varies, sd, 1.0)
        self.sd[k], self.seen[k], self.n_whole[k] = sd * varies, varies, len(rows)
        self.autocorrelation[k] = column_means(rows[:, :p] * rows[:, p : 2 * p])
        if has_gaps:
            self.seen[k] *= 1 - missing.mean(axis=0)
            self.n_whole[k] -= missing[:, chosen[varies[chosen]]].any(axis=1).sum()
            rows[:, ~varies] = 0.0
        rows = rows if len(chosen) == rows.shape[1] else rows[:, chosen]
        if self.n_whole[k] < len(rows):
            rows, products = _expected(rows)
            self.values[k] = products * np.outer(varies[chosen], varies[chosen])
        else:
            self.values[k] = rows.T @ rows / len(rows)
        squares = rows * rows
        self.inflation[k] = squares[:, :p].T @ squares / len(rows)

    def _normalise(self) -> None:
        """Turn the mean products that ``_fill`` left into correlations, and into ``inflation``."""
        p, width = self.inflation.shape[1:]
        np.clip(self.autocorrelation, -0.99, 0.99, out=self.autocorrelation)
        for people in batches(np.arange(len(self)), width**2):
            part = slice(people[0], people[-1] + 1)
            values = self.values[part]
            scale = np.sqrt(np.diagonal(values, axis1=1, axis2=2).clip(1e-12))
            values /= scale[:, :, None] * scale[:, None]
            values[:, np.arange(width), np.arange(width)] = 1.0
            # Two rare ratings that happen to coincide correlate strongly, and say little.
            normal = USUAL_KURTOSIS * (1 + 2 * values[:, :p] ** 2)
            self.inflation[part] = np.maximum(self.inflation[part] / normal, 1.0)

    def means(self, chosen: Ints) -> tuple[Floats, Floats]:
        """Return the group's correlations and autocorrelations, from those in whom they exist.

        Longer series count more, but nobody counts more than the median person.
        """
        p, width = self.autocorrelation.shape[1], len(chosen)
        weights = np.minimum(self.n_rows, np.median(self.n_rows) + 1)[:, None] * (self.seen > 0)
        roots = np.sqrt(weights[:, chosen])
        mean = np.einsum("kij,ki,kj->ij", self.values, roots, roots)
        mean /= np.maximum(roots.T @ roots, 1)
        # This matters only where all people together have few values for so many variables.
        identity = min((width / max(self.n_rows.sum(), 1)) ** 2, 0.5)
        np.fill_diagonal(mean, 1.0)
        values, vectors = np.linalg.eigh(mean)
        mean = (vectors * ((1 - identity) * values.clip(0) + identity)) @ vectors.T
        persistence = (weights[:, :p] * self.autocorrelation).sum(axis=0)
        return mean, persistence / np.maximum(weights[:, :p].sum(axis=0), 1)

    def ratio_variances(self) -> Floats:
        """Return what persistence adds to the variance of the log ratio of two SDs, (N, p, p).

        A standardised weight holds such a ratio. This is Bartlett's formula for autoregressions.
        """
        p, squares = self.autocorrelation.shape[1], self.autocorrelation**2
        each = squares / (1 - squares) / np.maximum(self.n_rows, 1)[:, None]
        return np.asarray(
            (each[:, :, None] + each[:, None]) * (1 - self.values[:, :p, :p] ** 2).clip(0)
        )

    def __len__(self) -> int:
        return len(self.n_rows)

    def subset(self, people: Ints) -> Self:
        """Return the people at these positions."""
        return type(self)(*(getattr(self, field.name)[people] for field in fields(self)))
