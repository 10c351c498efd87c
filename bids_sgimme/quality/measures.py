"""Measures of each run's quality, and of how far connectivity goes with head motion (QC-FC)."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.families import family_permutations
from bids_sgimme.core.statistics import permutation_p

#: Of more pairs of regions than this, a random sample of this size stands for all.
MAX_PAIRS = 5000
#: Fewer time points give no correlations, and fewer people no correlation with motion.
MIN_VOLUMES, MIN_PEOPLE = 10, 10
PERMUTATIONS = 999

Pairs = tuple[Ints, Ints]


def region_pairs(names: Sequence[str]) -> Pairs:
    """Return the positions of the pairs of regions to use, whatever the order of the names."""
    order = np.argsort(names)
    first, second = np.triu_indices(len(names), 1)
    if len(first) > MAX_PAIRS:
        chosen = np.sort(np.random.default_rng(0).choice(len(first), MAX_PAIRS, replace=False))
        first, second = first[chosen], second[chosen]
    return order[first], order[second]


def connectivity(runs: Iterable[Floats], pairs: Pairs) -> Floats:
    """Return Fisher's z of each pair over the uncensored rows of these runs, each centred."""
    kept = [run[~np.isnan(run).all(axis=1)] for run in runs]
    if sum(map(len, kept)) < MIN_VOLUMES:
        return np.full(len(pairs[0]), np.nan)
    means = (np.nansum(run, axis=0) / np.maximum((~np.isnan(run)).sum(axis=0), 1) for run in kept)
    values = np.nan_to_num(np.vstack([run - mean for run, mean in zip(kept, means, strict=True)]))
    products = values.T @ values
    norms = np.sqrt(np.where(products.diagonal() > 0, products.diagonal(), np.nan))
    return np.arctanh((products[pairs] / norms[pairs[0]] / norms[pairs[1]]).clip(-0.9999, 0.9999))


def network_distances(networks: Floats, people: Sequence[str], used: Flags) -> Floats:
    """Return the root mean square distance of each row from the used rows of all other people."""
    table = pd.DataFrame(networks, people)
    by_person = table[used].groupby(level=0).mean()
    own = by_person.reindex(table.index)
    others = (by_person.sum() - own.fillna(0)) / (by_person.count() - own.notna())
    return np.sqrt(((table - others) ** 2).mean(axis=1)).to_numpy()


@dataclass(frozen=True)
class MotionCorrelation:
    """The correlation of each connection with mean motion, across people (Ciric et al., 2017)."""

    r: Floats
    distances: Floats  #: mm between the two regions; NaN where their places are unknown
    n_people: int
    median: float  #: of the absolute correlations
    chance: float  #: that median, when motion is shuffled among people
    p: float
    distance_dependence: float  #: Spearman's correlation of ``r`` with distance
    distance_p: float


def _standardised(values: Floats) -> Floats:
    """Centre each column, and give it unit length."""
    centred = values - values.mean(axis=0)
    return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))


def _ranks(values: Floats) -> Floats:
    return _standardised(pd.DataFrame(values).rank().to_numpy())


def motion_correlation(
    networks: Floats, motion: Floats, distances: Floats, sites: Ints, families: Ints, seed: int
) -> MotionCorrelation | None:
    """Correlate people's connections with their motion within sites; None if too few have both.

    Connections depend on each other, so both p values come from shuffling motion among the people
    of a site, with families kept whole.
    """
    known = np.isfinite(motion) & np.isfinite(networks).all(axis=1)
    if known.sum() < MIN_PEOPLE:
        return None
    table = pd.DataFrame(np.c_[motion, networks][known])
    within = (table - table.groupby(sites[known]).transform("mean")).to_numpy()
    if np.allclose(within[:, 0], 0):
        return None
    moved, connections = np.split(_standardised(within), [1], axis=1)
    rng = np.random.default_rng(seed)
    shuffles = family_permutations(families[known], PERMUTATIONS, rng, sites[known])
    orders = np.vstack([np.arange(len(moved)), shuffles])
    r = connections.T @ moved[orders.T, 0]  # the first column is the data's
    sizes, placed = np.median(np.abs(r), axis=0), np.isfinite(distances)
    slopes = np.full(len(orders), np.nan)
    if len(np.unique(distances[placed])) > 2:
        slopes = _ranks(distances[placed])[:, 0] @ _ranks(r[placed])
    return MotionCorrelation(
        r=r[:, 0],
        distances=distances,
        n_people=len(moved),
        median=float(sizes[0]),
        chance=float(np.median(sizes[1:])),
        p=permutation_p(float(sizes[0]), sizes[1:], 1e-12),
        distance_dependence=float(slopes[0]),
        distance_p=permutation_p(abs(float(slopes[0])), np.abs(slopes[1:]), 1e-12),
    )
