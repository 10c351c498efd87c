"""Find and censor spikes: time points at which many regions are far out at once.

A few spikes dominate a covariance, so people who differ only in how many they have would seem to
differ in their networks. One region's outlier is no spike, since heavy-tailed series have those
by nature, and neither is a peak of ratings.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.special import chdtrc, ndtr

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.series import FLAT, Sample

#: A spike's mean robust z² is above this, even with each region's z² cut off at ``CAP``,
THRESHOLD, CAP = 5.0, 16.0
#: and above what a Gaussian series with the same correlations exceeds with this probability.
GAUSSIAN_TAIL = 1e-4
#: Chance alone gives some run one such point. So a run has spikes only if one of them has this
#: probability, or if there are this many separate ones.
FAR_TAIL, MIN_SEPARATE = 1e-8, 3
#: Fewer time points give no usable scale, and in fewer regions "many at once" means nothing.
MIN_TIME_POINTS, MIN_REGIONS = 20, 3
#: Ratings have ties on a scale of at most this many steps, or this share of values at one end.
RATING_STEPS, FLOOR_SHARE = 100, 0.1
_QUANTILES = ndtr([-1, 0, 1])


def _is_continuous(ordered: Floats) -> Flags:
    """Say which sorted columns are neither ratings, counts, event indicators nor constant."""
    steps, span = np.diff(ordered, axis=0), ordered[-1] - ordered[0]
    tied = steps <= FLAT * np.maximum(-ordered[0], ordered[-1])
    if not tied.any():
        return np.ones(ordered.shape[1], bool)
    smallest = np.where(tied, np.inf, steps).min(axis=0)
    rating = tied.any(axis=0) & (span <= (RATING_STEPS + 0.5) * smallest)
    end = int(FLOOR_SHARE * len(ordered))
    return ~(rating | tied[:end].all(axis=0) | tied[-end:].all(axis=0))


def _robust_z(values: Floats, times: Ints) -> Floats:
    """Standardise about a linear trend, with a scale for each side so that skew is no outlier."""
    time, values = times - times.mean(), values - values.mean(axis=0)
    values -= np.outer(time, time @ values / (time @ time))
    # On a short run, sorting takes a third of the time of np.quantile.
    ordered, places = np.sort(values, axis=0), (len(values) - 1) * _QUANTILES
    below, above = ordered[places.astype(int)], ordered[places.astype(int) + 1]
    low, median, high = below + (above - below) * (places % 1)[:, None]
    scale = np.where(values > median, high - median, median - low)
    # A short series can have a narrow side by chance.
    return (values - median) / np.maximum(scale, (high - low) / 2 + 1e-300)


def _gaussian_tail(mean_squares: Floats, z: Floats) -> Floats:
    """Return how often Gaussian regions, correlated as ``z``, pass these (Satterthwaite's χ²)."""
    scatter = z.T @ z
    df = np.trace(scatter) ** 2 / np.vdot(scatter, scatter)
    return chdtrc(df, df * mean_squares)


def find_spikes(run: Floats) -> Ints:
    """Return the rows of a time × region array that are spikes. NaN is missing."""
    times = np.arange(len(run))
    if not (seen := np.isfinite(run)).all():
        run = run[:, seen.any(axis=0)]
        times = np.flatnonzero(np.isfinite(run).all(axis=1))
    if len(times) < MIN_TIME_POINTS:
        return times[:0]
    values = run[times]
    values = values[:, _is_continuous(np.sort(values, axis=0))]
    if values.shape[1] < MIN_REGIONS:
        return times[:0]
    z = _robust_z(values, times).clip(-1e6, 1e6)
    squares = z**2
    broad = np.minimum(squares, CAP).mean(axis=1) > THRESHOLD
    if not broad.any():
        return times[:0]
    tails = _gaussian_tail(squares[broad].mean(axis=1), z[~broad])
    rows = times[broad][tails < GAUSSIAN_TAIL]
    separate = 1 + np.count_nonzero(np.diff(rows) > 2)
    return rows if tails.min() < FAR_TAIL or separate >= MIN_SEPARATE else rows[:0]


def censor_spikes(sample: Sample) -> Sample:
    """Return the sample with NaN at its spikes, and their rows in ``spikes``.

    Each run is screened by itself. A sample that has been screened is returned as it is.
    """
    if sample.spikes is not None:
        return sample
    spikes = [[find_spikes(run) for run in runs] for runs in sample.runs]
    runs = [
        [_censored(run, rows) for run, rows in zip(own, found, strict=True)]
        for own, found in zip(sample.runs, spikes, strict=True)
    ]
    return replace(sample, runs=runs, spikes=spikes)


def _censored(run: Floats, rows: Ints) -> Floats:
    if len(rows):
        run = run.copy()
        run[rows] = np.nan
    return run


def spike_table(sample: Sample) -> pd.DataFrame:
    """Return ``participant_id``, ``run`` and ``time_point`` (both from 1) of each spike."""
    rows = [
        (name, run, row + 1)
        for name, own in zip(sample.ids, sample.spikes or [], strict=False)
        for run, found in enumerate(own, 1)
        for row in found.tolist()
    ]
    names, runs, points = zip(*rows, strict=True) if rows else ((), (), ())
    numbers = {"run": np.array(runs, int), "time_point": np.array(points, int)}
    return pd.DataFrame({"participant_id": pd.array(names, dtype="str"), **numbers}, copy=False)
