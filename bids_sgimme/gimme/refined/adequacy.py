"""Fit indices on a band, from what the residuals still have in common.

The usual χ² would count the filter as misfit. Within the band a true model leaves residuals that
are uncorrelated between regions, within a time point and at a lag of one.
"""

import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.gimme.inputs.spectra import correlation_of, pair_rows
from bids_sgimme.gimme.kernel.indices import CFI, CHISQ, DF, N_INDICES, NNFI, RMSEA, SRMR
from bids_sgimme.gimme.refined.likelihood import Filtered


def _dependence(values: Floats, series: Filtered, n: float) -> tuple[float, float]:
    """Return χ² for the independence of the columns at lags 0 and 1, and their mean square."""
    rows, p = pair_rows(values, series.spectrum.present), values.shape[1]
    now, past = rows[:, :p], rows[:, p:]
    past -= now * (now * past).sum(axis=0) / (now**2).sum(axis=0)  # what is new in the past
    correlation = correlation_of(rows)
    within, lagged = correlation[:p, :p], correlation[:p, p:]
    square = ((np.triu(within, 1) ** 2).sum() + (lagged**2).sum()) / (p * (p - 1) * 1.5)
    if n < 2 * p:
        return np.nan, square
    # Bartlett's factor for the test of a correlation matrix.
    chisq = -(n - (2 * p + 11) / 6) * np.linalg.slogdet(within)[1] + n * (lagged**2).sum()
    return float(chisq), float(square)


def band_indices(series: Filtered, theta: Floats, n: float) -> Floats:
    """Return the kernel's ``INDICES`` for weights (p, 2p) in the recording's units."""
    values, p = series.spectrum.whitened(series.gain), len(theta)
    (chisq, square), cells = _dependence(series.residuals(theta), series, n), 1.5 * p * (p - 1)
    baseline, _ = _dependence(values, series, n)
    df = cells - np.count_nonzero(theta[~np.tile(np.eye(p, dtype=bool), 2)])
    indices = np.full(N_INDICES, np.nan)
    indices[DF], indices[SRMR] = df, np.sqrt(square)
    if df > 0 and np.isfinite(chisq) and np.isfinite(baseline):
        excess, ratio = max(chisq - df, 0.0), baseline / cells
        cfi = 1 - excess / max(excess, baseline - cells, 1e-300)
        nnfi = (ratio - chisq / df) / (ratio - 1) if ratio > 1 else np.nan
        indices[[CHISQ, RMSEA, NNFI, CFI]] = chisq, np.sqrt(excess / (df * n)), nnfi, cfi
    return indices
