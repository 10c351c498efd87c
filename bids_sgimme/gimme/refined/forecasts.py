"""Directions in unfiltered series, from what forecasts what.

Correlated innovations fit as well as a path x → y at lag 0 that a lagged path offsets. They
differ in that only a true path also passes on the part of x that the past forecasts.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtr

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.statistics import fdr
from bids_sgimme.core.workers import batches
from bids_sgimme.gimme.refined.moves import Fits
from bids_sgimme.gimme.refined.pooling import (
    CHECK_T,
    DIRECTION_LEVEL,
    MIN_SIZE,
    Criteria,
    moderated_test,
    own_values,
)
from bids_sgimme.gimme.refined.regressions import RIDGE, regularised

#: The person, the target and the column of some paths.
Cells = tuple[Ints, Ints, Ints]

#: One person's path beats its reverse if that is this much worse: a likelihood ratio of 20.
OWN_REVERSAL = 6.0
#: One person's target forecasts the source as well if that effect has this t.
OWN_CHECK_T = 3.0
#: Relative to the evidence for a shared path, the largest misfit of its model that is tolerated.
MAX_MISFIT = 0.5
#: And the largest forecast in the opposite direction.
MAX_RETURN = 0.1
#: The level at which that counts.
CHECK_LEVEL = 0.05


@dataclass(frozen=True)
class PlainVar:
    """Everyone's regression on all earlier values and inputs, the D − p predetermined columns."""

    weights: Floats  #: (N, p, D − p)
    scale: Floats  #: (N, p, D − p) a weight over this is its partial correlation
    innovations: Floats  #: (N, p, p) their correlations

    @classmethod
    def of(cls, correlations: Floats, p: int) -> Self:
        """Fit it to the correlations (N, D, D) of p targets and the other columns."""
        past = correlations[:, p:, p:]
        inverse = np.linalg.inv(past + RIDGE * np.eye(past.shape[1]))
        weights = correlations[:, :p, p:] @ inverse
        covariance = correlations[:, :p, :p] - weights @ correlations[:, p:, :p]
        psi = np.maximum(covariance.diagonal(0, 1, 2), RIDGE)[:, :, None]
        scale = np.sqrt(weights**2 + psi * np.abs(inverse.diagonal(0, 1, 2))[:, None])
        return cls(weights, scale, covariance / np.sqrt(psi * psi.swapaxes(1, 2)))

    @property
    def partial(self) -> Floats:
        """The partial correlation of each weight."""
        return np.asarray(self.weights / self.scale)


def offsets(cov: Floats, fits: Fits, n: Floats, members: list[Ints], shared: Flags) -> Flags:
    """Mark the paths at lag 1 (N, p, p) that forecast nothing, and only offset one at lag 0."""
    p = shared.shape[1]
    now, lagged = fits.held[:, :, :p], slice(p, 2 * p)
    forecast = np.sign(fits.partial[:, :, lagged])
    for part in batches(np.arange(len(n)), cov[0].size):
        forecast[part] *= PlainVar.of(cov[part], p).partial[:, :, :p]
    negligible = forecast < np.minimum(MIN_SIZE, CHECK_T / np.sqrt(n))[:, None, None]
    for people, paths in zip(members, shared[:, :, lagged], strict=True):
        negligible[people] = np.where(
            paths, np.median(forecast[people], axis=0) < MIN_SIZE, negligible[people]
        )
    return np.asarray((now | now.swapaxes(1, 2)) & negligible)


def _robust_ratio(rows: Floats, p: int) -> Floats:
    """Return the HC3 variance of the plain VAR's weights over the usual one, and at least 1.

    Ratings have outliers, of which two in a row would pass for a lagged effect.
    """
    rows = np.where(np.isnan(rows), 0.0, rows)
    rows /= np.sqrt(np.einsum("ti,ti->i", rows, rows) + 1e-300)
    now, past = rows[:, :p], rows[:, p:]
    influence = past @ np.linalg.inv(past.T @ past + RIDGE * np.eye(past.shape[1]))
    residuals = now - past @ (influence.T @ now)
    leverage = np.minimum(np.einsum("ti,ti->t", influence, past), 1 - 1e-6)
    squares, influence = residuals**2, influence**2
    robust = (squares.T / (1 - leverage) ** 2) @ influence
    usual = np.outer(squares.sum(axis=0) / max(len(rows) - past.shape[1], 1), influence.sum(axis=0))
    return np.asarray(np.maximum(robust / (usual + 1e-300), 1))


def _passed_on(cov: Floats, transition: Floats, held: Flags, paths: Cells) -> tuple[Floats, Floats]:
    """Split the source of each of some ``paths`` at lag 0 into its forecast and its innovation.

    Returns two partial correlations, signed by the path: that of the forecast, which is 0 without
    a direction, and that of its difference from the innovation, which is 0 with one.
    """
    (k, target, source), p = paths, held.shape[1]
    rows, each, who = held[k, target], np.arange(len(k)), k[:, None]
    columns = np.argsort(~rows, axis=1, kind="stable")[:, : rows.sum(axis=1).max(initial=0)]
    real, place = rows[each[:, None], columns], rows.cumsum(axis=1)[each, source] - 1
    # The target's own columns, padded with independent ones to the same number.
    block = cov[who[:, None], columns[:, :, None], columns[:, None]]
    block = block * real[:, :, None] * real[:, None]
    inverse = np.linalg.inv(block + np.eye(real.shape[1]) * (~real + RIDGE)[:, None])
    forecasts = transition @ cov[:, p:]  # their covariances with all columns
    cross = np.stack([cov[who, target[:, None], columns], forecasts[who, source[:, None], columns]])
    slopes = np.einsum("kab,ckb->cka", inverse, cross * real)
    explained = np.einsum("cka,dka->cdk", slopes, cross * real)
    own = np.einsum("ka,ka->k", forecasts[k, source, p:], transition[k, source])
    left, residual = np.maximum([own - explained[1, 1], 1 - explained[0, 0]], RIDGE)
    extra = (forecasts[k, source, target] - explained[0, 1]) / left  # the forecast's own weight
    misfit = np.clip(extra * np.sqrt(left / residual), -1, 1)
    whole, rest = slopes[0, each, place], 1 - slopes[1, each, place]
    weight, variance = whole + rest * extra, inverse[each, place, place] + rest**2 / left
    # A forecast that the target's other paths already span can show nothing.
    sign = np.where(left > 1e-6, np.sign(whole), 0.0)
    passed = weight / np.sqrt(weight**2 + residual * (1 - misfit**2) * variance + RIDGE)
    return sign * passed, sign * misfit


class Evidence(NamedTuple):
    """Partial correlations that bear on some paths, positive where they have the path's sign."""

    forward: Floats  #: with which the source forecasts the target
    backward: Floats  #: with which the target forecasts the source
    misfit: Floats  #: of the path's own model; 0 for lagged paths
    common: Floats  #: of the two innovations; 1 for paths at lag 0


def _evidence(cov: Floats, fits: Fits, paths: Flags) -> Floats:
    """Return the four kinds of ``Evidence`` on each of the ``paths`` (N, p, lags), in order."""
    p, (k, i, j) = paths.shape[1], np.nonzero(paths)
    var, now = PlainVar.of(cov, p), fits.theta[:, :, :p]
    transition = np.asarray(np.linalg.inv((1 + 1e-6) * np.eye(p) - now) @ fits.theta[:, :, p:])
    (passed, misfit), at = np.zeros((2, len(k))), j < p
    passed[at], misfit[at] = _passed_on(cov, transition, fits.held, (k[at], i[at], j[at]))
    # Against a path at lag 0 counts only what does not come through the source's own sources.
    direct = (var.weights[:, :, :p] - now @ transition[:, :, :p]) / var.scale[:, :, :p]
    sign, source, lagged = np.sign(fits.partial[k, i, j]), j % p, var.partial
    lag = np.maximum(j - source - p, 0)  # where the path's lag begins among the VAR's columns
    at_once = [passed, sign * direct[k, source, i], misfit, sign**2]
    later = [lagged[k, i, lag + source], lagged[k, source, lag + i], 0 * sign]
    return np.where(at, at_once, sign * np.array([*later, var.innovations[k, i, source]]))


def _omitted(fits: Fits, holders: Flags, targets: Ints, n: Floats) -> Floats:
    """Sum the squared mean partial correlations that each of some targets' paths leave out.

    The means are over the ``holders`` (N, targets). What chance could give is taken off.
    """
    counts, sums = np.maximum(holders.sum(axis=0), 1), np.zeros(len(targets))
    for target in np.unique(targets):
        at, left = targets == target, np.where(fits.held[:, target], 0.0, fits.partial[:, target])
        means = holders[:, at].T @ left / counts[at, None]
        cells = np.count_nonzero(means, axis=1)
        variance = (1 / n) @ holders[:, at] / counts[at] ** 2
        sums[at] = (means**2).sum(axis=1) - variance * (cells + CHECK_T * np.sqrt(2 * cells))
    return np.maximum(sums, 0.0)


def _shared_arrows(evidence: Floats, fits: Fits, shared: Flags, n: Floats, families: Ints) -> Flags:
    """Test each path across the people who share it, and mark those that pass (p, lags).

    ``evidence`` has a column for each cell of ``shared`` (N, p, lags) that is set.
    """
    p = shared.shape[1]
    i, j = np.nonzero(shared.any(axis=0))
    holders, partial = shared[:, i, j], fits.partial[:, i, j]
    # A person's evidence is signed by their own weight, and is to be by everyone's.
    agree = holders * np.sign(partial) * np.sign((holders * partial).sum(axis=0))
    cost = holders * np.clip(fits.reversal[:, i, j % p] / n[:, None], -1, 1)
    by_person = np.zeros((len(evidence), *holders.shape))
    by_person[:, holders] = evidence
    values = [*(by_person * agree), np.sign(cost) * np.sqrt(np.abs(cost))]
    tested = moderated_test(np.hstack(values), n, families)
    means, p_values = (own.reshape(5, -1) for own in tested)
    forward, backward, misfit, common, _ = means
    forecasts, *_, beats_reverse = (means > MIN_SIZE) & (p_values < DIRECTION_LEVEL)
    # A slow hidden cause, measurement error and feedback all forecast both ways.
    mutual = (backward > MAX_RETURN * forward) & (p_values[1] < CHECK_LEVEL) & (common > MIN_SIZE)
    holds = np.sqrt(misfit**2 + _omitted(fits, holders, i, n)) < MAX_MISFIT * forward
    arrows = np.zeros(shared.shape[1:], bool)
    arrows[i, j] = forecasts & ~mutual & ((j >= p) | beats_reverse & holds)
    return arrows


def _beyond_the_others(partial: Floats, held: Flags) -> Floats:
    """Return how far each held path's size exceeds its mean in the people who lack it.

    A hidden cause leaves a weak effect in everyone, which chance makes significant in a few.
    """
    usual = partial.sum(axis=0, where=~held) / np.maximum((~held).sum(axis=0), 1)
    own, usual = partial[held], np.broadcast_to(usual, held.shape)[held]
    return np.asarray(np.maximum(np.abs(own) - np.maximum(np.sign(own) * usual, 0), 0))


def _own_arrows(
    evidence: Evidence, size: Floats, n: Floats, degrees: Floats, ratio: Floats, share: float
) -> tuple[Floats, Flags]:
    """Return a p value for each of some people's paths, and whether its checks pass.

    The search chose these as a ``share`` of its candidates, which the test that a path exists
    allows for.
    """
    forward, backward, misfit, common = evidence

    def t_of(r: Floats, values: Floats) -> Floats:
        return np.asarray(r * np.sqrt(values / ratio / np.maximum(1 - r**2, RIDGE)))

    exists = 2 * stdtr(degrees, -t_of(size, own_values(n))) / share
    p_values = np.minimum(np.maximum(exists, stdtr(degrees, -t_of(forward, degrees))), 1)
    mutual = (backward * np.sqrt(degrees) > OWN_CHECK_T) & (common > 0)
    return p_values, ~mutual & (np.abs(misfit) < forward)


def forecast_arrows(
    cov: Floats,
    fits: Fits,
    *,
    held: Flags,
    shared: Flags,
    n: Floats,
    families: Ints,
    rows: Callable[[int], Floats],
    criteria: Criteria,
) -> Flags:
    """Mark the paths between variables whose direction the forecasts support.

    ``held`` and ``shared`` have the shape (N, p, p × (lags + 1)). ``fits`` are those of the
    correlations ``cov``, and ``rows`` gives a person's rows, in all columns.
    """
    count, p, width = held.shape
    crossing = held & ~np.tile(np.eye(p, dtype=bool), width // p)
    parts = []
    for part in batches(np.arange(count), cov[0].size):
        own = Fits._make(values[part] for values in fits)
        parts.append(_evidence(regularised(cov[part], n[part]), own, crossing[part]))
    evidence, alone = np.hstack(parts), crossing & ~shared
    of_shared = evidence[:, shared[crossing]]
    supported = shared & _shared_arrows(of_shared, fits, shared & crossing, n, families)
    k, i, j = cells = np.nonzero(alone)
    ratio, bounds = np.ones(len(k)), np.searchsorted(k, np.arange(count + 1))
    for person in np.unique(k).tolist():
        at = slice(bounds[person], bounds[person + 1])
        # A forecast rests mostly on the source's own past, so that column serves at lag 0 too.
        ratio[at] = _robust_ratio(rows(person), p)[i[at], np.where(j[at] < p, j[at], j[at] - p)]
    # The forecast of a source was estimated too. Its error reaches the target through the path.
    ratio /= np.where(j < p, np.maximum(1 - fits.partial[cells] ** 2, RIDGE), 1.0)
    degrees = np.maximum(n - (cov.shape[1] - p) - 1, 1)[k]
    p_values, passing = _own_arrows(
        Evidence(*evidence[:, alone[crossing]]),
        _beyond_the_others(fits.partial[:, :, :width], crossing)[alone[crossing]],
        n[k],
        degrees,
        ratio,
        share=max(len(k), 1) / (count * criteria.candidates),
    )
    passing &= fdr(p_values) < criteria.settings.alpha
    supported[cells] = passing & ((j >= p) | (fits.reversal[k, i, j % p] > OWN_REVERSAL))
    return supported
