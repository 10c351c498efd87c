"""What the regression of confounds did to a person's series (Worsley et al. 2002).

It is a known projection M. For residuals r of a series with autocovariance V, and a lag matrix D,
E[r' D r] = tr(D M V M). So its pull on an autoregression can be computed, and undone.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import orth

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.errors import DataError

#: What was regressed out of each run: a (time, regressor) table, or only their number.
Removed = Sequence[Floats | int]
#: The true autoregressions at which the bias is computed.
GRID = np.linspace(-0.6, 0.95, 12)


def _times_autocovariance(basis: Floats) -> Floats:
    """Return V Q for each autoregression of the grid, shape (grid, T, k)."""
    size, lags = 2 * len(basis), np.arange(2 * len(basis))
    spectra = np.fft.rfft(GRID[:, None] ** np.minimum(lags, size - lags))
    product = spectra[:, :, None] * np.fft.rfft(basis, size, axis=0)
    return np.asarray(np.fft.irfft(product, size, axis=1)[:, : len(basis)])


def _expected_sums(regressors: Floats, kept: Flags) -> Floats:
    """Return the expected sums of lag-1 products and of squares, and their counts: (4, grid)."""
    design = np.nan_to_num(regressors[kept])
    design = design - design.mean(axis=0)
    design = np.column_stack([np.ones(len(design)), design / np.maximum(design.std(0), 1e-300)])
    columns = orth(design, 1e-10)
    basis = np.zeros((len(kept), columns.shape[1]))
    basis[kept] = columns
    shifted = np.zeros_like(basis)
    shifted[1:] += basis[:-1] / 2
    shifted[:-1] += basis[1:] / 2
    shifted[~kept] = 0.0
    spread, pairs = _times_autocovariance(basis), (kept[1:] & kept[:-1]).sum()
    inner = basis.T @ spread
    products = pairs * GRID - 2 * (shifted * spread).sum(axis=(1, 2))
    products += ((basis.T @ shifted) * inner).sum(axis=(1, 2))
    squares = kept.sum() - np.trace(inner, axis1=1, axis2=2)
    return np.array(np.broadcast_arrays(products, squares, pairs, kept.sum()))


@dataclass(frozen=True)
class Denoising:
    """The cost of one person's denoising."""

    factor: float = 1.0  #: n / (n − k), for k confounds in n volumes
    expected: Floats | None = None  #: the estimates that the autoregressions of ``GRID`` lead to

    @classmethod
    def of(cls, name: str, runs: list[Floats], removed: Removed) -> "Denoising":
        """Measure it from a person's runs, with NaN rows where they were censored."""
        if len(removed) != len(runs):
            raise DataError(
                f"{name} has {len(runs)} runs, and regressors for {len(removed)}. Give a table or "
                "a number for each run."
            )
        used, count, sums = 0, 0, np.zeros((4, len(GRID)))
        for run, own in zip(runs, removed, strict=True):
            kept = np.asarray(~np.isnan(run).all(axis=1))
            if isinstance(own, np.ndarray) and len(own) != len(run):
                raise DataError(
                    f"{name}: a run has {len(run)} rows, and its regressors {len(own)}. Give a row "
                    "of regressors for each time point, censored ones too."
                )
            if isinstance(own, np.ndarray) and kept.sum() > own.shape[1] + 2:
                sums += _expected_sums(own, kept)
            used += own.shape[1] if isinstance(own, np.ndarray) else own
            count += int(kept.sum())
        factor = count / max(count - used, 1) if used else 1.0
        if not sums[2, 0]:
            return cls(factor)
        products, squares, pairs, kept_rows = sums
        ratio = products / pairs / (squares / kept_rows)
        # The ratio of two sums falls short of the ratio of their expectations.
        return cls(factor, np.maximum.accumulate(ratio * (1 - 2 / max(count - used, 4))))

    def correction(self, estimates: Floats) -> Floats:
        """Return what to add to estimated autoregressions."""
        if self.expected is None:
            return np.zeros_like(estimates)
        bias = np.interp(estimates, self.expected, GRID - self.expected)
        return np.asarray(np.clip(bias, None, np.maximum(0.99 - estimates, 0)))
