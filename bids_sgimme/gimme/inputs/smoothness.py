"""The guard for band-passed input: how many independent pairs a person's series are worth.

Filtering leaves residuals that are smooth in time. The score of a path then varies more than
its test assumes, by Bartlett's factor Σ_k ρ_i(k) ρ_j(k).
"""

import numpy as np
from scipy.special import betaincinv

from bids_sgimme.core.compiled import Flags, Floats, Ints, helper, kernel
from bids_sgimme.core.series import Sample
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.inputs.moments import Moments, batched, centred_pairs
from bids_sgimme.gimme.inputs.observed import Observed
from bids_sgimme.gimme.inputs.rows import centred, usable_rows, usable_times
from bids_sgimme.gimme.kernel.linalg import cholesky, solve_cholesky
from bids_sgimme.gimme.search.thresholds import chi2_above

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
def _factor(pairs: Floats, times: Ints, weights: Floats, seen: float) -> float:
    """Return the mean factor over pairs of regions, for the residuals of ``weights`` (p, p).

    Only the share ``seen`` of the residuals is known, which shrinks their autocorrelations.
    """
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
        total += 2.0 * (summed**2 - squared) / (p * (p - 1)) * count / max(overlap, 1.0) / seen**2
    # Correlated regions share the sampling error of their autocorrelations at every lag.
    shared = 0.0
    for i in range(p):
        for j in range(i):
            r = 0.0
            for t in range(span):
                r += residuals[i, t] * residuals[j, t]
            shared += r**2 * 2.0 / (p * (p - 1))
    total /= 1.0 + 2.0 * lags * shared / count
    error = 2.0 * np.sqrt(lags * (2.0 / (p * (p - 1)) + 2.0 * shared)) / count / seen**2
    return total if total > max(NEGLIGIBLE, 1.0 + 4.0 * error) else 1.0


@helper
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
    factor = _factor(pairs, times, weights, 1.0)
    if factor == 1.0 or count < 1.5 * p * min(factor, 8.0) or not cholesky(past, p):
        return factor
    for i in range(p):
        for j in range(p):
            weights[i, j] = correlation[i, p + j]
        solve_cholesky(past, weights[i])
        for j in range(p):
            weights[i, j] *= sd[i] / sd[p + j]
    return _factor(pairs, times, weights, 1.0)


@kernel
def _bartlett_each(
    values: Floats, bounds: Ints, first_run: Ints, people: Ints, moments: Moments, factors: Floats
) -> None:
    for at, k in enumerate(people):
        own = bounds[first_run[at] : first_run[at + 1] + 1]
        factors[k] = _bartlett(values, own, moments.correlation[k], moments.sd[k])


@kernel
def _factor_of(residuals: Floats, times: Ints, seen: float) -> float:
    return _factor(residuals, times, np.zeros((len(residuals), len(residuals))), seen)


def _residuals(rows: Floats, correlation: Floats, used: Flags, own: Flags) -> tuple[Floats, float]:
    """Regress each target on the ``used`` columns; return the residuals and the share known.

    A residual is 0 where the target or its ``own`` past is missing. Other gaps count as means.
    """
    values, weights = np.nan_to_num(rows), np.eye(*used.shape)
    for i, columns in enumerate(used):
        block = correlation[np.ix_(columns, columns)] + 1e-9 * np.eye(columns.sum())
        weights[i, columns] = -np.linalg.solve(block, correlation[i, columns])
    known = ~(own @ np.isnan(rows).T)
    return weights @ values.T * known, float(known.mean())


def _factor_beyond_pairs(runs: list[Floats], names: list[str], observed: Observed, k: int) -> float:
    """Do as ``_bartlett`` does, for any columns and with single cells missing.

    Further lags and inputs are regressed out too, since the model allows for them.
    """
    layout, moments, partial = observed.layout, observed.moments, observed.gaps[k] is not None
    p, size = len(layout.targets), len(layout.columns)
    rows = centred(usable_rows(runs, names, layout, partial), size) / moments.sd[k]
    times = usable_times(runs, names, layout, partial, MAX_LAG)
    own, past = layout.node[:size] == np.arange(p)[:, None], np.arange(size) >= p
    factor = 1.0
    for used in ((own | (layout.node[:size] >= p)) & past, np.tile(past, (p, 1))):
        residuals, seen = _residuals(rows, moments.correlation[k], used, own)
        factor = _factor_of(residuals, times, seen)
        if factor == 1.0 or len(rows) < 1.5 * (size - p) * min(factor, 8.0):
            break
    return factor


def smoothness_factors(sample: Sample, observed: Observed, workers: Workers) -> Floats:
    """Return, per person, the number by which their pairs are to be divided."""
    factors, moments = np.ones(len(sample.ids)), observed.moments
    plain = np.array([own is None for own in observed.gaps]) & observed.layout.is_paired

    def measure(people: Ints) -> None:
        _bartlett_each(*batched(sample, people[plain[people]]), moments, factors)
        for k in people[~plain[people]].tolist():
            factors[k] = _factor_beyond_pairs(sample.runs[k], sample.variables, observed, k)

    workers.run(measure, np.arange(len(factors)))
    return factors


def voting_factors(factors: Floats, cutoff: float, error: float, published: float) -> Floats:
    """Return the part of their factors that people still need when they vote on a shared path.

    Chance seldom sways most of a large group. So each person's test need only be as strict as
    keeps the vote's ``error`` for one candidate, and no laxer than its ``published`` level.
    """
    count = len(factors)
    needed = min(int(cutoff * count) + 1, count)
    level = betaincinv(needed, count - needed + 1, error)
    return np.clip(factors * chi2_above(level) / chi2_above(published), 1.0, factors)
