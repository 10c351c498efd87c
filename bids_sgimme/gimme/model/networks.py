"""Everyone's network under the model, and the tables that are views of it."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.core.statistics import correlation_of
from bids_sgimme.core.workers import batches
from bids_sgimme.gimme.description import (
    Description,
    Estimates,
    diagonals,
    inverse_of,
    matrix_function,
)
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED
from bids_sgimme.gimme.model.correlations import Correlations
from bids_sgimme.gimme.model.design import Design
from bids_sgimme.gimme.model.pooling import UNKNOWN, Prior
from bids_sgimme.gimme.results.tables import weight_table

#: The largest modulus of a root of anyone's autoregression.
MAX_ROOT = 0.98
#: The most connections that are listed as setting a person apart.
MOST_DISTINCTIVE = 10
#: The slopes inside a cycle are corrected this often.
CYCLE_STEPS = 6
Z_95 = float(ndtri(0.975))


def _stationary(weights: Floats, lags: int) -> None:
    """Scale down the lagged weights (N, p, D − p) of whoever has a root beyond ``MAX_ROOT``."""
    p = weights.shape[1]
    companion = np.tile(np.eye(p * lags, k=-p), (len(weights), 1, 1))
    companion[:, :p] = weights[:, :, : p * lags]
    # A norm of a high power bounds the roots, and clears most people at a fraction of their cost.
    bound = np.linalg.norm(np.linalg.matrix_power(companion, 16), axis=(1, 2)) ** (1 / 16)
    for k in np.flatnonzero(bound > MAX_ROOT):
        factor = min(MAX_ROOT / np.abs(np.linalg.eigvals(companion[k])).max(), 1.0)
        weights[k, :, : p * lags] *= np.repeat(factor ** np.arange(1, lags + 1), p)


def _descendants(arrows: Flags) -> Flags:
    """Mark (N, source, target) where a chain of ``arrows`` (N, target, source) leads."""
    reached = arrows.swapaxes(1, 2)
    while True:
        steps = reached.astype(np.float32)
        further = reached | (steps @ steps > 0)
        if (further == reached).all():
            return further
        reached = further


def _regressions(precision: Floats, arrows: Flags, descendants: Flags) -> tuple[Floats, Floats]:
    """Regress the target of each arrow on all variables but those that it leads to.

    That gives the arrow's own weight whichever way the undetermined connections run. Return the
    slopes (N, p, p), and each slope's error per unit of that of its partial correlation.
    """
    slopes, units = np.zeros((2, *precision.shape))
    left_out = descendants & ~arrows & ~np.eye(arrows.shape[1], dtype=bool)
    counts = np.where(arrows.any(axis=2), left_out.sum(axis=2), -1)
    for count in np.unique(counts[counts >= 0]):
        for part in batches(np.argwhere(counts == count), (count + 1) * arrows.shape[1]):
            who, target = part.T
            each = np.arange(len(part))
            gone = np.nonzero(left_out[who, target])[1].reshape(len(part), count)
            rows = precision[who[:, None], gone]
            solved = np.linalg.solve(np.take_along_axis(rows, gone[:, None], axis=2), rows)
            own = precision[who, target] - np.einsum("ka,kaj->kj", rows[each, :, target], solved)
            diagonal = diagonals(precision)[who] - (rows * solved).sum(axis=1)
            slopes[who, target] = -own / own[each, target, None]
            units[who, target] = np.sqrt((diagonal / own[each, target, None]).clip(0))
    return slopes * arrows, units


def _refit_cycles(slopes: Floats, arrows: Flags, covariance: Floats, targets: Ints) -> None:
    """Correct one person's slopes for ``targets`` inside a cycle, where regression is biased.

    The residuals of a target's sources serve as instruments, until the slopes settle.
    """
    for _ in range(CYCLE_STEPS):
        for i in targets:
            moments = covariance[arrows[i]] - slopes[arrows[i]] @ covariance
            slopes[i, arrows[i]] = np.linalg.lstsq(moments[:, arrows[i]], moments[:, i])[0]


@dataclass(frozen=True, eq=False)
class Networks:
    """N people's pooled estimates. A variable that never varied has their subgroup's values."""

    design: Design
    values: Floats  #: (N, C) partial correlations, and standardised weights
    errors: Floats  #: (N, C) posterior SDs; those of partial correlations as Fisher's z
    known: Flags  #: (N, C) false where a variable never varied
    innovation_sd: Floats  #: (N, p) of the standardised series
    own: Correlations  #: what they were estimated from

    @property
    def sd(self) -> Floats:
        """The standard deviations (N, D) of the columns, in the data's units."""
        return self.own.sd

    @classmethod
    def of(
        cls,
        description: Description,
        prior: Prior,
        people: Correlations,
        estimates: Estimates,
        groups: Ints,
    ) -> Self:
        """Pool people's own estimates towards the subgroups ``groups``, which count from 0."""
        design, p = description.design, len(description.variables)
        count = design.kinds["diagonal"].start
        values, errors = np.empty((2, len(people), count))
        for part in batches(np.arange(len(people)), description.reference.size):
            own = (estimates.values[part], estimates.variances[part], groups[part])
            means, variances = prior.posterior(*own)
            grid = design.grid(means)
            weights = grid[:, :, p:] + design.grid(description.centre)[:, p:]
            if design.lagged:
                _stationary(weights, design.layout.lags)
            else:
                weights[:, :, :p] = weights[:, :, :p].clip(-MAX_ROOT, MAX_ROOT)
            inverse_root = description.inverse_root
            precision = inverse_root @ matrix_function(-grid[:, :, :p], np.exp) @ inverse_root
            grid = np.concatenate([-correlation_of(precision), weights], axis=2)
            values[part] = grid[:, *design.cells][:, :count]
            if design.lagged:
                extra = np.tile(people.subset(part).ratio_variances(), design.layout.lags)
                grid[:, :, p : p + extra.shape[2]] *= np.sqrt(extra)
                at = design.kinds["lagged"]
                variances[:, at] += grid[:, *design.cells][:, at] ** 2
            errors[part] = np.sqrt(variances[:, :count])
        known = estimates.variances[:, :count] < UNKNOWN
        return cls(design, values, errors, known, estimates.innovation_sd, people)

    def matrices(self, people: Ints) -> tuple[Floats, Floats]:
        """Return the weights (N, p, D − p), and the precision of what they leave (N, p, p).

        Where lags are not described, that is what the inputs leave.
        """
        grid, p = self.design.grid(self.values[people]), self.innovation_sd.shape[1]
        precision = np.eye(p) - grid[:, :, :p]
        scale = np.sqrt(diagonals(inverse_of(precision))) / self.innovation_sd[people]
        return grid[:, :, p:], precision * scale[:, :, None] * scale[:, None]

    def autoregression(self, people: Ints) -> tuple[Floats, Floats]:
        """Return the same as a vector autoregression, also where lags are not described."""
        weights, precision = self.matrices(people)
        if not self.design.lagged:
            own = diagonals(weights).copy()
            weights[:, :, own.shape[1] :] *= (
                1 - own[:, :, None]
            )  # so that a lasting input has its size
            scale = np.sqrt(1 - own**2)
            precision /= scale[:, :, None] * scale[:, None]
        return weights, precision

    def intervals(self) -> tuple[Floats, Floats, Floats]:
        """Return the estimates and the ends of their 95% intervals; NaN where not ``known``."""
        pairs, values = self.design.kinds["pair"], np.where(self.known, self.values, np.nan)
        centre = values.copy()
        centre[:, pairs] = np.arctanh(centre[:, pairs])
        low, high = centre - Z_95 * self.errors, centre + Z_95 * self.errors
        for end in (low, high):
            end[:, pairs] = np.tanh(end[:, pairs])
        return values, low, high

    def _rows(
        self, ids: list[str], people: Ints, cells: Ints, intervals: tuple[Floats, ...]
    ) -> pd.DataFrame:
        table = self.design.connections.take(cells).reset_index(drop=True)
        table.insert(0, "participant_id", pd.array(ids, dtype="str").take(people))
        for name, values in zip(("estimate", "ci_low", "ci_high"), intervals, strict=True):
            table[name] = values[people, cells]
        return table

    def table(self, ids: list[str]) -> pd.DataFrame:
        """Return a row for each person and connection."""
        people, cells = np.indices(self.values.shape).reshape(2, -1)
        return self._rows(ids, people, cells, self.intervals())

    def distinctive(self, ids: list[str], group: Floats) -> pd.DataFrame:
        """Return the rows of ``table`` whose interval lies furthest from the ``group``'s value."""
        intervals = self.intervals()
        beyond = np.nan_to_num(np.maximum(intervals[1] - group, group - intervals[2]))
        cells = np.argsort(-beyond, axis=1, kind="stable")[:, :MOST_DISTINCTIVE]
        people, rank = np.nonzero(np.take_along_axis(beyond, cells, axis=1) > 0)
        cells = cells[people, rank]
        return self._rows(ids, people, cells, intervals).assign(group=group[cells])

    def _path_weights(self, people: Ints, arrows: Flags) -> tuple[Floats, Floats]:
        """Return the weight of every cell (N, p, D) beside these lag-0 arrows, and its error."""
        p, grid = arrows.shape[1], self.design.grid
        values, errors = grid(self.values[people]), grid(self.errors[people])
        fisher_errors = errors[:, :, :p].copy()
        errors[:, :, :p] *= 1 - values[:, :, :p] ** 2
        if not arrows.any():
            return values, errors
        weights, precision = self.matrices(people)
        descendants = _descendants(arrows)
        slopes, units = _regressions(precision, arrows, descendants)
        spread = fisher_errors * units * arrows
        for k in np.flatnonzero(descendants.trace(axis1=1, axis2=2)):
            looped = np.flatnonzero(descendants[k].diagonal())
            _refit_cycles(slopes[k], arrows[k], inverse_of(precision[k]), looped)
        # What reaches a target through the source of an arrow is no path of its own.
        values[:, :, p:] -= slopes @ weights
        errors[:, :, p:] = np.sqrt(errors[:, :, p:] ** 2 + spread**2 @ weights**2)
        spread = np.sqrt(spread**2 + slopes**2 * self.own.subset(people).ratio_variances())
        values[:, :, :p][arrows], errors[:, :, :p][arrows] = slopes[arrows], spread[arrows]
        return values, errors

    def estimable(self, level: Codes) -> Flags:
        """Mark the paths (N, p, D) that were drawn, between variables that vary."""
        varies = self.sd > 0
        return np.asarray((level != ABSENT) & varies[:, : level.shape[1], None] & varies[:, None])

    def paths(self, ids: list[str], level: Codes, supported: Flags) -> pd.DataFrame:
        """Give weights to the paths that a search drew, both of shape (N, p, D).

        An undetermined pair has its partial correlation. A variable that never varied has none.
        """
        p, width = level.shape[1:]
        drawn = self.estimable(level)
        directed = drawn & (supported | (level == FORCED))  # the user gave those a direction
        weights, errors = [], []
        for part in batches(np.arange(len(ids)), p * width):
            values, spread = self._path_weights(part, directed[part, :, :p])
            weights.append(values[drawn[part]])
            errors.append(spread[drawn[part]])
        who, target, column = cells = np.nonzero(drawn)
        standardised, units = np.concatenate(weights), self.sd[who, target] / self.sd[who, column]
        estimates = (standardised * units, standardised, np.concatenate(errors))
        return weight_table(self.design.layout, ids, cells, level, estimates, supported)
