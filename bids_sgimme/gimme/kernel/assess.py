"""Bring one person's fit up to date, and compute what the search asks of it."""

from typing import NamedTuple

import numpy as np

from bids_sgimme.compiled import Floats, Ints, helper
from bids_sgimme.gimme.kernel.adequacy import fit_indices, is_unstable, log_determinants
from bids_sgimme.gimme.kernel.errors import raw_errors, standardised
from bids_sgimme.gimme.kernel.estimate import refit
from bids_sgimme.gimme.kernel.implied import implied
from bids_sgimme.gimme.kernel.model import STALE, Model
from bids_sgimme.gimme.kernel.modification import modification_indices

# What can be asked for; combine with |.
CANDIDATES, WEIGHTS, ADEQUACY, STABILITY, RAW_ERRORS = 1, 2, 4, 8, 16

# Entries of ``Scores.flags``.
KNOWN, CONVERGED, UNSOUND, STATUS = range(4)


class Scores(NamedTuple):
    """What is known of a fit. In a stack of people each array has one more leading axis."""

    mi: Floats  #: (p, D) CANDIDATES: modification indices
    epc: Floats  #: (p, D) CANDIDATES: expected parameter changes
    beta: Floats  #: (p, D) WEIGHTS: standardised coefficients of the free paths
    se: Floats  #: (p, D) WEIGHTS: their standard errors
    raw_se: Floats  #: (p, D) RAW_ERRORS: standard errors of theta
    indices: Floats  #: ADEQUACY: fit indices
    log_dets: Floats  #: (2,) of the data; infinite until first needed
    flags: Ints  #: (4,) what is up to date; converged; unstable; how the search ended


@helper
def scores_of(stack: Scores, k: int) -> Scores:
    """Return a view of one person in a stack."""
    return Scores(
        stack.mi[k],
        stack.epc[k],
        stack.beta[k],
        stack.se[k],
        stack.raw_se[k],
        stack.indices[k],
        stack.log_dets[k],
        stack.flags[k],
    )


@helper
def assess(model: Model, scores: Scores, n: float, wanted: int) -> bool:
    """Refit if paths changed and compute what is ``wanted``; say whether the fit converged."""
    flags = scores.flags
    for state in model.state:
        if state == STALE:
            flags[KNOWN] = 0
    missing = wanted & ~flags[KNOWN]
    if missing == 0:
        return bool(flags[CONVERGED])
    graph, converged = refit(model)
    flags[KNOWN] |= wanted
    flags[CONVERGED] = converged
    if not converged:
        return False
    fit = implied(model, graph)
    if missing & CANDIDATES:
        modification_indices(model, graph, fit, n, scores.mi, scores.epc)
    if missing & WEIGHTS:
        standardised(model, graph, fit, n, scores.beta, scores.se)
    if missing & RAW_ERRORS:
        raw_errors(model, graph, fit, n, scores.raw_se)
    if missing & ADEQUACY:
        if scores.log_dets[0] == np.inf:
            scores.log_dets[0], scores.log_dets[1] = log_determinants(model.cov, len(model.psi))
        fit_indices(model, graph, fit, n, scores.log_dets, scores.indices)
    if missing & STABILITY:
        flags[UNSOUND] = is_unstable(model, fit)
    return True
