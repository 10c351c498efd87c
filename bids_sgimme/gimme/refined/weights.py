"""Estimate the weights of the paths that the refined search chose."""

import numpy as np

from bids_sgimme.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.gimme.kernel.assess import (
    ADEQUACY,
    CONVERGED,
    STABILITY,
    UNSOUND,
    WEIGHTS,
)
from bids_sgimme.gimme.kernel.model import ABSENT, INDIVIDUAL
from bids_sgimme.gimme.refined.likelihood import fit_networks
from bids_sgimme.gimme.refined.moves import CONVERGE, Likelihoods
from bids_sgimme.gimme.search.cohort import Cohort


def _feedback_dies_out(theta: Floats) -> Flags:
    p = theta.shape[1]
    return np.asarray((np.linalg.eigvals(theta[:, :, :p]).real < 1).all(axis=1))


def _is_sound(cohort: Cohort, people: Ints) -> Flags:
    """Say whose fit converged, with feedback inside a time point that dies out.

    The published rule also tests Φ, which rejects some stationary processes.
    """
    sound = np.zeros(len(cohort.everyone), bool)
    sound[cohort.assess(people, STABILITY)] = True
    doubtful = np.flatnonzero(sound & (cohort.scores.flags[:, UNSOUND] == 1))
    sound[doubtful] = _feedback_dies_out(cohort.model.theta[doubtful])
    return sound[people]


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


def _share_between_directions(theta: Floats, partial: Floats, mirrored: Flags) -> None:
    """Give a two-way pair equal weights, relative to the residuals, for its partial correlation."""
    who, i, j = np.nonzero(mirrored)
    r, slope = partial[who, j, i], theta[who, j, i]
    # Equal weights a give the correlation 2a / (1 + a²).
    equal, ratio = r / (1 + np.sqrt(1 - r**2)), np.abs(slope / np.where(r == 0, 1, r))
    theta[who, j, i], theta[who, i, j] = equal * ratio, equal / np.where(ratio == 0, 1, ratio)


def put_band_weights(
    cohort: Cohort, people: Ints, data: Likelihoods, units: Floats, level: Codes, mirrored: Flags
) -> None:
    """Replace these people's weights by those of their band; all arrays are theirs alone.

    The gain absorbs the autoregressions. Each is estimated afterwards, from the series as they
    are, by regressing what the other paths leave on the region's past. The fit indices remain
    those of the usual likelihood.
    """
    p, scores = level.shape[1], cohort.scores
    held, own = (level != ABSENT) & ~mirrored, np.arange(p)
    fits = fit_networks(data, held, np.zeros(held.shape[1:]), task=CONVERGE, workers=cohort.workers)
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

    usual = cohort.assess(people, WEIGHTS | ADEQUACY | STABILITY)
    scores.indices[np.setdiff1d(people, usual)] = np.nan
    cohort.level[people], cohort.model.theta[people], cohort.model.psi[people] = level, theta, psi
    scores.beta[people], scores.se[people] = theta, se
    scores.flags[people, CONVERGED] = np.isfinite(fits.objective)
    scores.flags[people, UNSOUND] = ~_feedback_dies_out(theta)
    cohort.freeze(people)
