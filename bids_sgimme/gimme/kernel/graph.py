"""The free paths as a sparse graph, ordered so that causes come before their effects."""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Codes, Ints, helper
from bids_sgimme.gimme.kernel.model import ABSENT


class Graph(NamedTuple):
    """Free paths by row. In a row, the paths that lie on a cycle come last."""

    start: Ints  #: (p + 1,) row i holds paths start[i] to start[i + 1]
    looped: Ints  #: (p,) the row's first path that lies on a cycle
    column: Ints  #: (paths,) the source of each path
    order: Ints  #: (p,) rows by component, components in topological order
    bounds: Ints  #: (components + 1,) component c is order[bounds[c] : bounds[c + 1]]
    component: Ints  #: (p,)
    widest: int  #: most paths in one row


class Cycle(NamedTuple):
    """The paths inside one strongly connected component, grouped by row."""

    rows: Ints  #: (c,) its variables
    start: Ints  #: (c + 1,) rows[k] holds entries start[k] to start[k + 1]
    path: Ints  #: (q,) index into the graph's paths
    target: Ints  #: (q,) position in ``rows``
    source: Ints  #: (q,) position in ``rows``


@helper
def _components(start: Ints, column: Ints, order: Ints, bounds: Ints, component: Ints) -> int:
    """Tarjan's algorithm along paths walked backwards, which emits causes first."""
    p = len(order)
    work = np.zeros((5, p), np.int64)
    visit, low, cursor, trail, waiting = work[0], work[1], work[2], work[3], work[4]
    visited = placed = found = n_waiting = 0
    for root in range(p):
        depth = -1 if visit[root] else 0
        trail[0] = root
        while depth >= 0:
            row = trail[depth]
            if visit[row] == 0:
                visited += 1
                visit[row] = low[row] = visited
                cursor[row] = start[row]
                component[row] = -1
                waiting[n_waiting] = row
                n_waiting += 1
            if cursor[row] < start[row + 1] and column[cursor[row]] < p:
                parent = column[cursor[row]]
                if visit[parent] == 0:
                    depth += 1
                    trail[depth] = parent
                    continue
                if component[parent] < 0 and low[parent] < low[row]:
                    low[row] = low[parent]
                cursor[row] += 1
                continue
            depth -= 1
            if low[row] == visit[row]:
                bounds[found] = placed
                while component[row] < 0:
                    n_waiting -= 1
                    component[waiting[n_waiting]] = found
                    order[placed] = waiting[n_waiting]
                    placed += 1
                found += 1
    bounds[found] = p
    return found


@helper
def build_graph(level: Codes) -> Graph:
    """Index the free paths and find the cycles among them."""
    p, width = level.shape
    total = 0
    for i in range(p):
        for j in range(width):
            total += level[i, j] != ABSENT
    work = np.empty((5, p + 1), np.int64)
    start, looped, order, bounds = work[0], work[1, :p], work[2, :p], work[3]
    component = work[4, :p]
    column = np.empty(total + 1, np.int64)
    start[0] = filled = widest = 0
    for i in range(p):
        for j in range(width):
            column[filled] = j
            filled += level[i, j] != ABSENT
        start[i + 1] = filled
        widest = max(widest, filled - start[i])
    found = _components(start, column, order, bounds, component)
    for i in range(p):
        looped[i] = start[i + 1]
        for e in range(start[i + 1] - 1, start[i] - 1, -1):
            if column[e] < p and component[column[e]] == component[i]:
                looped[i] -= 1
                column[e], column[looped[i]] = column[looped[i]], column[e]
    return Graph(start, looped, column[:total], order, bounds[: found + 1], component, widest)


@helper
def cycle_of(graph: Graph, c: int) -> Cycle:
    """List the paths inside component ``c``."""
    rows = graph.order[graph.bounds[c] : graph.bounds[c + 1]]
    position = np.empty(len(graph.order), np.int64)
    start = np.zeros(len(rows) + 1, np.int64)
    for k in range(len(rows)):
        position[rows[k]] = k
        start[k + 1] = start[k] + graph.start[rows[k] + 1] - graph.looped[rows[k]]
    work = np.empty((3, start[-1]), np.int64)
    path, target, source = work[0], work[1], work[2]
    for k in range(len(rows)):
        for e in range(start[k], start[k + 1]):
            path[e] = graph.looped[rows[k]] + e - start[k]
            target[e] = k
            source[e] = position[graph.column[path[e]]]
    return Cycle(rows, start, path, target, source)
