"""The graphical lasso along a path of penalties, and the choice among them by EBIC.

Block coordinate descent on the fitted covariance W (Friedman et al., 2008), in which row j of
``slopes`` is the lasso regression of region j on the others.
"""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, helper, in_place, kernel
from bids_sgimme.core.errors import DataError

STEPS = 100
#: Penalties as shares of the largest correlation, the smallest first.
GRID = np.logspace(-1, 0, STEPS)
GAMMAS = (0.5, 0.25, 0.0)
ROUGH, FINE = 1e-4, 1e-9
#: A rough solution this many edges' worth of EBIC from the best is solved again finely.
REFINE_WITHIN_EDGES = 3.0
MAX_SWEEPS = 1000
#: A regression is improved this often at a time, since the others will move it again.
PASSES = 3


class Selection(NamedTuple):
    """The network that EBIC chose."""

    weights: Floats  #: partial correlations, with a zero diagonal
    penalty: float
    step: int  #: the penalty's place on the grid, from 1
    gamma: float
    ebic: float


@in_place
def _coordinate_descent(
    target: Floats, penalty: float, fitted: Floats, slopes: Floats, limit: float, column: Floats
) -> bool:
    """Solve one penalty in place, from the values given; say whether it converged."""
    p = len(target)
    for _ in range(MAX_SWEEPS):
        moved = 0.0
        for j in range(p):
            for i in range(p):
                column[i] = 0.0
            for k in range(p):
                slope = slopes[j, k]
                if slope != 0.0:
                    for i in range(p):
                        column[i] += slope * fitted[k, i]
            for _ in range(PASSES):
                largest = 0.0
                for k in range(p):
                    old = slopes[j, k]
                    free = target[j, k] - column[k] + old
                    new = max(free - penalty, 0.0) + min(free + penalty, 0.0)
                    if new != old and k != j:
                        slopes[j, k] = new
                        for i in range(p):
                            column[i] += (new - old) * fitted[k, i]
                        largest = max(largest, abs(new - old))
                if not largest > limit:
                    break
            column[j] = 1.0
            for i in range(p):
                moved += (column[i] - fitted[j, i]) ** 2
                fitted[j, i] = fitted[i, j] = column[i]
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
def _solve(
    target: Floats, penalties: Floats, steps: Ints, path: Floats, limit: float, guess: bool
) -> Floats:
    """Solve these steps into ``path`` (step, [W, slopes, K], p, p); return deviances and edges.

    With ``guess``, a step starts on the line through the two steps above it.
    """
    p, top = len(target), len(penalties) - 1
    found, column = np.empty((2, len(steps))), np.empty(p)
    for n in range(len(steps)):
        step = steps[n]
        fitted, slopes, penalty = path[step, 0], path[step, 1], penalties[step]
        near, far = min(step + 1, top), min(step + 2, top)
        reach = penalty / penalties[near]
        for attempt in range(2):
            for j in range(p if guess or attempt else 0):
                for k in range(p):
                    # Shrinking the correlations gives a start that is always positive definite.
                    start, slope = target[j, k] * (1.0 - penalty / penalties[top]), 0.0
                    if step < top and attempt == 0:
                        start = path[near, 0, j, k] * (1.0 + reach) - path[far, 0, j, k] * reach
                        start = min(max(start, target[j, k] - penalty), target[j, k] + penalty)
                        slope = path[near, 1, j, k] * (1.0 + reach) - path[far, 1, j, k] * reach
                    fitted[j, k], slopes[j, k] = start, slope
                fitted[j, j] = 1.0
            found[0, n] = np.nan
            if _coordinate_descent(target, penalty, fitted, slopes, limit, column):
                found[0, n] = _deviance(target, fitted, slopes, path[step, 2])
            if not np.isnan(found[0, n]):
                break
        edges = 0
        for j in range(p):
            for k in range(j):
                edges += path[step, 2, j, k] != 0.0
        found[1, n] = edges
    return found


def ebic_glasso(correlation: Floats, n: int, gamma: float | None = None) -> Selection:
    """Select a network for the correlations of ``n`` rows.

    Without ``gamma``, it falls from 0.5 to 0.25 and 0 while any region is isolated.
    """
    p = len(correlation)
    target = np.array(correlation, dtype=float, order="C")
    penalties = max(np.abs(target - np.eye(p)).max(), 1e-12) * GRID
    path = np.empty((STEPS, 3, p, p))
    downwards = np.arange(STEPS - 1, -1, -1)
    # An error in the deviance counts n times, so large samples need a finer first pass.
    limit, rough = min(ROUGH, 0.02 / n), np.ones(STEPS, bool)
    deviances, edges = _solve(target, penalties, downwards, path, limit, True)[:, ::-1]
    for tried in GAMMAS if gamma is None else (gamma,):
        edge_cost = np.log(n) + 4 * tried * np.log(p)
        while True:
            if np.isnan(deviances).any():
                raise DataError("the graphical lasso did not converge. Use fewer regions.")
            ebic = n * deviances + edge_cost * edges
            steps = np.flatnonzero(rough & (ebic <= ebic.min() + REFINE_WITHIN_EDGES * edge_cost))
            if not len(steps):
                break
            deviances[steps], edges[steps] = _solve(target, penalties, steps, path, FINE, False)
            rough[steps] = False
        best = int(ebic.argmin())
        precision = path[best, 2]
        if np.count_nonzero(precision, axis=1).min() > 1:
            break
    scale = 1 / np.sqrt(precision.diagonal())
    weights = 0.0 - precision * np.outer(scale, scale)
    np.fill_diagonal(weights, 0.0)
    return Selection(weights, float(penalties[best]), best + 1, tried, float(ebic[best]))
