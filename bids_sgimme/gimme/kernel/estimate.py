"""Minimise F = Σ log ψ_i − 2 log |det(I − A)| over the rows whose paths changed.

A row outside every cycle is a regression. Inside a cycle only the paths on it enter the
determinant, so the others are partialled out and Newton's method runs on what is left.
"""

import numpy as np

from bids_sgimme.core.compiled import Floats, helper
from bids_sgimme.gimme.kernel.graph import Cycle, Graph, build_graph, cycle_of
from bids_sgimme.gimme.kernel.linalg import cholesky, invert, solve_cholesky
from bids_sgimme.gimme.kernel.model import FAILED, FITTED, STALE, Model

MAX_ITERATIONS = 100
#: The next full Newton step squares this error in F, which leaves rounding error.
DECREMENT = 1e-11
#: Between unit-variance series, a coefficient this large is on its way to infinity.
RUNAWAY = 1e3


@helper
def _factor_row(model: Model, graph: Graph, i: int, factor: Floats) -> bool:
    """Cholesky factor of the covariance of a row's sources, followed by its target."""
    first = graph.start[i]
    size = graph.start[i + 1] - first
    for a in range(size + 1):
        j = graph.column[first + a] if a < size else i
        for b in range(a):
            factor[a, b] = model.cov[j, graph.column[first + b]]
        factor[a, a] = model.cov[j, j]
    return cholesky(factor, size + 1)


@helper
def _regress(model: Model, graph: Graph, i: int, factor: Floats, count: int) -> None:
    """Least squares for a row's first ``count`` coefficients, given the others."""
    first = graph.start[i]
    size = graph.start[i + 1] - first
    for a in range(count - 1, -1, -1):
        value = factor[size, a]
        for b in range(a + 1, size):
            value -= factor[b, a] * model.theta[i, graph.column[first + b]]
        model.theta[i, graph.column[first + a]] = value / factor[a, a]


@helper
def _objective(
    cycle: Cycle, partial: Floats, weights: Floats, psi: Floats, slope: Floats, inverse: Floats
) -> float:
    """Return F / 2 of one cycle; fill ψ, the slope of log ψ / 2, and (I − A)⁻¹.

    ``partial[e]`` holds, with the row's other sources partialled out, the covariances of
    path e's source with the row's looped sources; then, last, its regression coefficient
    and the regression's residual variance.
    """
    size = len(cycle.rows)
    total = 0.0
    for k in range(size):
        first, last = cycle.start[k], cycle.start[k + 1]
        psi[k] = partial[first, -1]
        for j in range(size):
            inverse[k, j] = 0.0
        inverse[k, k] = 1.0
        for e in range(first, last):
            value = 0.0
            for other in range(first, last):
                value += partial[e, other - first] * (weights[other] - partial[other, -2])
            slope[e] = value
            psi[k] += value * (weights[e] - partial[e, -2])
            inverse[k, cycle.source[e]] = -weights[e]
        for e in range(first, last):
            slope[e] /= psi[k]
        total += 0.5 * np.log(psi[k])
    return total - invert(inverse)


@helper
def _factor_hessian(
    cycle: Cycle, partial: Floats, psi: Floats, slope: Floats, inverse: Floats, hessian: Floats
) -> float:
    """Factor the Hessian, damped until it is positive definite; return the damping."""
    damping = 0.0
    while damping < 1e12:
        for e in range(len(slope)):
            k, source = cycle.target[e], cycle.source[e]
            for other in range(e + 1):
                hessian[e, other] = (
                    inverse[source, cycle.target[other]] * inverse[cycle.source[other], k]
                )
            for other in range(cycle.start[k], e + 1):
                curvature = (1.0 + damping) * partial[e, other - cycle.start[k]] / psi[k]
                hessian[e, other] += curvature - 2.0 * slope[e] * slope[other]
        if cholesky(hessian, len(slope)):
            return damping
        damping = max(4.0 * damping, 0.01)
    return np.inf


@helper
def _newton(cycle: Cycle, partial: Floats, weights: Floats, psi: Floats) -> float:
    """Move ``weights`` to a strict local minimum; return F there, or NaN if none is reached."""
    size, count = len(cycle.rows), len(weights)
    inverse, hessian = np.empty((size, size)), np.empty((count, count))
    work = np.empty((4, count))
    slope, gradient, step, origin = work[0], work[1], work[2], work[3]
    value = _objective(cycle, partial, weights, psi, slope, inverse)
    for _ in range(MAX_ITERATIONS):
        damping = _factor_hessian(cycle, partial, psi, slope, inverse, hessian)
        if damping == np.inf:
            return np.nan
        for e in range(count):
            if abs(weights[e]) > RUNAWAY:
                return np.nan
            origin[e] = weights[e]
            step[e] = gradient[e] = slope[e] + inverse[cycle.source[e], cycle.target[e]]
        solve_cholesky(hessian, step)
        decrement = 0.0
        for e in range(count):
            decrement += gradient[e] * step[e]
        length, previous = 1.0, value
        while True:
            for e in range(count):
                weights[e] = origin[e] - length * step[e]
            value = _objective(cycle, partial, weights, psi, slope, inverse)
            if decrement < DECREMENT:
                return 2.0 * value if damping == 0.0 else np.nan
            if value <= previous - 1e-4 * length * decrement:
                break
            length *= 0.5
            if length < 1e-9:
                return np.nan
    return np.nan


@helper
def _fit_cycle(model: Model, graph: Graph, cycle: Cycle) -> bool:
    """Fit one cycle from the previous estimates or, failing that, from the regressions."""
    size, count = len(cycle.rows), len(cycle.path)
    factors = np.empty((size, graph.widest + 1, graph.widest + 1))
    partial = np.empty((count, graph.widest + 2))
    weights, psi = np.empty(count), np.empty(size)
    for k in range(size):
        i, factor = cycle.rows[k], factors[k]
        if not _factor_row(model, graph, i, factor):
            return False
        outside, paths = graph.looped[i] - graph.start[i], graph.start[i + 1] - graph.start[i]
        for e in range(cycle.start[k], cycle.start[k + 1]):
            weights[e] = model.theta[i, cycle.rows[cycle.source[e]]]
        _regress(model, graph, i, factor, paths)
        for a in range(outside, paths):
            e = cycle.start[k] + a - outside
            partial[e, -2] = model.theta[i, cycle.rows[cycle.source[e]]]
            partial[e, -1] = factor[paths, paths] ** 2
            for b in range(outside, paths):
                value = 0.0
                for c in range(outside, min(a, b) + 1):
                    value += factor[a, c] * factor[b, c]
                partial[e, b - outside] = value
    loss = _newton(cycle, partial, weights, psi)
    if np.isnan(loss):
        for e in range(count):
            weights[e] = partial[e, -2]
        loss = _newton(cycle, partial, weights, psi)
    if np.isnan(loss):
        return False
    for k in range(size):
        i = cycle.rows[k]
        for e in range(cycle.start[k], cycle.start[k + 1]):
            model.theta[i, cycle.rows[cycle.source[e]]] = weights[e]
        _regress(model, graph, i, factors[k], graph.looped[i] - graph.start[i])
        model.psi[i], model.loss[i] = psi[k], loss / size
    return True


@helper
def refit(model: Model) -> tuple[Graph, bool]:
    """Re-estimate the components that hold a stale row; say whether the whole fit converged."""
    graph = build_graph(model.level)
    factor = np.empty((graph.widest + 1, graph.widest + 1))
    converged = True
    for c in range(len(graph.bounds) - 1):
        first, last = graph.bounds[c], graph.bounds[c + 1]
        i = graph.order[first]
        stale = False
        for k in range(first, last):
            stale |= model.state[graph.order[k]] == STALE
            model.component[graph.order[k]] = c
        if stale:
            if last - first > 1:
                fitted = _fit_cycle(model, graph, cycle_of(graph, c))
            else:
                fitted = _factor_row(model, graph, i, factor)
                if fitted:
                    paths = graph.start[i + 1] - graph.start[i]
                    _regress(model, graph, i, factor, paths)
                    model.psi[i] = factor[paths, paths] ** 2
                    model.loss[i] = np.log(model.psi[i])
            for k in range(first, last):
                model.state[graph.order[k]] = FITTED if fitted else FAILED
        converged &= model.state[i] == FITTED
    return graph, converged
