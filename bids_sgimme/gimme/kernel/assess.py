"""Bring fits up to date, and compute what the search asks of them."""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, kernel
from bids_sgimme.gimme.kernel.errors import raw_errors, standardised
from bids_sgimme.gimme.kernel.estimate import refit
from bids_sgimme.gimme.kernel.implied import implied
from bids_sgimme.gimme.kernel.indices import fit_indices, is_unstable, log_determinants
from bids_sgimme.gimme.kernel.model import STALE, Model, person
from bids_sgimme.gimme.kernel.modification import modification_indices

# What can be asked for; combine with |.
CANDIDATES, WEIGHTS, ADEQUACY, STABILITY, RAW_ERRORS = 1, 2, 4, 8, 16

# Entries of ``Scores.flags``.
KNOWN, CONVERGED, IS_UNSTABLE = range(3)


class Scores(NamedTuple):
    """What is known of the fits. Each array also has a leading axis of people."""

    mi: Floats  #: (p, D) CANDIDATES: modification indices
    epc: Floats  #: (p, D) CANDIDATES: expected parameter changes
    beta: Floats  #: (p, D) WEIGHTS: standardised coefficients of the free paths
    se: Floats  #: (p, D) WEIGHTS: their standard errors
    raw_se: Floats  #: (p, D) RAW_ERRORS: standard errors of theta
    indices: Floats  #: ADEQUACY: fit indices
    log_dets: Floats  #: (2,) of the data; infinite until first needed
    flags: Ints  #: (3,) what is up to date; whether it converged; whether it is unstable


@kernel
def assess_people(
    stack: Model, scores: Scores, n: Floats, lags: int, wanted: int, people: Ints
) -> None:
    """Refit these people where their paths changed, and compute what is ``wanted``."""
    for k in people:
        model, flags = person(stack, k), scores.flags[k]
        for state in model.state:
            if state == STALE:
                flags[KNOWN] = 0
        missing = wanted & ~flags[KNOWN]
        if missing == 0:
            continue
        graph, converged = refit(model)
        flags[KNOWN] |= wanted
        flags[CONVERGED] = converged
        if not converged:
            continue
        fit = implied(model, graph)
        if missing & CANDIDATES:
            modification_indices(model, graph, fit, n[k], scores.mi[k], scores.epc[k])
        if missing & WEIGHTS:
            standardised(model, graph, fit, n[k], scores.beta[k], scores.se[k])
        if missing & RAW_ERRORS:
            raw_errors(model, graph, fit, n[k], scores.raw_se[k])
        if missing & ADEQUACY:
            log_dets = scores.log_dets[k]
            if log_dets[0] == np.inf:
                log_dets[0], log_dets[1] = log_determinants(model.cov, len(model.psi))
            fit_indices(model, graph, fit, n[k], log_dets, scores.indices[k])
        if missing & STABILITY:
            flags[IS_UNSTABLE] = is_unstable(model.theta, fit.sigma, lags)
