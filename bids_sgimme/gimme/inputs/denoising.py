"""What the regression of confounds did to a person's series (Worsley et al. 2002).

It is a known projection M. For residuals r of a series with autocovariance V, and a lag matrix D,
E[r' D r] = tr(D M V M). So its pull on an autocorrelation can be computed, and undone.

Confounds are slow, so the pull depends on how much of the power is slow. V is that of an
autoregression of order two: one of order one would take smooth series such as BOLD for slow ones.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len, rfft
from scipy.linalg import orth

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.series import Sample
from bids_sgimme.core.statistics import column_means

#: What was regressed out of each run: a (time, regressor) table, or only their number.
Removed = Sequence[Floats | int]
#: The true autocorrelations at lag 1 at which the bias is computed.
GRID = np.linspace(-0.6, 0.95, 12)
#: An autocovariance has died away after this many time points.
MEMORY = 512
#: The partial autocorrelation at lag 2 is corrected this often, and kept within this size.
STEPS, MAX_PARTIAL = 4, 0.9
LAGS = np.arange(3)


def _lag_windows(regressors: Floats, kept: Flags, size: int) -> tuple[Floats, Floats]:
    """Return what each frequency adds to the residuals' sums of products at the ``LAGS``.

    The frequencies are those of ``size`` time points. Also returns how many products there are.
    """
    design = np.nan_to_num(regressors[kept])
    design = design - design.mean(axis=0)
    design = np.column_stack([np.ones(len(design)), design / np.maximum(design.std(0), 1e-300)])
    columns, count = orth(design, 1e-10), len(kept)
    basis = np.zeros((count, columns.shape[1]))
    basis[kept] = columns
    waves, angles = rfft(basis, size, axis=0), 2 * np.pi * np.fft.rfftfreq(size)
    windows, pairs = [], np.array([(kept[lag:] & kept[: count - lag]).sum() for lag in LAGS])
    for lag in LAGS:
        shifted = np.zeros_like(basis)
        shifted[lag:] += basis[: count - lag] / 2
        shifted[: count - lag] += basis[lag:] / 2
        shifted[~kept] = 0.0
        lost = rfft(2 * shifted - basis @ (basis.T @ shifted), size, axis=0)
        windows.append(pairs[lag] * np.cos(lag * angles) - (lost * waves.conj()).real.sum(axis=1))
    return np.array(windows), pairs


def _expected(windows: Floats, partial: float) -> Floats:
    """Return the residuals' autocorrelations (2, grid) at lags 1 and 2, from mean ``windows``.

    The series has an autocorrelation of ``GRID``, and this ``partial`` one at lag 2.
    """
    z = np.exp(-1j * np.linspace(0, np.pi, windows.shape[1]))[:, None]
    spectra = np.abs(1 - GRID * (1 - partial) * z - partial * z**2) ** -2
    spectra[[0, -1]] /= 2  # the others stand for their negative frequencies too
    covariances = windows @ spectra
    return np.asarray(covariances[1:] / covariances[0])


def _observed(runs: list[Floats]) -> Floats:
    """Return the autocorrelations at lags 1 and 2, as a mean over the variables."""
    centred = [run - column_means(run) for run in runs]
    covariances = [
        column_means(np.vstack([run[lag:] * run[: len(run) - lag] for run in centred]))
        for lag in LAGS
    ]
    varies = covariances[0] > 0
    ratios = np.array(covariances)[1:, varies] / covariances[0][varies]
    return np.asarray(ratios.sum(axis=1) / max(varies.sum(), 1))


def _expected_for(observed: Floats, windows: Floats, shortfall: Floats) -> Floats:
    """Return what ``GRID`` leads to at lag 1, for series that lead to the ``observed`` lag 2."""
    partial, (first, second) = 0.0, observed
    for _ in range(STEPS):
        at_one, at_two = _expected(windows, partial) * shortfall[:, None]
        misfit = second - np.interp(first, np.maximum.accumulate(at_one), at_two)
        partial = np.clip(partial + misfit / max(1 - first**2, 0.05), -MAX_PARTIAL, MAX_PARTIAL)
    return np.maximum.accumulate(_expected(windows, partial)[0] * shortfall[0])


@dataclass(frozen=True)
class Denoising:
    """The cost of one person's denoising."""

    factor: float = 1.0  #: n / (n − k), for k confounds in n volumes
    expected: Floats | None = None  #: the estimates that the autocorrelations of ``GRID`` lead to

    @classmethod
    def of(cls, name: str, runs: list[Floats], removed: Removed) -> "Denoising":
        """Measure it from a person's runs, with NaN rows where they were censored."""
        if len(removed) != len(runs):
            raise DataError(
                f"{name} has {len(runs)} runs, and regressors for {len(removed)}. Give a table or "
                "a number for each run."
            )
        size = 2 * next_fast_len((max(map(len, runs), default=0) + MEMORY) // 2, real=True)
        used, count, known = 0, 0, []
        windows, pairs = np.zeros((len(LAGS), size // 2 + 1)), np.zeros(len(LAGS))
        for run, own in zip(runs, removed, strict=True):
            kept = np.asarray(~np.isnan(run).all(axis=1))
            if isinstance(own, np.ndarray) and len(own) != len(run):
                raise DataError(
                    f"{name}: a run has {len(run)} rows, and its regressors {len(own)}. Give a row "
                    "of regressors for each time point, censored ones too."
                )
            if isinstance(own, np.ndarray) and kept.sum() > own.shape[1] + 2:
                own_windows, own_pairs = _lag_windows(own, kept, size)
                windows, pairs = windows + own_windows, pairs + own_pairs
                known.append(run)
            used += own.shape[1] if isinstance(own, np.ndarray) else own
            count += int(kept.sum())
        factor = count / max(count - used, 1) if used else 1.0
        if not pairs.all():
            return cls(factor)
        # The ratio of two sums falls short of the ratio of their expectations.
        shortfall = 1 - 2 * LAGS[1:] / max(count - used, 8)
        return cls(factor, _expected_for(_observed(known), windows / pairs[:, None], shortfall))

    def correction(self, estimates: Floats) -> Floats:
        """Return what to add to estimated autoregressions."""
        if self.expected is None:
            return np.zeros_like(estimates)
        bias = np.interp(estimates, self.expected, GRID - self.expected)
        return np.asarray(np.clip(bias, None, np.maximum(0.99 - estimates, 0)))


def denoising_of(given: Sample, ids: list[str], removed: Mapping[str, Removed]) -> list[Denoising]:
    """Measure it for these people, from their series as ``given``."""
    runs = dict(zip(given.ids, given.runs, strict=True))
    return [
        Denoising.of(name, runs[name], removed[name]) if name in removed else Denoising()
        for name in ids
    ]
