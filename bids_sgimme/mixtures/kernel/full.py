"""Gaussian classes with correlated indicators. Entries: weight, J means, J × J covariances.

With W the precision of a person's observed values, padded with zeros, and u = W (x − μ), the
scores are g = Σ r u and G = ½ Σ r (u u′ − W). The conditional moments that EM needs follow
from them: Σ r E[x − μ] = Σ g, and Σ r E[(x − μ)(x − μ)′] = N Σ + 2 Σ G Σ.
"""

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, helper, kernel
from bids_sgimme.mixtures.kernel.softmax import BLOCK, LOG_2PI, NOBODY, normalise


@helper
def _sweep(matrix: Floats, j: int) -> float:
    """Take one Gauss-Jordan step in place, and return its pivot."""
    pivot = matrix[j, j]
    matrix[j, j] = 1.0
    for b in range(len(matrix)):
        matrix[j, b] /= pivot
    for a in range(len(matrix)):
        if a != j:
            weight, matrix[a, j] = matrix[a, j], 0.0
            for b in range(len(matrix)):
                matrix[a, b] -= weight * matrix[j, b]
    return pivot


@helper
def _invert(theta: Floats, floors: Floats, precision: Floats) -> float:
    """Return log |2πΣ|; NaN if an indicator has too little variance, given the others."""
    size = len(floors)
    for a in range(size):
        for b in range(size):
            precision[a, b] = theta[1 + size + a * size + b]
    log_det = size * LOG_2PI
    for j in range(size):
        log_det += np.log(_sweep(precision, j))
    for j in range(size):
        if not precision[j, j] * floors[j] <= 1.0:
            return np.nan
    return log_det


@helper
def _marginal(precision: Floats, seen: Floats, first: int, marginal: Floats) -> float:
    """Write W for one person's gaps, and return what they add to log |2πΣ|."""
    size, change = len(precision), 0.0
    for a in range(size):
        for b in range(size):
            marginal[a, b] = precision[a, b]
    for j in range(len(seen)):
        if seen[j, first] == 0.0:
            change += np.log(_sweep(marginal, j)) - LOG_2PI
            for a in range(size):
                marginal[a, j] = marginal[j, a] = 0.0
    return change


@helper
def _densities(
    x: Floats, first: int, width: int, theta: Floats, marginal: Floats, u: Floats, out: Floats
) -> None:
    first = max(first, 0)  # tells the compiler that no index wraps around
    for a in range(len(x)):
        for i in range(width):
            u[a, i] = 0.0
        for b in range(len(x)):
            weight, mean = marginal[a, b], theta[1 + b]
            for i in range(width):
                u[a, i] += weight * (x[b, first + i] - mean)
        mean = theta[1 + a]
        for i in range(width):
            out[i] -= 0.5 * u[a, i] * (x[a, first + i] - mean)


@helper
def _add_scores(r: Floats, u: Floats, width: int, marginal: Floats, score: Floats) -> None:
    """Add a block to N, g and G."""
    size, people = len(u), 0.0
    for i in range(width):
        people += r[i]
    score[0] += people
    for a in range(size):
        total = 0.0
        for i in range(width):
            total += r[i] * u[a, i]
        score[1 + a] += total
        for b in range(a + 1):
            total = -people * marginal[a, b]
            for i in range(width):
                total += r[i] * u[a, i] * u[b, i]
            score[1 + size + a * size + b] += 0.5 * total
            score[1 + size + b * size + a] = score[1 + size + a * size + b]


@helper
def _move_means(
    slots: Ints, precision: Floats, score: Floats, sums: Floats, shift: Floats, plain: bool
) -> None:
    """Hold in ``shift`` each mean's step. Restricted means are improved one slot at a time."""
    classes, size = shift.shape
    for k in range(classes):
        for j in range(size):
            shift[k, j] = sums[k, j] / score[k, 0] if plain and score[k, 0] > NOBODY else 0.0
    for j in range(0 if plain else size):
        for leader in range(classes):
            slot, slope, curve = slots[leader, 1 + j], 0.0, 0.0
            for k in range(classes):
                if slot >= 0 and slots[k, 1 + j] == slot:
                    slope += score[k, 1 + j]
                    for b in range(size):
                        slope -= score[k, 0] * precision[k, j, b] * shift[k, b]
                    curve += score[k, 0] * precision[k, j, j]
            for k in range(classes):
                if slots[k, 1 + j] == slot and curve > NOBODY:
                    shift[k, j] += slope / curve


@helper
def _scatter(
    theta: Floats, score: Floats, sums: Floats, shift: Floats, row: Floats, update: Floats
) -> None:
    """Write one class's new means, and its expected scatter about them."""
    size = len(sums)
    at = 1 + size
    for a in range(size):
        update[1 + a] = theta[1 + a] + shift[a]
        for b in range(size):
            row[b] = 0.0
            for c in range(size):
                row[b] += theta[at + a * size + c] * score[at + b * size + c]
        for b in range(a + 1):
            value = score[0] * (theta[at + a * size + b] + shift[a] * shift[b])
            value -= sums[a] * shift[b] + shift[a] * sums[b]
            for c in range(size):
                value += 2 * row[c] * theta[at + b * size + c]
            update[at + a * size + b] = update[at + b * size + a] = value


@helper
def _maximise(
    theta: Floats, slots: Ints, precision: Floats, plain: bool, score: Floats, update: Floats
) -> None:
    classes, size = precision.shape[:2]
    sums, shift, row = np.empty((classes, size)), np.empty((classes, size)), np.empty(size)
    n, whole = 0.0, 0.0
    for k in range(classes):
        n, whole = n + score[k, 0], whole + theta[k, 0]
        for a in range(size):
            sums[k, a] = 0.0
            for b in range(size):
                sums[k, a] += theta[k, 1 + size + a * size + b] * score[k, 1 + b]
    _move_means(slots, precision, score, sums, shift, plain)
    for k in range(classes):
        _scatter(theta[k], score[k], sums[k], shift[k], row, update[k])
    for at in range(1 + size, theta.shape[1]):
        pooled = 0.0
        for k in range(classes):
            pooled += update[k, at] / n
        for k in range(classes):
            own = update[k, at] / score[k, 0] if score[k, 0] > NOBODY else theta[k, at]
            update[k, at] = pooled if slots[0, at] == slots[-1, at] else own
    for k in range(classes):
        update[k, 0] = score[k, 0] / n
        score[k, 0] = score[k, 0] / (theta[k, 0] + 1e-300) - n / whole


@kernel
def full_step(
    x: Floats,
    seen: Floats,
    edges: Ints,
    plain: bool,
    slots: Ints,
    floors: Floats,
    theta: Floats,
    offsets: Floats,
    posteriors: Floats,
    loglik: Floats,
    update: Floats,
    score: Floats,
) -> None:
    """Take one step. People between two ``edges`` have the same gaps; ``score`` starts at 0."""
    size, classes = len(x), len(slots)
    work, u = np.empty((classes + 2, BLOCK)), np.empty((classes, size, BLOCK))
    precision, marginal = np.empty((classes, size, size)), np.empty((classes, size, size))
    constants = np.empty(classes)
    for s in range(len(theta)):
        whole, total = 0.0, 0.0
        for k in range(classes):
            whole += theta[s, k, 0]
        for k in range(classes):
            log_det = _invert(theta[s, k], floors, precision[k])
            constants[k] = np.log(theta[s, k, 0] / whole + 1e-300) - 0.5 * log_det
            total += 0.0 * log_det
        for block in range(len(edges) - 1 if total == 0.0 else 0):
            first, width = edges[block], edges[block + 1] - edges[block]
            for k in range(classes):
                constant = constants[k] - 0.5 * _marginal(precision[k], seen, first, marginal[k])
                for i in range(width):
                    work[k, i] = constant
                _densities(x, first, width, theta[s, k], marginal[k], u[k], work[k])
            total += normalise(work, first, width, offsets, posteriors)
            for k in range(classes):
                _add_scores(work[k], u[k], width, marginal[k], score[s, k])
        loglik[s] = total
        if total == total:
            _maximise(theta[s], slots, precision, plain, score[s], update[s])
