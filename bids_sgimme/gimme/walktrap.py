"""Walktrap communities (Pons and Latapy 2005) of a dense, weighted graph.

The partition and its numbering are igraph's. igraph walks edge lists, which takes seconds
for a thousand people who nearly all resemble each other; here the walk is three matrix
products.
"""

import numpy as np

from bids_sgimme.compiled import Floats, Ints, helper, kernel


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
def _nearest(cost: Floats, row: int) -> int:
    best, lowest = 0, np.inf
    for b in range(len(cost)):
        if cost[row, b] < lowest:
            best, lowest = b, cost[row, b]
    return best


@kernel
def _agglomerate(weights: Floats, ward: Floats, scale: Floats) -> tuple[Ints, Floats]:
    """Merge the adjacent pair that adds least to the within-community distance, repeatedly.

    ``ward`` arrives as the walk's Gram matrix and holds the true cost of every merge;
    ``cost`` holds what the method believes. For a neighbour of only one merged community
    that is an estimate, which is corrected when it becomes the lowest. Returns the merges,
    each naming its two communities by their first member, and modularity before and after.
    """
    size = len(weights)
    cost, between = np.empty((size, size)), np.empty((size, size))
    strength, members, own = np.zeros(size), np.ones(size), np.empty(size)
    for a in range(size):
        own[a] = ward[a, a] * scale[a] ** 2
    for a in range(size):
        for b in range(size):
            ward[a, b] = 0.5 * (own[a] + own[b]) - ward[a, b] * (scale[a] * scale[b])
            cost[a, b] = ward[a, b] if weights[a, b] > 0.0 else np.inf
            between[a, b] = weights[a, b]
            strength[a] += weights[a, b]
    total = 0.0
    for a in range(size):
        total += strength[a]
    merges, modularity = np.empty((size, 2), np.int64), np.zeros(size)
    # ``floor`` never exceeds a row's lowest cost, so rows are searched again only when due.
    nearest, floor = np.empty(size, np.int64), np.empty(size)
    for a in range(size):
        nearest[a] = _nearest(cost, a)
        floor[a] = cost[a, nearest[a]]
        modularity[0] -= (strength[a] / total) ** 2
    done = 0
    while True:
        a = 0
        for b in range(size):
            if floor[b] < floor[a]:
                a = b
        b = nearest[a]
        if floor[a] == np.inf:
            return merges[:done], modularity[: done + 1]
        if cost[a, b] != floor[a] or cost[a, b] != ward[a, b]:
            if cost[a, b] == floor[a]:
                cost[a, b] = cost[b, a] = ward[a, b]
                if cost[a, b] < floor[b]:
                    nearest[b], floor[b] = a, cost[a, b]
            nearest[a] = _nearest(cost, a)
            floor[a] = cost[a, nearest[a]]
            continue
        a, b = min(a, b), max(a, b)
        merges[done, 0], merges[done, 1] = a, b
        gain = 2.0 * (between[a, b] / total - strength[a] * strength[b] / total**2)
        modularity[done + 1] = modularity[done] + gain
        done += 1
        joined, n_a, n_b = ward[a, b], members[a], members[b]
        for c in range(size):
            n_c = members[c]
            if n_c == 0.0 or c in (a, b):
                continue
            together = n_a + n_b + n_c
            true = ((n_a + n_c) * ward[a, c] + (n_b + n_c) * ward[b, c] - n_c * joined) / together
            if cost[a, c] == ward[a, c] and cost[b, c] == ward[b, c]:
                believed = true
            elif cost[a, c] == np.inf and cost[b, c] == np.inf:
                believed = np.inf
            else:
                from_a = joined if cost[a, c] == np.inf else cost[a, c]
                from_b = joined if cost[b, c] == np.inf else cost[b, c]
                believed = ((n_a + n_c) * from_a + (n_b + n_c) * from_b - n_c * joined) / together
            ward[a, c] = ward[c, a] = true
            cost[a, c] = cost[c, a] = believed
            cost[c, b] = np.inf
            between[a, c] = between[c, a] = between[a, c] + between[b, c]
            if believed < floor[c]:
                nearest[c], floor[c] = a, believed
        cost[a, b] = floor[b] = np.inf
        members[a], members[b] = n_a + n_b, 0.0
        strength[a] += strength[b]
        nearest[a] = _nearest(cost, a)
        floor[a] = cost[a, nearest[a]]


def walktrap(weights: Floats) -> tuple[Ints, float]:
    """Return labels from 1, and modularity, of the best cut of a four-step Walktrap.

    ``weights`` is symmetric and non-negative with a zero diagonal. Where it is all zeros
    nothing tells people apart, and they form one community.
    """
    size = len(weights)
    if not weights.any():
        return np.ones(size, np.int64), 0.0
    gram, scale = _transition(weights)
    for _ in range(3):
        gram = gram @ gram.T
    merges, modularity = _agglomerate(weights, gram, scale)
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
