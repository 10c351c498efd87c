"""Step 7 of the published search: one person's own paths."""

from typing import NamedTuple

import numpy as np

from bids_sgimme.compiled import Flags, Floats, Ints, helper
from bids_sgimme.gimme.kernel import adequacy
from bids_sgimme.gimme.kernel.assess import (
    ADEQUACY,
    CANDIDATES,
    STABILITY,
    STATUS,
    UNSOUND,
    WEIGHTS,
    Scores,
    assess,
)
from bids_sgimme.gimme.kernel.model import INDIVIDUAL, Model, invalidate, remove_path

STOPS = ("standard", "significance", "model fit")
STANDARD, SIGNIFICANCE, MODEL_FIT = range(len(STOPS))

STATUSES = (
    "converged normally",
    "no additional significant paths",
    "last known convergence",
    "unstable solution",
    "nonconvergence",
)
NORMAL, EXHAUSTED, ROLLED_BACK, UNSTABLE, NONCONVERGENCE = range(len(STATUSES))


class Rules(NamedTuple):
    """When the search adds a path, drops one, and stops."""

    stop: int
    min_mi: float
    min_z: float
    rmsea: float = 0.05
    srmr: float = 0.05
    nnfi: float = 0.95
    cfi: float = 0.95
    n_excellent: int = 2


@helper
def _is_excellent(indices: Floats, rules: Rules) -> bool:
    met = int(indices[adequacy.RMSEA] <= rules.rmsea) + int(indices[adequacy.SRMR] <= rules.srmr)
    met += int(indices[adequacy.NNFI] >= rules.nnfi) + int(indices[adequacy.CFI] >= rules.cfi)
    return met >= rules.n_excellent


@helper
def _add_paths(
    model: Model, scores: Scores, n: float, rules: Rules, barred: Flags, added: Ints, count: int
) -> tuple[int, int]:
    """Free the best candidate until the rule says stop; return the new count, and why."""
    p, width = model.theta.shape
    while assess(model, scores, n, np.int64(CANDIDATES | ADEQUACY)):
        stop = SIGNIFICANCE if np.isnan(scores.indices[adequacy.CHISQ]) else rules.stop
        if stop != SIGNIFICANCE and _is_excellent(scores.indices, rules):
            return count, NORMAL
        best, highest = -1, 0.0
        for i in range(p):
            for j in range(width):
                if scores.mi[i, j] > highest and not barred[i, j]:
                    best, highest = i * width + j, scores.mi[i, j]
        if best < 0 or (stop != MODEL_FIT and highest < rules.min_mi):
            return count, EXHAUSTED
        model.level[best // width, best % width] = INDIVIDUAL
        invalidate(model, best // width)
        added[count] = best
        count += 1
    return count, NONCONVERGENCE


@helper
def _prune(
    model: Model, scores: Scores, n: float, rules: Rules, barred: Flags, added: Ints, count: int
) -> int:
    """Drop the weakest individual path while it is not significant; return the new count."""
    width = model.theta.shape[1]
    while count > 0 and assess(model, scores, n, np.int64(WEIGHTS)):
        weakest, lowest = -1, rules.min_z
        for k in range(count):
            i, j = divmod(added[k], width)
            z = abs(scores.beta[i, j] / scores.se[i, j])
            if z < lowest:
                weakest, lowest = k, z
        if weakest < 0:
            break
        i, j = divmod(added[weakest], width)
        remove_path(model, i, j)
        barred[i, j] = rules.stop != MODEL_FIT
        count -= 1
        for k in range(weakest, count):
            added[k] = added[k + 1]
    return count


@helper
def search_person(model: Model, scores: Scores, n: float, rules: Rules, allowed: Flags) -> None:
    """Add paths, take back those that made the fit unsound, prune, and add once more."""
    p, width = model.theta.shape
    barred = np.empty((p, width), np.bool_)
    for i in range(p):
        for j in range(width):
            barred[i, j] = not allowed[i, j]
    added = np.empty(p * width, np.int64)
    count, rolled_back, status = np.int64(0), False, NORMAL
    for first_pass in (True, False):
        count, status = _add_paths(model, scores, n, rules, barred, added, count)
        while True:
            converged = assess(model, scores, n, np.int64(STABILITY))
            if count == 0 or (converged and not (first_pass and scores.flags[UNSOUND])):
                break
            count -= 1
            i, j = divmod(added[count], width)
            remove_path(model, i, j)
            barred[i, j] = rolled_back = True
        if first_pass:
            count = _prune(model, scores, n, rules, barred, added, count)
    if not converged:
        status = NONCONVERGENCE
    elif scores.flags[UNSOUND]:
        status = UNSTABLE
    elif rolled_back and status != EXHAUSTED:
        status = ROLLED_BACK
    scores.flags[STATUS] = status
