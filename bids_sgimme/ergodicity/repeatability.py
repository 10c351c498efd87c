"""How far people's departures from the mean repeat from one half to the other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.families import family_permutations, has_relatives
from bids_sgimme.core.statistics import permutation_p
from bids_sgimme.ergodicity.global_signal import HalfPair

CELLS_AT_ONCE = 500_000
#: Strata of one size and pattern of families, from this size on, are all permuted in the same way.
#: Such permutations form a group, so the test stays exact, and many strata cost no more than one.
MIN_SIZE_TO_SHARE_PERMUTATIONS = 100


@dataclass(frozen=True)
class Repeatability:
    """One permutation test, with its effect size."""

    r: float = math.nan
    p_value: float = math.nan
    #: Covariance of the halves' Fisher z, a pair of regions: the variance of stable differences.
    stable_variance: float = math.nan
    #: That as a share of the variance between people in one half, and its 95% interval.
    share: float = math.nan
    interval: tuple[float, float] = (math.nan, math.nan)
    null: Floats = field(default_factory=lambda: np.empty(0))


def _permuted_traces(
    products: Floats, families: Ints, count: int, rng: np.random.Generator
) -> Floats:
    size = len(products)
    traces, batch, rows = np.empty(count), CELLS_AT_ONCE // size, np.arange(size)
    for start in range(0, count, batch):
        shape = min(batch, count - start), size
        if has_relatives(families):
            orders = family_permutations(families, shape[0], rng)
        else:  # the same distribution, without sorting
            orders = rng.permuted(np.broadcast_to(rows, shape), axis=1)
        traces[start : start + batch] = products.take(orders + size * rows).sum(axis=1)
    return traces


def _stable_share(
    products: Floats, squares: Floats, df: int, leakage: float
) -> tuple[float, tuple[float, float]]:
    """Return the intraclass correlation beyond ``leakage``, from each family's sums.

    Its interval is the jackknife's over families, on the scale of Fisher's z.
    """
    n, limit = len(products), 1 - 1e-12
    z = np.arctanh(np.clip(products.sum() / squares.sum(), -limit, limit))
    left = (products.sum() - products) / np.maximum(squares.sum() - squares, 1e-300)
    error = np.arctanh(left.clip(-limit, limit)).std() * math.sqrt((n - 1) * n / df)
    margin = stdtrit(df, 0.975) * error if df > 1 else math.inf
    share, low, high = (np.tanh([z, z - margin, z + margin]) - leakage).clip(0) / (1 - leakage)
    return float(share), (float(low), float(high))


def repeatability(
    strata: Sequence[HalfPair],
    families: Sequence[Ints],
    permutations: int,
    leakage: float,
    rng: np.random.Generator,
) -> Repeatability:
    """Correlate the halves within strata, and permute the last halves among people.

    ``families`` has each stratum's people's families, which change places only as a whole.
    """
    permuted_alike, sums = dict[tuple[int, tuple[int, ...]], Floats](), []
    for k, stratum in enumerate(strata):
        first, last = stratum.centred()
        products = first @ last.T
        is_large = len(first) >= MIN_SIZE_TO_SHARE_PERMUTATIONS
        key = -1 if is_large else k, tuple(pd.factorize(families[k])[0])
        permuted_alike[key] = products + permuted_alike.get(key, 0.0)
        sums.append([products.diagonal().copy(), np.vecdot(first, first), np.vecdot(last, last)])
    null = np.zeros(permutations)
    for (_, pattern), products in permuted_alike.items():
        null += _permuted_traces(products, np.array(pattern), permutations, rng)
    own, *squares = np.concatenate(sums, axis=1)
    df = len(own) - len(strata)
    freedom = df * strata[0].first.shape[1]
    if min(map(np.sum, squares)) <= 1e-20 * freedom:  # copies differ only by rounding
        return Repeatability(0.0, 1.0, 0.0, 0.0, (0.0, 0.0), np.zeros(permutations))
    scale = math.sqrt(squares[0].sum() * squares[1].sum())
    r, null = float(own.sum() / scale), null / scale + leakage
    family = pd.factorize(np.concatenate(families))[0]
    by_family = [np.bincount(family, x).astype(float) for x in (own, (squares[0] + squares[1]) / 2)]
    share, interval = _stable_share(
        by_family[0], by_family[1], max(family.max() + 1 - len(strata), 1), leakage
    )
    return Repeatability(
        r=r,
        p_value=permutation_p(r, null, tolerance=1e-12),
        stable_variance=float(own.sum() / freedom),
        share=share,
        interval=interval,
        null=null,
    )
