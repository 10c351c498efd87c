"""Maximise the likelihood: Fisher scoring from afar, Newton's method near the optimum."""

import numpy as np

from bids_sgimme.core.compiled import Codes, Floats, Ints, helper
from bids_sgimme.gimme.kernel.estimate import MAX_ITERATIONS, RUNAWAY
from bids_sgimme.gimme.kernel.general.likelihood import Basis, Patterns, basis_of, evaluate
from bids_sgimme.gimme.kernel.linalg import cholesky, solve_cholesky
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED

#: The fit ends when a step would gain less than this,
DECREMENT = 1e-15
#: takes steps on trust below this, where rounding error hides their gain,
TRUSTED = 1e-9
#: and turns to Newton's method below this.
NEAR = 0.02


@helper
def free_parameters(level: Codes, size: int, top: int) -> Ints:
    """List a above b: variances, the cells in order, then the means and predetermined block."""
    p, width = level.shape
    found = np.empty((2, p * (width + 2) + size * size), np.int64)
    count = 0
    for i in range(p):
        found[0, count] = found[1, count] = size + i
        count += 1
    for i in range(p):
        for j in range(width):
            if level[i, j] != ABSENT and level[i, j] != FIXED:
                found[0, count], found[1, count] = size + i, j + (j >= size - 1)
                count += 1
    # With whole rows these do not depend on the paths, and ``top`` is p.
    for i in range(top if top > p else 0):
        for b in range(size - 1 if i < p else size + p, size if i < p else size + i + 1):
            found[0, count], found[1, count] = size + i, b
            count += 1
    free = np.empty((2, count), np.int64)
    for e in range(count):
        free[0, e], free[1, e] = found[0, e], found[1, e]
    return free


@helper
def _move(values: Floats, free: Ints, step: Floats, length: float) -> bool:
    """Add ``length * step`` to the free parameters; say whether all stay within bounds."""
    size, bounded = len(values), True
    for e in range(len(step)):
        i, b = free[0, e] - size, free[1, e]
        values[i, b] += length * step[e]
        if b >= size:
            values[b - size, size + i] += length * step[e]
        bounded &= abs(values[i, b]) < RUNAWAY
    return bounded


@helper
def _factor(curvature: Floats, factor: Floats, damping: float) -> bool:
    for e in range(len(factor)):
        for f in range(e + 1):
            factor[e, f] = curvature[e, f]
        factor[e, e] += damping * abs(curvature[e, e])
    return cholesky(factor, len(factor))


@helper
def maximise(
    values: Floats, data: Patterns, free: Ints, top: int, near: bool, factor: Floats
) -> tuple[float, Basis]:
    """Move ``values`` to a strict local optimum; return −log L / n there, or NaN.

    Leaves the Cholesky factor of the observed information in ``factor``.
    """
    count, none = free.shape[1], 0 * top
    step = np.zeros(count)
    previous, decrement, length = np.inf, 0.0, 0.0
    for _ in range(3 * MAX_ITERATIONS):
        basis = basis_of(values, top)
        value, sums = evaluate(basis, data, free, near, none, none)
        trusted = decrement < TRUSTED and not np.isnan(value)
        if not (trusted or value <= previous - 1e-4 * length * decrement):
            length *= 0.5
            if length < 1e-8:
                break
            _move(values, free, step, length)
            continue
        damping = 0.0
        while not _factor(sums.curvature, factor, damping) and damping < 1e6:
            damping = max(4.0 * damping, 1e-3)
        for e in range(count):
            step[e] = sums.slope[free[0, e], free[1, e]]
        solve_cholesky(factor, step)
        previous, before, decrement, length = value, decrement, 0.0, 1.0
        for e in range(count):
            decrement += step[e] * sums.slope[free[0, e], free[1, e]]
        # Between nearly collinear columns, rounding error ends the progress sooner.
        if near and (decrement < DECREMENT or 0.0 < before <= decrement < TRUSTED):
            return (value if damping == 0.0 else np.nan), basis
        near = decrement < NEAR
        if not _move(values, free, step, -length):
            break
    return np.nan, basis
