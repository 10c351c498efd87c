"""The band that a study's series fill, and the spectrum that a person's regions share.

A filter, a haemodynamic response and confound regression all act alike on every region. They
multiply the spectrum by one gain, which says nothing about connections. Dividing it out, within
the band that it left, gives series whose time points are worth as much as they can be.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy  # whose subpackages load on first use
from scipy.fft import dct, idct
from scipy.linalg import solve_toeplitz, solveh_banded

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.statistics import column_means, correlation_of

#: The lowest and the highest frequency, in cycles per time point.
Band = tuple[float, float]
WHOLE_BAND = (0.0, 0.5)

#: The order of the autoregression that bridges gaps, and the most rows put between two runs.
BRIDGE = 12
#: The band ends where the mean spectrum, above its noise, falls to this share of its level.
STOP_BAND = 0.15
#: This share of its typical level is added to a gain, so that empty frequencies stay empty.
FLOOR = 0.03
#: A spectrum is smoothed over this share of the band.
BIN = 1 / 8
#: Each end of a series is tapered over this many independent values.
TAPER = 3.0


def _scaled(values: Floats, variances: Floats) -> Floats:
    """Divide by the standard deviations. A constant or empty column becomes zero."""
    varies = variances > 0
    return np.where(varies, values / np.sqrt(np.where(varies, variances, 1.0)), 0.0)


def _joined(runs: list[Floats]) -> Floats:
    """Centre each run, join them with missing rows between, and scale to unit variance."""
    if len(runs) == 1 and not np.isnan(runs[0].sum()):
        values = runs[0] - runs[0].mean(axis=0)
        return _scaled(values, (values**2).mean(axis=0))
    parts = []
    for run in runs:
        between = np.full((min(len(run) // 8 + 1, BRIDGE), run.shape[1]), np.nan)
        parts += [run - column_means(run), between]
    values = np.concatenate(parts)
    seen = np.flatnonzero(~np.isnan(values).all(axis=1))
    values = values[seen[0] : seen[-1] + 1]
    return _scaled(values, column_means(values**2))


def _expected(values: Floats, at: Ints, precision: Floats) -> Floats:
    """Return the expectation of the rows ``at``, given a row of the series' precision matrix."""
    order = len(precision) // 2
    values[at] = 0.0
    pull = scipy.ndimage.convolve1d(values, precision, axis=0, mode="constant")[at]
    by_distance = np.r_[precision[order:], 0.0]
    bands = np.zeros((min(order + 1, len(at)), len(at)))
    for k, band in enumerate(bands):
        apart = at[k:] - at[: len(at) - k]
        band[: len(apart)] = by_distance[np.minimum(apart, order + 1)]
    return np.asarray(-solveh_banded(bands, pull, lower=True) if len(at) > 1 else -pull / bands[0])


def _bridge(values: Floats, missing: Flags) -> None:
    """Replace the missing cells by their expectation under one autoregression for all regions."""
    order, alike = min(BRIDGE, len(values) // 8), defaultdict[bytes, list[int]](list)
    for column in np.flatnonzero(missing.any(axis=0)).tolist():
        alike[missing[:, column].tobytes()].append(column)
    for _ in range(3):
        products = np.array(
            [np.vdot(values[k:], values[: len(values) - k]) for k in range(order + 1)]
        )
        products[0] *= 1 + 1e-4
        taps = np.r_[1.0, -solve_toeplitz(products[:-1], products[1:])]
        precision = np.correlate(taps, taps, "full")
        for columns in alike.values():
            at = np.flatnonzero(missing[:, columns[0]])
            values[at[:, None], columns] = _expected(values[:, columns], at, precision)


def _interpolate(values: Floats) -> None:
    """Fill each column's gaps along straight lines."""
    times = np.arange(len(values))
    for column in values.T:
        gaps = np.isnan(column)
        column[gaps] = np.interp(times[gaps], times[~gaps], column[~gaps])


@dataclass(frozen=True)
class Recording:
    """One person's runs as one standardised series whose gaps are bridged."""

    values: Floats  #: (T, p)
    present: Flags  #: (T,) the rows that were observed

    def abruptness(self) -> float:
        """Return the variance of the rows' squared second differences, over their squared mean.

        Spikes raise it, and the connections of Gaussian series hardly do.
        """
        jumps = np.diff(self.values, 2, axis=0)[self.present[1:-1]] ** 2
        size = jumps @ (1 / np.maximum(jumps.mean(axis=0), 1e-300))
        return float(size.var() / size.mean() ** 2)


def as_recording(runs: list[Floats]) -> Recording:
    """Join a person's runs. A row counts as observed if any of its cells was."""
    values = _joined(runs)
    missing = np.isnan(values)
    present = np.asarray(~missing[:, values.any(axis=0)].all(axis=1))
    if missing.any():
        _interpolate(values)
        _bridge(values, missing)
    return Recording(values, present)


def _smooth(power: Floats, width: float) -> Floats:
    """Smooth twice by a moving mean, which makes a triangular window."""
    size = 2 * int(width / 2) + 1
    return np.asarray(
        scipy.ndimage.uniform_filter1d(
            scipy.ndimage.uniform_filter1d(power, size, axis=0), size, axis=0
        )
    )


def _typical(spectrum: Floats) -> float:
    """Return a spectrum's level where it has power. A few large values do not set it."""
    return float((spectrum.sum() / np.sqrt(spectrum).sum()) ** 2)


def _taper(count: int, length: float) -> Floats:
    """Return weights that rise over this length at each end, where filters leave transients."""
    inwards = np.minimum(np.arange(count), np.arange(count)[::-1]) + 0.5
    return np.sin(np.pi / 2 * np.minimum(inwards / length, 1))


def common_band(recordings: Sequence[Recording]) -> Band:
    """Return the frequencies at which people's mean spectrum has power."""
    count = int(np.median([len(own.values) for own in recordings]))
    grid, spectrum = np.arange(count) / count, np.zeros(count)
    for own in recordings:
        tapered = own.values * _taper(len(own.values), len(own.values) / 4)[:, None]
        power = (dct(tapered, axis=0, norm="ortho") ** 2).mean(axis=1)
        spectrum += np.interp(grid, np.arange(len(power)) / len(power), power)
    typical, noise = _typical(spectrum), np.median(spectrum[3 * count // 4 :])
    least = min(noise + STOP_BAND * typical, typical / 2)
    # The interval with the largest sum is not misled by chance peaks outside it.
    excess = np.r_[0, np.cumsum(np.log(np.maximum(spectrum / least, 1e-12)))]
    stop = np.argmax(excess - np.minimum.accumulate(excess))
    return float(excess[:stop].argmin() / count / 2), float(stop / count / 2)


@dataclass(frozen=True)
class Spectrum:
    """A recording's cosine transform, within the study's band."""

    cosines: Floats  #: (frequencies in the band, p)
    band: slice
    present: Flags  #: (T,)
    tapered: float  #: the share of the time points that the taper leaves

    @classmethod
    def of(cls, recording: Recording, band: Band) -> "Spectrum":
        """Taper a recording, and transform it."""
        count = len(recording.values)
        start = min(max(round(2 * band[0] * count), 1), count - 2)
        inside = slice(start, max(round(2 * band[1] * count), start + 2))
        taper = _taper(count, min(TAPER / (2 * (band[1] - band[0])), count / 8))
        cosines = dct(recording.values * taper[:, None], axis=0, norm="ortho")[inside]
        return cls(cosines, inside, recording.present, np.mean(taper**2) ** 2 / np.mean(taper**4))

    @property
    def frequencies(self) -> Floats:
        """Those of the band, in radians per time point."""
        return np.pi * np.arange(self.band.start, self.band.stop) / len(self.present)

    def gain(self, cosines: Floats | None = None) -> Floats:
        """Return the smooth spectrum that the regions, or these residuals, have in common."""
        power = (self.cosines if cosines is None else cosines) ** 2
        count = len(power)
        gain = np.ones(count)
        for _ in range(2):  # the second pass follows what is too steep for the first
            relative = power / gain[:, None]
            mean = (relative / (relative.mean(axis=0) + 1e-300)).mean(axis=1)
            gain *= np.exp(_smooth(np.log(mean + 1e-12), BIN * count))
        return gain + FLOOR * _typical(gain)

    def share(self, gain: Floats) -> float:
        """Return the number of independent values per time point, once the gain is divided out."""
        power = 1 - np.minimum(FLOOR * _typical(gain) / gain, 1)
        return float(self.tapered * power.sum() ** 2 / (power**2).sum() / len(self.present))

    def whitened(self, gain: Floats) -> Floats:
        """Return the series, shape (T, p), with this gain divided out and nothing off the band."""
        cosines = np.zeros((len(self.present), self.cosines.shape[1]))
        cosines[self.band] = self.cosines / np.sqrt(gain)[:, None]
        return np.asarray(idct(cosines, axis=0, norm="ortho"))


def correlate_rows(rows: Floats) -> Floats:
    """Correlate centred columns of about unit size; 0 with one that holds only rounding errors."""
    return correlation_of(rows.T @ rows, flat=1e-20)


def pair_rows(values: Floats, present: Flags) -> Floats:
    """Return the centred rows (y_t, y_(t−1)) whose two time points were both observed."""
    rows = np.hstack([values[1:], values[:-1]])[present[1:] & present[:-1]]
    return np.asarray(rows - rows.mean(axis=0))
