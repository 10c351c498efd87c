"""The graphical lasso along a path of penalties, and the choice among them by EBIC.

Block coordinate descent on the fitted covariance W (Friedman et al., 2008), in which row j of
``slopes`` is the lasso regression of region j on the others. The path is solved at every ninth
penalty, and between two of those only while EBIC could have its minimum there.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bids_sgimme.core.compiled import Floats, in_place, kernel
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Reason

STEPS, STRIDE = 100, 9
#: Penalties as shares of the largest correlation, the smallest first.
GRID = np.logspace(-1, 0, STEPS)
GAMMAS = (0.5, 0.25, 0.0)
ROUGH, FINE = 1e-4, 1e-9
#: A rough solution this many edges' worth of EBIC from the best is solved again finely.
REFINE_WITHIN_EDGES = 3.0
#: If m edges enter or leave between two penalties, the count between them strays from a straight
#: line with a standard deviation of at most √m / 2. This many of those are allowed for.
MARGIN = 4.0
MAX_SWEEPS = 1000
#: The others will move a regression again. So it is improved at most this often at a time, until
#: its slopes move by this share of what they did at first.
PASSES, SETTLED = 25, 0.3
_MULTIPLIER = np.uint64(6364136223846793005)  # Knuth's linear congruential generator

#: Unsigned, so that compiled code need not allow for counting from the end.
Positions = NDArray[np.uint64]


class Selection(NamedTuple):
    """The network that EBIC chose."""

    weights: Floats  #: partial correlations, with a zero diagonal
    penalty: float
    step: int  #: the penalty's place on the grid, from 1
    gamma: float
    ebic: float


@in_place
def _regress(
    target: Floats,
    penalty: float,
    fitted: Floats,
    slopes: Floats,
    active: Positions,
    work: Floats,
    order: Positions,
    random: np.uint64,
) -> None:
    """Improve one region's ``slopes`` on its ``active`` predictors, by coordinate descent.

    Each pass has an order of its own. In a fixed one, predictors that share a signal, as regions
    do, need ten times the passes.
    """
    m = np.uint64(len(active))
    width = (m + np.uint64(7)) & ~np.uint64(7)  # whole vectors; what lies past m is not read
    residual, own, gram = work[0], work[1], work[2]
    for a in range(m):
        own[a], order[a] = slopes[active[a]], a
    for a in range(m):
        row, total = active[a], target[active[a]]
        for b in range(m):
            gram[a * width + b] = fitted[row, active[b]]
        for b in range(m):
            total -= gram[a * width + b] * own[b]
        residual[a] = total
    first = 0.0
    for _ in range(PASSES):
        largest = 0.0
        for done in range(m):
            random = random * _MULTIPLIER + np.uint64(1)
            drawn = done + ((random >> np.uint64(32)) * (m - done) >> np.uint64(32))
            a = order[drawn]
            order[drawn], order[done] = order[done], a
            free = residual[a] + own[a]
            new = free - min(max(free, -penalty), penalty)
            change, own[a] = new - own[a], new
            for b in range(width):
                residual[b] -= change * gram[a * width + b]
            largest = max(largest, abs(change))
        first = first or largest
        if not largest > SETTLED * first:
            break
    for a in range(m):
        slopes[active[a]] = own[a]


@in_place
def _coordinate_descent(
    target: Floats,
    penalty: float,
    fitted: Floats,
    slopes: Floats,
    limit: float,
    work: Floats,
    positions: Positions,
) -> bool:
    """Solve one penalty in place, from the values given; say whether it converged."""
    p, column, active, order = len(target), work[0], positions[0], positions[1]
    for sweep in range(MAX_SWEEPS):
        moved = 0.0
        for j in range(p):
            m, own = 0, slopes[j]
            for k in range(p):
                active[np.uint64(m)] = k
                m += own[k] != 0.0
            seed = np.uint64(sweep * p + j)
            _regress(target[j], penalty, fitted, own, active[:m], work, order, seed)
            for i in range(p):
                column[i] = 0.0
            active[m] = active[m + 1] = active[m + 2] = j  # whose slope is zero
            for k in range(0, m, 4):
                a, b, c, d = active[k], active[k + 1], active[k + 2], active[k + 3]
                sa, sb, sc, sd = own[a], own[b], own[c], own[d]
                for i in range(p):
                    column[i] += (
                        sa * fitted[a, i]
                        + sb * fitted[b, i]
                        + sc * fitted[c, i]
                        + sd * fitted[d, i]
                    )
            column[j], entering = 1.0, 0
            for k in range(p):  # seldom any, and counting them is far quicker than finding them
                entering += (abs(target[j, k] - column[k]) > penalty) & (own[k] == 0.0)
            for k in range(p if entering else 0):
                free = target[j, k] - column[k]
                if (abs(free) > penalty) & (own[k] == 0.0) & (k != j):
                    slope = own[k] = free - min(max(free, -penalty), penalty)
                    for i in range(p):
                        column[i] += slope * fitted[k, i]
            column[j] = 1.0
            for i in range(p):
                step = column[i] - fitted[j, i]
                moved += step * step
                fitted[j, i] = column[i]
            for i in range(p):
                fitted[i, j] = column[i]
        if not moved > p * limit * limit:
            return moved >= 0.0
    return False


@in_place
def _deviance(
    target: Floats, fitted: Floats, slopes: Floats, precision: Floats, root: Floats
) -> tuple[float, int]:
    """Fill in the precision matrix K; return tr(SK) − ln det K, and the number of edges."""
    p, deviance, n_edges = len(target), 0.0, 0
    for j in range(p):
        explained = 0.0
        for k in range(p):
            explained += fitted[j, k] * slopes[j, k]
        precision[j, j] = 1.0 / (1.0 - explained)
        for k in range(j):
            value = -0.5 * (slopes[j, k] * precision[j, j] + slopes[k, j] * precision[k, k])
            # A slope within rounding error of zero is a tie at the threshold, not an edge.
            is_edge = (abs(slopes[j, k]) > 1e-12) & (abs(slopes[k, j]) > 1e-12)
            precision[j, k] = precision[k, j] = value if is_edge else 0.0
            n_edges += is_edge
        for k in range(j + 1):  # a row of Cholesky's factor
            rest = precision[j, k]
            for i in range(k):
                rest -= root[j, i] * root[k, i]
            root[j, k] = rest / root[k, k] if k < j else np.sqrt(rest)
            deviance += (2.0 if k < j else 1.0) * target[j, k] * precision[j, k]
        deviance -= 2.0 * np.log(root[j, j])
    return deviance, n_edges


@kernel
def _solve(
    target: Floats,
    penalty: float,
    limit: float,
    one: Floats,
    other: Floats,
    share: float,
    found: Floats,
    work: Floats,
    root: Floats,
    positions: Positions,
) -> tuple[float, int]:
    """Fill ``found`` with W, the slopes and K; return the deviance, or NaN, and the edges.

    The start is ``share`` of the way from ``one`` to the ``other``, within the penalty of S.
    """
    for j in range(len(target)):
        for k in range(len(target)):
            away = one[0, j, k] + share * (other[0, j, k] - one[0, j, k]) - target[j, k]
            found[0, j, k] = target[j, k] + min(max(away, -penalty), penalty)
            found[1, j, k] = one[1, j, k] + share * (other[1, j, k] - one[1, j, k])
    if not _coordinate_descent(target, penalty, found[0], found[1], limit, work, positions):
        return np.nan, 0
    return _deviance(target, found[0], found[1], found[2], root)


class _Solution(NamedTuple):
    state: Floats  #: W, the slopes and K
    deviance: float
    n_edges: int
    tolerance: float


class _Path:
    """The solutions so far, by step of the grid."""

    def __init__(self, correlation: Floats, n: int) -> None:
        self.target, self.n = np.array(correlation, dtype=float, order="C"), n
        p = len(correlation)
        self.identity = np.eye(p)
        self.penalties = max(np.abs(self.target - self.identity).max(), 1e-12) * GRID
        self.work = np.zeros((3, p * (p + 8))), np.empty((p, p)), np.empty((2, p + 2), np.uint64)
        # An error in the deviance counts n times, so large samples need a finer first pass.
        self.rough = min(ROUGH, 0.02 / n)
        self.solved: dict[int, _Solution] = {}
        for step in range(STEPS - 1, -1, -STRIDE):
            self._solve(step, self.rough, step + STRIDE, step + 2 * STRIDE)

    def _starts(self, step: int, one: int, other: int) -> Iterator[tuple[Floats, Floats, float]]:
        """Yield a start on the line through two solutions, and then one that cannot fail.

        That has no slopes, and shrunk correlations, which are always positive definite.
        """
        if other in self.solved:
            share = (GRID[step] - GRID[one]) / (GRID[other] - GRID[one]) if step != one else 0.0
            yield self.solved[one].state, self.solved[other].state, share
        fitted = self.target + GRID[step] * (self.identity - self.target)
        shrunk = np.array([fitted, np.zeros_like(fitted)])
        yield shrunk, shrunk, 0.0

    def _solve(self, step: int, tolerance: float, one: int, other: int) -> None:
        state = np.empty((3, *self.target.shape))
        for start in self._starts(step, one, other):
            deviance, n_edges = _solve(
                self.target, self.penalties[step], tolerance, *start, state, *self.work
            )
            if not math.isnan(deviance):
                self.solved[step] = _Solution(state, deviance, n_edges, tolerance)
                return
        raise DataError(
            Reason("no convergence", "the graphical lasso did not converge. Use fewer variables.")
        )

    def precision(self, step: int) -> Floats:
        """Return K at a solved step."""
        return self.solved[step].state[2]

    def ebic(self, step: int, edge_cost: float) -> float:
        """Return the criterion of a solved step."""
        return self.n * self.solved[step].deviance + edge_cost * self.solved[step].n_edges

    def _lowest_between(self, low: int, high: int, edge_cost: float) -> float:
        """Return the least EBIC that a step between two solved ones may have."""
        changed = np.count_nonzero((self.precision(low) != 0) != (self.precision(high) != 0)) / 2
        margin = MARGIN * math.sqrt(changed) / 2 + REFINE_WITHIN_EDGES
        return min(self.ebic(low, edge_cost), self.ebic(high, edge_cost)) - margin * edge_cost

    def minimise(self, edge_cost: float) -> int:
        """Return the step with the least EBIC, solved finely."""
        least = min(self.ebic(step, edge_cost) for step in self.solved)
        gaps = list(pairwise(sorted(self.solved)))
        for low, high in gaps:
            if high - low > 1 and self._lowest_between(low, high, edge_cost) <= least:
                middle = (low + high) // 2
                self._solve(middle, self.rough, low, high)
                least = min(least, self.ebic(middle, edge_cost))
                gaps += [(low, middle), (middle, high)]
        while True:
            ebics = {step: self.ebic(step, edge_cost) for step in sorted(self.solved)}
            bound = min(ebics.values()) + REFINE_WITHIN_EDGES * edge_cost
            close = [k for k in ebics if ebics[k] <= bound and self.solved[k].tolerance > FINE]
            if not close:
                return min(ebics, key=ebics.__getitem__)
            for step in close:
                self._solve(step, FINE, step, step)


def ebic_glasso(correlation: Floats, n: int, gamma: float | None = None) -> Selection:
    """Select a network for the correlations of ``n`` rows.

    Without ``gamma``, it falls from 0.5 to 0.25 and 0 while any region is isolated.
    """
    path = _Path(correlation, n)
    for tried in GAMMAS if gamma is None else (gamma,):
        edge_cost = math.log(n) + 4 * tried * math.log(len(correlation))
        best = path.minimise(edge_cost)
        precision = path.precision(best)
        if np.count_nonzero(precision, axis=1).min() > 1:
            break
    scale = 1 / np.sqrt(precision.diagonal())
    weights = 0.0 - precision * np.outer(scale, scale)
    np.fill_diagonal(weights, 0.0)
    return Selection(
        weights, float(path.penalties[best]), best + 1, tried, path.ebic(best, edge_cost)
    )
