"""Walktrap communities (Pons and Latapy 2005) of a dense, weighted graph.

The partition and its numbering are igraph's. igraph walks edge lists, which takes seconds
for a thousand people who nearly all resemble each other; here the walk is three matrix
products.
"""

from functools import partial

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, helper, kernel
from bids_sgimme.core.workers import SERIAL, Workers

# The two costs of a merge lie side by side, since writing columns is what takes the time.
ESTIMATED, EXACT = range(2)
#: Rows of a matrix product that one thread takes at a time.
BAND = 128


@kernel
def _transition(weights: Floats) -> tuple[Floats, Floats]:
    """Return the symmetrised walk without its stationary part, and 1 / sqrt(strength).

    Each vertex gets a loop of its mean edge weight. The stationary part is the same for
    everyone, so leaving it out changes no distance and avoids cancellation.
    """
    size = len(weights)
    loop, scale, total = np.empty(size), np.empty(size), 0.0
    for a in range(size):
        strength, degree = 0.0, 0
        for b in range(size):
            strength += weights[a, b]
            degree += weights[a, b] > 0.0
        loop[a] = strength / degree if degree else 1.0
        scale[a] = 1.0 / np.sqrt(strength + loop[a])
        total += strength + loop[a]
    walk = np.empty((size, size))
    for a in range(size):
        for b in range(size):
            both = scale[a] * scale[b]
            walk[a, b] = weights[a, b] * both - 1.0 / (total * both)
        walk[a, a] += loop[a] * scale[a] ** 2
    return walk, scale


@helper
def _nearest(costs: Floats, gone: Floats) -> tuple[int, float]:
    """Return the cheapest merge in one row; ``gone`` is infinite for merged communities."""
    best, lowest = 0, np.inf
    for b in range(len(gone)):
        if costs[b, ESTIMATED] + gone[b] < lowest:
            best, lowest = b, costs[b, ESTIMATED]
    return best, lowest


@kernel
def _pair_costs(weights: Floats, gram: Floats, scale: Floats, costs: Floats, rows: Ints) -> None:
    """Fill what merging two vertices adds to the squared distances within communities."""
    own = np.empty(len(gram))
    for a in range(len(gram)):
        own[a] = gram[a, a] * scale[a] ** 2
    for a in rows:
        for b in range(len(gram)):
            costs[a, b, EXACT] = 0.5 * (own[a] + own[b]) - gram[a, b] * (scale[a] * scale[b])
            costs[a, b, ESTIMATED] = costs[a, b, EXACT] if weights[a, b] > 0.0 else np.inf


@helper
def _merged_costs(costs: Floats, sizes: Floats, a: int, b: int, c: int) -> tuple[float, float]:
    """Return the estimated and the exact cost of merging c with the union of a and b.

    For a neighbour of only one of the two, the method takes the cost of their own merge for
    the one that it lacks.
    """
    own, total = costs[a, b, EXACT], sizes[a] + sizes[b] + sizes[c]
    to_a, to_b = (sizes[a] + sizes[c]) / total, (sizes[b] + sizes[c]) / total
    rest = sizes[c] / total * own
    exact = to_a * costs[a, c, EXACT] + to_b * costs[b, c, EXACT] - rest
    from_a, from_b = costs[a, c, ESTIMATED], costs[b, c, ESTIMATED]
    if from_a == costs[a, c, EXACT] and from_b == costs[b, c, EXACT]:
        return exact, exact
    if from_a == np.inf and from_b == np.inf:
        return np.inf, exact
    from_a, from_b = own if from_a == np.inf else from_a, own if from_b == np.inf else from_b
    return to_a * from_a + to_b * from_b - rest, exact


@kernel
def _agglomerate(costs: Floats) -> Ints:
    """Merge the cheapest adjacent pair, repeatedly; name each community by its first member.

    An estimated cost is corrected when it becomes the lowest.
    """
    size = len(costs)
    sizes, gone, merges = np.ones(size), np.zeros(size), np.empty((size, 2), np.int64)
    # ``floor`` never exceeds a row's lowest cost, so rows are searched again only when due.
    nearest, floor = np.empty(size, np.int64), np.empty(size)
    for a in range(size):
        nearest[a], floor[a] = _nearest(costs[a], gone)
    done = 0
    while True:
        a, lowest = 0, np.inf
        for c in range(size):
            if floor[c] < lowest:
                a, lowest = c, floor[c]
        if lowest == np.inf:
            return merges[:done]
        b = nearest[a]
        due = costs[a, b, ESTIMATED] + gone[b] == lowest
        if due and costs[a, b, EXACT] != lowest:
            costs[a, b, ESTIMATED] = costs[b, a, ESTIMATED] = costs[a, b, EXACT]
            nearest[b], floor[b] = _nearest(costs[b], gone)
        elif due:
            a, b = min(a, b), max(a, b)
            merges[done, 0], merges[done, 1] = a, b
            done += 1
            gone[b] = floor[b] = np.inf
            for c in range(size):
                if gone[c] == 0.0 and c != a:
                    estimated, exact = _merged_costs(costs, sizes, a, b, c)
                    costs[a, c, ESTIMATED] = costs[c, a, ESTIMATED] = estimated
                    costs[a, c, EXACT] = costs[c, a, EXACT] = exact
                    if estimated < floor[c]:
                        nearest[c], floor[c] = a, estimated
            sizes[a] += sizes[b]
        nearest[a], floor[a] = _nearest(costs[a], gone)


@kernel
def _modularities(weights: Floats, strength: Floats, merges: Ints) -> Floats:
    """Return the modularity before the first merge and after each. Overwrites ``strength``."""
    size, total = len(weights), 0.0
    following, last = np.empty(size, np.int64), np.empty(size, np.int64)
    modularity = np.zeros(len(merges) + 1)
    for a in range(size):
        total += strength[a]
        following[a], last[a] = -1, a
    for a in range(size):
        modularity[0] -= (strength[a] / total) ** 2
    for step in range(len(merges)):
        a, b = merges[step, 0], merges[step, 1]
        between, one = 0.0, b
        while one >= 0:
            other = a
            while other >= 0:
                between += weights[one, other]
                other = following[other]
            one = following[one]
        gain = 2.0 * (between / total - strength[a] * strength[b] / total**2)
        modularity[step + 1] = modularity[step] + gain
        following[last[a]], last[a] = b, last[b]
        strength[a] += strength[b]
    return modularity


def _squared(matrix: Floats, workers: Workers) -> Floats:
    """Square a symmetric matrix in bands of rows, which are the same for any number of threads."""
    square, count = np.empty_like(matrix), -(-len(matrix) // BAND)

    def multiply(bands: Ints) -> None:
        for start in (BAND * bands).tolist():
            rows, end = matrix[start : start + BAND], start + BAND
            square[start:end, start:end] = rows @ rows.T
            square[start:end, :start] = rows @ matrix[:start].T
            square[:start, start:end] = square[start:end, :start].T

    # Long and short bands take turns, so that any share of them is about the same work.
    order = np.column_stack([np.arange(count)[::-1], np.arange(count)]).ravel()[:count]
    workers.run(multiply, order)
    return square


def walktrap(weights: Floats, workers: Workers = SERIAL) -> tuple[Ints, float]:
    """Return labels from 1, and modularity, of the best cut of a four-step Walktrap.

    ``weights`` is symmetric and non-negative with a zero diagonal. Where it is all zeros
    nothing tells people apart, and they form one community.
    """
    size = len(weights)
    if not weights.any():
        return np.ones(size, np.int64), 0.0
    gram, scale = _transition(weights)
    for _ in range(3):
        gram = _squared(gram, workers)
    costs = np.empty((size, size, 2))
    workers.run(partial(_pair_costs, weights, gram, scale, costs), np.arange(size))
    merges = _agglomerate(costs)
    modularity = _modularities(weights, weights.sum(axis=1), merges)
    steps = int(np.argmax(modularity > modularity.max() - 1e-12))
    # The community completed last is number 1; people left alone come at the end.
    labels, found = [0] * size, 0
    for first, second in merges[:steps][::-1].tolist():
        if labels[first] == 0:
            labels[first] = found = found + 1
        labels[second] = labels[first]
    numbered = np.array(labels)
    alone = numbered == 0
    numbered[alone] = found + 1 + np.arange(alone.sum())
    return numbered, float(modularity[steps])
