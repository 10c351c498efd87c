"""Find and remove slow trends, which would pass for paths between the variables that share them.

Removing a trend that is not there lowers the autoregressive weights a little. So by default the
series are tested first, and those of a sample without drift stay as they are.
"""

from collections import defaultdict

import numpy as np
from scipy.special import chdtri

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.series import FLAT, Sample

DEGREES = {"none": 0, "linear": 1, "quadratic": 2}
#: The level of each test of drift. Its t is only roughly normal, so the true level is higher.
LEVEL = 1e-6
#: Shorter series say nothing of a trend.
MIN_POINTS = 12
#: An input that correlates with time more than this is the user's own model of the trend.
LIKE_TIME = 0.95
#: The half cycles in a run of the cosines that are a little faster than a quadratic trend.
NEXT_SLOWEST = np.arange(3, 7)
_BATCH_CELLS = 200_000


def _squared_t(values: Floats) -> Floats:
    """Test each column of (T, K) for a linear and a quadratic trend; return t², shape (2, K).

    Overwrites ``values``. The variance allows for autocorrelated residuals by the factor
    (1 + ρ) / (1 − ρ). Slow dynamics under faster ones escape ρ, so it is at least twice the
    power of the next slowest cosines, less the factor's own estimate.
    """
    seen = np.isfinite(values)
    weights = np.ones((len(values), 1)) if seen.all() else seen.astype(float)
    count, time = weights.sum(axis=0), np.linspace(-1, 1, len(values))[:, None]
    residuals = values if len(count) < values.shape[1] else np.where(seen, values, 0.0)
    bases: list[Floats] = []
    sizes = []
    for basis in (weights, weights * time, weights * time**2):
        for earlier in bases:
            basis = basis - earlier * (basis * earlier).sum(axis=0)
        bases.append(basis / np.sqrt((basis**2).sum(axis=0)))
        sizes.append(np.einsum("tk,tk->k", bases[-1], residuals))
        residuals -= bases[-1] * sizes[-1]
    power = np.einsum("tk,tk->k", residuals, residuals)
    rho = np.einsum("tk,tk->k", residuals[1:], residuals[:-1]) / power
    rho = np.clip(rho + (3 + 5 * rho) / count, 0, 0.99)  # the fit took that much of it
    variance = power / (count - 3) * (1 + rho) / (1 - rho)
    cosines = np.cos(np.pi * np.outer(NEXT_SLOWEST, (time + 1) / 2))
    slow = np.square(cosines @ residuals).mean(axis=0) * 2 / count
    squared = np.square(sizes[1:]) / np.maximum(variance, 2 * slow - variance)
    # Among few independent values t has heavy tails. This maps it to about a normal's square.
    freedom = count * power / (count - 3) / np.maximum(variance, slow)
    squared = freedom * np.log1p(squared / freedom)
    return np.where((count >= MIN_POINTS) & (power > (FLAT * sizes[0]) ** 2), squared, np.nan)


def _evidence(sample: Sample, columns: list[int]) -> tuple[Floats, Ints]:
    """Return t² for every run, shape (2, run, variable), and each run's person."""
    runs = [run for own in sample.runs for run in own]
    squared = np.full((2, len(runs), len(columns)), np.nan)
    by_length = defaultdict(list)
    for k, run in enumerate(runs):
        if len(run) >= MIN_POINTS:
            by_length[len(run)].append(k)
    for length, alike in by_length.items():
        size = _BATCH_CELLS // (length * len(columns)) + 1
        for start in range(0, len(alike), size):
            batch = alike[start : start + size]
            with np.errstate(all="ignore"):  # in series that are empty or constant
                found = _squared_t(np.hstack([runs[k][:, columns] for k in batch]))
            squared[:, batch] = found.reshape(2, len(batch), -1)
    return squared, np.repeat(np.arange(len(sample.ids)), [len(own) for own in sample.runs])


def _drifts(squared: Floats, axis: int) -> Flags:
    """Say where the mean t² along an axis is more than 1 above what chance allows."""
    count = np.maximum(np.isfinite(squared).sum(axis=axis), 1)
    return np.nansum(squared, axis=axis) > count + chdtri(count, LEVEL)


def trend_degrees(sample: Sample, columns: list[int]) -> Ints:
    """Return the degree of the polynomial that each person's variables need: 0, 1 or 2.

    A variable that drifts across the sample gives everyone that degree. Otherwise a person gets
    it if their variables drift together, or one of them does beyond doubt.
    """
    squared, person = _evidence(sample, columns)
    alone = (squared > 1 + chdtri(1, LEVEL / len(columns))).any(axis=2)
    drifting = alone | _drifts(squared, 2) | _drifts(squared, 1).any(axis=1, keepdims=True)
    degrees = np.zeros(len(sample.ids), np.int64)
    np.maximum.at(degrees, person, np.where(drifting[1], 2, drifting[0]))
    return degrees


def models_time(runs: list[Floats], inputs: list[int]) -> bool:
    """Say whether one of a person's inputs rises or falls with time."""
    for values in (column for run in runs for column in run[:, inputs].T):
        times = np.flatnonzero(np.isfinite(values))
        varies = len(times) > 2 and np.ptp(values[times]) > 0
        if varies and abs(np.corrcoef(times, values[times])[0, 1]) > LIKE_TIME:
            return True
    return False


def without_trend(run: Floats, degree: int, columns: list[int], inputs: list[int]) -> Floats:
    """Subtract a polynomial in time from these columns, keeping their means.

    It is fitted beside the ``inputs``, so that it takes nothing of their effects.
    """
    run = run.copy()
    powers = np.linspace(-1, 1, len(run))[:, None] ** np.arange(1, degree + 1)
    design = np.hstack([powers, run[:, inputs]])
    seen = np.isfinite(run[:, columns]) & np.isfinite(design).all(axis=1, keepdims=True)
    together = (seen == seen[:, :1]).all()  # as where only whole rows are missing
    parts = [columns] if together else [[column] for column in columns]
    for at, rows in zip(parts, seen.T, strict=False):
        if rows.sum() >= MIN_POINTS:
            mean, values = design[rows].mean(axis=0), run[rows][:, at]
            weights = np.linalg.lstsq(design[rows] - mean, values - values.mean(axis=0))[0]
            run[:, at] -= (powers - mean[:degree]) @ weights[:degree]
    return run
