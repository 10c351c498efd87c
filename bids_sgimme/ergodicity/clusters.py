"""Information clustering: Ward's tree of the distances, cut at the best modularity."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.excess_mass import excess_mass
from bids_sgimme.core.partitions import UNASSIGNED, by_first_appearance
from bids_sgimme.core.statistics import permutation_p

#: EGAnet's; one cluster scores 1 − RESOLUTION.
RESOLUTION = 1.01
SIMULATIONS = 999
#: Heights of the density of standardised positions. A uniform density has 0.29.
LEVELS = 0.25 * 1.15 ** np.arange(-15, 17)
#: People along a curve pile up at its ends, so only a valley below these levels counts.
VALLEY_LEVELS = LEVELS[:16]
MIN_PEOPLE = 6


class Tree(NamedTuple):
    """Ward's merges. Node N + m is made by merge m, and holds ``order[start : start + size]``."""

    merges: Floats  #: as SciPy's ``linkage``
    order: Ints
    start: Ints
    size: Ints

    def members(self, node: int) -> Ints:
        """Return the people under a node."""
        return self.order[self.start[node] : self.start[node] + self.size[node]]

    def children(self, node: int) -> list[int]:
        """Return the two nodes that were merged into this one."""
        return [int(child) for child in self.merges[node - len(self.order), :2]]


@dataclass(frozen=True)
class Clusters:
    """The published partition, and as much of it as the evidence supports."""

    labels: Ints
    ungated: Ints
    merges: Floats
    modularities: Floats  #: of the cuts into 2, 3, ... N clusters
    one_mode_p_value: float = math.nan


def ward_tree(distances: Floats) -> Tree:
    """Apply Ward's linkage to at least two people."""
    n = len(distances)
    merges = scipy.cluster.hierarchy.linkage(
        scipy.spatial.distance.squareform(distances, checks=False), "ward"
    )
    size = np.r_[np.ones(n), merges[:, 3]].astype(np.int64)
    start = np.zeros(2 * n - 1, np.int64)
    for node in range(2 * n - 2, n - 1, -1):
        left, right = merges[node - n, :2].astype(int)
        start[left], start[right] = start[node], start[node] + size[left]
    return Tree(merges, np.argsort(start[:n]), start, size)


def cut_modularities(distances: Floats, tree: Tree) -> Floats:
    """Return the modularity of the similarities |1 − distance| for 2, 3, ... N clusters."""
    n = len(distances)
    strengths = np.array([np.abs(1 - row).sum() - 1 for row in distances])
    total = strengths.sum() or 1.0
    gains = [-RESOLUTION * (strengths**2).sum() / total]
    for node in range(n, 2 * n - 2):
        left, right = map(tree.members, tree.children(node))
        between = np.abs(1 - distances[left[:, None], right]).sum()
        expected = strengths[left].sum() * strengths[right].sum() / total
        gains.append(2 * (between - RESOLUTION * expected))
    return np.cumsum(gains)[::-1] / total


def _cut(
    distances: Floats, tree: Tree, count: int, alpha: float | None, seed: int, families: Ints
) -> tuple[Ints, float]:
    """Cut into ``count`` clusters; given ``alpha``, divide only people with more than one mode.

    Relatives are alike, and would pass for modes, so the test takes one member of each family.
    Also returns the p-value of the first division.
    """
    n, rng = len(distances), np.random.default_rng([seed, 6])
    labels, waiting, p_values = np.empty(n, np.int64), [2 * n - 2], []
    while waiting:
        node = waiting.pop()
        members = np.sort(tree.members(node))
        labels[members] = node
        if node <= 2 * n - 1 - count:
            continue
        if alpha is not None:
            some = np.sort(members[np.unique(families[members], return_index=True)[1]])
            own = distances if len(some) == n else distances[some[:, None], some]
            p_values.append(one_mode_p_value(own, rng))
        if alpha is None or p_values[-1] <= alpha:
            waiting += tree.children(node)
    return by_first_appearance(labels.tolist()), p_values[0] if p_values else math.nan


def published_clusters(distances: Floats) -> Clusters:
    """Return the best cut into two clusters or more."""
    if len(distances) < 2:
        return Clusters(np.ones(1, np.int64), np.ones(1, np.int64), np.empty((0, 4)), np.empty(0))
    tree = ward_tree(distances)
    modularities = cut_modularities(distances, tree)
    labels, _ = _cut(
        distances, tree, int(modularities.argmax()) + 2, None, 0, np.arange(len(distances))
    )
    return Clusters(labels, labels, tree.merges, modularities)


def gated_clusters(
    distances: Floats,
    has_edges: Flags,
    people_differ: bool,
    alpha: float,
    seed: int = 0,
    families: Ints | None = None,
) -> Clusters:
    """Keep those divisions of the published cut that separate modes among people who differ.

    An empty network is equally far from all others, and would pass for a cluster or hide one.
    So where there are clusters, people without edges are in none.
    """
    published = published_clusters(distances)
    labels, p_value = np.ones(len(distances), np.int64), math.nan
    if has_edges.sum() > 1:
        own = distances if has_edges.all() else distances[np.ix_(has_edges, has_edges)]
        tree = ward_tree(own)
        count = int(cut_modularities(own, tree).argmax()) + 2
        families = np.arange(len(own)) if families is None else families[has_edges]
        found, p_value = _cut(own, tree, count, alpha, seed, families)
        if people_differ and found.max() > 1:
            labels[has_edges], labels[~has_edges] = found, UNASSIGNED
    return Clusters(labels, published.labels, published.merges, published.modularities, p_value)


def principal_coordinate(distances: Floats) -> Floats:
    """Return people's positions on the first axis of classical scaling."""
    products = distances**2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1)[:, None]
    products *= -0.5
    start = np.cos(np.arange(len(products)))
    return scipy.sparse.linalg.eigsh(products, 1, which="LA", v0=start)[1][:, 0]


def one_mode_p_value(distances: Floats, rng: np.random.Generator) -> float:
    """Test people's first principal coordinate against the flattest case of one mode."""
    if len(distances) < MIN_PEOPLE or distances.max() < 1e-6:
        return 1.0
    observed = excess_mass(principal_coordinate(distances)[None], VALLEY_LEVELS)[0]
    null = excess_mass(rng.random((SIMULATIONS, len(distances))), LEVELS)
    return permutation_p(float(observed), null)
