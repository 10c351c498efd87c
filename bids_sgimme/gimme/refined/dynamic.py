"""The search for unified SEMs: shared paths from pooled evidence, and each person's own."""

from dataclasses import dataclass

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.refined.likelihood import fit_networks, pooled
from bids_sgimme.gimme.refined.moves import SEARCH, WEIGH_DIRECTIONS, Fits, Likelihoods
from bids_sgimme.gimme.refined.pooling import (
    MIN_SIZE,
    Criteria,
    may_exceed,
    own_values,
)
from bids_sgimme.gimme.refined.subgroups import Subgroups

#: The penalty of a path that the first guess gives to everyone: Akaike's.
MIN_PENALTY = 2.0
MAX_ROUNDS = 8
#: The first guess takes the strongest paths first, so that weak ones do not patch their mistakes.
STARTING_SIZES = (0.35, 0.2)
#: Restarts take weaker ones, which often tell one account of the strong paths from another.
RESTART_SIZE = 0.14
#: Restarts cost a search for each variable, which only small networks can afford.
MAX_RESTARTED = 20
#: On a band a value and its past are nearly one, and paths that a person's series are too short
#: to show leave traces in others. A shared path must then exceed this many standard errors.
NARROW_BAND = 1.4


@dataclass(frozen=True)
class DynamicSearch:
    """Everyone's likelihoods, and the paths that are given or open to the search."""

    data: Likelihoods
    forced: Flags  #: (p, D)
    allowed: Flags  #: (p, D)
    node: Ints  #: (D,) the variable of each column
    criteria: Criteria
    subgroups: Subgroups
    workers: Workers = SERIAL

    @property
    def on_band(self) -> bool:
        """Whether the series are filtered."""
        return len(self.data.nodes) > 1

    def penalties(self, penalty: Floats | float, kept: Flags | bool = False) -> Floats:
        """Return this penalty for the open cells, as the kernel takes it."""
        return np.where(self.forced | kept, -np.inf, np.where(self.allowed, penalty, np.inf))

    def _pooled_penalty(self, data: Likelihoods, size: float) -> Floats:
        return self.penalties(max(-data.n[0] * np.log1p(-(size**2)), self.criteria.critical))

    def pooled_network(self, people: Ints, start: Flags, restart: bool = True) -> Flags:
        """Search one network for these people's mean correlations: a guess at what they share."""
        data, best = pooled(self.data, people), start
        for size in STARTING_SIZES:
            fits = fit_networks(data, best[None], self._pooled_penalty(data, size))
            best = fits.held[0] if np.isfinite(fits.objective[0]) else self.forced
        if restart and self.on_band and len(best) <= MAX_RESTARTED:
            return self._restarted(data, best)
        return best

    def _restarted(self, data: Likelihoods, best: Flags) -> Flags:
        """Leave a band's many local minima: search without a variable's paths, then with them."""
        penalty, each = self._pooled_penalty(data, RESTART_SIZE), np.arange(len(best))
        fits, copies = fit_networks(data, best[None], penalty), data.subset(np.zeros_like(each))
        own = np.eye(len(best), dtype=bool)
        touching = (own[:, :, None] | (self.node == each[:, None, None])) & ~self.forced
        objective = np.inf
        for _ in range(MAX_ROUNDS):
            if not fits.objective.min() < objective - MIN_PENALTY:
                break
            best, objective = fits.held[fits.objective.argmin()], fits.objective.min()
            without = np.where(touching & best, np.inf, penalty)
            fits = fit_networks(copies, best & ~touching, without, subgroup=each)
            fits = fit_networks(copies, fits.held, penalty)
        return best

    def first_guess(self) -> Flags:
        """Return each subgroup's pooled network (K, p, D), searched from everyone's."""
        group = self.pooled_network(np.arange(len(self.data.n)), self.forced)
        if not self.subgroups.divided:
            return group[None]
        return self.second_guess(np.array([group] * len(self.subgroups.sharing)))

    def second_guess(self, shared: Flags) -> Flags:
        """Search each subgroup's pooled network again, from these paths."""
        both = zip(self.subgroups.members, shared, strict=True)
        return np.array([self.pooled_network(people, start) for people, start in both])

    def _search_people(self, held: Flags, penalty: Floats, task: int) -> Fits:
        """Search each person from these paths. Whoever's fit diverges gets no own paths."""
        data, index = self.data._replace(n=own_values(self.data.n)), self.subgroups.index
        fits = fit_networks(data, held, penalty, subgroup=index, task=task, workers=self.workers)
        diverged = np.isinf(fits.objective)
        fits.held[diverged] = np.isneginf(penalty)[index[diverged]]
        return fits

    def _reviewed(self, fits: Fits, people: Ints, shared: Flags) -> Flags:
        """Drop each target's weakest shared path that fails, or add its strongest that passes."""
        p, n = len(shared), self.data.n[people]
        partial = fits.partial[people] if self.subgroups.divided else fits.partial
        least = max(MIN_SIZE, NARROW_BAND / np.sqrt(n.mean())) if self.on_band else MIN_SIZE
        tested = shared | may_exceed(partial, least)
        passing, size = np.zeros_like(shared), np.zeros(shared.shape)
        passing[tested], size[tested] = self.criteria.test_shared(
            partial[:, tested], n, self.subgroups.families[people], self.subgroups.divided, least
        )
        failing, shared = shared & ~passing & ~self.forced, shared.copy()
        targets, changed = np.flatnonzero(failing.any(axis=1)), np.zeros(len(self.node), bool)
        shared[targets, np.where(failing, size, np.inf).argmin(axis=1)[targets]] = False
        changed[targets] = True
        cells = np.flatnonzero(passing & self.allowed & ~shared)
        for cell in cells[np.argsort(-size.flat[cells], kind="stable")]:
            target, column = divmod(cell, len(self.node))
            opposed = column < p and shared[column, target]
            if not (opposed or changed[target] or changed[self.node[column]]):
                shared.flat[cell] = changed[target] = True
        return shared

    def _reversed(self, fits: Fits, people: Ints, shared: Flags) -> Flags:
        """Reverse the shared paths that fit these people better so, one per variable."""
        p, shared, most = len(shared), shared.copy(), 3 * self.criteria.critical
        cost = np.clip(fits.reversal[people], -most, most).sum(axis=0)
        cost = np.where(shared[:, :p] & ~self.forced[:, :p], cost, 0.0)
        changed = np.zeros(p, bool)
        for cell in np.argsort(cost, axis=None)[: (cost < -MIN_PENALTY).sum()]:
            i, j = divmod(cell, p)
            if not (changed[i] or changed[j]):
                shared[i, j], shared[j, i], changed[i], changed[j] = False, True, True, True
        return shared

    def _proposal(self, fits: Fits, people: Ints, shared: Flags) -> Flags:
        reviewed = self._reviewed(fits, people, shared)
        return self._reversed(fits, people, shared) if (reviewed == shared).all() else reviewed

    def _restart_from(self, fits: Fits, before: Flags, shared: Flags) -> tuple[Flags, Floats]:
        """Return everyone's starting paths and the penalties, beside new shared paths."""
        p, index = len(self.forced), self.subgroups.index
        held = fits.held & ~before[index]
        held[:, :, :p] &= ~shared[index, :, :p].swapaxes(1, 2)
        return held | shared[index], self.penalties(self.criteria.critical, shared)

    def alternate(self, shared: Flags) -> tuple[Fits, Flags]:
        """Alternate between everyone's own paths and those that each subgroup shares.

        At first people may drop or reverse the shared paths (K, p, D), which are only a guess.
        """
        penalty = self.penalties(np.where(shared, MIN_PENALTY, self.criteria.critical))
        fits, seen = self._search_people(shared[self.subgroups.index], penalty, SEARCH), set()
        for done in range(MAX_ROUNDS):
            self.workers.progress("Search", done + 1, None)
            both = zip(self.subgroups.members, shared, strict=True)
            proposed = np.array([self._proposal(fits, people, paths) for people, paths in both])
            if proposed.tobytes() in seen:
                break
            seen.add(proposed.tobytes())
            start, shared = self._restart_from(fits, shared, proposed), proposed
            del fits  # a whole brain's take much memory
            fits = self._search_people(*start, SEARCH | WEIGH_DIRECTIONS)
        return fits, shared

    def reconcile(self, fits: Fits, shared: Flags) -> tuple[Fits, Flags]:
        """Where subgroups do not differ on a pair, give all the paths that most people have."""
        if not self.subgroups.divided:
            return fits, shared
        p, sharing = len(self.forced), self.subgroups.sharing
        columns = self.node[:, None] == np.arange(self.node.max() + 1)
        unequal = (shared[:, None] != shared[None]) @ columns.astype(np.float32) > 0
        unequal[..., :p] |= unequal[..., :p].swapaxes(2, 3).copy()
        sizes = np.where(sharing, np.bincount(self.subgroups.index), 0)
        support = np.where(sharing[:, None, None], np.einsum("abij,b->aij", ~unequal, sizes), 0)
        usual = np.take_along_axis(shared, support.argmax(axis=0)[None, :, self.node], 0)[0]
        final = self.subgroups.reconciled(shared, usual, self.node)
        if (final == shared).all():
            return fits, shared
        start = self._restart_from(fits, shared, final)
        return self._search_people(*start, SEARCH | WEIGH_DIRECTIONS), final
