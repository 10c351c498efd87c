"""Modification indices: the score test of every absent path.

MI = n g² / v, where g is the score and v = I_cc − I_cf I_ff⁻¹ I_fc is the information left
in candidate c once the free paths f adjust. For candidate j → i, the whitened I_fc has, at
a free path e into row k, the entry

    [k = i] (U[e, j] − 2 B[j, i] T[e, i]) + B[j, k] T[e, i]

with U the whitened Σ[source of e, ·] / ψ_k and T the whitened B[source of e, ·].
"""

import numpy as np

from bids_sgimme.core.compiled import Floats, helper
from bids_sgimme.gimme.kernel.graph import Cycle, Graph, cycle_of
from bids_sgimme.gimme.kernel.implied import Implied
from bids_sgimme.gimme.kernel.information import cycle_factor, whiten, whitening
from bids_sgimme.gimme.kernel.linalg import cholesky_inverse
from bids_sgimme.gimme.kernel.model import ABSENT, Model

#: A candidate that keeps less than this share of its information is not identified.
UNIDENTIFIED = 1e-8


@helper
def _adjust_for_plain_paths(
    graph: Graph, reach: Floats, u: Floats, t: Floats, left: Floats
) -> None:
    """Take from ``left`` what the free paths outside cycles explain."""
    p, width = left.shape
    for k in range(p):
        for e in range(graph.start[k], graph.looped[k]):
            for j in range(width):
                left[k, j] -= u[e, j] * u[e, j]
        for i in range(p):
            weight = 0.0
            for e in range(graph.start[k], graph.looped[k]):
                weight += t[e, i] * t[e, i]
            if weight != 0.0:
                for j in range(p):
                    left[i, j] -= weight * reach[k, j] * reach[k, j]


@helper
def _adjust_for_cycle(
    cycle: Cycle, inverse: Floats, reach: Floats, u: Floats, t: Floats, left: Floats
) -> None:
    """Take from ``left`` what one cycle's paths explain. Overwrites their rows of ``u``.

    The entries of one row share the factor B[j, k], so the quadratic form is first summed
    by row: its cost per candidate then depends on the cycle's variables, not its paths.
    """
    p, width = left.shape
    count = len(cycle.path)
    loading, pulled, mixed = np.empty(count), np.empty(count), np.empty(p)
    for i in range(p):
        if reach[i, cycle.rows[0]] == 0.0:
            continue
        first = last = 0
        for a in range(count):
            loading[a] = t[cycle.path[a], i]
            if cycle.rows[cycle.target[a]] == i:
                first, last = cycle.start[cycle.target[a]], a + 1
        for a in range(first, last):
            e = cycle.path[a]
            for j in range(p):
                u[e, j] -= 2.0 * loading[a] * reach[i, j]
            for b in range(first, a + 1):
                weight, other = (1.0 if a == b else 2.0) * inverse[a, b], cycle.path[b]
                for j in range(width):
                    left[i, j] -= weight * u[e, j] * u[other, j]
        for k in range(len(cycle.rows)):
            needed = max(last, cycle.start[k + 1])
            for b in range(needed):
                pulled[b] = 0.0
            for a in range(cycle.start[k], cycle.start[k + 1]):
                weight = loading[a]
                for b in range(needed):
                    pulled[b] += weight * inverse[a, b]
            for j in range(p):
                mixed[j] = 0.0
            for other in range(k + 1):
                weight, row = 0.0, cycle.rows[other]
                for b in range(cycle.start[other], cycle.start[other + 1]):
                    weight += pulled[b] * loading[b]
                weight *= 1.0 if other == k else 2.0
                for j in range(p):
                    mixed[j] += weight * reach[row, j]
            for a in range(first, last):
                weight, e = 2.0 * pulled[a], cycle.path[a]
                for j in range(p):
                    mixed[j] += weight * u[e, j]
            row = cycle.rows[k]
            for j in range(p):
                left[i, j] -= mixed[j] * reach[row, j]


@helper
def modification_indices(
    model: Model, graph: Graph, fit: Implied, n: float, mi: Floats, epc: Floats
) -> None:
    """Fill ``mi`` and ``epc``, both (p, D); they are 0 where a path is no candidate."""
    p, width = model.theta.shape
    sigma, reach, cov = fit.sigma, fit.reach, model.cov
    white = whitening(graph, sigma, model.psi, fit.effects)
    u, variance = np.empty((len(graph.column), width)), np.empty(width)
    for j in range(width):
        variance[j] = sigma[j, j]
    score, left = epc, mi
    for i in range(p):
        precision = 1.0 / model.psi[i]
        for j in range(width):
            score[i, j] = cov[i, j] * precision
            left[i, j] = variance[j] * precision
        for j in range(p):
            score[i, j] -= reach[i, j]
            left[i, j] -= reach[i, j] * reach[i, j]
        for e in range(graph.start[i], graph.start[i + 1]):
            source = graph.column[e]
            weight = model.theta[i, source] * precision
            for j in range(width):
                score[i, j] -= weight * cov[source, j]
                u[e, j] = sigma[source, j] * precision
    whiten(graph, white.factors, u)
    _adjust_for_plain_paths(graph, reach, u, white.effects, left)
    identified = white.regular
    for c in range(len(graph.bounds) - 1):
        if identified and graph.bounds[c + 1] - graph.bounds[c] > 1:
            cycle = cycle_of(graph, c)
            factor, identified = cycle_factor(cycle, white.effects)
            if identified:
                _adjust_for_cycle(cycle, cholesky_inverse(factor), reach, u, white.effects, left)
    for i in range(p):
        floor = UNIDENTIFIED / model.psi[i] if identified else np.inf
        left[i, i] = 0.0
        for j in range(width):
            g, v = score[i, j], left[i, j]
            candidate = (model.level[i, j] == ABSENT) & (v > floor * variance[j])
            epc[i, j] = g / v if candidate else 0.0
            mi[i, j] = n * g * epc[i, j]
