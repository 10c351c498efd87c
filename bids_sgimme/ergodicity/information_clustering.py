"""Cluster people by the distances between their networks, in time linear in their number.

Up to ``max_clustered`` people are clustered exactly. Of more, a random sample is, and everyone
else joins the cluster whose centre is nearest.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.partitions import UNASSIGNED
from bids_sgimme.core.workers import Workers
from bids_sgimme.ergodicity.clusters import Clusters, gated_clusters, published_clusters
from bids_sgimme.ergodicity.distances import Densities, density
from bids_sgimme.ergodicity.networks import PartialCorrelationNetwork
from bids_sgimme.settings.ergodicity import Ergodicity

MAX_MEASURED = 1500
#: The members that stand for the clusters when others join them, in all.
EXEMPLARS = 100


@dataclass(frozen=True)
class InformationClustering:
    """Everyone's cluster, and the distances behind them."""

    clusters: Clusters  #: its labels cover everyone, and its tree the ``measured``
    measured: Ints  #: the people between whom there are distances
    distances: Floats
    to_population: Floats  #: of everyone


def max_clustered(n_regions: int) -> int:
    """Return how many people get all their distances, each of which costs the regions cubed."""
    return min(MAX_MEASURED, max(int(MAX_MEASURED * (100 / n_regions) ** 1.5), 2 * EXEMPLARS))


def _assign_to_nearest(
    labels: Ints, measured: Ints, between: Floats, matrices: Floats, signed: bool, workers: Workers
) -> Ints:
    """Return everyone's cluster, given the ``labels`` of the ``measured``."""
    count, found = labels.max(), np.ones(len(matrices), np.int64)
    found[measured] = labels
    if count == 1 or len(measured) == len(matrices):
        return found
    members = [np.flatnonzero(labels == k) for k in range(1, count + 1)]
    members = [own[:: 1 + len(own) * count // EXEMPLARS] for own in members]
    exemplars = Densities(matrices[measured[np.concatenate(members)]], signed)
    sizes = np.array([len(own) for own in members])
    # The squared distance to a centroid is the mean to its members, less half that among them.
    spreads = np.array([np.mean(between[np.ix_(own, own)] ** 2) / 2 for own in members])

    def task(people: Ints) -> None:
        for k in people:
            squares = exemplars.distances_from(matrices[k]) ** 2
            means = np.add.reduceat(squares, sizes.cumsum() - sizes) / sizes
            found[k] = 1 + np.argmin(means - spreads)

    workers.run(task, np.setdiff1d(np.arange(len(matrices)), measured), "Assigning clusters")
    return found


def cluster_networks(
    networks: Sequence[PartialCorrelationNetwork],
    population: PartialCorrelationNetwork,
    settings: Ergodicity,
    *,
    people_differ: bool,
    families: Ints,
    seed: int,
    workers: Workers,
) -> InformationClustering:
    """Measure the distances, cut Ward's tree, and keep the divisions that the tests support."""
    signed = settings.signed_distances or settings.as_published
    matrices = np.empty((len(networks), *population.matrix().shape))
    for k, network in enumerate(networks):
        matrices[k] = density(network.matrix(), signed)
    everyone = Densities(matrices, signed)
    most = max_clustered(len(population.communities))
    measured = np.sort(np.random.default_rng([seed, 7]).permutation(len(networks))[:most])
    some = everyone if len(measured) == len(networks) else Densities(matrices[measured], signed)
    between = some.distance_matrix(workers)
    has_edges = np.array([network.edges.any() for network in networks])
    if settings.as_published:
        clusters = published_clusters(between)
    else:
        clusters = gated_clusters(
            between, has_edges[measured], people_differ, settings.alpha, seed, families[measured]
        )
    labels, ungated = (
        _assign_to_nearest(own, measured, between, matrices, signed, workers)
        for own in (clusters.labels, clusters.ungated)
    )
    if labels.max() > 1 and not settings.as_published:
        labels[~has_edges] = UNASSIGNED
    return InformationClustering(
        clusters=replace(clusters, labels=labels, ungated=ungated),
        measured=measured,
        distances=between,
        to_population=everyone.distances_from(density(population.matrix(), signed)),
    )
