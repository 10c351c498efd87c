"""Cluster people by how alike they are, as steps 3 and 4 of the published search do.

Each person gets a profile, and a similarity is the product of two. Past ``MOST_EXACT`` people a
random sample is clustered, and everyone else joins the community that they add the most
modularity to.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.partitions import by_first_appearance, seeded_igraph
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.kernel.assess import CANDIDATES, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, FORCED
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.thresholds import chi2_above, z_above
from bids_sgimme.gimme.walktrap import walktrap
from bids_sgimme.settings.model import Modelling

#: Features are marked at this level whatever ``alpha`` is, as in R.
ALPHA = 0.05
#: Past these numbers of people a method would run for hours.
MAX_PEOPLE = {"edge-betweenness": 150, "spinglass": 1000}
#: The shares of similarities that a search sets to zero.
SHARES = np.arange(0, 100, 5) / 100
#: Exact clustering takes the cube of the number of people in time, and its square in memory.
MOST_EXACT = 1500


def path_profiles(cohort: Cohort, kind: str = "all") -> tuple[Ints, Floats]:
    """Return the people who converged and, for each, a 1 for every significant path and sign."""
    people = cohort.assess(cohort.everyone, CANDIDATES | WEIGHTS)
    count, scores, layout = len(cohort.everyone), cohort.scores, cohort.layout
    width = len(layout.columns)
    wanted = scores.mi > chi2_above(ALPHA / (count * width * (width - 1) / 2))
    held = np.abs(scores.beta) > z_above(ALPHA / count / 2) * scores.se
    signs = np.where(cohort.level == ABSENT, wanted * scores.epc, held * scores.beta)
    signs *= cohort.allowed | (layout.start == FORCED)
    if kind != "all":
        signs *= (layout.lag > 0) == (kind == "lagged")
    signs = signs.reshape(count, -1)
    marks = np.concatenate([signs > 0, signs < 0], axis=1)[people]
    # Single precision counts exactly up to 2 ** 24.
    return people, marks[:, marks.any(axis=0)].astype(np.float32)


def correlation_profiles(correlation: Floats, p: int, lagged: bool) -> Floats:
    """Return the paper's baseline: Fisher-transformed correlations, centred and of length 1."""
    chosen = np.zeros(correlation.shape[1:], bool)
    chosen[np.triu_indices(p, 1)] = True
    chosen[:p, p : 2 * p] = lagged
    if chosen.sum() < 3:
        raise UsageError(
            "Two regions have a single correlation. Choose another --similarity.",
            Reason("too few variables for this similarity"),
        )
    profiles = np.arctanh(correlation[:, chosen])
    profiles -= profiles.mean(axis=1, keepdims=True)
    return profiles / np.linalg.norm(profiles, axis=1, keepdims=True)


def check_method(method: str, n_people: int) -> None:
    """Refuse a method that cannot cluster this many people."""
    most = MAX_PEOPLE.get(method, n_people)
    if n_people > most:
        raise UsageError(
            f"subgroup_method {method} takes at most {most} people, and there are {n_people}. "
            "Choose walktrap.",
            Reason("too many people for this way of clustering"),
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


def clustered_exactly(count: int, seed: int) -> Ints:
    """Return the positions of the people to cluster: everyone, or a sample."""
    return np.sort(np.random.default_rng(seed).permutation(count)[:MOST_EXACT])


def join(profiles: Floats, chosen: Ints, labels: Ints, floor: float) -> Ints:
    """Return everyone's community, given the ``labels`` of the ``chosen``.

    Two people's similarity is the product of their ``profiles``, less ``floor``.
    """
    members = labels == np.arange(1, labels.max() + 1)[:, None]
    totals = members.astype(float) @ profiles[chosen]
    links = profiles @ totals.T - floor * members.sum(axis=1)
    strengths = links[chosen].sum(axis=0)
    expected = np.outer(links.sum(axis=1), strengths / max(strengths.sum(), 1e-300))
    found: Ints = (links - expected).argmax(axis=1) + 1
    found[chosen] = labels
    return found
