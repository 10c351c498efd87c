"""Both tests again within groups of people, and how much of the differences the groups explain."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.workers import Workers
from bids_sgimme.ergodicity.analysis import DynamicNetworks, ErgodicityTests
from bids_sgimme.ergodicity.repeatability import Repeatability
from bids_sgimme.ergodicity.split_half import SplitHalf


@dataclass(frozen=True)
class Partition:
    """One way of dividing people, such as by diagnosis."""

    groups: dict[Any, ErgodicityTests]
    within: SplitHalf  #: of all its people, each compared only with their own group
    explained: float


def _codes(groups: dict[Any, Ints], size: int) -> Ints:
    codes = np.zeros(size, np.int64)
    for code, members in enumerate(groups.values(), 1):
        codes[members] = code
    return codes


def evaluate_partition(
    analysis: DynamicNetworks, groups: dict[Any, Ints], workers: Workers
) -> Partition:
    """Test each group, and find the share of the stable differences that lies between groups."""
    codes, sites = _codes(groups, len(analysis.ids)), analysis.sites
    within = analysis.halves.test(
        np.flatnonzero(codes), codes * (sites.max() + 1) + sites, analysis.seed
    )
    explained = math.nan
    if within.strata:
        compared = np.sort(np.concatenate([stratum.people for stratum in within.strata]))
        across = analysis.halves.test(compared, sites, analysis.seed)
        if across.ergodic is False and across.overall.stable_variance > 0:
            left = within.overall.stable_variance / across.overall.stable_variance
            explained = min(max(1 - left, 0.0), 1.0)
    tests = {label: analysis.test(members, workers) for label, members in groups.items()}
    return Partition(tests, within, explained)


def agreement(first: dict[Any, Ints], second: dict[Any, Ints], size: int) -> float:
    """Return the adjusted Rand index over the people in both; NaN if neither divides them."""
    codes = np.array([_codes(first, size), _codes(second, size)])
    codes = codes[:, codes.all(axis=0)]
    if not codes.size or not np.ptp(codes, axis=1).any():
        return math.nan
    return adjusted_rand(*codes)


def _shares(name: str, test: Repeatability) -> dict[str, float]:
    low, high = test.interval
    return {f"{name}_share": test.share, f"{name}_share_lower": low, f"{name}_share_upper": high}


def tests_row(tests: ErgodicityTests) -> dict[str, Any]:
    """Return the numbers of both tests as one row of a table."""
    index, split_half = tests.index, tests.split_half
    return {
        "n_people": tests.n_people,
        "ergodic": tests.ergodic,
        "differences": split_half.differences,
        "split_half_r": split_half.decisive.r,
        "split_half_p": split_half.decisive.p_value,
        **_shares("stable", split_half.overall),
        "global_r": split_half.global_signal.r,
        "global_p": split_half.global_signal.p_value,
        "network_r": split_half.network.r,
        "network_p": split_half.network.p_value,
        **_shares("network", split_half.network),
        "n_compared": split_half.n_people,
        "eii": index.eii,
        "eii_se": index.error,
        "eii_p": index.p_value,
        "eii_null_se": index.null_error,
        "k_individuals": index.k_individuals,
        "k_population": index.k_population,
        "n_edges": int(np.count_nonzero(tests.network.edges)),
        "n_communities": tests.network.n_communities,
        "note": " ".join(tests.notes) or None,
    }


def groups_table(partition: Partition) -> pd.DataFrame:
    """Return one row for each group."""
    return pd.DataFrame(
        [{"group": label, **tests_row(tests)} for label, tests in partition.groups.items()]
    )
