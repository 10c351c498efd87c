"""Communities of a similarity matrix, by the methods and thresholds that R gimme offers."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.partitions import by_first_appearance, seeded_igraph
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.walktrap import walktrap
from bids_sgimme.settings.model import Modelling

#: Past these numbers of people a method would run for hours.
MAX_PEOPLE = {"edge-betweenness": 150, "spinglass": 1000}
#: The shares of similarities that a search sets to zero.
SHARES = np.arange(0, 100, 5) / 100


def check_method(method: str, n_people: int) -> None:
    """Refuse a method that cannot cluster this many people."""
    most = MAX_PEOPLE.get(method, n_people)
    if n_people > most:
        raise UsageError(
            f"subgroup_method {method} takes at most {most} people, and there are {n_people}. "
            "Choose walktrap."
        )


def modularity(weights: Floats, labels: Ints) -> float:
    """Return the weighted modularity of a partition; 0 for a graph without edges."""
    total = weights.sum()
    if total == 0:
        return 0.0
    members = (labels[:, None] == np.unique(labels)).astype(float)
    between = members.T @ weights @ members / total
    return float(np.trace(between) - (between.sum(axis=0) ** 2).sum())


def _spinglass(graph: Any) -> list[tuple[int, int]]:
    """Cluster each connected part on its own, since the method takes no other graph."""
    found = dict.fromkeys(range(graph.vcount()), (0, 0))
    for part, people in enumerate(graph.connected_components()):
        own = graph.subgraph(people).community_spinglass("weight") if len(people) > 1 else None
        for k, label in zip(people, own.membership if own else [0], strict=True):
            found[k] = (part, label)
    return list(found.values())


def _by_igraph(weights: Floats, method: str, seed: int) -> Ints:
    import igraph  # slow to import, and Walktrap does not need it

    graph = igraph.Graph.Weighted_Adjacency(weights, mode="undirected")
    methods: dict[str, Callable[[], list[Any]]] = {
        "infomap": lambda: graph.community_infomap("weight").membership,
        "louvain": lambda: graph.community_multilevel("weight").membership,
        "label-prop": lambda: graph.community_label_propagation("weight").membership,
        "leading-eigen": lambda: graph.community_leading_eigenvector(weights="weight").membership,
        "fast-greedy": lambda: graph.community_fastgreedy("weight").as_clustering().membership,
        "edge-betweenness": lambda: (
            graph.community_edge_betweenness(weights="weight").as_clustering().membership
        ),
        "spinglass": lambda: _spinglass(graph),
    }
    with seeded_igraph(seed):
        return by_first_appearance(methods[method]())


def _cluster(weights: Floats, method: str, seed: int, workers: Workers) -> tuple[Ints, float]:
    if method == "walktrap" or not weights.any():
        return walktrap(weights, workers)
    labels = _by_igraph(weights, method, seed)
    return labels, modularity(weights, labels)


def thinned(counts: Floats, how: str | float) -> Floats:
    """Subtract the lowest count, or set a share of the lowest to zero. Overwrites ``counts``."""
    if how == "lowest":
        counts -= counts.min(initial=np.inf)
    elif len(counts) > 1 and float(how) > 0:
        counts[counts <= np.quantile(counts[np.triu_indices(len(counts), 1)], float(how))] = 0.0
    np.fill_diagonal(counts, 0.0)
    return counts


def communities(
    counts: Floats, settings: Modelling, seed: int, workers: Workers
) -> tuple[Floats, Ints, float]:
    """Return the thresholded similarities, labels from 1, and their modularity."""
    how, method = settings.similarity_threshold, settings.subgroup_method
    best: tuple[Floats, Ints, float] | None = None
    for share in SHARES.tolist() if how == "search" else [how]:
        weights = thinned(counts.copy() if how == "search" else counts, share)
        # Modularity rises as a graph falls apart, so the search stops before anyone is cut off.
        if best is not None and (weights.any(axis=1) != best[0].any(axis=1)).any():
            break
        labels, quality = _cluster(weights, method, seed, workers)
        if best is None or quality > best[2]:
            best = (weights, labels, quality)
    assert best is not None
    return best
