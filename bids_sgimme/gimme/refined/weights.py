"""Estimate the weights of the paths that the refined search chose."""

import numpy as np

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.core.workers import batches
from bids_sgimme.gimme.kernel.assess import (
    ADEQUACY,
    CONVERGED,
    IS_UNSTABLE,
    STABILITY,
    WEIGHTS,
)
from bids_sgimme.gimme.kernel.model import ABSENT, INDIVIDUAL
from bids_sgimme.gimme.refined.adequacy import band_indices
from bids_sgimme.gimme.refined.cycles import runs_away
from bids_sgimme.gimme.refined.gains import Bands
from bids_sgimme.gimme.refined.likelihood import fit_networks
from bids_sgimme.gimme.refined.moves import CONVERGE, Fits, Likelihoods
from bids_sgimme.gimme.refined.search import Search
from bids_sgimme.gimme.search.cohort import Cohort

#: The persistence of a series is summed over this many lags, or until its correlations are small.
PERSISTENCE, DIED_OUT = 60, 0.02
#: The sum holds for long series. This factor was set by simulation, for 200 time points.
SHORT_SERIES = 1.5


def _is_sound(cohort: Cohort, people: Ints) -> Flags:
    """Say whose fit converged, with feedback inside a time point that dies out."""
    sound = np.zeros(len(cohort.everyone), bool)
    converged = cohort.assess(people, STABILITY)
    sound[converged] = ~runs_away(cohort.model.theta[converged])
    return sound[people]


def judge_stability(cohort: Cohort) -> None:
    """Replace the published rule, which also tests Φ and so rejects some stationary processes."""
    people = cohort.assess(cohort.everyone, WEIGHTS | ADEQUACY | STABILITY)
    cohort.scores.flags[people, IS_UNSTABLE] = runs_away(cohort.model.theta[people])


def take_back_unsound(cohort: Cohort, people: Ints) -> Flags:
    """While a fit is unsound, drop the person's strongest individual path; say who lost any."""
    taken_back = np.zeros(len(cohort.everyone), bool)
    while len(people):
        people = people[~_is_sound(cohort, people)]
        people = people[(cohort.level[people] == INDIVIDUAL).any(axis=(1, 2))]
        size = np.where(cohort.level[people] == INDIVIDUAL, np.abs(cohort.model.theta[people]), -1)
        cohort.set_paths(people, size.reshape(-1, cohort.level[0].size).argmax(axis=1), ABSENT)
        taken_back[people] = True
    return taken_back


def _summed_squares(step: Floats, lagged: Floats) -> Floats:
    """Sum each person's squared correlations (N, p, p) over the lags, until they have died out."""
    squares = np.zeros_like(step)
    for _ in range(PERSISTENCE):
        lagged = step @ lagged
        square = np.clip(lagged, -1, 1, out=lagged) ** 2
        squares += square
        if (ended := square.max(axis=(1, 2)) < DIED_OUT**2).all():
            break
        lagged[ended] = 0.0
    return squares


def widen_errors(cohort: Cohort, n: Ints) -> None:
    """Allow the standard errors of standardised weights for the persistence of the series.

    Such a weight holds the ratio of two standard deviations. The likelihood takes the time points
    behind these for independent, which leaves out Bartlett's sum over the lags k ≥ 1 of
    ρ_ii² + ρ_jj² − ρ_ij² − ρ_ji², over n, from the variance of the ratio's logarithm.
    """
    p, scores = cohort.level.shape[1], cohort.scores

    def widen(everyone: Ints) -> None:
        for people in batches(everyone, p * p):
            theta, count = cohort.model.theta[people], n[people, None, None]
            step = np.linalg.solve((1 + 1e-9) * np.eye(p) - theta[:, :, :p], theta[:, :, p:])
            step *= 1 + 4 / count  # estimates of persistence fall short by this (Kendall)
            squares = _summed_squares(np.asarray(step, float), cohort.model.cov[people, :p, :p])
            own = squares.diagonal(axis1=1, axis2=2)
            spread = own[:, :, None] + own[:, None] - squares - squares.swapaxes(1, 2)
            extra = scores.beta[people] ** 2 * np.tile(np.maximum(spread, 0) / count, 2)
            scores.se[people] = np.sqrt(scores.se[people] ** 2 + SHORT_SERIES * extra)

    cohort.workers.run(widen, cohort.assess(cohort.everyone, WEIGHTS | ADEQUACY | STABILITY))


def _share_between_directions(theta: Floats, partial: Floats, mirrored: Flags) -> None:
    """Give a two-way pair equal weights, relative to the residuals, for its partial correlation."""
    who, i, j = np.nonzero(mirrored)
    r, slope = partial[who, j, i], theta[who, j, i]
    # Equal weights a give the correlation 2a / (1 + a²).
    equal, ratio = r / (1 + np.sqrt(1 - r**2)), np.abs(slope / np.where(r == 0, 1, r))
    theta[who, j, i], theta[who, i, j] = equal * ratio, equal / np.where(ratio == 0, 1, ratio)


def _sound_fits(
    data: Likelihoods, level: Codes, mirrored: Flags, task: int
) -> tuple[Fits, Codes, Flags]:
    """Fit the paths. Where feedback runs away, take back the individual ones."""
    free = np.zeros(level.shape[1:])
    fits = fit_networks(data, (level != ABSENT) & ~mirrored, free, task=task)
    due = (np.isinf(fits.objective) | runs_away(fits.theta))[:, None, None] & (level == INDIVIDUAL)
    level, taken_back = np.where(due, ABSENT, level).astype(np.int8), np.asarray(due.any((1, 2)))
    if len(people := np.flatnonzero(taken_back)):
        held = (level[people] != ABSENT) & ~mirrored[people]
        again = fit_networks(data.subset(people), held, free, task=task)
        for values, new in zip(fits, again, strict=True):
            values[people] = new
    return fits, level, taken_back


def put_band_weights(
    cohort: Cohort, bands: Bands, search: Search, level: Codes, mirrored: Flags
) -> Flags:
    """Give the people of ``bands`` the weights of their band; say which had paths taken back.

    The gain absorbs the autoregressions. Each is estimated afterwards, from the series as they
    are, by regressing what the other paths leave on the region's past.
    """
    taken_back = np.zeros(len(level), bool)

    def put(everyone: Ints) -> None:
        for people in batches(everyone, level[0].size):
            taken_back[people] = _put(
                cohort, bands, search, people, level[people], mirrored[people]
            )

    cohort.workers.run(put, bands.people)
    cohort.freeze(bands.people)
    return taken_back[bands.people]


def _put(
    cohort: Cohort, bands: Bands, search: Search, people: Ints, level: Codes, mirrored: Flags
) -> Flags:
    p, scores = level.shape[1], cohort.scores
    data, units = search.data.subset(people), bands.units(people)
    task = CONVERGE | search.shortcut
    fits, level, taken_back = _sound_fits(data, level, mirrored, task)
    for at, k in enumerate(people):
        scores.indices[k] = band_indices(bands.series[k], fits.theta[at] * units[at], data.n[at])
    held, own = fits.held, np.arange(p)
    _share_between_directions(fits.theta, fits.partial, mirrored)
    theta, cov = fits.theta * units, cohort.model.cov[people]
    se = np.sqrt(np.maximum(fits.variance, 0) / data.n[:, None, None]) * units
    se[:, :, :p][(level[:, :, :p] != ABSENT) & (level[:, :, :p] != ABSENT).swapaxes(1, 2)] = np.nan
    theta[:, own, p + own] = 0.0
    rows = np.eye(p, 2 * p) - theta
    theta[:, own, p + own] = np.einsum("kij,kij->ki", rows, cov[:, p:]) * held[:, own, p + own]
    rows = np.eye(p, 2 * p) - theta
    psi = np.einsum("kij,kij->ki", rows @ cov, rows)
    se[:, own, p + own] = np.sqrt(psi / cohort.n[people, None])

    cohort.level[people], cohort.model.theta[people], cohort.model.psi[people] = level, theta, psi
    scores.beta[people], scores.se[people] = theta, se
    scores.flags[people, CONVERGED] = np.isfinite(fits.objective)
    return taken_back
