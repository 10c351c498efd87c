"""Cycles among the paths within a time point. Matrices have targets in rows."""

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.workers import batches

#: Feedback with a larger gain than this leaves the weights around it arbitrary.
MOST_GAIN = 0.95


def _reaches(paths: Flags) -> Flags:
    """Mark, for each target, itself and the sources from which some chain of paths leads to it."""
    reaches = paths | np.eye(len(paths), dtype=bool)
    while True:
        steps = reaches.astype(np.float32)
        if (further := steps @ steps > 0).sum() == reaches.sum():
            return reaches
        reaches = further


def runs_away(theta: Floats) -> Flags:
    """Say, for weights (N, p, 2p), whose feedback within a time point does not die out."""
    now, found = theta[:, :, : theta.shape[1]], np.zeros(len(theta), bool)
    reaches = _reaches(np.any(now, axis=0))
    looped = np.flatnonzero((reaches & reaches.T).sum(axis=0) > 1)
    if len(looped) == 0:
        return found
    for people in batches(np.arange(len(now)), len(looped) ** 2):
        roots = np.linalg.eigvals(now[np.ix_(people, looped, looped)])
        found[people] = (np.abs(roots) > MOST_GAIN).any(axis=1)
    return found


def closing_paths(paths: Flags) -> Flags:
    """Mark the paths, held or not, whose target already leads to their source."""
    return np.asarray(_reaches(paths).T & ~np.eye(len(paths), dtype=bool))


def without_cycles(paths: Flags, fixed: Flags, size: Floats) -> Flags:
    """Turn paths round until no cycle is left, but for those of the ``fixed`` paths alone.

    Paths inside cycles are put back by their ``size``, largest first, and turned if they would
    close one.
    """
    loose = paths & ~fixed & _reaches(paths).T
    kept = paths & ~loose
    reaches = _reaches(kept)
    cells = np.argwhere(loose)
    for target, source in cells[np.argsort(-size[loose], kind="stable")]:
        if reaches[source, target]:
            target, source = source, target
        if not reaches[source, target] or not kept[source, target]:
            kept[target, source] = True
            reaches |= np.outer(reaches[:, target], reaches[source])
    return np.asarray(kept)
