"""The course of one published search, from correlations to paths. Resampling repeats it."""

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.gimme.evidence.contrasts import beats_permuted_labels
from bids_sgimme.gimme.inputs.smoothness import voting_factors
from bids_sgimme.gimme.kernel.assess import CANDIDATES, KNOWN, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT
from bids_sgimme.gimme.search import published
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.shared import corrected_alpha
from bids_sgimme.gimme.search.thresholds import Ties
from bids_sgimme.settings.gimme import Gimme


class Stages:
    """Call the methods in the order in which they are defined."""

    def __init__(
        self,
        cohort: Cohort,
        factors: Floats,
        settings: Gimme,
        seed: int,
        given: Ints | None = None,
        families: Ints | None = None,
    ) -> None:
        """The cohort's ``n`` are effective numbers of pairs: the real ones over ``factors``."""
        self.cohort, self.n, self.factors = cohort, cohort.n, factors
        self.settings, self.seed, self.given = settings, seed, given
        self.families = np.arange(len(factors)) if families is None else families
        #: what the clustering found, whether or not it is used
        self.partition = published.Partition(np.ones(len(factors), np.int64))
        self.labels = self.partition.labels

    def _prepare_votes(self, groups: list[Ints], cutoff: float) -> None:
        """Set the number of pairs for votes within these groups; others get their effective one."""
        cohort, n = self.cohort, self.n.copy()
        for people in groups if self.factors.max() > 1 else ():
            own, level = self.factors[people], corrected_alpha(cohort, people, self.settings)
            vote = (cutoff, self.settings.alpha / cohort.layout.n_candidates, level)
            n[people] *= own / voting_factors(own, *vote)
        cohort.scores.flags[n != cohort.n, KNOWN] = 0
        cohort.n = n

    def search_group(self, ties: Ties | None = None) -> None:
        """Find the paths that most people have."""
        self._prepare_votes([self.cohort.everyone], self.settings.group_cutoff)
        published.search_group(self.cohort, self.settings, ties)

    def cluster(self) -> None:
        """Cluster people by how they depart from the group model, or by their correlations."""
        self.partition = published.find_subgroups(self.cohort, self.settings, self.seed, self.given)

    def _differing(self) -> Flags:
        """Mark the paths on which given subgroups differ by more than permuted ones would."""
        cohort, settings = self.cohort, self.settings
        if self.given is None or settings.as_published:
            return np.ones_like(cohort.allowed)
        people, scores = cohort.assess(cohort.everyone, CANDIDATES | WEIGHTS), cohort.scores
        if len(people) < 4:
            return np.zeros_like(cohort.allowed)
        absent = np.sign(scores.epc) * np.sqrt(scores.mi / cohort.n[:, None, None])
        values = np.where(cohort.level == ABSENT, absent, scores.beta) * cohort.allowed
        labels, families = self.given[people], self.families[people]
        return beats_permuted_labels(values[people], labels, settings.alpha, self.seed, families)

    def finish(self, divided: bool) -> Ints:
        """Find the other paths, with subgroups if ``divided``; return each person's status."""
        cohort, settings, subgroups = self.cohort, self.settings, []
        allowed, differing = cohort.allowed, self._differing()
        if divided:
            self.labels = self.partition.labels
            subgroups = published.members_of(self.labels)
            self._prepare_votes(subgroups, settings.subgroup_cutoff)
            cohort.allowed = allowed & differing
            published.search_subgroups(cohort, self.labels, settings)
            cohort.allowed = allowed
        self._prepare_votes([], 1.0)
        return published.search_individuals(cohort, subgroups, settings, differing)

    def run(self, divided: bool) -> None:
        """Do all three."""
        self.search_group()
        if self.settings.finds_subgroups:
            self.cluster()
        self.finish(divided)
