"""The course of one search, from correlations to paths. Resampling repeats it."""

import numpy as np

from bids_sgimme.compiled import Floats, Ints
from bids_sgimme.gimme import search
from bids_sgimme.gimme.baselines import correlation_similarity
from bids_sgimme.gimme.cohort import Cohort
from bids_sgimme.gimme.individual import statuses
from bids_sgimme.gimme.kernel.assess import KNOWN
from bids_sgimme.gimme.refined.search import refine
from bids_sgimme.gimme.smoothness import voting_factors
from bids_sgimme.gimme.walktrap import walktrap
from bids_sgimme.settings.gimme import Gimme
from bids_sgimme.workers import Workers


class Stages:
    """Call the methods in the order in which they are defined."""

    def __init__(
        self, correlation: Floats, n: Floats, factors: Floats, settings: Gimme, workers: Workers
    ) -> None:
        """``n`` is each person's effective number of pairs: the real one over their factor."""
        self.n, self.factors, self.settings = n, factors, settings
        self.cohort = Cohort(correlation, n, workers)
        #: what the clustering found, whether or not it is used
        self.partition = search.Partition(np.ones(len(n), np.int64))
        self.labels = self.partition.labels

    def _prepare_votes(self, groups: list[Ints], cutoff: float) -> None:
        """Set the number of pairs for votes within these groups; others get their effective one."""
        cohort, n = self.cohort, self.n.copy()
        for people in groups if self.factors.max() > 1 else ():
            own, candidates = self.factors[people], int(cohort.allowed.sum())
            n[people] *= own / voting_factors(own, cutoff, self.settings.alpha, candidates)
        cohort.scores.flags[n != cohort.n, KNOWN] = 0
        cohort.n = n

    def search_group(self) -> None:
        """Find the paths that most people have."""
        self._prepare_votes([self.cohort.everyone], self.settings.group_cutoff)
        search.search_group(self.cohort, self.settings)

    def cluster(self) -> None:
        """Cluster people by how they depart from the group model, or by their correlations."""
        cohort, measure = self.cohort, self.settings.similarity
        if measure == "paths":
            self.partition = search.find_subgroups(cohort, self.settings)
        else:
            lagged = measure == "lagged correlations"
            similarity = correlation_similarity(cohort.model.cov, cohort.level.shape[1], lagged)
            labels, modularity = walktrap(similarity, cohort.workers)
            self.partition = search.Partition(labels, similarity, modularity)

    def finish(self, divided: bool) -> Ints:
        """Find the other paths, with subgroups if ``divided``; return each person's status."""
        cohort, settings, subgroups = self.cohort, self.settings, []
        if divided:
            self.labels = self.partition.labels
            subgroups = search.members_of(self.labels)
            self._prepare_votes(subgroups, settings.subgroup_cutoff)
            search.search_subgroups(cohort, self.labels, settings)
        self._prepare_votes([], 1.0)
        status = search.search_individuals(cohort, subgroups, settings)
        if settings.search == "refined":
            recluster = divided and settings.similarity == "paths"
            self.labels, taken_back = refine(cohort, self.labels, recluster, settings)
            status = statuses(cohort, taken_back)
        return status

    def run(self, divided: bool) -> None:
        """Do all three."""
        self.search_group()
        if self.settings.subgroups:
            self.cluster()
        self.finish(divided)
