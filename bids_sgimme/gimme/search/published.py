"""The eight steps of the published S-GIMME search (Gates et al. 2017)."""

from dataclasses import dataclass

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.clustering import (
    clustered_exactly,
    communities,
    correlation_profiles,
    join,
    modularity,
    path_profiles,
    thinned,
)
from bids_sgimme.gimme.kernel.model import ABSENT, GROUP, INDIVIDUAL, SUBGROUP
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.individual import IndividualSearch
from bids_sgimme.gimme.search.shared import add_shared_paths, prune_shared_paths
from bids_sgimme.gimme.search.thresholds import Ties
from bids_sgimme.settings.gimme import Gimme


@dataclass(frozen=True)
class Partition:
    """Subgroups, numbered from 1, and what they were found from."""

    labels: Ints  #: (N,)
    similarity: Floats | None = None  #: among ``compared``
    compared: Ints | None = None  #: the people whose fit converged, or a sample of them
    modularity: float = np.nan
    sampled: bool = False


def members_of(labels: Ints) -> list[Ints]:
    """List the subgroups that are large enough to share paths."""
    groups = [np.flatnonzero(labels == label) for label in range(1, labels.max() + 1)]
    return [people for people in groups if len(people) > 1]


def search_group(cohort: Cohort, settings: Gimme, ties: Ties | None = None) -> None:
    """Steps 1 and 2. One person alone is no group, and has only individual paths."""
    if len(cohort.everyone) > 1 and settings.scope == "group":
        add_shared_paths(cohort, cohort.everyone, GROUP, settings, ties)
        prune_shared_paths(cohort, cohort.everyone, GROUP, settings)


def find_subgroups(
    cohort: Cohort, settings: Gimme, seed: int = 0, given: Ints | None = None
) -> Partition:
    """Steps 3 and 4. Where the labels are ``given``, only measure how well they fit."""
    if settings.similarity == "paths":
        people, profiles = path_profiles(cohort, settings.subgroup_features)
    else:
        people, lagged = cohort.everyone, settings.similarity == "lagged correlations"
        profiles = correlation_profiles(cohort.model.cov, cohort.level.shape[1], lagged)
    count = len(cohort.everyone)
    return _clustered(profiles, people, count, settings, seed, given, cohort.workers)


def partition_by_strengths(
    strengths: Floats, settings: Gimme, seed: int, given: Ints | None, workers: Workers
) -> Partition:
    """Do step 4 on how alike people's departures from the mean strengths are, for comparison."""
    profiles = strengths - strengths.mean(axis=0)
    profiles /= np.maximum(np.linalg.norm(profiles, axis=1, keepdims=True), 1e-300)
    count = len(profiles)
    return _clustered(profiles, np.arange(count), count, settings, seed, given, workers)


def _clustered(
    profiles: Floats,
    people: Ints,
    count: int,
    settings: Gimme,
    seed: int,
    given: Ints | None,
    workers: Workers,
) -> Partition:
    """Cluster those ``people`` of ``count`` who have profiles."""
    chosen = clustered_exactly(len(people), seed)
    sample, how = profiles[chosen], settings.similarity_threshold
    counts = (sample @ sample.T).astype(np.float64)
    floor = counts.min(initial=np.inf) if how == "lowest" else 0.0
    if given is None:
        similarity, found, quality = communities(counts, settings, seed, workers)
        labels = np.full(count, UNASSIGNED)
        everyone = len(chosen) == len(people)
        labels[people] = found if everyone else join(profiles, chosen, found, floor)
    else:
        labels, similarity = given, thinned(counts, "lowest" if how == "search" else how)
        own = labels[people[chosen]]
        named = own != UNASSIGNED
        quality = modularity(similarity[np.ix_(named, named)], own[named])
    return Partition(labels, similarity, people[chosen], quality, len(chosen) < len(people))


def search_subgroups(cohort: Cohort, labels: Ints, settings: Gimme) -> None:
    """Steps 5 and 6."""

    def search_each() -> None:
        for people in members_of(labels):
            add_shared_paths(cohort, people, SUBGROUP, settings)
            prune_shared_paths(cohort, people, SUBGROUP, settings)

    search_each()
    if prune_shared_paths(cohort, cohort.everyone, GROUP, settings):
        search_each()


def promote(cohort: Cohort, subgroups: list[Ints], settings: Gimme, differing: Flags) -> bool:
    """Step 8: share the paths that most people found by themselves; say if there were any."""
    count, level = len(cohort.everyone), cohort.level
    optional = (level == INDIVIDUAL) | (level == SUBGROUP)
    common = optional.sum(axis=0) >= max(settings.group_cutoff * count, 2)
    moves = [(cohort.everyone, common, GROUP)]
    for people in subgroups:
        held = (level[people] == INDIVIDUAL).sum(axis=0)
        most = held > settings.subgroup_cutoff * len(people)
        moves.append((people, most & differing & ~common, SUBGROUP))
    for people, paths, new_level in moves:
        for target, column in np.argwhere(paths).tolist():
            cohort.set_path(people, target, column, new_level)
    return any(paths.any() for _, paths, _ in moves)


def search_individuals(
    cohort: Cohort, subgroups: list[Ints], settings: Gimme, differing: Flags
) -> Ints:
    """Steps 7 and 8; return each person's status. Only ``differing`` paths can be a subgroup's."""
    status = IndividualSearch(cohort, settings).run()
    # R takes step 8 only where it looks for subgroups.
    if settings.finds_subgroups and promote(cohort, subgroups, settings, differing):
        cohort.set_levels(np.where(cohort.level == INDIVIDUAL, np.int8(ABSENT), cohort.level))
        status = IndividualSearch(cohort, settings).run()
    return status
