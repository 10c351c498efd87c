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

from bids_sgimme.core.compiled import Flags, Floats, Ints, in_place, inlined, kernel

Complexes = NDArray[np.complex128]

#: A change must gain this much, in units of χ².
GAIN = 0.05
#: A fit has converged once a pass gains less.
SETTLED = 1e-4
#: A path with a χ² above this is tried in exchange for another.
MIN_SWAP_CHI2 = 4.0
MAX_SWEEPS, MAX_STEPS = 12, 12
#: Between unit-variance series, a weight this large means that the row is lost.
RUNAWAY = 20.0
#: A search among more regions than this ignores effects so faint, which only long chains have.
MOST_EXACT, FAINT = 60, 1e-4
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
    #: (N, p, 2p) with CONVERGE, the variance of each held weight, times n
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
    centre: float  #: of the prior on each autoregression, which is always held
    penalty: float  #: its weight
    regressions: bool
    negligible: float  #: the largest error that a column of B⁻¹ may keep from one change
    price: Floats  #: (p, 2p) +inf for a barred path, and -inf for one that must stay
    columns: Ints  #: (2p + 1,) those that the row holds
    inverse: Floats  #: (2p, 2p) of the Cholesky factor of their correlations
    vectors: Floats  #: (7, 2p)


# Rows of ``_Work.vectors``: by a held column's place among them, by column, and one to spare.
ROW, LOADING, VARIANCE, RISE, LEFT, LACK, SPARE = range(7)


@inlined
def _gather(held: Flags, columns: Ints) -> int:
    """List the held columns; return their number."""
    size = 0
    for j in range(len(held)):
        columns[size] = j
        size += held[j]
    return size


@inlined
def _fit_row(work: _Work, net: _State, i: int, size: int) -> float:
    """Return q = c' S⁻¹ c over the listed columns, or 0 if they are singular.

    Leaves the row, and the variance of each of its weights.
    """
    p, columns, inverse, vectors = len(net.psi), work.columns, work.inverse, work.vectors
    q = 0.0
    for a in range(size):
        g, left, lack = columns[a], 1.0, 0.0
        idle = work.regressions and g != i and g != p + i
        for node in range(0 if idle else len(work.nodes)):  # c, the gradient of log |det B|
            effect = net.effects[node, i, g if g < p else g - p] * work.weights[node]
            lack += effect.real if g < p else (effect * work.nodes[node]).real
        left += work.penalty * (work.centre**2 if g == i else 1.0 if g == p + i else 0.0)
        for b in range(a):
            paired = min(g, columns[b]) == i and max(g, columns[b]) == p + i
            vectors[SPARE, b] = work.cov[g, columns[b]] + paired * work.penalty * work.centre
            inverse[a, b] = shared = 0.0
            for c in range(b + 1):
                shared += inverse[b, c] * vectors[SPARE, c]
            for c in range(b + 1):
                inverse[a, c] -= shared * inverse[b, c]
            left -= shared**2
            lack -= shared * vectors[LOADING, b]
        if left < 1e-9:
            return 0.0
        scale = 1.0 / np.sqrt(left)
        inverse[a, a], vectors[ROW, a], vectors[VARIANCE, a] = 1.0, 0.0, 0.0
        vectors[LOADING, a] = loading = lack * scale
        for b in range(a + 1):
            inverse[a, b] *= scale
            vectors[ROW, b] += inverse[a, b] * loading
            vectors[VARIANCE, b] += inverse[a, b] ** 2
        q += loading**2
    return q


@inlined
def _price_additions(work: _Work, net: _State, i: int, size: int, q: float) -> None:
    """Leave, for each column that the fitted row lacks, the share by which it would raise q."""
    p, vectors = len(net.psi), work.vectors
    left, lack, basis = vectors[LEFT], vectors[LACK], vectors[SPARE]
    for j in range(2 * p):
        left[j], lack[j], basis[j] = 1.0, 0.0, 0.0
    for node in range(0 if work.regressions else len(work.nodes)):
        weight, z = work.weights[node], work.nodes[node]
        for j in range(p):
            lack[j] += weight * net.effects[node, i, j].real
            lack[p + j] += weight * (net.effects[node, i, j] * z).real
    for a in range(size):  # the row's columns, orthonormalised, against all columns
        for b in range(a):
            weight, cov = work.inverse[a, b], work.cov[work.columns[b]]
            for j in range(2 * p):
                basis[j] += weight * cov[j]
        weight, cov, loading = work.inverse[a, a], work.cov[work.columns[a]], vectors[LOADING, a]
        for j in range(2 * p):
            shared, basis[j] = basis[j] + weight * cov[j], 0.0
            left[j] -= shared**2
            lack[j] -= shared * loading
    for j in range(2 * p):
        rise = lack[j] ** 2 / (left[j] * q)
        vectors[RISE, j] = rise if left[j] > 1e-6 else 0.0
    for a in range(size):
        vectors[RISE, work.columns[a]] = 0.0


@inlined
def _product(work: _Work, net: _State, i: int, size: int, node: int, k: int) -> complex:
    """Return row i of B(z), whose columns are listed, times column k of the B(z)⁻¹ in hand."""
    p, now, past = len(net.psi), 0.0j, 0.0j
    for a in range(size):
        j = work.columns[a]
        if work.regressions and j != i and j != p + i:
            continue
        if j < p:
            now += net.rows[i, j] * net.effects[node, k, j]
        elif work.nodes[node] != 0.0:
            past += net.rows[i, j] * net.effects[node, k, j - p]
    return complex(now + past * work.nodes[node])


@inlined
def _spread(work: _Work, net: _State, i: int, first: int, last: int) -> None:
    """Bring these columns of B⁻¹ up to date with a new row i, as Sherman and Morrison do."""
    if work.regressions:
        return
    size = _gather(net.held[i], work.columns)
    for node in range(len(work.nodes)):
        for k in range(first, last):
            product = _product(work, net, i, size, node, k)
            if k != i and abs(product.real) + abs(product.imag) > work.negligible:
                for j in range(len(net.psi)):
                    net.effects[node, k, j] -= product * net.effects[node, i, j]


@in_place
def _improve_row(work: _Work, net: _State, i: int, steps: int) -> float:
    """Add, drop and exchange paths into i, then refit it; return the change in the objective.

    Of B⁻¹, only column i is brought up to date. The change is infinite if the row is lost, which
    leaves it and its columns in disagreement.
    """
    p, n, price, held = len(net.psi), work.n, work.price[i], net.held[i]
    row, rise, columns = work.vectors[ROW], work.vectors[RISE], work.columns
    paid, tried, owed, q, size, exchanged = 0.0, -1, 0.0, 0.0, _gather(held, columns), False
    for step in range(steps + 1):
        q = _fit_row(work, net, i, size)
        if step == steps or (tried >= 0 and not held[tried]) or (q <= 0.0 and tried < 0):
            break
        best, most = -1, GAIN - (owed if tried >= 0 else 0.0)
        for a in range(size if q > 0.0 else 0):
            fall = row[a] ** 2 / (work.vectors[VARIANCE, a] * q)
            if price[columns[a]] - n * fall > most:  # a bound, which saves most logarithms
                gain = price[columns[a]] + n * np.log1p(-fall)
                best, most = (columns[a], gain) if gain > most else (best, most)
        if tried >= 0:  # a path that did not pay by itself stays only if it makes another idle
            best = tried if best < 0 else best
            tried, exchanged = (tried if best == tried else -1), True
        else:
            _price_additions(work, net, i, size, q)
            likeliest, owed = -1, -np.inf
            for j in range(2 * p):
                bound = n * rise[j] - price[j]
                if (bound > (owed if n * rise[j] > MIN_SWAP_CHI2 else GAIN)) & (rise[j] > 0.0):
                    gain = n * np.log1p(rise[j]) - price[j]
                    if gain > owed and (gain > GAIN or n * rise[j] > MIN_SWAP_CHI2):
                        likeliest, owed = j, gain
            if owed > most:
                best = likeliest
            elif best < 0:
                if exchanged or step + 2 > steps or likeliest < 0:
                    break
                best = tried = likeliest
        paid += -price[best] if held[best] else price[best]
        held[best], columns[size] = not held[best], best
        for a in range(0 if held[best] else size):
            columns[a] = columns[size - 1] if columns[a] == best else columns[a]
        size += 1 if held[best] else -1
    own = 0.0
    for a in range(size):
        own = row[a] if columns[a] == i else own
    for a in range(size):
        if not abs(row[a]) < RUNAWAY * abs(own) or q <= 0.0:
            return np.inf
    for j in range(2 * p):
        net.rows[i, j] = 0.0
    for a in range(size):
        net.rows[i, columns[a]] = row[a] / own
    before, net.psi[i] = net.psi[i], q / own**2
    change = np.log(net.psi[i] / before)
    for node in range(len(work.nodes)):
        product = _product(work, net, i, size, node, i)
        square = max(product.real**2 + product.imag**2, 1e-300)
        change -= work.weights[node] * np.log(square)
        for j in range(i if work.regressions else 0, i + 1 if work.regressions else p):
            net.effects[node, i, j] *= product.conjugate() * (1.0 / square)
    return float(paid + n * change)


@inlined
def _copy(source: _State, target: _State, one: int, other: int) -> None:
    """Copy two rows, and their columns of B⁻¹."""
    p, width = source.rows.shape
    for i in (one, other):
        target.psi[i] = source.psi[i]
        for j in range(width):
            target.held[i, j], target.rows[i, j] = source.held[i, j], source.rows[i, j]
        for node in range(len(source.effects)):
            for j in range(p):
                target.effects[node, i, j] = source.effects[node, i, j]


@in_place
def _try_turn(
    work: _Work, net: _State, spare: _State, i: int, j: int, loop: bool, needed: float
) -> float:
    """Turn j → i round, or join it by i → j, and mend both rows; return the change.

    Unless that is below ``needed``, the network is put back. A path that must stay is turned at no
    price, for the evidence of its direction.
    """
    price, p = work.price, len(net.psi)
    _copy(net, spare, i, j)
    own_i, own_j = price[i, j], price[j, i]
    net.held[j, i], price[j, i] = True, -np.inf
    net.held[i, j], price[i, j] = loop, -np.inf if loop else np.inf
    change = (own_j if loop else own_j - own_i) if own_i > -np.inf else 0.0
    # Lagged paths between the two can stand in for a loop, and would leave it unidentified.
    for k, column in ((i, p + j), (j, p + i)):
        if loop and net.held[k, column] and price[k, column] > -np.inf:
            net.held[k, column] = False
            change -= price[k, column]
    for turn in range(6 if loop else 2 + 2 * (len(work.nodes) > 1)):
        one, other = (j, i) if turn % 2 else (i, j)
        change += _improve_row(work, net, one, MAX_STEPS * (not loop or turn > 3))
        if change == np.inf:
            break
        _spread(work, net, one, other, other + 1)
    price[i, j], price[j, i] = own_i, own_j
    if change < needed:
        for one in (i, j):
            _spread(work, net, one, 0 * p, p)
    else:
        _copy(spare, net, i, j)
    return float(change)


@in_place
def _start(work: _Work, net: _State, price: Floats) -> float:
    """Set the prices, and begin from the autoregressions alone; return that objective."""
    p, total = len(net.psi), 0.0
    for i in range(p):
        for j in range(2 * p):
            work.price[i, j], net.rows[i, j] = price[i, j], 0.0
        net.held[i, i], work.price[i, i], net.psi[i] = True, -np.inf, 1.0
        for j in work.columns[: _gather(net.held[i], work.columns)]:
            total += work.price[i, j] if work.price[i, j] > -np.inf else 0.0
        net.rows[i, i], net.rows[i, p + i] = 1.0, -work.centre
        for node in range(len(work.nodes)):
            own = 1.0 - work.centre * work.nodes[node]
            for j in range(0 if work.regressions else p):
                net.effects[node, i, j] = 0.0
            net.effects[node, i, i] = own.conjugate() * (1.0 / (own.real**2 + own.imag**2))
            total -= work.n * work.weights[node] * np.log(own.real**2 + own.imag**2)
    return total


@in_place
def _sweep(
    work: _Work, net: _State, spare: Flags, order: Ints, steps: int, changes: Floats
) -> float:
    """Improve each row by itself; return the change, and leave each row's. A lost row stays."""
    p, total = len(net.psi), 0.0
    for i in order:
        if work.regressions and abs(changes[i]) < (GAIN if steps else SETTLED / p):
            continue  # nor can other rows have unsettled it
        for j in range(2 * p if steps else 0):
            spare[i, j] = net.held[i, j]
        changes[i] = _improve_row(work, net, i, steps)
        if changes[i] < np.inf:
            total += changes[i]
            _spread(work, net, i, 0 * p, p)
        for j in range(2 * p if steps and changes[i] == np.inf else 0):
            net.held[i, j] = spare[i, j]
    return total


@in_place
def _report(work: _Work, net: _State, theta: Floats, partial: Floats, variance: Floats) -> None:
    """Fill the cells of arrays that were zero. ``variance`` may have no rows."""
    p, vectors = len(net.psi), work.vectors
    for i in range(p):
        size = _gather(net.held[i], work.columns)
        q, own = _fit_row(work, net, i, size), 0.0
        net.held[i, i] = False
        if q <= 0.0:
            continue
        _price_additions(work, net, i, size, q)
        rise, lack, cells = vectors[RISE], vectors[LACK], partial[i]
        for j in range(2 * p):
            cells[j] = np.copysign(np.sqrt(rise[j] / (1.0 + rise[j])), -lack[j])
        for a in range(size):
            own = vectors[ROW, a] if work.columns[a] == i else own
        for a in range(size):
            j, weight = work.columns[a], vectors[ROW, a]
            theta[i, j] = -net.rows[i, j] * (j != i)
            partial[i, j] = -weight / np.sqrt(vectors[VARIANCE, a] * q) * (j != i)
            if len(variance) and j != i:
                # The row's own weight is held at 1, which takes this share of the variance.
                variance[i, j] = (vectors[VARIANCE, a] * q - weight**2) / own**2


@kernel
def search_people(
    data: Likelihoods, price: Floats, kind: Ints, task: int, loops: bool, fits: Fits, people: Ints
) -> None:
    """Fit these people's held paths and do the ``task``, in place.

    Person k pays ``price[kind[k]]``, shape (p, 2p): +inf bars a path, and -inf keeps it. With
    ``loops``, each path at lag 0 is also tried both ways at once.
    """
    _, p, width = fits.held.shape
    room, inverse, vectors = np.empty((3, p, width)), np.empty((width, width)), np.empty((7, width))
    per_row, whole = np.empty((4, p)), np.empty((2, width + 1), np.int64)
    effects = np.empty((2, data.nodes.shape[1], p, p), np.complex128)
    spare_held = np.empty((p, width), np.bool_)
    changes, age, order = per_row[2], per_row[3], whole[1][:p]
    for k in people:
        size = 0
        for weight in data.weights[k]:
            size += weight > 0.0
        for i in range(p):  # rows go by their autocorrelation, whatever the columns' order
            changes[i], age[i] = data.cov[k, i, p + i], 0.0
        for i in range(p):
            rank = 0
            for j in range(p):
                rank += changes[j] > changes[i] or (changes[j] == changes[i] and j < i)
            order[rank] = i
        work = _Work(
            data.cov[k],
            data.n[k],
            data.nodes[k][:size],
            data.weights[k][:size],
            data.prior[k, 0],
            data.prior[k, 1],
            task & REGRESSIONS > 0,
            FAINT if p > MOST_EXACT and not task & CONVERGE else 1e-12,
            room[0],
            whole[0],
            inverse,
            vectors,
        )
        net = _State(fits.held[k], room[1], per_row[0], effects[0][:size])
        spare = _State(spare_held, room[2], per_row[1], effects[1][:size])
        total = _start(work, net, price[kind[k]])
        for i in range(p):
            changes[i] = np.inf
        for _ in range(100 if task & CONVERGE else 2 + 2 * (size > 1)):
            change = _sweep(work, net, spare_held, order, 0 * p, changes)
            total += change
            if not abs(change) > SETTLED:
                break
        for i in range(p):
            total, changes[i] = np.inf if changes[i] == np.inf else total, np.inf

        for sweep in range(MAX_SWEEPS if task & SEARCH and total < np.inf else 0):
            before = total
            total += _sweep(work, net, spare_held, order, MAX_STEPS + 0 * p, changes)
            for i in range(p):
                age[i] = sweep + 1 if changes[i] < -1.0 else age[i]
            for i in order[: 0 if work.regressions else p]:
                for j in order:  # the paths next to a row that has lately changed
                    for move in range(1 + loops):
                        if not net.held[i, j] or net.held[j, i] or max(age[i], age[j]) < sweep:
                            break
                        if work.price[j, i] == np.inf or work.price[i, j] == -np.inf:
                            break
                        change = _try_turn(work, net, spare, i, j, move == 1, -GAIN)
                        if change < -GAIN:
                            total += change
                            age[i] = age[j] = sweep + (change < -1.0)
            if total > before - 0.5:
                break

        for i in range(p if task & WEIGH_DIRECTIONS and total < np.inf else 0):
            for j in range(p):
                if net.held[i, j] and not net.held[j, i] and work.price[j, i] < np.inf:
                    fits.reversal[k, i, j] = _try_turn(work, net, spare, i, j, i == j, -np.inf)
        fits.objective[k] = total
        variance = fits.variance[k][: p if task & CONVERGE else 0]
        _report(work, net, fits.theta[k], fits.partial[k], variance)
