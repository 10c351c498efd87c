"""Bring general fits up to date, and compute what the search asks of them."""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, helper, kernel
from bids_sgimme.gimme.kernel import assess
from bids_sgimme.gimme.kernel.assess import CONVERGED, IS_UNSTABLE, KNOWN, Scores
from bids_sgimme.gimme.kernel.general.estimate import free_parameters, maximise
from bids_sgimme.gimme.kernel.general.likelihood import Patterns, basis_of, evaluate
from bids_sgimme.gimme.kernel.general.scores import centred, modification_indices, srmr, weights
from bids_sgimme.gimme.kernel.indices import DF, DISCREPANCY, SRMR, is_unstable, relative_fit
from bids_sgimme.gimme.kernel.model import ABSENT, FAILED, FITTED, FIXED, STALE, Model

CANDIDATES, ADEQUACY, STABILITY = assess.CANDIDATES, assess.ADEQUACY, assess.STABILITY
ERRORS = assess.WEIGHTS | assess.RAW_ERRORS

MAX_EM_STEPS = 1000


class General(NamedTuple):
    """What N people's general fits need besides their ``Model``."""

    patterns: Patterns  #: everyone's, one person after the other
    first: Ints  #: (N + 1,) each person's first pattern
    values: Floats  #: (N, E, 2E) [Θ | Ψ]
    #: (N, 3) −2 log L / n of the saturated and the independence model, both less the third,
    #: the mean number of observed cells in a row; the first is NaN where there is no maximum
    bounds: Floats


@helper
def _start(values: Floats, stack: Model, k: int, afresh: bool) -> None:
    """Take a person's present paths into ``values``, with or without their last estimates."""
    _, p, width = stack.level.shape
    size = len(values)
    if afresh:
        for a in range(size):
            for b in range(size):
                inside = p <= min(a, b) and max(a, b) < size - 1
                values[a, b] = 0.0
                values[a, size + b] = stack.cov[k, a, b] if inside else 1.0 * (a == b)
    for i in range(p):
        for j in range(width):
            level = stack.level[k, i, j]
            kept = level == FIXED or (level != ABSENT and not afresh)
            value = stack.theta[k, i, j] if kept else 0.0
            if j < size - 1:
                values[i, j] = value
            elif j + 1 - size > i:
                values[i, j + 1] = values[j + 1 - size, size + i] = value


@kernel
def assess_general(
    stack: Model, general: General, scores: Scores, n: Floats, lags: int, wanted: int, people: Ints
) -> None:
    """Refit these people where their paths changed, and compute what is ``wanted``."""
    _, p, width = stack.level.shape
    size, everyone = general.values.shape[1], general.patterns
    for k in people:
        flags, values, level = scores.flags[k], general.values[k], stack.level[k]
        stale = p < 0
        for i in range(p):
            stale |= stack.state[k, i] == STALE
        if stale:
            flags[KNOWN] = 0
        missing = wanted & ~flags[KNOWN]
        flags[KNOWN] |= wanted
        if missing == 0 or not (stale or flags[CONVERGED]):
            continue
        first, last = general.first[k], general.first[k + 1]
        data = Patterns(
            everyone.missing[first:last],
            everyone.share[first:last],
            everyone.start[first : last + 1],
            everyone.rows,
        )
        top = size if last - first > 1 else p
        free = free_parameters(level, size, top)
        factor = np.empty((free.shape[1], free.shape[1]))
        afresh = flags[CONVERGED] == 0
        while True:
            _start(values, stack, k, afresh)
            value, basis = maximise(values, data, free, top, not stale, factor)
            if afresh or not np.isnan(value):
                break
            afresh = True
        flags[CONVERGED] = not np.isnan(value)
        df = p * (p - 1) // 2 + p * (size - 1 - p)
        for i in range(p):
            stack.state[k, i] = FITTED if flags[CONVERGED] else FAILED
            stack.psi[k, i] = values[i, size + i]
            for j in range(width):
                if level[i, j] != ABSENT and level[i, j] != FIXED:
                    stack.theta[k, i, j] = values[i, j + (j >= size - 1)]
                    df -= 1
        if not flags[CONVERGED]:
            continue
        spread = centred(basis)
        if missing & CANDIDATES:
            modification_indices(level, basis, data, free, n[k], scores.mi[k], scores.epc[k])
        if missing & ERRORS:
            found = np.ones((3, p, width))
            weights(level, values, spread, free, factor, n[k], found)
            for i in range(p):
                for j in range(width):
                    scores.beta[k, i, j], scores.se[k, i, j] = found[0, i, j], found[1, i, j]
                    scores.raw_se[k, i, j] = found[2, i, j]
            flags[KNOWN] |= ERRORS
        if missing & ADEQUACY:
            out, bounds = scores.indices[k], general.bounds[k]
            out[DF], out[SRMR] = df, srmr(stack.cov[k], basis, spread)
            out[DISCREPANCY] = 2.0 * value - 1.0 - bounds[2]
            relative_fit(out, bounds[0], bounds[1], n[k], size - 1)
        if missing & STABILITY:
            flags[IS_UNSTABLE] = is_unstable(stack.theta[k], spread, lags)


@kernel
def saturate(data: Patterns, values: Floats, ridge: float) -> float:
    """Move Ψ to the unrestricted estimate of Σ by EM; return −2 log L / n, or NaN if none.

    Each step is pulled towards the identity by the share ``ridge``.
    """
    size = len(values)
    none = 0 * size
    free = np.empty((2, none), np.int64)
    for _ in range(MAX_EM_STEPS):
        value, sums = evaluate(basis_of(values, none), data, free, size < 0, none, none)
        if np.isnan(value):
            break
        change = 0.0
        for a in range(size):
            for b in range(size):
                step = -0.5 * (sums.slope[a, b] + sums.slope[b, a])
                step += ridge * ((a == b) - values[a, size + b] - step)
                values[a, size + b] += step
                change = max(change, abs(step))
        if change < 1e-7:
            return 2.0 * value
    return np.nan
