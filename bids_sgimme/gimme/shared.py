"""Paths that most of a set of people have: the group's, or one subgroup's."""

import numpy as np

from bids_sgimme.compiled import Floats, Ints, kernel
from bids_sgimme.gimme.cohort import Cohort
from bids_sgimme.gimme.kernel.assess import CANDIDATES, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, GROUP
from bids_sgimme.gimme.thresholds import chi2_above, z_above


@kernel
def _count_at_least(values: Floats, people: Ints, threshold: float) -> Ints:
    """Count, per path, the people whose value reaches the threshold."""
    _, p, width = values.shape
    counts = np.zeros((p, width), np.int64)
    for k in people:
        for i in range(p):
            for j in range(width):
                counts[i, j] += values[k, i, j] >= threshold
    return counts


def add_shared_paths(cohort: Cohort, people: Ints, level: int, cutoff: float, alpha: float) -> None:
    """Free, one at a time, the path whose MI is significant for the most people."""
    threshold = chi2_above(alpha / len(people))
    step = "Group search" if level == GROUP else "Subgroup search"
    added: list[tuple[int, int]] = []
    while True:
        converged = cohort.assess(people, CANDIDATES)
        if 2 * len(converged) <= len(people):
            if added:
                cohort.set_path(people, *added[-1], ABSENT)
            return
        counts = _count_at_least(cohort.scores.mi, converged, threshold) * cohort.allowed
        most = counts.max()
        if most <= cutoff * len(converged):
            return
        targets, columns = np.nonzero(counts == most)
        best = cohort.scores.mi[converged[:, None], targets, columns].sum(axis=0).argmax()
        added.append((int(targets[best]), int(columns[best])))
        cohort.set_path(people, *added[-1], level)
        cohort.workers.progress(step, len(added), None)


def prune_shared_paths(
    cohort: Cohort, people: Ints, level: int, cutoff: float, alpha: float
) -> bool:
    """Drop, one at a time, the path that is significant for the fewest; say if any went."""
    threshold = z_above(alpha / len(people) / 2)
    dropped = False
    while True:
        targets, columns = np.nonzero(cohort.level[people[0]] == level)
        if len(targets) == 0:
            return dropped
        converged = cohort.assess(people, WEIGHTS)
        if 2 * len(converged) <= len(people):
            return dropped
        cells = (converged[:, None], targets, columns)
        z = np.nan_to_num(np.abs(cohort.scores.beta[cells] / cohort.scores.se[cells]))
        counts = (z >= threshold).sum(axis=0)
        weakest = np.lexsort((z.sum(axis=0), counts))[0]
        if counts[weakest] > cutoff * len(converged):
            return dropped
        cohort.set_path(people, int(targets[weakest]), int(columns[weakest]), ABSENT)
        dropped = True
