"""Maximise from many starts at once, and measure the curvature at a maximum."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats

#: A start has converged when one step gains less than this in log-likelihood.
TOLERANCE = 1e-8
MAX_STEPS = 5000
#: Less information than this, about a parameter of natural size 1, is none.
_NO_INFORMATION = 1e-4


class Step(NamedTuple):
    """What one pass over the data tells of each start."""

    loglik: Floats
    update: Floats
    score: Floats


class Optima(NamedTuple):
    """Where each start ended. The log-likelihood is NaN where a class collapsed."""

    theta: Floats
    loglik: Floats
    converged: Flags


#: From points (start × parameter) to their values and gradients.
Objective = Callable[[Floats], tuple[Floats, Floats]]


def _enough(loglik: Floats) -> Floats:
    """Return the tolerance, which for a large sample must stay above the rounding error."""
    return np.maximum(TOLERANCE, 1e-12 * np.abs(loglik))


def accelerated_em(
    step: Callable[[Floats], Step], starts: Floats, most: int, shares: bool = True
) -> Optima:
    """Run EM with squared extrapolation (SQUAREM), which never lowers the likelihood.

    ``starts`` is start × class × entry. With ``shares``, the first entry is kept positive.
    """
    found = Optima(starts.copy(), np.full(len(starts), np.nan), np.zeros(len(starts), bool))
    active, theta, longest = np.arange(len(starts)), starts, np.ones(len(starts))
    for left in range(most // 3, -1, -1):
        before, once, _ = step(theta)
        after, twice, _ = step(once)
        going = after - before >= _enough(after)
        if not (left and going.all()):
            found.theta[active], found.loglik[active] = once, after + 0 * before
            found.converged[active] = ~going
            if not (left and going.any()):
                break
            active, longest, after = active[going], longest[going], after[going]
            theta, once, twice = theta[going], once[going], twice[going]
        change = once - theta
        bend = twice - once - change
        ratio = np.einsum("ske,ske->s", change, change) / (
            np.einsum("ske,ske->s", bend, bend) + 1e-100
        )
        length = np.minimum(np.sqrt(np.maximum(ratio, 1.0)), longest)
        leap = theta + length[:, None, None] * (2 * change + length[:, None, None] * bend)
        if shares:
            np.maximum(leap[..., 0], 0.1 * twice[..., 0], out=leap[..., 0])
        reached, theta, _ = step(leap)
        failed = ~(reached >= after)
        theta[failed] = twice[failed]
        longest = np.where(failed, np.maximum(length / 4, 1), np.maximum(longest, 2 * length))
    return found


def _bfgs_update(inverse: Floats, moved: Floats, turned: Floats, taken: Flags) -> None:
    """BFGS update; double the inverse Hessian when the curvature condition fails."""
    curvature = np.einsum("sp,sp->s", moved, turned)
    learns = taken & (curvature > 1e-100)
    rho = np.divide(1.0, curvature, out=np.zeros(len(moved)), where=learns)[:, None]
    mapped = np.einsum("spq,sq->sp", inverse, turned)
    weight = 0.5 * (1 + rho * np.einsum("sp,sp->s", turned, mapped)[:, None])
    pair = np.array([rho * moved, weight * moved - mapped])
    inverse += pair.transpose(1, 2, 0) @ pair[::-1].copy().transpose(1, 0, 2)
    inverse[taken & ~learns] *= 2


def quasi_newton(
    objective: Objective, starts: Floats, information: Floats | float, most: int = MAX_STEPS
) -> Optima:
    """Run BFGS with backtracking, on parameters of natural size 1.

    ``information`` is a first guess at the curvature, for all or for each start and parameter.
    A start that keeps running into parameters with no likelihood has collapsed.
    """
    count, size = starts.shape
    found = Optima(starts.copy(), np.full(count, np.nan), np.zeros(count, bool))
    active, point = np.arange(count), starts.copy()
    value, gradient = objective(point)
    inverse = np.eye(size) / np.broadcast_to(information, starts.shape)[:, None]
    length, refused = np.ones(count), np.zeros(count, int)
    for left in range(most, -1, -1):
        direction = np.einsum("spq,sq->sp", inverse, gradient)
        slope = np.einsum("sp,sp->s", direction, gradient)
        value[refused > 12] = np.nan
        going = length * slope >= 0.1 * _enough(value)
        if not (left and going.all()):
            found.theta[active], found.loglik[active] = point, value
            found.converged[active] = ~going
            if not (left and going.any()):
                break
            state = (active, point, value, gradient, inverse, length, refused, direction, slope)
            active, point, value, gradient, inverse, length, refused, direction, slope = (
                item[going] for item in state
            )
        length = np.minimum(length, 1 / np.abs(direction).max(axis=1))
        moved = length[:, None] * direction
        reached, steepness = objective(point + moved)
        taken = reached >= value + 1e-4 * length * slope
        steepness[~taken] = gradient[~taken]
        _bfgs_update(inverse, moved, gradient - steepness, taken)
        point[taken] += moved[taken]
        value, gradient = np.where(taken, reached, value), steepness
        length, refused = np.where(taken, 1.0, 0.3 * length), refused + np.isnan(reached)
    return found


def inverse_information(objective: Objective, point: Floats) -> Floats:
    """Return the covariance of the estimates, from central differences of the exact score.

    Parameters must be of natural size 1. Those that the data do not determine get NaN.
    """
    size, rows = len(point), []
    for first in range(0, size, 100):
        nudges = 1e-5 * np.eye(min(100, size - first), size, first)
        (above, up), (below, down) = objective(point + nudges), objective(point - nudges)
        rows.append((down - up) / 2e-5 + 0 * (above + below)[:, None])
    information = np.concatenate(rows)
    if not np.isfinite(information).all():
        return np.full((size, size), np.nan)
    values, vectors = np.linalg.eigh((information + information.T) / 2)
    flat = values < _NO_INFORMATION
    covariance = (vectors[:, ~flat] / values[~flat]) @ vectors[:, ~flat].T
    unknown = np.square(vectors[:, flat]).sum(axis=1) > 1e-4
    covariance[unknown] = covariance[:, unknown] = np.nan
    return covariance
