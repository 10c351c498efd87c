"""Alternate between each person's search and what the others say is likely."""

import numpy as np

from bids_sgimme.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.gimme.kernel.assess import STABILITY, UNSOUND
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED, GROUP, INDIVIDUAL, SUBGROUP
from bids_sgimme.gimme.refined.mixture import cluster_paths
from bids_sgimme.gimme.refined.moves import climb
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.published import members_of
from bids_sgimme.gimme.search.thresholds import chi2_above
from bids_sgimme.settings.gimme import Gimme

#: The price of a path that nearly all the others have: Akaike's.
CHEAPEST = 2.0


class Refinement:
    """Everyone's paths, as they are being improved."""

    def __init__(self, cohort: Cohort, settings: Gimme) -> None:
        self.cohort, self.settings = cohort, settings
        self.held: Flags = cohort.level != ABSENT
        self.forced: Flags = cohort.level[0] == FORCED
        self.dearest = chi2_above(settings.alpha / max(int(cohort.allowed.sum()), 1))
        # With gaps, moves are judged on the estimated correlations, which rest on fewer rows.
        self.seen = np.array([1.0 if own is None else own.seen.mean() ** 2 for own in cohort.gaps])
        self.positive = np.zeros_like(self.held)

    def _shares(self, labels: Ints) -> tuple[Floats, Flags]:
        """Return the share of a person's peers who have each path, and what most of them have.

        One peer is not counted, since two people share some path by chance.
        """
        shares, usual = np.empty(self.held.shape), np.empty_like(self.held)
        for label in np.unique(labels):
            members = labels == label
            own = self.held[members]
            counts = own.sum(axis=0)
            shares[members] = np.maximum(counts - own - 1, 0) / len(own)
            usual[members] = 2 * counts > len(own)
        return shares, usual

    def _climb(self, held: Flags, price: Floats, settled: Flags) -> tuple[Floats, Flags]:
        cohort, objective = self.cohort, np.zeros(len(held))
        rows = np.where(self.forced, -np.inf, np.where(cohort.allowed, price, np.inf))
        arrays = (cohort.model.cov, cohort.n * self.seen, rows, held, settled)
        cohort.workers.run(lambda people: climb(*arrays, people, objective), cohort.everyone)
        return objective, rows < 0

    def search_alone(self) -> None:
        """Improve each person's paths at full price, so that no earlier mistake is shared."""
        count, p, _ = self.held.shape
        start, price = self.held.copy(), np.full(self.held.shape, self.dearest)
        objective, self.positive = self._climb(self.held, price, np.zeros((count, p, p), bool))
        self.held[np.isinf(objective)] = start[np.isinf(objective)]

    def search_together(self, labels: Ints) -> None:
        """Price paths by their odds among peers; search from one's own paths and the usual ones."""
        shares, usual = self._shares(labels)
        shares = np.maximum(shares, self._shares(np.ones_like(labels))[0] ** 2)
        odds = (1 - shares) / np.maximum(shares, 1e-12)
        price = np.log(self.cohort.n)[:, None, None] + 2 * np.log(odds)
        price = np.clip(price, min(CHEAPEST, self.dearest), self.dearest)
        settled = np.ascontiguousarray(usual[:, :, : usual.shape[1]])
        best = np.full(len(labels), np.inf)
        for held in (self.held.copy(), usual):
            objective, positive = self._climb(held, price, settled)
            better = objective < best - 1e-6
            best[better] = objective[better]
            self.held[better], self.positive[better] = held[better], positive[better]

    def cluster(self, labels: Ints) -> Ints:
        """Cluster the signed paths, starting from ``labels``."""
        paths = self.held & ~self.forced
        marks = np.concatenate([paths & self.positive, paths & ~self.positive], axis=1)
        return cluster_paths(marks.reshape(len(marks), -1), labels)

    def levels(self, labels: Ints) -> Codes:
        """Give everyone the paths that most of the group, or of their subgroup, have."""
        level = np.where(self.held, INDIVIDUAL, ABSENT).astype(np.int8)
        for people in members_of(labels) if labels.max() > 1 else ():
            shared = self.held[people].mean(axis=0) > self.settings.subgroup_cutoff
            level[people] = np.where(shared, SUBGROUP, level[people])
        if len(level) > 1:
            level[:, self.held.mean(axis=0) > self.settings.group_cutoff] = GROUP
        level[:, self.forced] = FORCED
        return level


def _is_sound(cohort: Cohort) -> Flags:
    """Say whose fit converged, with feedback inside a time point that dies out.

    The published rule also tests Φ, which rejects some stationary processes.
    """
    sound, p = np.zeros(len(cohort.everyone), bool), cohort.level.shape[1]
    sound[cohort.assess(cohort.everyone, STABILITY)] = True
    doubtful = np.flatnonzero(sound & (cohort.scores.flags[:, UNSOUND] == 1))
    sound[doubtful] = (np.linalg.eigvals(cohort.model.theta[doubtful, :, :p]).real < 1).all(axis=1)
    return sound


def _adopt(cohort: Cohort, level: Codes) -> Flags:
    """Fit the new paths. Where that is unsound, drop individual paths, strongest first."""
    cohort.set_levels(level)
    taken_back = np.zeros(len(level), bool)
    while True:
        own = (cohort.level == INDIVIDUAL).reshape(len(level), -1)
        people = np.flatnonzero(~_is_sound(cohort) & own.any(axis=1))
        if len(people) == 0:
            return taken_back
        size = np.abs(cohort.model.theta[people]).reshape(len(people), -1)
        cohort.set_paths(people, np.where(own[people], size, -1).argmax(axis=1), ABSENT)
        taken_back[people] = True


def refine(cohort: Cohort, labels: Ints, recluster: bool, settings: Gimme) -> tuple[Ints, Flags]:
    """Improve the cohort's paths; return the subgroups, and who had paths taken back."""
    refinement = Refinement(cohort, settings)
    refinement.search_alone()
    # People are clustered before they borrow from a subgroup, which would confirm it.
    refinement.search_together(np.ones_like(labels))
    if recluster:
        found = refinement.cluster(labels)
        labels = found if found.max() > 1 else labels
    refinement.search_together(labels)
    if labels.max() > 1:
        refinement.search_together(labels)
    return labels, _adopt(cohort, refinement.levels(labels))
