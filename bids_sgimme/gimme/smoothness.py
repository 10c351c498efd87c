"""The guard for band-passed input: how many independent pairs a person's series are worth.

Filtering leaves residuals that are smooth in time. The score of a path then varies more than
its test assumes, by Bartlett's factor Σ_k ρ_i(k) ρ_j(k).
"""

import numpy as np
from scipy.special import betaincinv

from bids_sgimme.compiled import Floats, Ints, helper, kernel
from bids_sgimme.gimme.kernel.linalg import cholesky, solve_cholesky
from bids_sgimme.gimme.moments import Moments, centred_pairs, joined
from bids_sgimme.gimme.thresholds import chi2_above
from bids_sgimme.series import Sample
from bids_sgimme.workers import Workers

MAX_LAG = 100
#: A factor below this, or within four standard errors of 1, is taken to be 1.
NEGLIGIBLE = 1.25


@helper
def _pair_times(values: Floats, bounds: Ints, count: int) -> Ints:
    """Return the time of each pair, with runs set further apart than any lag."""
    times = np.empty(count + 1, np.int64)
    filled = 0
    for run in range(len(bounds) - 1):
        before, previous = filled, False
        for t in range(bounds[run], bounds[run + 1]):
            whole = True
            for value in values[t]:
                whole &= not np.isnan(value)
            if whole and previous:
                times[filled] = t - bounds[0] + run * MAX_LAG
                filled += 1
            previous = whole
        if filled == before + 1:
            filled = before
    return times[:count]


@helper
def _factor(pairs: Floats, times: Ints, weights: Floats) -> float:
    """Return the mean factor over pairs of regions, for the residuals of ``weights`` (p, p)."""
    p, count, span = len(weights), len(times), times[-1] + 1
    lags = min(count // 4, MAX_LAG)
    residuals, present = np.zeros((p, span)), np.zeros(span)
    row = np.empty(count)
    for i in range(p):
        for k in range(count):
            row[k] = pairs[i, k]
        for j in range(p):
            if weights[i, j] != 0.0:
                for k in range(count):
                    row[k] -= weights[i, j] * pairs[p + j, k]
        size = 0.0
        for k in range(count):
            size += row[k] ** 2
        for k in range(count):
            residuals[i, times[k]], present[times[k]] = row[k] / np.sqrt(size), 1.0
    total = 1.0
    for lag in range(1, lags + 1):
        overlap = summed = squared = 0.0
        later = present[lag:]
        for t in range(len(later)):
            overlap += later[t] * present[t]
        for i in range(p):
            rho, later = 0.0, residuals[i, lag:]
            for t in range(len(later)):
                rho += later[t] * residuals[i, t]
            summed += rho
            squared += rho**2
        total += 2.0 * (summed**2 - squared) / (p * (p - 1)) * count / max(overlap, 1.0)
    # Correlated regions share the sampling error of their autocorrelations at every lag.
    shared = 0.0
    for i in range(p):
        for j in range(i):
            r = 0.0
            for t in range(span):
                r += residuals[i, t] * residuals[j, t]
            shared += r**2 * 2.0 / (p * (p - 1))
    total /= 1.0 + 2.0 * lags * shared / count
    error = 2.0 * np.sqrt(lags * (2.0 / (p * (p - 1)) + 2.0 * shared)) / count
    return total if total > max(NEGLIGIBLE, 1.0 + 4.0 * error) else 1.0


@kernel
def _bartlett(values: Floats, bounds: Ints, correlation: Floats, sd: Floats) -> float:
    """Take residuals from the full VAR(1), so that true lagged paths do not look like filtering.

    Where the series are worth too few pairs to fit it, take them from the autoregressions.
    """
    pairs, _ = centred_pairs(values, bounds)
    p, count = len(sd) // 2, pairs.shape[1]
    times = _pair_times(values, bounds, count)
    weights, past = np.zeros((p, p)), np.empty((p, p))
    for i in range(p):
        weights[i, i] = correlation[i, p + i] * sd[i] / sd[p + i]
        for j in range(p):
            past[i, j] = correlation[p + i, p + j]
    factor = _factor(pairs, times, weights)
    if factor == 1.0 or count < 1.5 * p * min(factor, 8.0) or not cholesky(past, p):
        return factor
    for i in range(p):
        for j in range(p):
            weights[i, j] = correlation[i, p + j]
        solve_cholesky(past, weights[i])
        for j in range(p):
            weights[i, j] *= sd[i] / sd[p + j]
    return _factor(pairs, times, weights)


def smoothness_factors(sample: Sample, moments: Moments, workers: Workers) -> Floats:
    """Return, per person, the number by which their pairs are to be divided."""
    factors = np.ones(len(sample.ids))

    def measure(people: Ints) -> None:
        for k in people.tolist():
            values, bounds = joined(sample.runs[k], len(sample.variables))
            factors[k] = _bartlett(values, bounds, moments.correlation[k], moments.sd[k])

    workers.run(measure, np.arange(len(factors)))
    return factors


def voting_factors(factors: Floats, cutoff: float, alpha: float, candidates: int) -> Floats:
    """Return the part of their factors that people still need when they vote on a shared path.

    Chance seldom sways most of a large group. So each person's test need only be as strict as
    keeps the vote's error at α over all candidates, and no laxer than published.
    """
    count = len(factors)
    needed = min(int(cutoff * count) + 1, count)
    level = betaincinv(needed, count - needed + 1, alpha / max(candidates, 1))
    return np.clip(factors * chi2_above(level) / chi2_above(alpha / count), 1.0, factors)
