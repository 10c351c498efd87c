"""Labels that divide people, or regions, into groups numbered from 1."""

import random
import threading
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bids_sgimme.core.compiled import Ints

#: The label of whoever is in no group.
UNASSIGNED = -1
#: igraph has one random generator for the whole process.
_IGRAPH = threading.Lock()


def nullable(labels: ArrayLike) -> pd.arrays.IntegerArray:
    """Return labels for a table, with a missing value in place of ``UNASSIGNED``."""
    values = np.array(labels, np.int64)
    return pd.arrays.IntegerArray(values, values == UNASSIGNED)


def by_first_appearance(labels: Sequence[Hashable], least: int = 1) -> Ints:
    """Renumber labels from 1. Those that fewer than ``least`` hold become unassigned."""
    kept = [label for label, count in Counter(labels).items() if count >= least]
    numbers = {label: k for k, label in enumerate(kept, 1)}
    return np.array([numbers.get(label, UNASSIGNED) for label in labels], dtype=np.int64)


def pairs_together(*codes: Ints) -> float:
    """Count the pairs of people who share a group in one or both partitions, coded from 0."""
    cells = codes[0] if len(codes) == 1 else codes[0] * (codes[1].max() + 1) + codes[1]
    sizes = np.bincount(cells) if cells.max() < 100_000 else np.unique_counts(cells).counts
    return float(sizes @ (sizes - 1) / 2)


def adjusted_rand(one: ArrayLike, other: ArrayLike) -> float:
    """Return Hubert and Arabie's index: 1 for equal partitions, about 0 for unrelated ones.

    scikit-learn's gives the same, and takes a second to import.
    """
    a, b = (np.unique(np.asarray(labels), return_inverse=True)[1] for labels in (one, other))
    first, second = pairs_together(a), pairs_together(b)
    chance, most = first * second / max(len(a) * (len(a) - 1) / 2, 1), (first + second) / 2
    return 1.0 if most == chance else (pairs_together(a, b) - chance) / (most - chance)


@contextmanager
def seeded_igraph(seed: int) -> Iterator[None]:
    """Make igraph's community detection repeatable, even among threads."""
    import igraph  # slow to import

    with _IGRAPH:
        igraph.set_random_number_generator(random.Random(seed))
        try:
            yield
        finally:
            igraph.set_random_number_generator(random)
