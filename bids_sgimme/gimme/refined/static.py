"""The search in filtered series that are in phase, as BOLD is: pairs, without an order.

Time says nothing of direction there, so the network is a Gaussian graphical model.
"""

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.gimme.refined.pooling import (
    CHECK_T,
    MIN_SIZE,
    Criteria,
    mean_correlation,
    null_spread,
    own_values,
    z_values,
)
from bids_sgimme.gimme.refined.regressions import partial_correlations
from bids_sgimme.gimme.refined.subgroups import Subgroups


def _inseparable(mean: Floats, first: Ints, second: Ints) -> Flags:
    """Say which pairs keep a partial correlation given any one other region."""
    one, other = mean[first], mean[second]
    left = (mean[first, second, None] - one * other) ** 2
    return np.asarray((left >= MIN_SIZE**2 * (1 - one**2) * (1 - other**2) - 1e-12).all(axis=1))


def _candidates(correlations: Floats, n: Floats, critical: float) -> Flags:
    """Mark the pairs that correlate in the mean of these people, whatever is held constant.

    Holding all other regions constant joins two that merely have a common target. So a pair must
    also correlate by itself, and given any one other region, as in the PC algorithm.
    """
    mean, p = mean_correlation(correlations, n), correlations.shape[1]
    precision = np.linalg.inv(mean + p / n.sum() * np.eye(p))
    scale = np.sqrt(np.outer(precision.diagonal(), precision.diagonal()))
    least = max(MIN_SIZE, np.sqrt(-np.expm1(-critical / n.sum())))
    pairs = np.triu((np.abs(precision) > MIN_SIZE * scale) & (np.abs(mean) > least), 1)
    first, second = np.nonzero(pairs)
    pairs[first, second] = _inseparable(mean, first, second)
    return pairs | pairs.T


def _own_pairs(partial: Floats, n: Floats, candidates: Flags, critical: float) -> Flags:
    """Mark each person's pairs (N, p, p) that stand out from the other people's.

    A pair has a partial correlation in the regression of each of its regions. Their mean is tested,
    and each must reach half of the critical value, which two regions with a common target do not.
    """
    least = null_spread(partial.reshape(len(n), -1), n) * np.sqrt(critical)
    large = np.abs(partial) > np.tanh(least / 2 / np.sqrt(own_values(n)))[:, None, None]
    large &= large.swapaxes(1, 2).copy()
    i, j = np.nonzero(np.triu(large.any(axis=0)))
    z = z_values((partial[:, i, j] + partial[:, j, i]) / 2, n)
    # What most people show on a pair that is no candidate is indirect. A person who has the other
    # sign is credited only with as much of that as exceeds its sampling error.
    usual = np.sign(z) * np.where(candidates[i, j], 0.0, np.median(z, axis=0))
    usual = np.maximum(usual, np.minimum(usual + CHECK_T / np.sqrt(len(n)), 0.0))
    own = np.zeros(partial.shape, bool)
    own[:, i, j] = own[:, j, i] = large[:, i, j] & (np.abs(z) - usual > least)
    return own


def _pairs_of(
    correlations: Floats,
    n: Floats,
    families: Ints,
    criteria: Criteria,
    forced: Flags,
    in_subgroup: bool,
) -> tuple[Flags, Flags]:
    """Return the pairs (p, p) that these people share, and those that each has (N, p, p)."""
    candidates = _candidates(correlations, n, criteria.critical) | forced
    partial = partial_correlations(correlations, candidates)
    first, second = np.nonzero(np.triu(candidates))
    both = (partial[:, first, second] + partial[:, second, first]) / 2
    shared = np.zeros_like(forced)
    shared[first, second] = criteria.test_shared(both, n, families, in_subgroup, least=0.0)[0]
    return shared | shared.T, _own_pairs(partial, n, candidates, criteria.critical)


def static_pairs(
    correlations: Floats, n: Floats, subgroups: Subgroups, criteria: Criteria, forced: Flags
) -> tuple[Flags, Flags]:
    """Return the pairs that each subgroup shares (K, p, p), and each person's (N, p, p).

    ``correlations`` are those of the whitened series, and the pairs ``forced`` are given.
    """
    families = subgroups.families
    everyone, own = _pairs_of(correlations, n, families, criteria, forced, in_subgroup=False)
    if not subgroups.divided:
        return everyone[None], own
    shared = []
    for people in subgroups.members:
        pairs, own[people] = _pairs_of(
            correlations[people], n[people], families[people], criteria, forced, True
        )
        shared.append(pairs)
    return subgroups.reconciled(np.array(shared), everyone, np.arange(len(forced))), own
