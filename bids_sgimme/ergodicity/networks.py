"""One network of derivatives, with its communities of regions."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.partitions import UNASSIGNED, by_first_appearance, nullable, seeded_igraph
from bids_sgimme.ergodicity.glasso import ebic_glasso

if TYPE_CHECKING:  # slow to import
    import igraph


@dataclass(frozen=True)
class PartialCorrelationNetwork:
    """Partial correlations between derivatives, and how they were selected."""

    edges: Floats  #: the weight of each of ``pairs(p)``
    communities: Ints  #: of each region, from 1
    unidimensional: bool
    n_windows: int
    penalty: float
    penalty_step: int
    gamma: float
    ebic: float

    @property
    def n_communities(self) -> int:
        """Count the communities."""
        return int(self.communities.max(initial=0))

    def matrix(self) -> Floats:
        """Return the symmetric region × region matrix of weights."""
        p = len(self.communities)
        matrix = np.zeros((p, p))
        matrix[pairs(p)] = self.edges
        return matrix + matrix.T


@functools.cache
def pairs(p: int) -> tuple[Ints, Ints]:
    """Return the pairs i < j of ``p`` regions, ordered by i and then by j."""
    first, second = np.triu_indices(p, 1)
    return first, second


def _graph(matrix: Floats) -> tuple["igraph.Graph", list[float]]:
    first, second = pairs(len(matrix))
    weights = np.abs(matrix[first, second])
    present = weights > 0
    ends = zip(first[present].tolist(), second[present].tolist(), strict=True)
    import igraph

    return igraph.Graph(len(matrix), list(ends)), weights[present].tolist()


def walktrap_communities(weights: Floats) -> Ints:
    """Return the best cut of a four-step Walktrap on absolute weights."""
    graph, strengths = _graph(weights)
    if not strengths:
        return np.full(len(weights), UNASSIGNED)
    return by_first_appearance(graph.community_walktrap(strengths).as_clustering().membership, 2)


def louvain_communities(correlation: Floats, seed: int) -> Ints:
    """Return one Louvain partition of the absolute correlations."""
    graph, strengths = _graph(correlation)
    with seeded_igraph(seed):
        return by_first_appearance(graph.community_multilevel(strengths).membership, 2)


def estimate_network(
    correlation: Floats, n: int, gamma: float | None = None, seed: int = 0
) -> PartialCorrelationNetwork:
    """Select a network and find its communities, checking first for a single dimension."""
    chosen = ebic_glasso(correlation, n, gamma)
    communities = louvain_communities(correlation, seed)
    unidimensional = bool(communities.max() == 1)
    if not unidimensional:
        communities = walktrap_communities(chosen.weights)
    return PartialCorrelationNetwork(
        chosen.weights[pairs(len(correlation))],
        communities,
        unidimensional,
        n,
        chosen.penalty,
        chosen.step,
        chosen.gamma,
        chosen.ebic,
    )


def network_summaries(networks: Sequence[PartialCorrelationNetwork]) -> pd.DataFrame:
    """Return one row for each network: its size and how it was selected."""
    names = ("n_communities", "unidimensional", "penalty", "penalty_step", "gamma", "ebic")
    return pd.DataFrame(
        {
            "n_windows": [network.n_windows for network in networks],
            "n_edges": [np.count_nonzero(network.edges) for network in networks],
            **{name: [getattr(network, name) for network in networks] for name in names},
        }
    )


def edge_table(
    networks: Sequence[PartialCorrelationNetwork], owners: pd.DataFrame, regions: list[str]
) -> pd.DataFrame:
    """Return one row for each edge that is present, after its network's row of ``owners``."""
    weights = np.array([network.edges for network in networks])
    owner, pair = np.nonzero(weights)
    names, (first, second) = np.array(regions, dtype=object), pairs(len(regions))
    table = owners.iloc[owner].reset_index(drop=True)
    return table.assign(
        region_1=names[first[pair]], region_2=names[second[pair]], weight=weights[owner, pair]
    )


def community_table(
    networks: Sequence[PartialCorrelationNetwork], owners: pd.DataFrame, regions: list[str]
) -> pd.DataFrame:
    """Return one row for each network and region."""
    labels = np.concatenate([network.communities for network in networks])
    table = owners.iloc[np.repeat(np.arange(len(networks)), len(regions))].reset_index(drop=True)
    return table.assign(
        region=regions * len(networks),
        community=nullable(labels),
    )
