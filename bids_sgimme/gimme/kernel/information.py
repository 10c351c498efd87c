"""The information matrix of the free paths, with ψ profiled out, in factored form.

    I[(i,j),(k,l)] = [i = k] (C[j,l] / ψ_i − 2 b(j,i) b(l,i)) + b(j,k) b(l,i)

C is Σ for the expected information and S for the observed; b(j, i) is B[j, i] for a current
column j and 0 otherwise. Whitening each row by the Cholesky factor of C / ψ_i leaves the
identity, except among the paths of one cycle. So nothing larger than a cycle is factored.
"""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Floats, helper
from bids_sgimme.gimme.kernel.graph import Cycle, Graph
from bids_sgimme.gimme.kernel.linalg import SINGULAR, cholesky


class Whitening(NamedTuple):
    """Row-wise factors of the information."""

    factors: Floats  #: (paths, widest) each row's lower-triangular block, stacked
    effects: Floats  #: (paths, p) b(source of the path, ·), whitened
    regular: bool  #: False if some row's sources are collinear


@helper
def whiten(graph: Graph, factors: Floats, rows: Floats) -> None:
    """Whiten, in place, a matrix that has one row per free path."""
    width = rows.shape[1]
    for i in range(len(graph.order)):
        first = graph.start[i]
        for e in range(first, graph.start[i + 1]):
            for other in range(first, e):
                weight = factors[e, other - first]
                for j in range(width):
                    rows[e, j] -= weight * rows[other, j]
            scale = 1.0 / factors[e, e - first]
            for j in range(width):
                rows[e, j] *= scale


@helper
def whitening(graph: Graph, cov: Floats, psi: Floats, effects: Floats) -> Whitening:
    """Factor each row's block of ``cov / psi``."""
    p = len(psi)
    factors = np.empty((len(graph.column), graph.widest))
    spread = np.zeros((len(graph.column), p))
    regular = True
    for i in range(p):
        first, precision = graph.start[i], 1.0 / psi[i]
        for e in range(first, graph.start[i + 1]):
            source = graph.column[e]
            for other in range(first, e + 1):
                entry = value = cov[source, graph.column[other]] * precision
                for b in range(other - first):
                    value -= factors[e, b] * factors[other, b]
                if other < e:
                    factors[e, other - first] = value / factors[other, other - first]
                else:
                    regular &= value > SINGULAR * entry
                    factors[e, e - first] = np.sqrt(value)
            if source < p:
                for j in range(p):
                    spread[e, j] = effects[source, j]
    whiten(graph, factors, spread)
    return Whitening(factors, spread, regular)


@helper
def cycle_factor(cycle: Cycle, effects: Floats) -> tuple[Floats, bool]:
    """Cholesky factor of one cycle's whitened information, and whether it is identified."""
    count = len(cycle.path)
    matrix = np.empty((count, count))
    for a in range(count):
        row = cycle.rows[cycle.target[a]]
        for b in range(a + 1):
            other = cycle.rows[cycle.target[b]]
            value = effects[cycle.path[a], other] * effects[cycle.path[b], row]
            matrix[a, b] = -value if row == other else value
        matrix[a, a] += 1.0
    return matrix, cholesky(matrix, count)
