"""The von Neumann entropy of the mean of two density matrices, without their eigenvalues.

For x ≥ 0, −x ln x = ∫ (x / (x + t) − x / (1 + t)) dt over t > 0. Summed over a tridiagonal
matrix's eigenvalues, x / (x + t) follows from the pivots of T + t I and their derivatives. In
ln t the integrand's poles are π from the axis, so the trapezoidal rule's error is exp(−2π² / step).
"""

import numpy as np

from bids_sgimme.core.compiled import Floats, helper, kernel

_STEP = 0.65
#: Values of t. Below the first, rounding error in a zero eigenvalue would begin to count.
NODES = np.exp(np.arange(-31.0, 32.0, _STEP))


@helper
def _tridiagonalise(matrix: Floats, squares: Floats, v: Floats, w: Floats) -> None:
    """Apply Householder's reflections in place; ``squares`` gets the squared subdiagonal."""
    squares[0] = 0.0
    for k in range(len(matrix) - 1, 0, -1):
        norm = 0.0
        for i in range(k):
            v[i], w[i] = matrix[k, i], 0.0
            norm += matrix[k, i] * matrix[k, i]
        squares[k] = norm
        if norm < 1e-200:
            continue
        root = np.sqrt(norm) if v[k - 1] >= 0 else -np.sqrt(norm)
        scale = 1.0 / (norm + root * v[k - 1])
        v[k - 1] += root
        along = 0.0
        for j in range(k):
            total = 0.0
            for i in range(k):
                total += matrix[j, i] * v[i]
            w[j] = scale * total
            along += w[j] * v[j]
        for i in range(k):
            w[i] -= 0.5 * scale * along * v[i]
        for j in range(k):
            a, b = v[j], w[j]
            for i in range(k):
                matrix[j, i] -= a * w[i] + b * v[i]


@kernel
def mean_entropies(one: Floats, others: Floats, nodes: Floats) -> Floats:
    """Return the entropy in bits of (one + other) / 2, for positive semidefinite matrices."""
    p, count = len(one), len(nodes)
    found, matrix = np.empty(len(others)), np.empty((p, p))
    squares, v, w = np.empty(p), np.empty(p), np.empty(p)
    inverse, slope, sums = np.empty(count), np.empty(count), np.empty(count)
    for other in range(len(others)):
        trace = 0.0
        for j in range(p):
            for i in range(p):
                matrix[j, i] = 0.5 * (one[j, i] + others[other, j, i])
            trace += matrix[j, j]
        _tridiagonalise(matrix, squares, v, w)
        for q in range(count):
            inverse[q] = slope[q] = sums[q] = 0.0
        for j in range(p):
            diagonal, square = matrix[j, j], squares[j]
            for q in range(count):
                # The pivot is t + rest, and its derivative by t is 1 + slope.
                rest = diagonal - square * inverse[q]
                slope[q] = square * (1.0 + slope[q]) * inverse[q] * inverse[q]
                inverse[q] = 1.0 / (nodes[q] + rest)
                sums[q] += (rest - nodes[q] * slope[q]) * inverse[q]
        total = 0.0
        for q in range(count):
            total += nodes[q] * (sums[q] - trace / (1.0 + nodes[q]))
        found[other] = total * _STEP / np.log(2.0)
    return found
