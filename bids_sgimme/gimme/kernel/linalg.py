"""Dense algebra as plain loops: on blocks this small a LAPACK call costs more than the work."""

import numpy as np

from bids_sgimme.core.compiled import Floats, helper

#: A pivot below this share of its diagonal entry means that the matrix is singular.
SINGULAR = 1e-10


@helper
def cholesky(matrix: Floats, size: int) -> bool:
    """Overwrite the leading lower triangle with its Cholesky factor, if there is one."""
    for a in range(size):
        for b in range(a + 1):
            value = matrix[a, b]
            for c in range(b):
                value -= matrix[a, c] * matrix[b, c]
            if b < a:
                matrix[a, b] = value / matrix[b, b]
            elif value > SINGULAR * abs(matrix[a, a]):
                matrix[a, a] = np.sqrt(value)
            else:
                return False
    return True


@helper
def solve_lower(factor: Floats, rows: Floats) -> None:
    """Overwrite ``rows`` with L⁻¹ rows."""
    size, width = rows.shape
    for a in range(size):
        for b in range(a):
            weight = factor[a, b]
            if weight != 0.0:
                for j in range(width):
                    rows[a, j] -= weight * rows[b, j]
        scale = 1.0 / factor[a, a]
        for j in range(width):
            rows[a, j] *= scale


@helper
def solve_cholesky(factor: Floats, vector: Floats) -> None:
    """Overwrite ``vector`` with (L L')⁻¹ vector."""
    size = len(vector)
    for a in range(size):
        value = vector[a]
        for b in range(a):
            value -= factor[a, b] * vector[b]
        vector[a] = value / factor[a, a]
    for a in range(size - 1, -1, -1):
        value = vector[a] / factor[a, a]
        vector[a] = value
        for b in range(a):
            vector[b] -= factor[a, b] * value


@helper
def cholesky_inverse(factor: Floats) -> Floats:
    """Return (L L')⁻¹."""
    size = len(factor)
    inverse = np.empty((size, size))
    # From L' W = L⁻¹, whose upper triangle is zero: each row follows from those below it.
    for a in range(size - 1, -1, -1):
        scale = 1.0 / factor[a, a]
        row = inverse[a, a + 1 :]
        for j in range(len(row)):
            row[j] = 0.0
        for b in range(a + 1, size):
            weight = factor[b, a] * scale
            below = inverse[b, a + 1 :]
            for j in range(len(row)):
                row[j] -= weight * below[j]
        diagonal = scale
        for b in range(a + 1, size):
            inverse[b, a] = inverse[a, b]
            diagonal -= factor[b, a] * inverse[a, b]
        inverse[a, a] = diagonal * scale
    return inverse


@helper
def invert(matrix: Floats) -> float:
    """Invert in place by Gauss-Jordan elimination; return log |det|, -inf if singular."""
    size = len(matrix)
    swapped = np.empty(size, np.int64)
    log_det = 0.0
    for a in range(size):
        best = a
        for b in range(a + 1, size):
            if abs(matrix[b, a]) > abs(matrix[best, a]):
                best = b
        swapped[a] = best
        if best != a:
            for j in range(size):
                matrix[a, j], matrix[best, j] = matrix[best, j], matrix[a, j]
        pivot = matrix[a, a]
        if not abs(pivot) > 0.0:
            return -np.inf
        log_det += np.log(abs(pivot))
        matrix[a, a] = 1.0
        scale = 1.0 / pivot
        for j in range(size):
            matrix[a, j] *= scale
        for b in range(size):
            weight = matrix[b, a]
            if b != a and weight != 0.0:
                matrix[b, a] = 0.0
                for j in range(size):
                    matrix[b, j] -= weight * matrix[a, j]
    for a in range(size - 1, -1, -1):
        if swapped[a] != a:
            for j in range(size):
                matrix[j, a], matrix[j, swapped[a]] = matrix[j, swapped[a]], matrix[j, a]
    return log_det
