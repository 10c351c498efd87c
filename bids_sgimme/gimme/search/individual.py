"""Step 7 of the published search: each person's own paths.

People do not affect each other here. They advance in step only so that each round is one
call of the kernel.
"""

from collections.abc import Sequence

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints, kernel
from bids_sgimme.gimme.kernel.assess import ADEQUACY, CANDIDATES, IS_UNSTABLE, STABILITY, WEIGHTS
from bids_sgimme.gimme.kernel.indices import CFI, CHISQ, NNFI, RMSEA, SRMR
from bids_sgimme.gimme.kernel.model import ABSENT, INDIVIDUAL
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.thresholds import ROUNDING, Ties, chi2_above, fdr_threshold, z_above
from bids_sgimme.settings.gimme import Gimme

STATUSES = (
    "converged normally",
    "no additional significant paths",
    "last known convergence",
    "unstable solution",
    "nonconvergence",
)
NORMAL, EXHAUSTED, ROLLED_BACK, UNSTABLE, NONCONVERGENCE = range(len(STATUSES))


@kernel
def _highest(values: Floats, allowed: Flags, people: Ints, order: Ints) -> tuple[Ints, Floats]:
    """Return, for each of these people, the allowed cell with the highest value, and the value."""
    cells, highest = np.zeros(len(people), np.int64), np.zeros(len(people))
    for at, k in enumerate(people):
        best, most = 0, 0.0
        for cell in order:
            if values[k, cell] > most * (1 + ROUNDING) and allowed[k, cell]:
                best, most = cell, values[k, cell]
        cells[at], highest[at] = best, most
    return cells, highest


def is_excellent(indices: Floats, settings: Gimme) -> Flags:
    """Say, for each row of fit indices, whether enough of the four meet their thresholds."""
    low = indices[:, [RMSEA, SRMR]] <= (
        settings.rmsea_cutoff,
        settings.srmr_cutoff,
    )
    high = indices[:, [NNFI, CFI]] >= (settings.nnfi_cutoff, settings.cfi_cutoff)
    return low.sum(axis=1) + high.sum(axis=1) >= settings.n_excellent


def statuses(cohort: Cohort, rolled_back: Flags, settings: Gimme) -> Ints:
    """Say how each person's search ended, as an index into STATUSES."""
    converged = cohort.assess(cohort.everyone, ADEQUACY | STABILITY)
    status = np.full(len(cohort.everyone), NONCONVERGENCE)
    ended = np.where(rolled_back, ROLLED_BACK, NORMAL)
    ended = np.where(is_excellent(cohort.scores.indices, settings), ended, EXHAUSTED)
    status[converged] = np.where(cohort.scores.flags[:, IS_UNSTABLE], UNSTABLE, ended)[converged]
    return status


class IndividualSearch:
    """Adds paths, rolls back those that made a fit unstable, prunes, and adds once more."""

    def __init__(self, cohort: Cohort, settings: Gimme, ties: Sequence[Ties] = ()) -> None:
        count = len(cohort.everyone)
        self.fdr = settings.individual_correction == "fdr"
        alpha = settings.alpha / (1 if self.fdr else cohort.layout.n_candidates)
        self.cohort, self.settings, self.stop, self.ties = cohort, settings, settings.stop, ties
        self.min_mi, self.min_z = chi2_above(alpha), z_above(alpha)
        self.open = np.tile(cohort.allowed.ravel(), (count, 1))
        #: the round in which each individual path was added; 0 for all other paths
        self.added = np.zeros(self.open.shape, np.int32)
        self.round = 0
        self.rolled_back = np.zeros(count, bool)

    def run(self) -> Ints:
        """Search, and return each person's status."""
        self._add()
        self._roll_back(unstable_too=True)
        self._prune()
        self._add()
        self._roll_back(unstable_too=False)
        return statuses(self.cohort, self.rolled_back, self.settings)

    def _flat(self, values: Floats, people: Ints) -> Floats:
        return values.reshape(self.open.shape)[people]

    def _add(self) -> None:
        cohort, people, order = self.cohort, self.cohort.everyone, self.cohort.layout.order
        while len(people := cohort.assess(people, CANDIDATES | ADEQUACY)):
            indices = cohort.scores.indices[people]
            by_fit = ~np.isnan(indices[:, CHISQ]) & (self.stop != "significance")
            mi = cohort.scores.mi.reshape(self.open.shape)
            best, highest = _highest(mi, self.open, people, order)
            significant = highest >= self.min_mi
            if self.fdr:
                lowest = fdr_threshold(mi[people] * self.open[people], self.settings.alpha)
                significant = np.isfinite(lowest)
            wanted = np.where(by_fit & (self.stop == "model fit"), highest > 0, significant)
            wanted &= ~(by_fit & is_excellent(indices, self.settings))
            people, best = people[wanted], best[wanted]
            for at, k in enumerate(people.tolist() if self.ties else ()):
                floor = max(mi[k, best[at]] * (1 - ROUNDING) - self.ties[k].tolerance, 0.0)
                tied = order[(self.open[k] & (mi[k] > floor))[order]]
                best[at] = tied[self.ties[k].choose(len(tied))]
            self.round += 1
            self.added[people, best] = self.round
            cohort.set_paths(people, best, INDIVIDUAL)
            cohort.workers.progress("Individual search", self.round, None)

    def _remove(self, people: Ints, cells: Ints, bar: bool) -> None:
        self.cohort.set_paths(people, cells, ABSENT)
        self.added[people, cells] = 0
        self.open[people, cells] = not bar

    def _roll_back(self, unstable_too: bool) -> None:
        cohort, people = self.cohort, self.cohort.everyone
        while len(people):
            accepted = cohort.assess(people, STABILITY)
            if unstable_too:
                accepted = accepted[cohort.scores.flags[accepted, IS_UNSTABLE] == 0]
            people = np.setdiff1d(people, accepted, assume_unique=True)
            people = people[self.added[people].any(axis=1)]
            self._remove(people, self.added[people].argmax(axis=1), bar=True)
            self.rolled_back[people] = True

    def _prune(self) -> None:
        cohort = self.cohort
        people = np.flatnonzero(self.added.any(axis=1))
        while len(people := cohort.assess(people, WEIGHTS)):
            z = np.abs(
                self._flat(cohort.scores.beta, people) / self._flat(cohort.scores.se, people)
            )
            z = np.where(self.added[people] > 0, z, np.inf)
            weak = z.min(axis=1) < self.min_z
            people = people[weak]
            self._remove(people, z[weak].argmin(axis=1), bar=self.stop != "model fit")
