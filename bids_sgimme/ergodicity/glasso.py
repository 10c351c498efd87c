"""The graphical lasso along a path of penalties, and the choice among them by EBIC.

Block coordinate descent on the fitted covariance W (Friedman et al., 2008), in which row j of
``slopes`` is the lasso regression of region j on the others. The path is solved at every ninth
penalty, and between two of those only while EBIC could have its minimum there.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, helper, in_place, kernel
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
#: A regression is improved this often at a time, since the others will move it again.
PASSES = 25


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
    active: Ints,
    limit: float,
    work: Floats,
) -> None:
    """Improve one region's ``slopes`` on its ``active`` predictors, by coordinate descent."""
    m = len(active)
    residual, gram = work[:m], work[m:]
    for a in range(m):
        row, total = fitted[active[a]], target[active[a]]
        own = gram[a * m : (a + 1) * m]
        for b in range(m):
            own[b] = row[np.uint64(active[b])]
        residual[a] = total
    for a in range(m):
        own, slope = gram[a * m : (a + 1) * m], slopes[active[a]]
        for b in range(m):
            residual[b] -= slope * own[b]
    for _ in range(PASSES):
        largest = 0.0
        for a in range(m):
            old = slopes[active[a]]
            free = residual[a] + old
            new = max(free - penalty, 0.0) + min(free + penalty, 0.0)
            slopes[active[a]], own = new, gram[a * m : (a + 1) * m]
            for b in range(m):
                residual[b] -= (new - old) * own[b]
            largest = max(largest, abs(new - old))
        if not largest > limit:
            break


@helper
def _coordinate_descent(
    target: Floats, penalty: float, fitted: Floats, slopes: Floats, limit: float
) -> bool:
    """Solve one penalty in place, from the values given; say whether it converged."""
    p = len(target)
    column, work, active = np.empty(p), np.empty(p * (p + 1)), np.empty(p, np.int64)
    for _ in range(MAX_SWEEPS):
        moved = 0.0
        for j in range(p):
            m = 0
            for k in range(p):
                active[m] = k
                m += slopes[j, k] != 0.0
            _regress(target[j], penalty, fitted, slopes[j], active[:m], limit, work)
            for i in range(p):
                column[i] = 0.0
            for k in active[:m]:
                slope = slopes[j, k]
                for i in range(p):
                    column[i] += slope * fitted[k, i]
            for k in range(p):
                free = target[j, k] - column[k]
                if (abs(free) > penalty) & (slopes[j, k] == 0.0) & (k != j):
                    slope = slopes[j, k] = free - np.copysign(penalty, free)
                    for i in range(p):
                        column[i] += slope * fitted[k, i]
            column[j] = 1.0
            for i in range(p):
                moved += (column[i] - fitted[j, i]) ** 2
                fitted[j, i] = column[i]
            for i in range(p):
                fitted[i, j] = column[i]
        if not moved > p * limit**2:
            return moved >= 0.0
    return False


@helper
def _deviance(target: Floats, fitted: Floats, slopes: Floats, precision: Floats) -> float:
    """Fill in the precision matrix K; return tr(SK) − ln det K."""
    p = len(target)
    for j in range(p):
        explained = 0.0
        for k in range(p):
            explained += fitted[j, k] * slopes[j, k]
        precision[j, j] = 1.0 / (1.0 - explained)
        for k in range(j):
            value = -0.5 * (slopes[j, k] * precision[j, j] + slopes[k, j] * precision[k, k])
            # A slope within rounding error of zero is a tie at the threshold, not an edge.
            tied = abs(slopes[j, k]) < 1e-12 or abs(slopes[k, j]) < 1e-12
            precision[j, k] = precision[k, j] = 0.0 if tied else value
    root, deviance = np.empty((p, p)), 0.0
    for j in range(p):
        for k in range(j + 1):
            rest = precision[j, k]
            for i in range(k):
                rest -= root[j, i] * root[k, i]
            root[j, k] = rest / root[k, k] if k < j else np.sqrt(rest)
            deviance += (2.0 if k < j else 1.0) * target[j, k] * precision[j, k]
        deviance -= 2.0 * np.log(root[j, j])
    return deviance


@kernel
def _solve(target: Floats, penalty: float, state: Floats, precision: Floats, limit: float) -> float:
    """Solve in place from ``state``, which is W and the slopes; return the deviance, or NaN."""
    if not _coordinate_descent(target, penalty, state[0], state[1], limit):
        return np.nan
    return _deviance(target, state[0], state[1], precision)


class _Solution(NamedTuple):
    state: Floats  #: W and the slopes
    precision: Floats
    deviance: float
    n_edges: int
    tolerance: float


class _Path:
    """The solutions so far, by step of the grid."""

    def __init__(self, correlation: Floats, n: int) -> None:
        self.target, self.n = np.array(correlation, dtype=float, order="C"), n
        self.identity = np.eye(len(correlation))
        self.penalties = max(np.abs(self.target - self.identity).max(), 1e-12) * GRID
        # An error in the deviance counts n times, so large samples need a finer first pass.
        self.rough = min(ROUGH, 0.02 / n)
        self.solved: dict[int, _Solution] = {}
        for step in range(STEPS - 1, -1, -STRIDE):
            above = step + STRIDE, step + 2 * STRIDE
            start = self._on_line(step, *above) if above[1] < STEPS else self._shrunk(step)
            self._solve(step, start, self.rough)

    def _shrunk(self, step: int) -> Floats:
        """Return a start that is always positive definite: shrunk correlations, and no slopes."""
        fitted = self.target + GRID[step] * (self.identity - self.target)
        return np.array([fitted, np.zeros_like(fitted)])

    def _on_line(self, step: int, one: int, other: int) -> Floats:
        """Return a start on the line through two solutions, within the penalty of the target."""
        penalty, share = self.penalties[step], (GRID[step] - GRID[one]) / (GRID[other] - GRID[one])
        state = (1 - share) * self.solved[one].state
        state += share * self.solved[other].state
        state[0] -= self.target
        state[0].clip(-penalty, penalty, out=state[0])
        state[0] += self.target
        return state

    def _solve(self, step: int, state: Floats, tolerance: float) -> None:
        penalty, precision = self.penalties[step], np.empty_like(self.target)
        deviance = _solve(self.target, penalty, state, precision, tolerance)
        if np.isnan(deviance):
            state = self._shrunk(step)
            deviance = _solve(self.target, penalty, state, precision, tolerance)
        if np.isnan(deviance):
            raise DataError(
                Reason(
                    "no convergence", "the graphical lasso did not converge. Use fewer variables."
                )
            )
        n_edges = (int(np.count_nonzero(precision)) - len(precision)) // 2
        self.solved[step] = _Solution(state, precision, deviance, n_edges, tolerance)

    def ebic(self, step: int, edge_cost: float) -> float:
        """Return the criterion of a solved step."""
        return self.n * self.solved[step].deviance + edge_cost * self.solved[step].n_edges

    def _lowest_between(self, low: int, high: int, edge_cost: float) -> float:
        """Return the least EBIC that a step between two solved ones may have."""
        first, second = (self.solved[step].precision != 0 for step in (low, high))
        changed = np.count_nonzero(first != second) / 2
        margin = MARGIN * np.sqrt(changed) / 2 + REFINE_WITHIN_EDGES
        return min(self.ebic(low, edge_cost), self.ebic(high, edge_cost)) - margin * edge_cost

    def minimise(self, edge_cost: float) -> int:
        """Return the step with the least EBIC, solved finely."""
        least = min(self.ebic(step, edge_cost) for step in self.solved)
        gaps = list(pairwise(sorted(self.solved)))
        for low, high in gaps:
            if high - low > 1 and self._lowest_between(low, high, edge_cost) <= least:
                middle = (low + high) // 2
                self._solve(middle, self._on_line(middle, low, high), self.rough)
                least = min(least, self.ebic(middle, edge_cost))
                gaps += [(low, middle), (middle, high)]
        while True:
            ebics = {step: self.ebic(step, edge_cost) for step in sorted(self.solved)}
            bound = min(ebics.values()) + REFINE_WITHIN_EDGES * edge_cost
            close = [k for k in ebics if ebics[k] <= bound and self.solved[k].tolerance > FINE]
            if not close:
                return min(ebics, key=ebics.__getitem__)
            for step in close:
                self._solve(step, self.solved[step].state, FINE)


def ebic_glasso(correlation: Floats, n: int, gamma: float | None = None) -> Selection:
    """Select a network for the correlations of ``n`` rows.

    Without ``gamma``, it falls from 0.5 to 0.25 and 0 while any region is isolated.
    """
    path = _Path(correlation, n)
    for tried in GAMMAS if gamma is None else (gamma,):
        edge_cost = np.log(n) + 4 * tried * np.log(len(correlation))
        best = path.minimise(edge_cost)
        precision = path.solved[best].precision
        if np.count_nonzero(precision, axis=1).min() > 1:
            break
    scale = 1 / np.sqrt(precision.diagonal())
    weights = 0.0 - precision * np.outer(scale, scale)
    np.fill_diagonal(weights, 0.0)
    return Selection(
        weights, float(path.penalties[best]), best + 1, tried, path.ebic(best, edge_cost)
    )
