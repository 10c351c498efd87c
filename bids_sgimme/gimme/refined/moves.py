"""One network's local search on −2 log L plus a penalty for each path.

With B(z) = I − A − Φz, r_i its rows and ψ_i = r_i' S r_i, Whittle's likelihood over a band is

    −2 log L = n [ Σ_i log ψ_i − 2 Σ_q w_q log |det B(z_q)| ]

for nodes z_q on the band. Over all frequencies the one node z = 0 is exact, and gives the usual
likelihood. Let c be the weighted mean of Re(e_q, z_q e_q), where e_q is column i of B(z_q)⁻¹.
With the other rows held, the best row i on the columns G is proportional to S_GG⁻¹ c_G: exactly
for z = 0, and as a step towards it on a band. So one small factorisation scores every addition
to a row and every removal from it, in cycles too. Columns beyond the first 2p, of further lags
and inputs, do not enter the determinant at z = 0, and are not allowed on a band.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from bids_sgimme.core.compiled import Flags, Floats, Ints, in_place, inlined, kernel

Complexes = NDArray[np.complex128]

#: A change must lower the objective by this much, in units of χ².
MIN_GAIN = 0.05
#: A fit has converged once a pass gains less.
TOLERANCE = 1e-4
#: A path with a χ² above this is tried in exchange for another.
MIN_SWAP_CHI2 = 4.0
MAX_SWEEPS, MAX_STEPS = 12, 12
#: Between unit-variance series, a weight this large means that the fit has diverged.
MAX_WEIGHT = 20.0
#: Among more variables than this, the search ignores the faint total effects of long chains.
MAX_EXACT, NEGLIGIBLE_EFFECT = 60, 1e-4
#: What to do with the starting paths; combine with |. They are always fitted.
SEARCH, WEIGH_DIRECTIONS = 1, 2


class Likelihoods(NamedTuple):
    """All that the likelihood needs of N people."""

    cov: Floats  #: (N, D, D) correlations of the current values, the previous ones, and any others
    n: Floats  #: (N,) independent values
    prior_weight: Floats  #: (N,) of the normal prior on each autoregression
    prior_mean: float
    nodes: Complexes  #: (Q,)
    weights: Floats  #: (Q,) of the nodes

    def subset(self, people: Ints) -> "Likelihoods":
        """Return the people at these positions."""
        cov, n, weight = self.cov[people], self.n[people], self.prior_weight[people]
        return self._replace(cov=cov, n=n, prior_weight=weight)


class Fits(NamedTuple):
    """The networks of N people, and what the search learnt about each of their cells."""

    held: Flags  #: (N, p, D)
    theta: Floats  #: (N, p, D)
    #: (N, p, D) each path's partial correlation with its target, given the target's other paths
    partial: Floats
    reversal: Floats  #: (N, p, p) the rise in the objective if a held path is reversed
    objective: Floats  #: (N,) infinite if the fit diverged


class _State(NamedTuple):
    """One person's network. Row i is the residual of variable i, with weight 1 on itself."""

    held: Flags  #: (p, D) the columns in each row, its own included
    rows: Floats  #: (p, D)
    psi: Floats  #: (p,)
    effects: Complexes  #: (Q, p, p) row i is column i of B(z)⁻¹


class _Work(NamedTuple):
    """One person's data and penalties, and room for the factorisation of one row."""

    cov: Floats
    n: float
    nodes: Complexes
    weights: Floats
    prior_mean: float
    prior_weight: float
    penalty: Floats  #: (p, D) +inf for a barred path, and -inf for one that must stay
    columns: Ints  #: (D + 1,) those that the row holds
    inverse: Floats  #: (D, D) of the Cholesky factor of their correlations
    vectors: Floats  #: (7, D)


# Rows of ``_Work.vectors``: by a held column's place among them, by column, and one to spare.
ROW, LOADING, VARIANCE, RISE, RESIDUAL, SCORE, SPARE = range(7)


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
        g, residual, score = columns[a], 1.0, 0.0
        for node in range(len(work.nodes) if g < 2 * p else 0):  # c, the gradient of log |det B|
            effect = net.effects[node, i, g if g < p else g - p] * work.weights[node]
            score += effect.real if g < p else (effect * work.nodes[node]).real
        residual += work.prior_weight * (
            work.prior_mean**2 if g == i else 1.0 if g == p + i else 0.0
        )
        for b in range(a):
            paired = min(g, columns[b]) == i and max(g, columns[b]) == p + i
            vectors[SPARE, b] = (
                work.cov[g, columns[b]] + paired * work.prior_weight * work.prior_mean
            )
            inverse[a, b] = shared = 0.0
            for c in range(b + 1):
                shared += inverse[b, c] * vectors[SPARE, c]
            for c in range(b + 1):
                inverse[a, c] -= shared * inverse[b, c]
            residual -= shared**2
            score -= shared * vectors[LOADING, b]
        if residual < 1e-9:
            return 0.0
        scale = 1.0 / np.sqrt(residual)
        inverse[a, a], vectors[ROW, a], vectors[VARIANCE, a] = 1.0, 0.0, 0.0
        vectors[LOADING, a] = loading = score * scale
        for b in range(a + 1):
            inverse[a, b] *= scale
            vectors[ROW, b] += inverse[a, b] * loading
            vectors[VARIANCE, b] += inverse[a, b] ** 2
        q += loading**2
    return q


@inlined
def _score_additions(work: _Work, net: _State, i: int, size: int, q: float) -> None:
    """Leave, for each column that the fitted row lacks, the share by which it would raise q."""
    p, vectors = len(net.psi), work.vectors
    residual, score, basis = vectors[RESIDUAL], vectors[SCORE], vectors[SPARE]
    for j in range(len(work.cov)):
        residual[j], score[j], basis[j] = 1.0, 0.0, 0.0
    for node in range(len(work.nodes)):
        weight, z = work.weights[node], work.nodes[node]
        for j in range(p):
            score[j] += weight * net.effects[node, i, j].real
            score[p + j] += weight * (net.effects[node, i, j] * z).real
    for a in range(size):  # the row's columns, orthonormalised, against all columns
        for b in range(a):
            weight, cov = work.inverse[a, b], work.cov[work.columns[b]]
            for j in range(len(work.cov)):
                basis[j] += weight * cov[j]
        weight, cov, loading = work.inverse[a, a], work.cov[work.columns[a]], vectors[LOADING, a]
        for j in range(len(work.cov)):
            shared, basis[j] = basis[j] + weight * cov[j], 0.0
            residual[j] -= shared**2
            score[j] -= shared * loading
    for j in range(len(work.cov)):
        rise = score[j] ** 2 / (residual[j] * q)
        vectors[RISE, j] = rise if residual[j] > 1e-6 else 0.0
    for a in range(size):
        vectors[RISE, work.columns[a]] = 0.0


@inlined
def _product(work: _Work, net: _State, i: int, size: int, node: int, k: int) -> complex:
    """Return row i of B(z), whose columns are listed, times column k of the B(z)⁻¹ in hand."""
    p, now, past = len(net.psi), 0.0j, 0.0j
    for a in range(size):
        j = work.columns[a]
        if j < p:
            now += net.rows[i, j] * net.effects[node, k, j]
        elif work.nodes[node] != 0.0:
            past += net.rows[i, j] * net.effects[node, k, j - p]
    return complex(now + past * work.nodes[node])


@inlined
def _update_inverse(work: _Work, net: _State, i: int, first: int, last: int) -> None:
    """Bring these columns of B⁻¹ up to date with a new row i, as Sherman and Morrison do."""
    size = _gather(net.held[i], work.columns)
    negligible = NEGLIGIBLE_EFFECT if len(net.psi) > MAX_EXACT else 1e-12
    for node in range(len(work.nodes)):
        for k in range(first, last):
            product = _product(work, net, i, size, node, k)
            if k != i and abs(product.real) + abs(product.imag) > negligible:
                for j in range(len(net.psi)):
                    net.effects[node, k, j] -= product * net.effects[node, i, j]


@in_place
def _improve_row(work: _Work, net: _State, i: int, steps: int) -> float:
    """Add, drop and exchange paths into i, then refit it; return the change in the objective.

    Of B⁻¹, only column i is brought up to date. The change is infinite if the fit diverges, which
    leaves it and its columns in disagreement.
    """
    p, n, penalty, held = len(net.psi), work.n, work.penalty[i], net.held[i]
    row, rise, columns = work.vectors[ROW], work.vectors[RISE], work.columns
    size, q, added_penalty = _gather(held, columns), 0.0, 0.0
    on_trial, trial_gain, exchanged = -1, 0.0, False
    for step in range(steps + 1):
        q = _fit_row(work, net, i, size)
        if step == steps or (on_trial >= 0 and not held[on_trial]) or (q <= 0.0 and on_trial < 0):
            break
        best, most = -1, MIN_GAIN - (trial_gain if on_trial >= 0 else 0.0)
        for a in range(size if q > 0.0 else 0):
            fall = row[a] ** 2 / (work.vectors[VARIANCE, a] * q)
            if penalty[columns[a]] - n * fall > most:  # a bound, which saves most logarithms
                gain = penalty[columns[a]] + n * np.log1p(-fall)
                best, most = (columns[a], gain) if gain > most else (best, most)
        if on_trial >= 0:  # it gains too little by itself, and stays only if another can go
            best = on_trial if best < 0 else best
            on_trial, exchanged = (on_trial if best == on_trial else -1), True
        else:
            _score_additions(work, net, i, size, q)
            candidate, trial_gain = -1, -np.inf
            for j in range(len(work.cov)):
                bound = n * rise[j] - penalty[j]
                needed = trial_gain if n * rise[j] > MIN_SWAP_CHI2 else MIN_GAIN
                if (bound > needed) & (rise[j] > 0.0):
                    gain = n * np.log1p(rise[j]) - penalty[j]
                    if gain > trial_gain and (gain > MIN_GAIN or n * rise[j] > MIN_SWAP_CHI2):
                        candidate, trial_gain = j, gain
            if trial_gain > most:
                best = candidate
            elif best < 0:
                if exchanged or step + 2 > steps or candidate < 0:
                    break
                best = on_trial = candidate
        added_penalty += -penalty[best] if held[best] else penalty[best]
        held[best], columns[size] = not held[best], best
        for a in range(0 if held[best] else size):
            columns[a] = columns[size - 1] if columns[a] == best else columns[a]
        size += 1 if held[best] else -1
    own = 0.0
    for a in range(size):
        own = row[a] if columns[a] == i else own
    for a in range(size):
        if not abs(row[a]) < MAX_WEIGHT * abs(own) or q <= 0.0:
            return np.inf
    for j in range(len(work.cov)):
        net.rows[i, j] = 0.0
    for a in range(size):
        net.rows[i, columns[a]] = row[a] / own
    before, net.psi[i] = net.psi[i], q / own**2
    change = np.log(net.psi[i] / before)
    for node in range(len(work.nodes)):
        product = _product(work, net, i, size, node, i)
        square = max(product.real**2 + product.imag**2, 1e-300)
        change -= work.weights[node] * np.log(square)
        for j in range(p):
            net.effects[node, i, j] *= product.conjugate() * (1.0 / square)
    return float(added_penalty + n * change)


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
def _try_reversal(work: _Work, net: _State, spare: _State, i: int, j: int, needed: float) -> float:
    """Reverse j → i and search both rows again; return the change in the objective.

    Unless that is below ``needed``, the network is put back. A path that must stay is reversed at
    no penalty, for the evidence of its direction.
    """
    penalty, p = work.penalty, len(net.psi)
    _copy(net, spare, i, j)
    own_i, own_j = penalty[i, j], penalty[j, i]
    net.held[j, i], penalty[j, i] = True, -np.inf
    net.held[i, j], penalty[i, j] = False, np.inf
    change = own_j - own_i if own_i > -np.inf else 0.0
    for turn in range(4 if len(work.nodes) > 1 else 2):
        one, other = (j, i) if turn % 2 else (i, j)
        change += _improve_row(work, net, one, MAX_STEPS + 0 * p)
        if change == np.inf:
            break
        _update_inverse(work, net, one, other, other + 1)
    penalty[i, j], penalty[j, i] = own_i, own_j
    if change < needed:
        for one in (i, j):
            _update_inverse(work, net, one, 0 * p, p)
    else:
        _copy(spare, net, i, j)
    return float(change)


@in_place
def _start(work: _Work, net: _State, penalty: Floats) -> float:
    """Set the penalties, and begin from the autoregressions alone; return that objective."""
    p, total = len(net.psi), 0.0
    for i in range(p):
        for j in range(len(work.cov)):
            work.penalty[i, j], net.rows[i, j] = penalty[i, j], 0.0
        net.held[i, i], work.penalty[i, i], net.psi[i] = True, -np.inf, 1.0
        for j in work.columns[: _gather(net.held[i], work.columns)]:
            total += work.penalty[i, j] if work.penalty[i, j] > -np.inf else 0.0
        net.rows[i, i], net.rows[i, p + i] = 1.0, -work.prior_mean
        for node in range(len(work.nodes)):
            own = 1.0 - work.prior_mean * work.nodes[node]
            for j in range(p):
                net.effects[node, i, j] = 0.0
            net.effects[node, i, i] = own.conjugate() * (1.0 / (own.real**2 + own.imag**2))
            total -= work.n * work.weights[node] * np.log(own.real**2 + own.imag**2)
    return total


@in_place
def _sweep(
    work: _Work, net: _State, spare: Flags, order: Ints, steps: int, changes: Floats
) -> float:
    """Improve each row that does not diverge; return the change, and leave each row's."""
    p, total = len(net.psi), 0.0
    for i in order:
        for j in range(len(work.cov) if steps else 0):
            spare[i, j] = net.held[i, j]
        changes[i] = _improve_row(work, net, i, steps)
        if changes[i] < np.inf:
            total += changes[i]
            _update_inverse(work, net, i, 0 * p, p)
        for j in range(len(work.cov) if steps and changes[i] == np.inf else 0):
            net.held[i, j] = spare[i, j]
    return total


@in_place
def _report(work: _Work, net: _State, theta: Floats, partial: Floats) -> None:
    """Fill the cells of arrays that were zero."""
    p, vectors = len(net.psi), work.vectors
    for i in range(p):
        size = _gather(net.held[i], work.columns)
        q = _fit_row(work, net, i, size)
        net.held[i, i] = False
        if q <= 0.0:
            continue
        _score_additions(work, net, i, size, q)
        rise, score, cells = vectors[RISE], vectors[SCORE], partial[i]
        for j in range(len(work.cov)):
            cells[j] = np.copysign(np.sqrt(rise[j] / (1.0 + rise[j])), -score[j])
        for a in range(size):
            j, weight = work.columns[a], vectors[ROW, a]
            theta[i, j] = -net.rows[i, j] * (j != i)
            partial[i, j] = -weight / np.sqrt(vectors[VARIANCE, a] * q) * (j != i)


@kernel
def search_people(
    data: Likelihoods, penalty: Floats, subgroup: Ints, task: int, fits: Fits, people: Ints
) -> None:
    """Fit these people's held paths and do the ``task``, in place.

    Person k has ``penalty[subgroup[k]]``, shape (p, D): +inf bars a path, and -inf keeps it.
    """
    _, p, width = fits.held.shape
    room, inverse, vectors = np.empty((3, p, width)), np.empty((width, width)), np.empty((7, width))
    per_row, whole = np.empty((4, p)), np.empty((2, width + 1), np.int64)
    effects = np.empty((2, len(data.nodes), p, p), np.complex128)
    spare_held = np.empty((p, width), np.bool_)
    changes, last_changed, order = per_row[2], per_row[3], whole[1][:p]
    for k in people:
        # Rows go by their autocorrelation, so that the result does not depend on their order.
        for i in range(p):
            changes[i], last_changed[i] = data.cov[k, i, p + i], 0.0
        for i in range(p):
            rank = 0
            for j in range(p):
                rank += changes[j] > changes[i] or (changes[j] == changes[i] and j < i)
            order[rank] = i
        work = _Work(
            data.cov[k],
            data.n[k],
            data.nodes,
            data.weights,
            data.prior_mean,
            data.prior_weight[k],
            room[0],
            whole[0],
            inverse,
            vectors,
        )
        net = _State(fits.held[k], room[1], per_row[0], effects[0])
        spare = _State(spare_held, room[2], per_row[1], effects[1])
        total = _start(work, net, penalty[subgroup[k]])
        # 0 * p is an integer and no literal, so numba compiles each helper once.
        for _ in range(4 if len(data.nodes) > 1 else 2):
            change = _sweep(work, net, spare_held, order, 0 * p, changes)
            total += change
            if not abs(change) > TOLERANCE:
                break
        for i in range(p):
            total = np.inf if changes[i] == np.inf else total

        for sweep in range(MAX_SWEEPS if task & SEARCH and total < np.inf else 0):
            before = total
            total += _sweep(work, net, spare_held, order, MAX_STEPS + 0 * p, changes)
            for i in range(p):
                last_changed[i] = sweep + 1 if changes[i] < -1.0 else last_changed[i]
            for i in order:
                for j in order:  # the paths next to a row that has lately changed
                    if not net.held[i, j] or net.held[j, i]:
                        continue
                    if max(last_changed[i], last_changed[j]) < sweep:
                        continue
                    if work.penalty[j, i] == np.inf or work.penalty[i, j] == -np.inf:
                        continue
                    change = _try_reversal(work, net, spare, i, j, -MIN_GAIN)
                    if change < -MIN_GAIN:
                        total += change
                        last_changed[i] = last_changed[j] = sweep + (change < -1.0)
            if total > before - 0.5:
                break

        for i in range(p if task & WEIGH_DIRECTIONS and total < np.inf else 0):
            for j in range(p):
                if net.held[i, j] and not net.held[j, i]:
                    barred = work.penalty[j, i] == np.inf
                    rise = np.inf if barred else _try_reversal(work, net, spare, i, j, -np.inf)
                    fits.reversal[k, i, j] = rise
        fits.objective[k] = total
        _report(work, net, fits.theta[k], fits.partial[k])
