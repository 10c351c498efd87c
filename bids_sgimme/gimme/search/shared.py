"""Paths that most of a set of people have: the group's, or one subgroup's."""

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, kernel
from bids_sgimme.gimme.kernel.assess import CANDIDATES, WEIGHTS
from bids_sgimme.gimme.kernel.model import ABSENT, GROUP
from bids_sgimme.gimme.search.cohort import Cohort
from bids_sgimme.gimme.search.thresholds import ROUNDING, Ties, chi2_above, fdr_threshold, z_above
from bids_sgimme.settings.gimme import Gimme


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


def corrected_alpha(cohort: Cohort, people: Ints, settings: Gimme) -> float:
    """Return the level of each person's test in a vote of these people."""
    divisors = {"people": len(people), "paths": cohort.layout.n_candidates, "fdr": 1}
    how = settings.group_correction
    return settings.alpha / divisors[how] if how in divisors else float(how)


def _support(cohort: Cohort, people: Ints, alpha: float, settings: Gimme) -> Ints:
    """Count, per candidate, the people for whom it is significant."""
    mi, threshold = cohort.scores.mi, chi2_above(alpha)
    if settings.group_correction == "fdr":
        threshold = float(fdr_threshold(mi[people][:, cohort.allowed].reshape(1, -1), alpha)[0])
    counts = _count_at_least(mi, people, threshold) * cohort.allowed
    if settings.direction_cutoff:
        p = len(counts)
        forward = mi[people, :, :p]
        reverse = forward.transpose(0, 2, 1) * cohort.allowed[:, :p].T
        wins = (forward > reverse * (1 + ROUNDING)).mean(axis=0)
        counts[:, :p] *= wins >= settings.direction_cutoff
    return counts


def add_shared_paths(
    cohort: Cohort, people: Ints, level: int, settings: Gimme, ties: Ties | None = None
) -> None:
    """Free, one at a time, the path whose MI is significant for the most people."""
    alpha = corrected_alpha(cohort, people, settings)
    cutoff = settings.group_cutoff if level == GROUP else settings.subgroup_cutoff
    step = "Group search" if level == GROUP else "Subgroup search"
    added: list[tuple[int, int]] = []
    while True:
        converged = cohort.assess(people, CANDIDATES)
        if 2 * len(converged) <= len(people):
            if added:
                cohort.set_path(people, *added[-1], ABSENT)
            return
        counts = _support(cohort, converged, alpha, settings)
        most = counts.max()
        if most <= cutoff * len(converged):
            return
        order = cohort.layout.order
        targets, columns = np.divmod(order[counts.ravel()[order] == most], counts.shape[1])
        sums = cohort.scores.mi[converged[:, None], targets, columns].sum(axis=0)
        slack = ties.tolerance * len(converged) if ties else 0.0
        tied = np.flatnonzero(sums >= sums.max() * (1 - ROUNDING) - slack)
        best = tied[ties.choose(len(tied)) if ties else 0]
        added.append((int(targets[best]), int(columns[best])))
        cohort.set_path(people, *added[-1], level)
        cohort.workers.progress(step, len(added), None)


def prune_shared_paths(cohort: Cohort, people: Ints, level: int, settings: Gimme) -> bool:
    """Drop, one at a time, the path that is significant for the fewest; say if any went."""
    threshold = z_above(corrected_alpha(cohort, people, settings) / 2)
    cutoff = settings.group_cutoff if level == GROUP else settings.subgroup_cutoff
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
