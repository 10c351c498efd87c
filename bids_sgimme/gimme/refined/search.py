"""The refined search for paths: shared ones from pooled evidence, and each person's own."""

import functools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.refined.cycles import closing_paths, without_cycles
from bids_sgimme.gimme.refined.likelihood import fit_networks, pooled
from bids_sgimme.gimme.refined.moves import REGRESSIONS, SEARCH, WEIGH_DIRECTIONS, Fits, Likelihoods
from bids_sgimme.gimme.refined.pooling import (
    LEAST_SIZE,
    empirical_null,
    fisher_z,
    may_exceed,
    pool_evidence,
)
from bids_sgimme.gimme.refined.separation import inseparable_pairs
from bids_sgimme.gimme.search.thresholds import chi2_above
from bids_sgimme.settings.gimme import Gimme

#: The price of a path that nearly all the others have: Akaike's.
MIN_PENALTY = 2.0
MAX_ROUNDS = 8
#: A pooled network takes strong paths first, so that weak ones do not patch their mistakes.
STARTING_SIZES = (0.4, 0.3, 0.2)
#: Restarts cost a search for each path, which only small networks can afford.
MOST_RESTARTED = 20
#: Among more regions than this, static series do not turn their paths by the likelihood either.
MOST_TURNED = 60
#: Restarts also take weaker paths, which often tell one account of the strong ones from another.
RESTART_SIZE = 0.14
#: On a narrow band a value and its past are nearly one, and paths that a person's series are too
#: short to show leave traces in others. A shared path must then exceed this many standard errors.
NARROW_BAND = 1.4
#: At the end, it must exceed this many.
TRACE = 1.9
#: In BOLD, a path between regions that others separate is never shared if the series are
#: static, and otherwise only if it is this strong.
SEPARATED = 0.25
#: With n independent values, a person's own path costs 1 + SMALL_SAMPLE / n times as much.
SMALL_SAMPLE = 25.0


def _cells_of(values: NDArray[Any], people: Ints, cells: Ints) -> NDArray[Any]:
    """Return (people, cells) of an array (N, p, 2p), whose cells count along the rows."""
    values = values.reshape(len(values), -1).take(cells, axis=1)
    return values if len(people) == len(values) else values[people]


@dataclass(frozen=True)
class Peers:
    """People who share paths: everyone, or a subgroup."""

    people: Ints
    pooled: Likelihoods
    least: Floats  #: (p, 2p) the least partial correlation of a shared path
    cutoff: float


@dataclass(frozen=True)
class Search:
    """Everyone's likelihoods, and the paths that are given or open to the search."""

    data: Likelihoods
    forced: Flags  #: (p, 2p)
    allowed: Flags  #: (p, 2p)
    settings: Gimme
    workers: Workers = SERIAL
    #: The size of the whitened correlations relative to the plain ones, if that is under 1.
    attenuation: float = 1.0

    @property
    def is_bold(self) -> bool:
        """Whether the likelihood is no guide to directions."""
        return self.settings.signal == "bold"

    @property
    def on_band(self) -> bool:
        """Whether most people are fitted on a band."""
        return bool(np.mean(self.data.weights[:, 0] < 1) > 0.5)

    @property
    def is_static(self) -> bool:
        """Whether the series owe their smoothness to the gain, as BOLD does, not to the network.

        Time then tells neither directions nor the weights of a cycle.
        """
        return bool(self.on_band and self.data.prior[:, 0].max() < 0.5)

    @functools.cached_property
    def shortcut(self) -> int:
        """REGRESSIONS for a large static network, which has no cycle unless one is given."""
        if len(self.forced) <= MOST_RESTARTED or not self.is_static:
            return 0
        given = self._joined(self.forced)
        return 0 if (closing_paths(given) & given).any() else REGRESSIONS

    def _closing(self, shared: Flags) -> Flags:
        """Mark the cells (p, 2p) that would close a cycle of static series."""
        return np.tile(closing_paths(self._joined(shared)), 2) & ~shared

    @property
    def tries_loops(self) -> bool:
        """Whether the likelihood may join a pair both ways."""
        return not (self.is_bold or self.is_static)

    @property
    def level(self) -> float:
        """The level of each test: α over the number of candidates."""
        p = len(self.allowed)
        return self.settings.alpha / (2 * p * (p - 1))

    @functools.cached_property
    def max_penalty(self) -> float:
        """The price of a path that nobody else has."""
        return chi2_above(self.level) * (1 + SMALL_SAMPLE / float(self.data.n.mean()))

    def prices(self, price: Floats | float, kept: Flags | bool = False) -> Floats:
        """Return this price for open cells, as the kernel takes prices."""
        return np.where(self.forced | kept, -np.inf, np.where(self.allowed, price, np.inf))

    def peers(self, kind: Ints) -> list[Peers]:
        """Return the people of each kind, numbered from 0."""
        found, p, settings = [], len(self.allowed), self.settings
        for label in range(kind.max() + 1):
            people = np.flatnonzero(kind == label)
            data = pooled(self.data, people)
            on_band = np.mean(self.data.weights[people, 0] < 1)
            narrow = on_band * NARROW_BAND / np.sqrt(self.data.n[people].mean())
            least = np.full(self.allowed.shape, max(LEAST_SIZE, narrow))
            if self.is_static:
                least[:, :p] = LEAST_SIZE * self.attenuation
            if self.is_bold:
                separated = ~np.tile(
                    inseparable_pairs(data.cov[0], LEAST_SIZE * self.attenuation), 2
                )
                least[separated] = 0.9 if self.is_static else max(SEPARATED, narrow)
            cutoff = settings.subgroup_cutoff if kind.max() else settings.group_cutoff
            found.append(Peers(people, data, least, cutoff))
        return found

    def _pooled_price(self, peers: Peers, size: float) -> Floats:
        sizes = np.maximum(np.where(peers.least < SEPARATED, 0, peers.least), size)
        return self.prices(np.maximum(-peers.pooled.n[0] * np.log1p(-(sizes**2)), self.max_penalty))

    def pooled_network(self, peers: Peers, start: Flags, restart: bool = True) -> Flags:
        """Search one network for the peers' mean correlations: a first guess at what they share."""
        held, loops = (start | self.forced)[None], self.tries_loops
        shortcut = self.shortcut * (len(start) > MOST_TURNED)
        for size in STARTING_SIZES:
            price = self._pooled_price(peers, size)
            fits = fit_networks(peers.pooled, held, price, task=SEARCH | shortcut, loops=loops)
            held = fits.held if np.isfinite(fits.objective[0]) else self.forced[None]
        best = held[0]
        if self.is_static:
            return self.opened(peers.pooled, best)
        restart = restart and len(best) <= MOST_RESTARTED and self.on_band
        return self._restarted(peers, best) if restart else np.asarray(best)

    def best_of(self, peers: Peers, starts: Iterable[Flags]) -> Flags:
        """Return the best of the pooled networks that these starts lead to."""
        found = np.array([self.pooled_network(peers, start) for start in starts])
        copies = peers.pooled.subset(np.zeros(len(found), np.int64))
        price = self._pooled_price(peers, RESTART_SIZE)
        return np.asarray(
            found[fit_networks(copies, found, price, task=self.shortcut).objective.argmin()]
        )

    def _restarted(self, peers: Peers, best: Flags) -> Flags:
        """Leave a band's many local minima: search without a path or a region's, then with them."""
        p, loops, price = len(best), self.tries_loops, self._pooled_price(peers, RESTART_SIZE)
        fits = fit_networks(peers.pooled, best[None], price, loops=loops)
        best, objective = fits.held[0], fits.objective[0]
        own = np.eye(p, dtype=bool)
        regions = own[:, :, None] | np.tile(own, 2)[:, None]
        for _ in range(MAX_ROUNDS):
            single = np.eye(best.size, dtype=bool)[(best & ~self.forced).ravel()]
            barred = np.concatenate([single.reshape(-1, p, 2 * p), regions & best]) & ~self.forced
            each = np.arange(len(barred))
            copies, dear = peers.pooled.subset(0 * each), np.where(barred, np.inf, price)
            fits = fit_networks(copies, best & ~barred, dear, kind=each, loops=loops)
            fits = fit_networks(copies, fits.held, price, loops=loops)
            if not fits.objective.min() < objective - MIN_PENALTY:
                break
            best, objective = fits.held[fits.objective.argmin()], fits.objective.min()
        return best

    def people(self, held: Flags, price: Floats, kind: Ints, task: int = SEARCH) -> Fits:
        """Search each person from these paths, at the prices of their kind.

        Whoever's fit is lost begins again from the paths that must stay.
        """
        loops, task = self.tries_loops, task | self.shortcut
        if self.is_static:
            closing = np.array([self._closing(own) for own in np.isneginf(price)])
            price, held = np.where(closing, np.inf, price), held & ~closing[kind]
        fits = fit_networks(
            self.data, held, price, kind=kind, task=task, loops=loops, workers=self.workers
        )
        if len(lost := np.flatnonzero(np.isinf(fits.objective))):
            data, kept = self.data.subset(lost), np.isneginf(price[kind[lost]])
            again = fit_networks(data, kept, price, kind=kind[lost], task=task)
            for values, new in zip(fits, again, strict=True):
                values[lost] = new
        return fits

    def own_prices(self, fits: Fits, people: Ints, shared: Flags) -> Floats:
        """Price the paths that these people do not share.

        A person's estimate must stand out from the others' and not merely from zero, as under
        Efron's empirical null. A path that many have at that price becomes cheaper.
        """
        candidates, n = self.allowed & ~shared, self.data.n[people]
        if self.shortcut:
            candidates &= ~self._closing(shared)
        if len(people) < 5 or not candidates.any():
            return np.full(shared.shape, self.max_penalty)
        cells, root = np.flatnonzero(candidates), np.sqrt(n)[:, None]
        centre, spread = empirical_null(_cells_of(fits.partial, people, cells), n)
        centre = np.clip(np.abs(centre) - 2 / np.sqrt(len(people)), 0, 2)
        price = np.full(shared.shape, self.max_penalty)
        price.flat[cells] = (centre + max(spread, 1.0) * np.sqrt(self.max_penalty)) ** 2
        # The person and one other are not counted, since two people share some path by chance.
        cells = np.flatnonzero(candidates & (fits.held[people].sum(axis=0) - 2 > 0.1 * len(people)))
        z, full = fisher_z(_cells_of(fits.partial, people, cells)) * root, price.flat[cells]
        holders = (_cells_of(fits.held, people, cells) & (z**2 > full)).sum(axis=0)
        share = np.maximum(holders - 2, 0) / len(people)
        by_odds = np.log(n.mean()) + 2 * np.log((1 - share) / np.maximum(share, 1e-12))
        price.flat[cells] = np.where(share > 0.1, np.clip(by_odds, MIN_PENALTY, full), full)
        return price

    def _reviewed(self, fits: Fits, peers: Peers, shared: Flags) -> Flags:
        """Drop each target's weakest shared path that fails, or add its strongest that passes."""
        p, people = len(shared), peers.people
        partial = fits.partial if len(people) == len(fits.partial) else fits.partial[people]
        cells = np.flatnonzero(shared | may_exceed(partial, peers.least))
        partial = partial.reshape(len(people), -1).take(cells, axis=1)
        evidence = pool_evidence(partial, self.data.n[people], self.level, peers.cutoff)
        size, passing = np.zeros(shared.shape), np.zeros_like(shared)
        size.flat[cells] = evidence.size
        passing.flat[cells] = evidence.significant & evidence.general
        passing &= size > peers.least
        failing, before, shared = shared & ~passing & ~self.forced, shared, shared.copy()
        busy = np.asarray(failing.any(axis=1))
        shared[busy, np.where(failing, size, np.inf).argmin(axis=1)[busy]] = False
        wanted, votes = passing & self.allowed & ~shared, fits.held[people].mean(axis=0)
        cells = np.flatnonzero(wanted & ~self._closing(before) if self.shortcut else wanted)
        for cell in cells[np.argsort(-(size + votes).flat[cells], kind="stable")]:
            target, column = divmod(cell, 2 * p)
            agreed = votes.flat[cell] > peers.cutoff
            if column < p and shared[column, target] and not (self.tries_loops and agreed):
                continue
            if agreed or not (busy[target] or busy[column % p]):
                shared.flat[cell] = busy[target] = True
        return shared

    def _turned(self, fits: Fits, peers: Peers, shared: Flags) -> Flags:
        """Turn round the shared paths that fit these people better so, one per variable."""
        p, shared, most = len(shared), shared.copy(), 3 * self.max_penalty
        cost = np.clip(fits.reversal[peers.people], -most, most).sum(axis=0)
        cost *= shared[:, :p] & ~self.forced[:, :p]
        busy = np.zeros(p, bool)
        for cell in np.argsort(cost, axis=None)[: (cost < -MIN_PENALTY).sum()]:
            i, j = divmod(cell, p)
            if not (busy[i] or busy[j]):
                shared[i, j], shared[j, i], busy[i], busy[j] = False, True, True, True
        return shared

    def refit(self, fits: Fits, kind: Ints, before: Flags, shared: Flags) -> Callable[[], Fits]:
        """Return a search of everyone's own paths beside new shared ones (K, p, 2p).

        It keeps nothing of ``fits``, whose memory the caller can therefore free first.
        """
        p = len(self.forced)
        own = [self.own_prices(fits, np.flatnonzero(kind == k), s) for k, s in enumerate(shared)]
        held = fits.held & ~before[kind]
        held[:, :, :p] &= ~shared[kind, :, :p].swapaxes(1, 2)
        price = self.prices(np.array(own), shared)
        if not self.tries_loops:
            price[:, :, :p][shared[:, :, :p].swapaxes(1, 2) & ~shared[:, :, :p]] = np.inf
        held &= ~np.isposinf(price)[kind]
        task = SEARCH | WEIGH_DIRECTIONS * (not self.is_static)
        return functools.partial(self.people, held | shared[kind], price, kind, task)

    def _joined(self, paths: Flags) -> Flags:
        """Return the paths (..., p, p) whose cycles cannot be identified."""
        p = len(self.forced)
        return (paths[..., :p] | paths[..., p:] & self.is_static) & ~np.eye(p, dtype=bool)

    def opened(self, pooled: Likelihoods, shared: Flags, fixed: Flags | bool = False) -> Flags:
        """Return shared paths (p, 2p) without the cycles that turning the weaker ones can open."""
        p, before = len(shared), self._joined(shared)
        size = np.abs(pooled.cov[0, :p, :p]) + shared[:, :p]
        fixed = fixed | self._joined(self.forced) | shared[:, :p] & ~self.allowed[:, :p].T
        after = without_cycles(before, before & fixed, size)
        blocks = shared.reshape(p, 2, p)
        lags = np.array([True, self.is_static])[:, None]
        gone = blocks & lags & (before & ~after)[:, None]
        return np.asarray(
            (blocks & ~gone | gone.transpose(2, 1, 0)).reshape(p, 2 * p) & self.allowed
            | self.forced
        )

    def _proposals(self, fits: Fits, groups: list[Peers], shared: Flags) -> Iterator[Flags]:
        for peers, own in zip(groups, shared, strict=True):
            reviewed = self._reviewed(fits, peers, own)
            if self.is_static:
                yield self.opened(peers.pooled, reviewed)
            else:
                yield self._turned(fits, peers, own) if (reviewed == own).all() else reviewed

    def settle(self, kind: Ints, groups: list[Peers], shared: Flags) -> tuple[Fits, Flags]:
        """Alternate between everyone's own paths and those that each kind of people share.

        At first people may drop or turn the shared paths, which are only a guess, unless their
        series are static.
        """
        price = self.prices(
            np.where(shared, MIN_PENALTY, self.max_penalty), shared & self.is_static
        )
        fits, seen = self.people(shared[kind], price, kind), set()
        for done in range(MAX_ROUNDS):
            self.workers.progress("Search", done + 1, None)
            proposed = np.array(list(self._proposals(fits, groups, shared)))
            if proposed.tobytes() in seen:
                break
            seen.add(proposed.tobytes())
            search, shared = self.refit(fits, kind, shared, proposed), proposed
            del fits
            fits = search()
        return fits, shared

    def without_traces(self, fits: Fits, groups: list[Peers], shared: Flags) -> Flags:
        """Drop the weakest shared paths of a band, once they have served the search.

        They take up the traces of individual paths that the series are too short to show. Barring
        them earlier would only send the search to other, stronger mistakes.
        """
        if self.is_static or not self.on_band:
            return shared
        used, clear = np.asarray(shared.any(axis=0)), np.zeros_like(shared)
        z = fits.partial[:, used] * np.sqrt(self.data.n)[:, None]
        clear[:, used] = [np.abs(np.median(z[peers.people], axis=0)) > TRACE for peers in groups]
        return np.asarray(shared & (clear | shared.all(axis=0) & clear.any(axis=0) | self.forced))

    def first_guess(self, kind: Ints, groups: list[Peers], restart: bool = True) -> Flags:
        """Return each kind's pooled network, searched from everyone's."""
        everyone = self.peers(0 * kind)[0] if len(groups) > 1 else groups[0]
        group = self.pooled_network(everyone, self.forced, restart)
        if len(groups) == 1:
            return group[None]
        return np.array([self.pooled_network(peers, group, restart) for peers in groups])
