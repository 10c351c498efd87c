"""The likelihood and its derivatives, one pattern of missing cells at a time."""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints, helper
from bids_sgimme.gimme.kernel.linalg import cholesky, cholesky_inverse, invert, solve_lower


class Patterns(NamedTuple):
    """Rows of data, grouped by which of their cells are missing."""

    missing: Flags  #: (G, E)
    share: Floats  #: (G,) of the person's rows
    start: Ints  #: (G + 1,) pattern g has rows[start[g] : start[g + 1]]
    rows: Floats  #: (·, E) any rows whose cross-products are the pattern's, over n; 0 if missing


class Basis(NamedTuple):
    """What the parameters imply for a whole row. V has m columns, and K = Σ⁻¹."""

    gram: Floats  #: (m, m) V' K V, whose leading block is Σ
    pull: Floats  #: (E, m + E) [K V | K]
    log_det: float  #: of Σ; NaN if Σ is not positive definite


class Sums(NamedTuple):
    """Derivatives, summed over the patterns."""

    slope: Floats  #: (m, m) the gradient of the parameter (a, b), free or not
    curvature: Floats  #: (q, q) lower triangle, for the free parameters
    cross: Floats  #: (q + 1, p, width) their information with each cell; last, each cell's own


@helper
def _product(left: Floats, right: Floats) -> Floats:
    """Return left @ right', skipping the zeros of ``left``."""
    size = len(left)
    product = np.zeros((size, size))
    for a in range(size):
        for b in range(size):
            weight = left[a, b]
            if weight != 0.0:
                for j in range(size):
                    product[a, j] += weight * right[j, b]
    return product


@helper
def basis_of(values: Floats, top: int) -> Basis:
    """Compute V' K V and K V, where V takes the first ``top`` columns of B."""
    size = len(values)
    m = size + top
    work = np.empty((4, size, size))
    effects, transposed, psi, factor = work[0], work[1], work[2], work[3]
    for a in range(size):
        for b in range(size):
            effects[a, b] = transposed[b, a] = (a == b) - values[a, b]
            psi[a, b] = factor[a, b] = values[a, size + b]
    gram, pull = np.empty((m, m)), np.zeros((size, m + size))
    log_det = -2.0 * invert(effects)
    if log_det == np.inf or not cholesky(factor, size):
        return Basis(gram, pull, np.nan)
    weights = cholesky_inverse(factor)
    sigma = _product(effects, _product(effects, psi))
    weighted = _product(transposed, weights)
    precision = _product(transposed, weighted)
    for a in range(size):
        log_det += 2.0 * np.log(factor[a, a])
        pull[a, a] = 1.0
        for b in range(size):
            gram[a, b] = sigma[a, b]
            pull[a, m + b] = precision[a, b]
        for b in range(top):
            gram[a, size + b] = gram[size + b, a] = effects[a, b]
            pull[a, size + b] = weighted[a, b]
    for a in range(top):
        for b in range(top):
            gram[size + a, size + b] = weights[a, b]
    return Basis(gram, pull, log_det)


@helper
def _pattern(basis: Basis, data: Patterns, g: int, gram: Floats, scatter: Floats) -> float:
    """Fill V' W V and V' W S W V for pattern ``g``; return its share of −2 log L / n."""
    size, m = len(basis.pull), len(gram)
    absent, count = np.empty(size, np.int64), 0 * g
    for j in range(size):
        absent[count] = j
        count += data.missing[g, j]
    # W = K − K[:, absent] K[absent, absent]⁻¹ K[absent, :].
    factor, lost = np.empty((count, count)), np.empty((count + 1, m + size))
    for a in range(count):
        for j in range(m + size):
            lost[a, j] = basis.pull[absent[a], j]
        for b in range(count):
            factor[a, b] = lost[a, m + absent[b]]
    if not cholesky(factor, count):
        return np.nan
    solve_lower(factor, lost[:count])
    value = data.share[g] * basis.log_det
    for a in range(m):
        for b in range(m):
            gram[a, b], scatter[a, b] = basis.gram[a, b], 0.0
    for k in range(count):
        value += 2.0 * data.share[g] * np.log(factor[k, k])
        for a in range(m):
            weight = lost[k, a]
            for b in range(m):
                gram[a, b] -= weight * lost[k, b]
    pulled = lost[count]
    for r in range(data.start[g], data.start[g + 1]):
        for j in range(m + size):
            pulled[j] = 0.0
        for a in range(size):
            weight = data.rows[r, a]
            if weight != 0.0:
                for j in range(m + size):
                    pulled[j] += weight * basis.pull[a, j]
        for k in range(count):
            weight = 0.0
            for a in range(size):
                weight += lost[k, m + a] * data.rows[r, a]
            for j in range(m + size):
                pulled[j] -= weight * lost[k, j]
        for a in range(size):
            value += data.rows[r, a] * pulled[m + a]
        for a in range(m):
            weight = pulled[a]
            if weight != 0.0:
                for b in range(m):
                    scatter[a, b] += weight * pulled[b]
    return value


@helper
def _add_cross(gram: Floats, share: float, free: Ints, cross: Floats) -> None:
    """Add one pattern's expected information between the free parameters and the cells."""
    count, p, width = cross.shape
    size = free[0, 0]  # the first parameter is the variance of ζ_0
    for i in range(p):
        c = size + i
        for e in range(count - 1):
            a, b = free[0, e], free[1, e]
            with_a, with_b = share * gram[a, c], share * gram[b, c]
            for d in range(width):
                cross[e, i, d] += with_a * gram[b, d] + with_b * gram[a, d]
        for d in range(width):
            cross[count - 1, i, d] += share * (gram[c, c] * gram[d, d] + gram[c, d] ** 2)


@helper
def _add_bending(basis: Basis, free: Ints, sums: Sums) -> None:
    """Add the part of the Hessian that comes from the second derivatives of Σ."""
    size, gram, slope = len(basis.pull), basis.gram, sums.slope
    for e in range(free.shape[1]):
        a, b = free[0, e], free[1, e]
        for f in range(e + 1):
            c, d = free[0, f], free[1, f]
            value = 0.0
            if d < size:
                value += gram[d, a] * slope[c, b]
            if b < size:
                value += gram[b, c] * slope[a, d]
            if b < size or d < size:
                value += gram[b, d] * slope[a, c]
            sums.curvature[e, f] += value


@helper
def evaluate(
    basis: Basis, data: Patterns, free: Ints, observed: bool, p: int, width: int
) -> tuple[float, Sums]:
    """Return −log L / n up to a constant, and its derivatives.

    ``free`` lists a above b for each parameter. The curvature is the ``observed`` or the expected
    information. The cells are the first ``width`` columns of the first p rows of [Θ | Ψ].
    """
    m, count = len(basis.gram), free.shape[1]
    sums = Sums(np.zeros((m, m)), np.zeros((count, count)), np.zeros((count + 1, p, width)))
    if np.isnan(basis.log_det):
        return np.nan, sums
    gram, mixed, value = np.empty((m, m)), np.empty((m, m)), 0.0
    # Unsigned, so that the innermost loop need not allow for negative indices.
    index = np.empty((2, count), np.uint32)
    for e in range(count):
        index[0, e], index[1, e] = free[0, e], free[1, e]
    for g in range(len(data.share)):
        value += 0.5 * _pattern(basis, data, g, gram, mixed)
        share = data.share[g]
        for a in range(m):
            for b in range(m):
                sums.slope[a, b] += share * gram[a, b] - mixed[a, b]
                half = 0.5 * share * gram[a, b]
                mixed[a, b] = mixed[a, b] - half if observed else half
        for e in range(count):
            gram_a, gram_b = gram[index[0, e]], gram[index[1, e]]
            mixed_a, mixed_b = mixed[index[0, e]], mixed[index[1, e]]
            row = sums.curvature[e]
            for f in range(e + 1):
                c, d = index[0, f], index[1, f]
                row[f] += (mixed_a[c] * gram_b[d] + mixed_a[d] * gram_b[c]) + (
                    mixed_b[c] * gram_a[d] + mixed_b[d] * gram_a[c]
                )
        if width:
            _add_cross(gram, share, free, sums.cross)
    if observed:
        _add_bending(basis, free, sums)
    return value, sums
