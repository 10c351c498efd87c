"""One person's local search on n F plus a price for each path.

Let W = I − A, and c be column i of W⁻¹, with zeros for the lagged values. With the other rows
held, the best row i on the columns G is proportional to S_GG⁻¹ c_G, and F changes by
−log(q ψ_i), where q = c_G' S_GG⁻¹ c_G. So one small factorisation prices every addition to a
row and every removal from it, in cycles too.
"""

from typing import NamedTuple

import numpy as np

from bids_sgimme.compiled import Flags, Floats, Ints, helper, kernel

#: A change must gain this much, in units of χ².
GAIN = 0.05
MAX_SWEEPS = 12
#: Between unit-variance series, a weight this large means that the row is lost.
RUNAWAY = 20.0


class Network(NamedTuple):
    """One person's state. Row i is the residual of variable i, with weight 1 on itself."""

    held: Flags  #: (p, D) the columns in each row, its own included
    rows: Floats  #: (p, D)
    psi: Floats  #: (p,)
    effects: Floats  #: (p, p) row i is column i of W⁻¹


class Scratch(NamedTuple):
    """Room for the factorisation of one row."""

    columns: Ints  #: (D,)
    basis: Floats  #: (D, D + 1) the row's columns, orthonormalised, against all columns and c
    inverse: Floats  #: (D, D) of the Cholesky factor
    vectors: Floats  #: (4, D + 1)


@helper
def _price_row(cov: Floats, held: Flags, c: Floats, scratch: Scratch) -> float:
    """Return q, or 0 if singular. Leave the row in ``vectors[0]``; in ``vectors[1]``, q's ratio.

    That is the factor by which q changes if a column is added or removed.
    """
    width, size, q = len(cov), 0, 0.0
    columns, basis, inverse = scratch.columns, scratch.basis, scratch.inverse
    row, ratio, left, lack = (
        scratch.vectors[0],
        scratch.vectors[1],
        scratch.vectors[2],
        scratch.vectors[3],
    )
    for j in range(width):
        row[j], left[j], lack[j] = 0.0, 1.0, c[j] if j < len(c) else 0.0
    for g in range(width):
        if not held[g]:
            continue
        if left[g] < 1e-9:
            return 0.0
        scale = 1.0 / np.sqrt(left[g])
        loading = lack[g] * scale
        for j in range(width):
            basis[size, j] = cov[g, j] * scale
        for b in range(size):
            inverse[size, b] = 0.0
        inverse[size, size] = scale
        for b in range(size):
            weight = basis[b, g] * scale
            for j in range(width):
                basis[size, j] -= weight * basis[b, j]
            for a in range(b + 1):
                inverse[size, a] -= weight * inverse[b, a]
        for j in range(width):
            left[j] -= basis[size, j] ** 2
            lack[j] -= basis[size, j] * loading
        columns[size] = g
        size += 1
        for a in range(size):
            row[columns[a]] += inverse[size - 1, a] * loading
        q += loading**2
    for j in range(width):
        ratio[j] = 1.0 + lack[j] ** 2 / (left[j] * q) if left[j] > 1e-6 else 1.0
    for a in range(size):
        variance = 0.0
        for b in range(a, size):
            variance += inverse[b, a] ** 2
        ratio[columns[a]] = 1.0 - row[columns[a]] ** 2 / (variance * q)
    return q


@helper
def _improve_row(
    cov: Floats, n: float, worth: Floats, net: Network, i: int, scratch: Scratch, steps: int
) -> float:
    """Add, drop and exchange paths into i, then refit it; return the change in the objective.

    ``worth`` is exp(price / n): infinite for a barred path, 0 for one that must stay. The change
    is infinite if the row is lost, which leaves it and its columns in disagreement.
    """
    p, width = net.rows.shape
    held, c, row, ratio = net.held[i], net.effects[i], scratch.vectors[0], scratch.vectors[1]
    paid, tried, owed, q = 1.0, -1, 0.0, 0.0
    for step in range(steps + 1):
        q = _price_row(cov, held, c, scratch)
        best, most = -1, 0.0
        for j in range(width if step < steps and q > 0.0 else 0):
            gain = ratio[j] * worth[j] if held[j] else ratio[j] / worth[j]
            if gain > most and (held[j] or tried < 0):
                best, most = j, gain
        if tried >= 0:  # a path that did not pay by itself stays only if it makes another idle
            best, tried = (best if most * owed > 1.0 + GAIN / n else tried), -2
        elif best >= 0 and most <= 1.0 + GAIN / n:
            if tried == -2 or step + 2 > steps:
                break
            for j in range(width):
                if not held[j] and ratio[j] > 1.0 + 4.0 / n and ratio[j] / worth[j] > owed:
                    tried, owed = j, ratio[j] / worth[j]
            best = tried
        if best < 0:
            break
        paid = paid / worth[best] if held[best] else paid * worth[best]
        held[best] = not held[best]
    own = row[i]
    for j in range(width):
        if not abs(row[j]) < RUNAWAY * abs(own) or q <= 0.0:
            return np.inf
    change = n * np.log(paid / (q * net.psi[i]))
    net.psi[i] = q / own**2
    # Sherman and Morrison's update of W⁻¹; the determinant grows by q / own.
    for j in range(p):
        scratch.vectors[2, j] = c[j] * own / q
    for k in range(p):
        weight = -1.0 if k == i else 0.0
        for j in range(p):
            weight += row[j] / own * net.effects[k, j]
        if abs(weight) > 1e-14:
            for j in range(p):
                net.effects[k, j] -= weight * scratch.vectors[2, j]
    for j in range(width):
        net.rows[i, j] = row[j] / own
    return change


@helper
def _copy(source: Network, target: Network, one: int, other: int) -> None:
    """Copy two rows, and the effects."""
    p, width = source.rows.shape
    for i in (one, other):
        target.psi[i] = source.psi[i]
        for j in range(width):
            target.held[i, j], target.rows[i, j] = source.held[i, j], source.rows[i, j]
    for i in range(p):
        for j in range(p):
            target.effects[i, j] = source.effects[i, j]


@helper
def _try_move(
    cov: Floats,
    n: float,
    worth: Floats,
    net: Network,
    spare: Network,
    move: tuple[int, int, bool],
    scratch: Scratch,
) -> float:
    """Improve row i if j is i. Else turn j → i round, or join it by i → j, and mend both rows.

    Return the change in the objective; a move that does not pay is undone.
    """
    i, j, loop = move
    _copy(net, spare, i, j)
    change, own_i, own_j = 0.0, worth[i, j], worth[j, i]
    if i != j:
        net.held[j, i], worth[j, i] = True, 0.0
        net.held[i, j], worth[i, j] = loop, 0.0 if loop else np.inf
        change = n * np.log(own_j if loop else own_j / own_i)
        # Lagged paths between the two can stand in for a loop, and would leave it unidentified.
        for k, column in ((i, len(net.psi) + j), (j, len(net.psi) + i)):
            if loop and column < len(cov) and net.held[k, column] and worth[k, column] > 0.0:
                net.held[k, column] = False
                change -= n * np.log(worth[k, column])
    for turn in range(1 if i == j else 6 if loop else 2):
        k = j if turn % 2 else i
        change += _improve_row(cov, n, worth[k], net, k, scratch, 0 if loop and turn < 4 else 12)
        if change == np.inf:
            break
    worth[i, j], worth[j, i] = own_i, own_j
    if change < (0.0 if i == j else -GAIN):
        return change
    _copy(spare, net, i, j)
    return 0.0


@kernel
def climb(
    cov: Floats, n: Floats, price: Floats, held: Flags, settled: Flags, people: Ints, out: Floats
) -> None:
    """Search from each person's ``held`` paths (N, p, D) to a local minimum, in place.

    A path's ``price`` is +inf if it is barred and -inf if it must stay. The ``settled`` paths
    (N, p, p) are not turned round. ``out`` gets the objective, and ``price`` is overwritten with
    the rows.
    """
    _, p, width = held.shape
    scratch = Scratch(
        np.empty(width, np.int64),
        np.empty((width, width)),
        np.empty((width, width)),
        np.empty((4, width)),
    )
    worth, age = np.empty((p, width)), np.empty((2, p), np.int64)
    room = np.empty((4, p, width))
    effects, psi = np.empty((2, p, p)), np.empty((2, p))
    spare = Network(np.empty((p, width), np.bool_), room[0], psi[0], effects[0])
    for k in people:
        net, total = Network(held[k], room[1], psi[1], effects[1]), 0.0
        for i in range(p):
            for j in range(width):
                worth[i, j], net.rows[i, j] = np.exp(price[k, i, j] / n[k]), i == j
                total += price[k, i, j] if held[k, i, j] and worth[i, j] > 0.0 else 0.0
            for j in range(p):
                net.effects[i, j] = i == j
            held[k, i, i], worth[i, i], net.psi[i], age[0, i] = True, 0.0, 1.0, 0
        for i in range(2 * p):
            total += _improve_row(cov[k], n[k], worth[i % p], net, i % p, scratch, 0 * p)
        for sweep in range(MAX_SWEEPS if total < np.inf else 0):
            before = total
            for cell in range(p + 2 * p * p):
                # First each row by itself; then the paths next to a row that has lately changed.
                i, j = (cell, cell) if cell < p else divmod((cell - p) // 2, p)
                if cell >= p and (
                    not held[k, i, j]
                    or held[k, j, i]
                    or settled[k, i, j]
                    or max(age[0, i], age[0, j]) < sweep
                    or worth[j, i] == np.inf
                    or worth[i, j] == 0.0
                ):
                    continue
                move = (i, j, cell >= p and (cell - p) % 2 == 1)
                change = _try_move(cov[k], n[k], worth, net, spare, move, scratch)
                total += change
                if change < -1.0:
                    age[0, i] = age[0, j] = sweep + 1
            if total > before - 0.5:
                break
        out[k] = total
        for i in range(p):
            held[k, i, i] = False
            for j in range(width):
                price[k, i, j] = net.rows[i, j]
