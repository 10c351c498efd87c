"""The pairs of regions that no few others separate, as in the PC algorithm.

Noise and haemodynamic delay keep BOLD from fitting any sparse model exactly, and a likelihood
mends the misfit with paths between regions that merely share a neighbour. This screen assumes no
direction, and works on coherency, whose size a delay does not change.
"""

from itertools import combinations

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.gimme.refined.moves import Complexes

#: Sets of up to three are drawn from the neighbours that are most coherent with a pair.
MOST_GIVEN, NEIGHBOURS = 3, 6


def _coherency(cov: Floats) -> Complexes:
    """Return the mean coherency over the band, from correlations at lags 0 and 1."""
    p = len(cov) // 2
    lagged = cov[:p, p:]
    sine = np.sqrt(max(1 - lagged.diagonal().mean() ** 2, 1e-6))
    return np.asarray(cov[:p, :p] + 0.5j * (lagged - lagged.T) / sine)


def _given_one(coherency: Complexes, least: float) -> Flags:
    kept = np.abs(coherency) > least
    np.fill_diagonal(kept, False)
    for k, column in enumerate(coherency.T):
        left = 1 - np.abs(column) ** 2
        partial = np.abs(coherency - np.outer(column, column.conj())) ** 2
        direct = partial > least**2 * np.outer(left, left)
        direct[k] = direct[:, k] = True
        kept &= direct
    return np.asarray(kept)


def inseparable_pairs(cov: Floats, least: float) -> Flags:
    """Mark the pairs (p, p) whose partial coherency exceeds ``least`` given every small set."""
    coherency = _coherency(cov)
    kept, size = _given_one(coherency, least), np.abs(coherency)
    for order in range(2, MOST_GIVEN + 1):
        first, second = np.nonzero(np.triu(kept))
        ends = np.column_stack([first, second])
        closeness = size[first] * size[second] * (kept[first] | kept[second])
        np.put_along_axis(closeness, ends, 0.0, axis=1)
        nearest = np.argsort(-closeness, axis=1, kind="stable")[:, :NEIGHBOURS]
        usable = np.take_along_axis(closeness, nearest, axis=1) > 0
        sets = np.array(list(combinations(range(nearest.shape[1]), order)), int).reshape(-1, order)
        due, given = np.nonzero(usable[:, sets].all(axis=2))
        at = np.hstack([ends[due], nearest[due[:, None], sets[given]]])
        blocks = coherency[at[:, :, None], at[:, None]] + 1e-6 * np.eye(order + 2)
        precision = np.abs(np.linalg.inv(blocks))
        partial = precision[:, 0, 1] / np.sqrt(precision[:, 0, 0] * precision[:, 1, 1])
        i, j = ends[due[partial <= least]].T
        kept[i, j] = kept[j, i] = False
    return kept
