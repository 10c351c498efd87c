"""Modification indices, standard errors and fit indices at an optimum."""

import numpy as np

from bids_sgimme.core.compiled import Codes, Floats, Ints, helper
from bids_sgimme.gimme.kernel.general.likelihood import Basis, Patterns, evaluate
from bids_sgimme.gimme.kernel.linalg import cholesky, solve_lower
from bids_sgimme.gimme.kernel.model import ABSENT
from bids_sgimme.gimme.kernel.modification import UNIDENTIFIED


@helper
def modification_indices(
    level: Codes, basis: Basis, data: Patterns, free: Ints, n: float, mi: Floats, epc: Floats
) -> None:
    """Fill ``mi`` and ``epc``; they are 0 where a cell is no candidate."""
    p, width = level.shape
    size, count = len(basis.pull), free.shape[1]
    _, sums = evaluate(basis, data, free, count < 0, p, width + (width >= size))
    identified = cholesky(sums.curvature, count)
    span = sums.cross.shape[2]
    cross = sums.cross.reshape(count + 1, p * span)
    solve_lower(sums.curvature, cross[:count])
    explained = np.zeros(p * span)
    for e in range(count):
        for cell in range(p * span):
            explained[cell] += cross[e, cell] ** 2
    for i in range(p):
        for j in range(width):
            b = j + (j >= size - 1)
            own = cross[count, i * span + b]
            left, score = own - explained[i * span + b], -sums.slope[size + i, b]
            candidate = identified and level[i, j] == ABSENT and left > UNIDENTIFIED * own
            candidate &= b != i and not size <= b <= size + i
            epc[i, j] = score / left if candidate else 0.0
            mi[i, j] = n * score * epc[i, j]


@helper
def centred(basis: Basis) -> Floats:
    """Return the first D rows of V with the constant partialled out: Σ is then a covariance."""
    last, gram = len(basis.pull) - 1, basis.gram
    rows = np.empty((last, len(gram)))
    for j in range(last):
        mean = gram[j, last] / gram[last, last]
        for b in range(len(gram)):
            rows[j, b] = gram[j, b] - mean * gram[last, b]
    return rows


@helper
def _due_to_the_past(values: Floats, spread: Floats, p: int, i: int, j: int) -> float:
    """Return the variance that the predetermined block gives log sd_j − log sd_i, per row."""
    size = len(values)
    past_i, past_j, past_ij = spread[i, i], spread[j, j], spread[i, j]
    for k in range(p):
        for other in range(p):
            psi = values[k, size + other]
            past_i -= spread[i, size + k] * psi * spread[i, size + other]
            past_j -= spread[j, size + k] * psi * spread[j, size + other]
            past_ij -= spread[i, size + k] * psi * spread[j, size + other]
    squares = (past_i / spread[i, i]) ** 2 + (past_j / spread[j, j]) ** 2
    return 0.5 * squares - past_ij**2 / (spread[i, i] * spread[j, j])


@helper
def weights(
    level: Codes, values: Floats, spread: Floats, free: Ints, factor: Floats, n: float, out: Floats
) -> None:
    """Fill ``out`` with each cell's standardised value, its standard error, and the raw one.

    A path is standardised by the variables' deviations, a covariance by the residuals'.
    """
    p, width = level.shape
    size, count = len(values), free.shape[1]
    whole_rows = spread.shape[1] == size + p
    slopes = np.empty((count, 2))
    for i in range(p):
        for j in range(width):
            if level[i, j] == ABSENT:
                continue
            b = j + (j >= size - 1)
            is_path, value = b < size, values[i, b]
            for e in range(count):
                c, d = free[0, e], free[1, e]
                slopes[e, 0] = slopes[e, 1] = c == size + i and d == b
                if is_path:
                    slopes[e, 0] += value * spread[j, c] * spread[j, d] / spread[j, j]
                    slopes[e, 0] -= value * spread[i, c] * spread[i, d] / spread[i, i]
                elif c == d and (c == size + i or c == b):
                    slopes[e, 0] -= value / values[c - size, c]
            solve_lower(factor, slopes)
            variance = raw = 0.0
            for e in range(count):
                variance += slopes[e, 0] ** 2
                raw += slopes[e, 1] ** 2
            if is_path:
                ratio = np.sqrt(spread[j, j] / spread[i, i])
                if whole_rows:
                    variance += value**2 * _due_to_the_past(values, spread, p, i, j)
            else:
                ratio = 1.0 / np.sqrt(values[i, size + i] * values[b - size, b])
            out[0, i, j], out[1, i, j] = value * ratio, ratio * np.sqrt(variance / n)
            out[2, i, j] = np.sqrt(raw / n)


@helper
def srmr(cov: Floats, basis: Basis, spread: Floats) -> float:
    """Return the root mean square of the residual correlations and means."""
    last, squares = len(cov), 0.0
    for i in range(last):
        squares += basis.gram[i, last] ** 2
        for j in range(i + 1):
            squares += (cov[i, j] - spread[i, j]) ** 2
    return np.sqrt(squares / (last * (last + 3) // 2))
