"""From likelihoods and subgroups to everyone's paths, with their levels and directions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.gimme.kernel.model import FORCED, GROUP, INDIVIDUAL, SUBGROUP
from bids_sgimme.gimme.refined.cycles import runs_away
from bids_sgimme.gimme.refined.directions import LEVEL, Arrows, skew_arrows
from bids_sgimme.gimme.refined.likelihood import pooled
from bids_sgimme.gimme.refined.moves import Fits
from bids_sgimme.gimme.refined.pooling import LEAST_SIZE, above_zero
from bids_sgimme.gimme.refined.search import Search

#: One person's path is supported if its reverse is this much worse: a likelihood ratio of 20.
OWN_DIRECTION = 6.0
#: Cycles of shared paths are opened if their feedback runs away in a larger share of people.
RUNAWAYS = 0.1


class Skew(NamedTuple):
    """The evidence of direction in everyone's BOLD."""

    moments: Floats  #: (N, 3, p, p)
    motion: Floats  #: (N,) or another measure of how disturbed a recording is

    def subset(self, people: Ints) -> "Skew":
        """Return the people at these positions, which rise."""
        if len(people) == len(self.motion):
            return self
        return Skew(self.moments[people], self.motion[people])

    def arrows(self, tested: Flags) -> Arrows:
        """Test each pair across these people; ``tested`` marks those whose arrows are reported."""
        return skew_arrows(self.moments, self.motion <= np.median(self.motion), tested)


@dataclass(frozen=True)
class Networks:
    """Everyone's paths; each array has the shape (N, p, 2p)."""

    level: Codes
    supported: Flags
    #: Paths that are fitted as their reverse, since the two weights cannot be told apart.
    mirrored: Flags


def kinds_of(labels: Ints) -> tuple[Ints, Flags]:
    """Number subgroups from 0, and say which can share paths: not those of one, or of no label."""
    values, kind, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    sharing = (values > 0) & (sizes > 1)
    return (kind, sharing) if sharing.sum() and len(values) > 1 else (0 * kind, np.ones(1, bool))


def oriented(search: Search, skew: Skew | None) -> Search:
    """Bar the paths that run against everyone's skew, and give everyone the opposed pairs."""
    if skew is None:
        return search
    p = len(search.forced)
    arrows = skew.arrows(np.zeros((p, p), bool))
    allowed, forced = search.allowed.copy(), search.forced.copy()
    now = allowed[:, :p].copy()
    allowed[:, :p] &= arrows.supported | ~(arrows.supported & now).T
    forced[:, :p] |= arrows.opposed & now & now.T
    return replace(search, allowed=allowed & ~forced, forced=forced)


def _pairs(cells: Flags) -> Flags:
    """Mark, at both lags and both ways, the pairs that any of these cells (..., p, 2p) joins."""
    p = cells.shape[-2]
    joined = cells[..., :p] | cells[..., p:]
    return np.tile(joined | joined.swapaxes(-1, -2), 2)


def _reconciled(shared: Flags, sizes: Ints, sharing: Flags, differing: Flags) -> Flags:
    """Where subgroups do not differ on a pair, give all the paths that most people have there."""
    weights = sizes * sharing
    alike = _pairs(shared[:, None] != shared[None])
    support = (
        np.einsum("abij,b->aij", ~alike, weights) + np.linspace(0.5, 0, len(sizes))[:, None, None]
    )
    usual = np.take_along_axis(shared, (support * sharing[:, None, None]).argmax(axis=0)[None], 0)
    shared = np.where(np.tile(differing, 2), shared, usual)
    shared[~sharing] = shared[sharing].all(axis=0)
    return np.asarray(shared)


def _skew_support(skew: Skew, kind: Ints, shared: Flags) -> Flags:
    """Return the arrows (K, p, p) of each shared pair, tested among the people who have it."""
    p = shared.shape[1]
    joined = _pairs(shared)[:, :, :p] & ~np.eye(p, dtype=bool)
    supported = np.zeros_like(joined)
    for holders in np.unique(joined.reshape(len(joined), -1), axis=1).T:
        if holders.any():
            cells = (joined == holders[:, None, None]).all(axis=0)
            arrows = skew.subset(np.flatnonzero(holders[kind])).arrows(cells)
            supported[holders] |= cells & arrows.supported
    return supported


def _along_arrows(search: Search, shared: Flags, arrows: Flags) -> Flags:
    """Give each one-way pair its path at lag 0, and each two-way pair at least one."""
    p, shared = shared.shape[1], shared.copy()
    now, back, open_now = shared[:, :, :p], arrows.swapaxes(1, 2), search.allowed[:, :p]
    autocorrelation = search.data.cov[:, :p, p:].diagonal(axis1=1, axis2=2).mean(axis=0)
    unjoined = ~(now | now.swapaxes(1, 2)) & (autocorrelation[:, None] > autocorrelation)
    wanted = arrows & (~back | unjoined) & open_now
    now[...] = (now | wanted) & ~wanted.swapaxes(1, 2) | search.forced[:, :p]
    return shared


def _opened(search: Search, shared: Flags, arrows: Flags) -> Flags:
    """Open the cycles of the group's paths, and then those that a subgroup's close."""
    p, everyone = shared.shape[1], pooled(search.data, np.arange(len(search.data.n)))
    common, arrows = np.asarray(shared.all(axis=0)), np.broadcast_to(arrows, (len(shared), p, p))
    group = search.opened(everyone, common, np.asarray(arrows.all(axis=0)))
    parts = zip(shared & ~common | group, arrows, strict=True)
    return np.array([search.opened(everyone, s, own | group[:, :p]) for s, own in parts])


def _without_rivals(level: Codes, fits: Fits, supported: Flags) -> Codes:
    """Of two paths between a pair at one lag, neither of them supported, keep the stronger."""
    p, held = level.shape[1], level > 0
    reverse = held.reshape(len(level), p, 2, p).transpose(0, 3, 2, 1).reshape(level.shape)
    who, target, column = np.nonzero(held & reverse & ~supported & (level != FORCED))
    shared = np.abs(fits.partial).mean(axis=0)

    def strength(i: Ints, j: Ints) -> Floats:
        own, size = level[who, i, j], np.abs(fits.partial[who, i, j])
        return np.where(own == INDIVIDUAL, size, 1 + shared[i, j] + (own == FORCED))

    weaker = strength(target, column) < strength(column % p, column - column % p + target)
    level = level.copy()
    level[who[weaker], target[weaker], column[weaker]] = 0
    return level


def _likelihood_support(search: Search, fits: Fits, level: Codes) -> Flags:
    """Mark lagged paths, feedback, and the paths that fit clearly worse when turned round."""
    p = level.shape[1]
    if search.is_static:  # lagged paths there follow the others, to keep cycles out
        return np.broadcast_to(np.eye(p, 2 * p, p, dtype=bool), level.shape)
    now, supported = level[:, :, :p], np.ones(level.shape, bool)
    own = fits.reversal > OWN_DIRECTION
    for i, j in np.argwhere(((now > 0) & (now != INDIVIDUAL)).any(axis=0)):
        people = np.flatnonzero((now[:, i, j] > 0) & (now[:, i, j] != INDIVIDUAL))
        cost = np.minimum(fits.reversal[people, i, j] / search.data.n[people], 1.0)
        clear = above_zero(cost) < LEVEL / 2 or own[people, i, j].all()
        own[people, i, j] = clear and cost.mean() > LEAST_SIZE**2
    supported[:, :, :p] = own | (now > 0).swapaxes(1, 2)
    return supported


def find_networks(
    search: Search,
    labels: Ints,
    differing: Flags,
    skew: Skew | None,
    update_gain: Callable[[Search, Fits], None] | None = None,
) -> Networks:
    """Search everyone's paths.

    Subgroups get paths of their own only on the ``differing`` pairs (p, p). ``update_gain``
    improves the likelihoods in place, once there are networks to take residuals from.
    """
    given, search, p = search, oriented(search, skew), len(differing)
    kind, sharing = kinds_of(labels if differing.any() else np.ones_like(labels))
    groups = search.peers(kind)
    fits, shared = search.settle(kind, groups, search.first_guess(kind, groups))
    if update_gain is not None:
        update_gain(search, fits)
        del fits
        groups = search.peers(kind)
        # One subgroup may have found the group's paths where another went astray.
        starts = [shared[[k, k - 1][: len(groups)]] for k in range(len(groups))]
        guess = [search.best_of(*both) for both in zip(groups, starts, strict=True)]
        fits, shared = search.settle(kind, groups, np.array(guess))
    final = search.without_traces(fits, groups, shared)
    final = _reconciled(final, np.bincount(kind), sharing, differing)
    if skew is not None:
        arrows = _skew_support(skew, kind, final)
        final = _along_arrows(replace(search, allowed=given.allowed), final, arrows)
    if search.is_static or np.mean(runs_away(fits.theta) | np.isinf(fits.objective)) > RUNAWAYS:
        final = _opened(search, final, arrows if skew else np.zeros_like(differing))
    if (final != shared).any():
        last = search.refit(fits, kind, shared, final)
        del fits
        fits = last()
    common = np.where(final.all(axis=0), GROUP, SUBGROUP) if len(kind) > 1 else INDIVIDUAL
    level = np.where(final[kind], np.asarray(common, np.int8), np.int8(INDIVIDUAL) * fits.held)
    level[:, given.forced] = FORCED
    mirrored = np.zeros(level.shape, bool)
    if skew is None:
        supported = _likelihood_support(search, fits, level)
        return Networks(_without_rivals(level, fits, supported), supported, mirrored)
    supported = np.tile(arrows[kind], 2) & (level != INDIVIDUAL)
    supported[:, :, p:] |= np.eye(p, dtype=bool)
    reverse = level[:, :, :p].swapaxes(1, 2).copy()
    mirrored[:, :, :p] = arrows[kind] & ~final[kind, :, :p] & final[kind, :, :p].swapaxes(1, 2)
    mirrored &= given.allowed
    level[:, :, :p] = np.where(mirrored[:, :, :p], reverse, level[:, :, :p])
    supported |= mirrored
    return Networks(_without_rivals(level, fits, supported), supported, mirrored)
