"""What a fitted model implies: total effects B = (I − A)⁻¹ and the covariance Σ."""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Floats, helper
from bids_sgimme.gimme.kernel.graph import Graph
from bids_sgimme.gimme.kernel.linalg import invert
from bids_sgimme.gimme.kernel.model import Model


class Implied(NamedTuple):
    """Model-implied matrices."""

    effects: Floats  #: (p, p) B[j, i], the effect of i's residual on j
    reach: Floats  #: (p, p) B transposed, for contiguous loops over j
    sigma: Floats  #: (D, D)


@helper
def _cycle_inverses(model: Model, graph: Graph) -> Floats:
    """Return the diagonal blocks of B, indexed by position in the graph's order."""
    p = len(model.psi)
    blocks = np.empty((p, p))
    for c in range(len(graph.bounds) - 1):
        first, size = graph.bounds[c], graph.bounds[c + 1] - graph.bounds[c]
        if size > 1:
            block = np.empty((size, size))
            for a in range(size):
                for b in range(size):
                    block[a, b] = -model.theta[graph.order[first + a], graph.order[first + b]]
                block[a, a] = 1.0
            invert(block)
            for a in range(size):
                for b in range(size):
                    blocks[first + a, b] = block[a, b]
    return blocks


@helper
def _propagate(model: Model, graph: Graph, blocks: Floats, rows: Floats) -> None:
    """Add to each of the first p rows its sources' rows, weighted: ``rows = theta rows + rows``.

    Predetermined sources count only if ``rows`` has rows for them.
    """
    height, width = rows.shape
    for c in range(len(graph.bounds) - 1):
        first, size = graph.bounds[c], graph.bounds[c + 1] - graph.bounds[c]
        for k in range(first, first + size):
            i = graph.order[k]
            for e in range(graph.start[i], graph.looped[i]):
                source = graph.column[e]
                if source < height:
                    weight = model.theta[i, source]
                    for j in range(width):
                        rows[i, j] += weight * rows[source, j]
        if size > 1:
            mixed = np.zeros((size, width))
            for a in range(size):
                for b in range(size):
                    weight, source = blocks[first + a, b], graph.order[first + b]
                    for j in range(width):
                        mixed[a, j] += weight * rows[source, j]
            for a in range(size):
                i = graph.order[first + a]
                for j in range(width):
                    rows[i, j] = mixed[a, j]


@helper
def implied(model: Model, graph: Graph) -> Implied:
    """Compute B and Σ by substitution along the paths, inverting only the cycles."""
    p, width = model.theta.shape
    blocks = _cycle_inverses(model, graph)
    effects = np.zeros((p, p))
    for i in range(p):
        effects[i, i] = 1.0
    _propagate(model, graph, blocks, effects)

    # Cov(y, x) = θ Cov(z, x), then Cov(y, y) = θ Cov(z, y) + Ψ B'.
    with_past = np.zeros((width, width - p))
    for a in range(p, width):
        for b in range(width - p):
            with_past[a, b] = model.cov[a, p + b]
    _propagate(model, graph, blocks, with_past)
    reach, with_present = np.empty((p, p)), np.empty((width, p))
    for i in range(p):
        for j in range(p):
            reach[i, j] = effects[j, i]
            with_present[i, j] = model.psi[i] * effects[j, i]
        for b in range(width - p):
            with_present[p + b, i] = with_past[i, b]
    _propagate(model, graph, blocks, with_present)

    sigma = np.empty((width, width))
    for a in range(width):
        for b in range(p):
            sigma[a, b] = with_present[a, b]
        for b in range(width - p):
            sigma[a, p + b] = with_past[a, b]
    return Implied(effects, reach, sigma)
