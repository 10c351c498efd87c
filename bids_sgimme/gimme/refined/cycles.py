"""Cycles among the paths within a time point. Matrices have targets in rows."""

import numpy as np
from scipy.sparse.csgraph import connected_components, shortest_path

from bids_sgimme.compiled import Flags, Floats

#: Feedback with a larger gain than this leaves the weights around it arbitrary.
MOST_GAIN = 0.95


def runs_away(theta: Floats) -> Flags:
    """Say, for weights (N, p, 2p), whose feedback within a time point does not die out."""
    now = theta[:, :, : theta.shape[1]]
    _, component = connected_components(np.any(now, axis=0), connection="strong")
    looped = np.bincount(component)[component] > 1
    roots = np.linalg.eigvals(now[:, looped][:, :, looped])
    return np.asarray((np.abs(roots) > MOST_GAIN).any(axis=1))


def closing_paths(paths: Flags) -> Flags:
    """Mark the paths, held or not, whose target already leads to their source."""
    reaches = np.isfinite(shortest_path(paths, unweighted=True))
    return np.asarray(reaches.T & ~np.eye(len(paths), dtype=bool))


def without_cycles(paths: Flags, fixed: Flags, size: Floats) -> Flags:
    """Turn paths round until no cycle is left, but for those of the ``fixed`` paths alone.

    Paths inside cycles are put back by their ``size``, largest first, and turned if they would
    close one.
    """
    _, component = connected_components(paths, connection="strong")
    loose = paths & ~fixed & (component[:, None] == component)
    kept = paths & ~loose
    reaches = np.isfinite(shortest_path(kept, unweighted=True))
    cells = np.argwhere(loose)
    for target, source in cells[np.argsort(-size[loose], kind="stable")]:
        if reaches[source, target]:
            target, source = source, target
        if not reaches[source, target] or not kept[source, target]:
            kept[target, source] = True
            reaches |= np.outer(reaches[:, target], reaches[source])
    return np.asarray(kept)
