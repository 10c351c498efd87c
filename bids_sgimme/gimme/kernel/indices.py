"""Fit indices, and whether a solution is stable."""

import numpy as np

from bids_sgimme.core.compiled import Floats, helper
from bids_sgimme.gimme.kernel.graph import Graph
from bids_sgimme.gimme.kernel.implied import Implied
from bids_sgimme.gimme.kernel.linalg import cholesky, invert
from bids_sgimme.gimme.kernel.model import Model

INDICES = ("chisq", "df", "rmsea", "srmr", "nnfi", "cfi", "discrepancy")
CHISQ, DF, RMSEA, SRMR, NNFI, CFI, DISCREPANCY = range(len(INDICES))
N_INDICES = len(INDICES)


@helper
def log_determinants(cov: Floats, p: int) -> tuple[float, float]:
    """Return log det of S and of its predetermined block; NaN if S is singular."""
    width = len(cov)
    factor = np.empty((width, width))
    for a in range(width):
        for b in range(width):
            factor[a, b] = cov[width - 1 - a, width - 1 - b]
    if not cholesky(factor, width):
        return np.nan, np.nan
    whole = past = 0.0
    for a in range(width):
        if a == width - p:
            past = whole
        whole += 2.0 * np.log(factor[a, a])
    return whole, past


@helper
def relative_fit(out: Floats, saturated: float, independent: float, n: float, width: int) -> None:
    """Fill the indices built on χ², given DF and the discrepancies of the three models."""
    if np.isnan(saturated):
        out[CHISQ] = out[RMSEA] = out[NNFI] = out[CFI] = np.nan
        return
    chisq, df = max(n * (out[DISCREPANCY] - saturated), 0.0), out[DF]
    baseline, baseline_df = n * (independent - saturated), width * (width - 1) / 2
    excess = max(chisq - df, 0.0) if df > 0 else 0.0
    out[CHISQ] = chisq
    out[RMSEA] = np.sqrt(excess / (df * n)) if df > 0 else 0.0
    out[CFI] = 1.0 - excess / max(excess, baseline - baseline_df) if excess > 0.0 else 1.0
    ratio = baseline / baseline_df
    out[NNFI] = (ratio - chisq / df) / (ratio - 1.0) if df > 0 else 1.0


@helper
def fit_indices(
    model: Model, graph: Graph, fit: Implied, n: float, log_dets: Floats, out: Floats
) -> None:
    """Fill ``out`` in the order of INDICES. Those built on χ² are NaN if S is singular."""
    p, width = model.theta.shape
    df = p * (p - 1) // 2 + p * (width - p) - len(graph.column)
    loss = squares = 0.0
    for i in range(p):
        loss += model.loss[i]
        for j in range(i, width):
            squares += (model.cov[i, j] - fit.sigma[i, j]) ** 2
    out[DF] = df
    out[SRMR] = np.sqrt(squares / (width * (width + 1) // 2 + width))
    out[DISCREPANCY] = loss + log_dets[1]
    relative_fit(out, log_dets[0], 0.0, n, width)


@helper
def _has_root_past_one(block: Floats) -> bool:
    """Say whether an eigenvalue has a real part of 1 or more."""
    size = len(block)
    # If I − |M| has only positive pivots, the spectral radius is below 1: the usual case.
    bound = np.empty((size, size))
    for a in range(size):
        for b in range(size):
            bound[a, b] = -abs(block[a, b])
        bound[a, a] += 1.0
    for a in range(size):
        if not bound[a, a] > 0.0:
            break
        for b in range(a + 1, size):
            weight = bound[b, a] / bound[a, a]
            if weight != 0.0:
                for j in range(size):
                    bound[b, j] -= weight * bound[a, j]
    else:
        return False
    # Otherwise (M − I) must be Hurwitz, so its Cayley transform must vanish when squared
    # again and again.
    for a in range(size):
        for b in range(size):
            bound[a, b] = -block[a, b]
        bound[a, a] += 2.0
    if invert(bound) == -np.inf:
        return True
    for a in range(size):
        for b in range(size):
            bound[a, b] *= 2.0
        bound[a, a] -= 1.0
    for _ in range(50):
        square, norm = np.zeros((size, size)), 0.0
        for a in range(size):
            for b in range(size):
                weight = bound[a, b]
                norm += weight * weight
                for j in range(size):
                    square[a, j] += weight * bound[b, j]
        if not 1.0 <= norm < 1e100:
            return not norm < 1.0
        bound = square
    return True


@helper
def is_unstable(theta: Floats, sigma: Floats, lags: int) -> bool:
    """Say whether standardised A or Φ has an eigenvalue with a real part of 1 or more.

    With several lags Φ is their sum: a stable AR(2) may well have a first weight above 1.
    """
    p = len(theta)
    for first, last in ((0, 1), (1, lags + 1)):
        block = np.zeros((p, p))
        for lag in range(first, last):
            for i in range(p):
                for j in range(p):
                    at = lag * p + j
                    if theta[i, at] != 0.0:
                        block[i, j] += theta[i, at] * np.sqrt(sigma[at, at] / sigma[i, i])
        if _has_root_past_one(block):
            return True
    return False
