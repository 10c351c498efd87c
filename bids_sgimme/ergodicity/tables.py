"""Networks as tables."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from bids_sgimme.core.partitions import nullable
from bids_sgimme.ergodicity.networks import PartialCorrelationNetwork, pairs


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
