"""One network's local search on −2 log L plus a price for each path.

With B(z) = I − A − Φz, r_i its rows and ψ_i = r_i' S r_i, Whittle's likelihood over a band is

    −2 log L = n [ Σ_i log ψ_i − 2 Σ_q w_q log |det B(z_q)| ]

for nodes z_q on the band. Over all frequencies the one node z = 0 is exact, and gives the usual
likelihood. Let c be the weighted mean of Re(e_q, z_q e_q), where e_q is column i of B(z_q)⁻¹.
With the other rows held, the best row i on the columns G is proportional to S_GG⁻¹ c_G: exactly
for z = 0, and as a step towards it on a band. So one small factorisation prices every addition
to a row and every removal from it, in cycles too.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bids_sgimme.compiled import Flags, Floats, Ints, helper, kernel

Complexes = NDArray[np.complex128]

#: A change must gain this much, in units of χ².
GAIN = 0.05
MAX_SWEEPS, MAX_STEPS = 12, 12
#: Between unit-variance series, a weight this large means that the row is lost.
RUNAWAY = 20.0
#: What to do with the starting paths; combine with |. They are always fitted.
SEARCH, WEIGH_DIRECTIONS, CONVERGE = 1, 2, 4
#: Take every row for a regression. That is exact without cycles, and saves the updates of B⁻¹.
REGRESSIONS = 8


class Likelihoods(NamedTuple):
    """All that the likelihood needs of N people; one person's lack the first axis."""

    cov: Floats  #: (N, 2p, 2p) correlations of the current and the previous values
    n: Floats  #: (N,) independent values
    nodes: Complexes  #: (N, Q)
    weights: Floats  #: (N, Q) of the nodes; those of 0 come last
    #: (N, 2) the autoregression that rows start from, and the weight of a penalty on leaving it
    prior: Floats

    def subset(self, people: Ints) -> "Likelihoods":
        """Return the people at these positions."""
        return Likelihoods._make(values[people] for values in self)


class Fits(NamedTuple):
    """The networks of N people, and what the search learnt about each of their cells."""

    held: Flags  #: (N, p, 2p)
    theta: Floats  #: (N, p, 2p)
    #: (N, p, 2p) each path's partial correlation with its target, given the target's other paths
    partial: Floats
    #: (N, p, 2p) the variance of each held weight, times n
    variance: Floats
    reversal: Floats  #: (N, p, p) the rise in the objective if a held path is turned round
    objective: Floats  #: (N,) infinite if the fit is lost


class _State(NamedTuple):
    """One person's network. Row i is the residual of variable i, with weight 1 on itself."""

    held: Flags  #: (p, 2p) the columns in each row, its own included
    rows: Floats  #: (p, 2p)
    psi: Floats  #: (p,)
    effects: Complexes  #: (Q, p, p) row i is column i of B(z)⁻¹


class _Work(NamedTuple):
    """One person's data and prices, and room for the factorisation of one row."""

    cov: Floats
    n: float
    nodes: Complexes
    weights: Floats
    prior: Floats
    regressions: bool
    worth: Floats  #: (p, 2p) exp(price / n): infinite for a barred path, 0 for one that must stay
    order: Ints  #: (p,) the rows by their autocorrelation, so that their given order is idle
    columns: Ints  #: (2p,)
    basis: Floats  #: (2p, 2p) the row's columns, orthonormalised, against all columns
    inverse: Floats  #: (2p, 2p) of the Cholesky factor
    vectors: Floats  #: (5, 2p)


# Rows of ``_Work.vectors``.
ROW, RATIO, LEFT, LACK, PULL = range(5)


@helper
def _price_row(work: _Work, held: Flags, i: int) -> float:
    """Return q = c' S⁻¹ c over the held columns, or 0 if they are singular.

    Leaves the row, and for each column the ratio by which q changes if it is added or removed.
    """
    cov, columns, basis, inverse = work.cov, work.columns, work.basis, work.inverse
    row, ratio = work.vectors[ROW], work.vectors[RATIO]
    left, lack = work.vectors[LEFT], work.vectors[LACK]
    width, size, q = len(cov), 0, 0.0
    past, centre, penalty = width // 2 + i, work.prior[0], work.prior[1]
    for j in range(width):
        row[j], left[j], lack[j] = 0.0, 1.0, work.vectors[PULL, j]
    left[i] += penalty * centre**2
    left[past] += penalty
    for g in range(width):
        if not held[g]:
            continue
        if left[g] < 1e-9:
            return 0.0
        scale = 1.0 / np.sqrt(left[g])
        loading = lack[g] * scale
        for j in range(width):
            basis[size, j] = cov[g, j] * scale
        if g in (i, past):
            own = penalty * scale * (centre if g == i else 1.0)
            basis[size, i] += own * centre
            basis[size, past] += own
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
        left[columns[a]] = variance
    return q


@helper
def _set_pull(work: _Work, net: _State, i: int) -> None:
    """Compute c, the gradient of the log determinant in row i."""
    p, pull = len(net.psi), work.vectors[PULL]
    for j in range(2 * p):
        pull[j] = 0.0
    for q in range(len(work.nodes)):
        for j in range(p):
            effect = net.effects[q, i, j] * work.weights[q]
            pull[j] += effect.real
            pull[p + j] += (effect * work.nodes[q]).real


@helper
def _replace_row(work: _Work, net: _State, i: int) -> float:
    """Adopt the priced row, update B⁻¹ as Sherman and Morrison do, and return Δ log |det B|."""
    p, row, growth, size = len(net.psi), work.vectors[ROW], 0.0, 0
    for j in range(2 * p):
        net.rows[i, j] = row[j] / row[i]
        if row[j] != 0.0:
            work.columns[size] = j
            size += 1
    for q in range(len(work.nodes)):
        effects = net.effects[q]
        for turn in range(1 if work.regressions else p):
            k, product = (i + turn) % p, 0.0j
            for j in work.columns[:size]:
                value = effects[k, j] if j < p else effects[k, j - p] * work.nodes[q]
                product += net.rows[i, j] * value
            if k == i:
                size_squared = max(product.real**2 + product.imag**2, 1e-300)
                growth += work.weights[q] * np.log(size_squared) / 2
                ratio = product.conjugate() * (1.0 / size_squared)
                for j in range(p):
                    effects[i, j] *= ratio
            elif abs(product.real) + abs(product.imag) > 1e-12:
                for j in range(p):
                    effects[k, j] -= product * effects[i, j]
    return growth


@helper
def _improve_row(work: _Work, net: _State, i: int, steps: int) -> float:
    """Add, drop and exchange paths into i, then refit it; return the change in the objective.

    The change is infinite if the row is lost, which leaves it and its columns in disagreement.
    """
    width, n, worth, held = len(work.cov), work.n, work.worth[i], net.held[i]
    row, ratio = work.vectors[ROW], work.vectors[RATIO]
    paid, tried, owed, q = 1.0, -1, 0.0, 0.0
    _set_pull(work, net, i)
    for step in range(steps + 1):
        q = _price_row(work, held, i)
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
    for j in range(width):
        if not abs(row[j]) < RUNAWAY * abs(row[i]) or q <= 0.0:
            return np.inf
    before, net.psi[i] = net.psi[i], q / row[i] ** 2
    return float(n * (np.log(paid * net.psi[i] / before) - 2.0 * _replace_row(work, net, i)))


@helper
def _copy(source: _State, target: _State, one: int, other: int) -> None:
    """Copy two rows, and the effects."""
    p, width = source.rows.shape
    for i in (one, other):
        target.psi[i] = source.psi[i]
        for j in range(width):
            target.held[i, j], target.rows[i, j] = source.held[i, j], source.rows[i, j]
    for q in range(len(source.effects)):
        for i in range(p):
            for j in range(p):
                target.effects[q, i, j] = source.effects[q, i, j]


@helper
def _turn(work: _Work, net: _State, i: int, j: int, loop: bool) -> float:
    """Turn j → i round, or join it by i → j, and mend both rows; return the change.

    A path that must stay is turned at no price, for the evidence of its direction.
    """
    worth, n, p = work.worth, work.n, len(net.psi)
    own_i, own_j = worth[i, j], worth[j, i]
    net.held[j, i], worth[j, i] = True, 0.0
    net.held[i, j], worth[i, j] = loop, 0.0 if loop else np.inf
    change = n * np.log(own_j if loop else own_j / own_i) if own_i > 0.0 else 0.0
    # Lagged paths between the two can stand in for a loop, and would leave it unidentified.
    for k, column in ((i, p + j), (j, p + i)):
        if loop and net.held[k, column] and worth[k, column] > 0.0:
            net.held[k, column] = False
            change -= n * np.log(worth[k, column])
    for turn in range(6 if loop else 2 + 2 * (len(work.nodes) > 1)):
        steps = MAX_STEPS * (not loop or turn > 3)
        change += _improve_row(work, net, j if turn % 2 else i, steps)
        if change == np.inf:
            break
    worth[i, j], worth[j, i] = own_i, own_j
    return float(change)


@helper
def _start(work: _Work, net: _State, passes: int) -> float:
    """Fit the held paths, from the autoregressions alone; return the objective."""
    p, centre, total = len(net.psi), work.prior[0], 0.0
    for i in range(p):
        net.held[i, i], work.worth[i, i] = True, 0.0
        for j in range(2 * p):
            net.rows[i, j] = 1.0 if j == i else -centre if j == p + i else 0.0
            if net.held[i, j] and work.worth[i, j] > 0.0:
                total += np.log(work.worth[i, j])
        net.psi[i] = 1.0
        for q in range(len(work.nodes)):
            own = 1.0 - centre * work.nodes[q]
            for j in range(p):
                net.effects[q, i, j] = own.conjugate() * ((i == j) / (own.real**2 + own.imag**2))
            total -= work.weights[q] * np.log(own.real**2 + own.imag**2)
    total *= work.n
    lost = False
    for _ in range(passes):
        before, lost = total, False
        for i in work.order:
            change = _improve_row(work, net, i, 0 * p)
            total += change if change < np.inf else 0.0
            lost |= change == np.inf
        if not abs(total - before) > 1e-4:
            break
    return np.inf if lost else total


@helper
def _search(work: _Work, net: _State, spare: _State, loops: bool) -> float:
    """Sweep to a local minimum; return the change in the objective."""
    p, total, worth = len(net.psi), 0.0, work.worth
    age = np.zeros(p, np.int64)
    for sweep in range(MAX_SWEEPS):
        before = total
        for i in work.order:  # first each row by itself
            for j in range(2 * p):
                spare.held[i, j] = net.held[i, j]
            change = _improve_row(work, net, i, MAX_STEPS + 0 * p)
            for j in range(2 * p if change == np.inf else 0):
                net.held[i, j] = spare.held[i, j]
            total += change if change < np.inf else 0.0
            age[i] = sweep + 1 if change < -1.0 else age[i]
        for cell in range(
            0 if work.regressions else p * p
        ):  # then the paths next to a row that has lately changed
            i, j = work.order[cell // p], work.order[cell % p]
            for move in range(1 + loops):
                if not net.held[i, j] or net.held[j, i] or max(age[i], age[j]) < sweep:
                    break
                if worth[j, i] == np.inf or worth[i, j] == 0.0:
                    break
                _copy(net, spare, i, j)
                change = _turn(work, net, i, j, move == 1)
                if change < -GAIN:
                    total += change
                    age[i] = age[j] = sweep + (change < -1.0)
                else:
                    _copy(spare, net, i, j)
        if total > before - 0.5:
            break
    return total


@helper
def _weigh_directions(work: _Work, net: _State, spare: _State, reversal: Floats) -> None:
    p = len(net.psi)
    for cell in range(p * p):
        i, j = divmod(cell, p)
        reversal[i, j] = 0.0
        if net.held[i, j] and not net.held[j, i] and work.worth[j, i] < np.inf:
            _copy(net, spare, i, j)
            reversal[i, j] = _turn(work, net, i, j, i == j)
            _copy(spare, net, i, j)


@helper
def _report(work: _Work, net: _State, theta: Floats, partial: Floats, variance: Floats) -> None:
    p, width = net.rows.shape
    row, ratio, lack = work.vectors[ROW], work.vectors[RATIO], work.vectors[LACK]
    for i in range(p):
        _set_pull(work, net, i)
        q = _price_row(work, net.held[i], i)
        for j in range(width):
            theta[i, j] = partial[i, j] = variance[i, j] = 0.0
            if j == i or q <= 0.0:
                continue
            if net.held[i, j]:
                theta[i, j] = -net.rows[i, j]
                partial[i, j] = -np.sign(row[j]) * np.sqrt(max(1.0 - ratio[j], 0.0))
                # The row's own weight is held at 1, which takes this share of the variance.
                variance[i, j] = (work.vectors[LEFT, j] - row[j] ** 2 / q) * q / row[i] ** 2
            else:
                partial[i, j] = -np.sign(lack[j]) * np.sqrt(1.0 - 1.0 / ratio[j])
    for i in range(p):
        net.held[i, i] = False


@kernel
def search_people(
    data: Likelihoods, price: Floats, kind: Ints, task: int, loops: bool, fits: Fits, people: Ints
) -> None:
    """Fit these people's held paths and do the ``task``, in place.

    Person k pays ``price[kind[k]]``, shape (p, 2p): +inf bars a path, and -inf keeps it. With
    ``loops``, each path at lag 0 is also tried both ways at once.
    """
    _, p, width = fits.held.shape
    room, squares = np.empty((3, p, width)), np.empty((2, width, width))
    vectors, columns, psi = np.empty((5, width)), np.empty(width, np.int64), np.empty((2, p))
    effects = np.empty((2, data.nodes.shape[1], p, p), np.complex128)
    spare_held, order = np.empty((p, width), np.bool_), np.zeros(p, np.int64)
    for k in people:
        size = 0
        for weight in data.weights[k]:
            size += weight > 0.0
        for i in range(p):
            rank, own = 0, data.cov[k, i, p + i]
            for j in range(p):
                rank += data.cov[k, j, p + j] > own or (data.cov[k, j, p + j] == own and j < i)
            order[rank] = i
            for j in range(width):
                room[0, i, j] = np.exp(price[kind[k], i, j] / data.n[k])
        work = _Work(
            data.cov[k],
            data.n[k],
            data.nodes[k, :size],
            data.weights[k, :size],
            data.prior[k],
            task & REGRESSIONS > 0,
            room[0],
            order,
            columns,
            squares[0],
            squares[1],
            vectors,
        )
        net = _State(fits.held[k], room[1], psi[0], effects[0, :size])
        spare = _State(spare_held, room[2], psi[1], effects[1, :size])
        total = _start(work, net, 100 if task & CONVERGE else 2 + 2 * (size > 1))
        if task & SEARCH and total < np.inf:
            total += _search(work, net, spare, loops)
        if task & WEIGH_DIRECTIONS and total < np.inf:
            _weigh_directions(work, net, spare, fits.reversal[k])
        fits.objective[k] = total
        _report(work, net, fits.theta[k], fits.partial[k], fits.variance[k])
