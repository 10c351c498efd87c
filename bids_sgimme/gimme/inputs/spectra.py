"""The band that a person's series fill, and the spectrum that their regions have in common.

A filter, a haemodynamic response and confound regression all act alike on every region. They
multiply the spectrum by one gain, which says nothing about connections. Dividing it out, within
the band that it left, gives series whose time points are worth as much as they can be.
"""

from dataclasses import dataclass

import numpy as np
import scipy  # whose subpackages load on first use
from scipy.fft import dct, idct
from scipy.linalg import solve_toeplitz, solveh_banded

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.gimme.inputs.rows import column_means

#: The order of the autoregression that bridges gaps, and the most rows put between two runs.
BRIDGE = 12
#: The band ends where the spectrum falls below this share of its typical level.
STOP_BAND = 0.03
#: It also ends near a floor of white noise, over which the spectrum falls by less than this.
FLAT_FLOOR = 1.35
#: Its edges are then trimmed while they are below this share of the frequencies next to them.
EDGE = 0.5
#: A spectrum is smoothed over this share of the band, and over at least this many values.
BIN, VALUES_PER_BIN = 1 / 8, 40
#: Each end of a series is tapered over this many independent values.
TAPER = 3.0
#: With a smaller share of whole rows, single missing cells are interpolated.
WHOLE_ROWS = 0.75


def _joined(runs: list[Floats]) -> Floats:
    """Centre each run, join them with missing rows between, and scale to unit variance."""
    if len(runs) == 1 and not np.isnan(runs[0].sum()):
        values = runs[0] - runs[0].mean(axis=0)
        return values / np.sqrt((values**2).mean(axis=0))
    parts = []
    for run in runs:
        between = np.full((min(len(run) // 8 + 1, BRIDGE), run.shape[1]), np.nan)
        parts += [run - column_means(run), between]
    values = np.concatenate(parts)
    seen = np.flatnonzero(~np.isnan(values).all(axis=1))
    values = values[seen[0] : seen[-1] + 1]
    return values / np.sqrt(column_means(values**2))


def _bridge(values: Floats, missing: Flags) -> None:
    """Replace the missing rows by their expectation under one autoregression for all regions."""
    at, order = np.flatnonzero(missing), min(BRIDGE, len(values) // 8)
    for _ in range(3):
        products = np.array(
            [np.vdot(values[k:], values[: len(values) - k]) for k in range(order + 1)]
        )
        products[0] *= 1 + 1e-4
        taps = np.r_[1.0, -solve_toeplitz(products[:-1], products[1:])]
        precision = np.correlate(taps, taps, "full")
        values[at] = 0.0
        pull = scipy.ndimage.convolve1d(values, precision, axis=0, mode="constant")[at]
        by_distance = np.r_[precision[order:], 0.0]
        bands = np.zeros((min(order + 1, len(at)), len(at)))
        for k, band in enumerate(bands):
            apart = at[k:] - at[: len(at) - k]
            band[: len(apart)] = by_distance[np.minimum(apart, order + 1)]
        values[at] = -solveh_banded(bands, pull, lower=True) if len(at) > 1 else -pull / bands[0]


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
    """Join a person's runs. A row that lacks some cells is a gap, unless many rows do."""
    values = _joined(runs)
    missing = np.isnan(values)
    present = np.asarray(~missing.any(axis=1))
    if not present.all():
        touched = np.asarray(~missing.all(axis=1))
        if present.sum() < WHOLE_ROWS * touched.sum():
            present = touched
        _interpolate(values)
    if not present.all():
        _bridge(values, ~present)
    return Recording(values, present)


def _smooth(power: Floats, width: float) -> Floats:
    """Smooth twice by a moving mean, which makes a triangular window."""
    size = 2 * int(width / 2) + 1
    return np.asarray(
        scipy.ndimage.uniform_filter1d(
            scipy.ndimage.uniform_filter1d(power, size, axis=0), size, axis=0
        )
    )


def _passband(cosines: Floats) -> slice:
    """Return the frequencies that neither a filter nor a floor of white noise has taken."""
    count, p = cosines.shape
    power = _smooth(cosines**2, max(count / 100, 3))
    spectrum = np.exp(np.log(np.maximum(power, 1e-12)).mean(axis=1))
    spectrum = _smooth(spectrum, VALUES_PER_BIN / 4 / p)
    ordered = np.sort(spectrum)
    # A few large values at the lowest frequencies must not set the level.
    level = ordered[np.searchsorted(np.cumsum(np.sqrt(ordered)), np.sqrt(ordered).sum() / 2)]
    third, floor = (np.median(part) for part in np.array_split(spectrum, 4)[2:])
    noise = min(3 * floor, level / 2.5) if third < FLAT_FLOOR * floor else 0.0
    inside = np.flatnonzero(spectrum > max(STOP_BAND * level, noise))
    if noise > STOP_BAND * level:  # chance peaks in the floor are no part of the band
        inside = inside[: np.argmax(np.diff(inside, append=2 * count) > count / 10) + 1]
    start, stop = max(inside[0], 1), inside[-1] + 1
    # Smoothing blurs a filter's edges. What leaks past them comes from the ends of the series.
    own, reach = _smooth((cosines**2).mean(axis=1), 10 / p), max((stop - start) // 6, 2)
    low, high = own[start : start + 2 * reach], own[stop - 2 * reach : stop][::-1]
    if stop - start > 4 * reach:
        start += (low > EDGE * np.median(low)).argmax()
        stop -= (high > EDGE * np.median(high)).argmax()
    return slice(int(start), int(stop))


@dataclass(frozen=True)
class Spectrum:
    """A recording's cosine transform, within its band."""

    cosines: Floats  #: (frequencies in the band, p)
    band: slice
    present: Flags  #: (T,)
    share: float  #: the number of independent values per time point

    @classmethod
    def of(cls, recording: Recording) -> "Spectrum":
        """Find a recording's band, and transform it.

        The ends are tapered, since filters leave transients there that all regions share.
        """
        cosines, count = dct(recording.values, axis=0, norm="ortho"), len(recording.values)
        band = _passband(cosines)
        share = (band.stop - band.start) / count
        if share < 0.9:
            inwards = np.minimum(np.arange(count), np.arange(count)[::-1]) + 0.5
            taper = np.sin(np.pi / 2 * np.minimum(inwards / min(TAPER / share, count / 8), 1))
            cosines = dct(recording.values * taper[:, None], axis=0, norm="ortho")
            share *= np.mean(taper**2) ** 2 / np.mean(taper**4)
        return cls(cosines[band], band, recording.present, share)

    @property
    def frequencies(self) -> Floats:
        """Those of the band, in radians per time point."""
        return np.pi * np.arange(self.band.start, self.band.stop) / len(self.present)

    def gain(self, cosines: Floats | None = None) -> Floats:
        """Return the smooth spectrum that the regions, or these residuals, have in common."""
        power = (self.cosines if cosines is None else cosines) ** 2
        count, p = power.shape
        gain = np.ones(count)
        for _ in range(2):  # the second pass follows what is too steep for the first
            relative = power / gain[:, None]
            mean = (relative / relative.mean(axis=0)).mean(axis=1)
            gain *= np.exp(_smooth(np.log(mean + 1e-12), max(BIN * count, VALUES_PER_BIN / p)))
        return gain

    def whitened(self, gain: Floats) -> Floats:
        """Return the series, shape (T, p), with this gain divided out and nothing off the band."""
        cosines = np.zeros((len(self.present), self.cosines.shape[1]))
        cosines[self.band] = self.cosines / np.sqrt(gain)[:, None]
        return np.asarray(idct(cosines, axis=0, norm="ortho"))


def correlation_of(rows: Floats) -> Floats:
    """Return the correlations of centred columns."""
    products = rows.T @ rows
    sd = np.sqrt(np.maximum(products.diagonal(), 1e-300))
    return np.asarray(products / sd / sd[:, None])


def pair_rows(values: Floats, present: Flags) -> Floats:
    """Return the centred rows (y_t, y_(t−1)) whose two time points were both observed."""
    rows = np.hstack([values[1:], values[:-1]])[present[1:] & present[:-1]]
    return np.asarray(rows - rows.mean(axis=0))
