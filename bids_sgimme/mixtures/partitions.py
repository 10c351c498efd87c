"""Set one way of dividing people against another."""

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.partitions import adjusted_rand, pairs_together
from bids_sgimme.core.statistics import monte_carlo_p


def flow(before: pd.DataFrame, after: pd.DataFrame) -> pd.DataFrame:
    """Return how many people are expected to move from each class to each other, Σ r r′.

    Both are the same people's posteriors, as in ``posteriors_``.
    """
    moved = before.fillna(0).to_numpy().T @ after.fillna(0).to_numpy()
    pairs = pd.MultiIndex.from_product([before.columns, after.columns], names=["class", "other"])
    return pd.Series(moved.ravel(), pairs, name="expected").reset_index()


def match_classes(means: Floats, others: Floats, pinned: Flags) -> tuple[Floats, Floats]:
    """Pair classes with those of another solution by the Hungarian method.

    Returns each class's partner, from 1 and NaN if none is left, and the root mean square
    difference of their means. A ``pinned`` class pairs with the same number or not at all.
    """
    distance = np.sqrt(np.square(means[:, None] - others).mean(axis=2))
    fixed = np.zeros(max(distance.shape), bool)
    fixed[: len(pinned)] = pinned
    barred = (fixed[: len(means), None] | fixed[: len(others)]) & (
        np.eye(len(means), len(others)) == 0
    )
    rows, columns = scipy.optimize.linear_sum_assignment(np.where(barred, 1e9, distance))
    partner, apart = np.full(len(means), np.nan), np.full(len(means), np.nan)
    partner[rows], apart[rows] = columns + 1, distance[rows, columns]
    return partner, apart


def agreement(
    first: "pd.Series", second: "pd.Series", permutations: int = 0, seed: int | None = 0
) -> tuple[int, float, float]:
    """Return how many people both divide, the adjusted Rand index, and its permutation p."""
    both = (first.notna() & second.notna()).to_numpy()
    a, b = (pd.factorize(labels[both], sort=True)[0] for labels in (first, second))
    n = len(a)
    if n < 3 or not (0 < a.max() < n - 1 and 0 < b.max() < n - 1):
        return n, np.nan, np.nan
    index, observed = adjusted_rand(a, b), pairs_together(a, b)
    rng, a, b = np.random.default_rng(seed), np.sort(a), np.sort(b)
    beaten = sum(pairs_together(a, rng.permutation(b)) >= observed for _ in range(permutations))
    return n, index, monte_carlo_p(beaten, permutations) if permutations else np.nan
