"""Classes of mean curves, about which people have random intercepts and slopes.

Entries: log weight, mean intercept and slope, the Cholesky factor of Ψ by rows, log σ², and the
coefficients of any further terms: those of a curve, and covariates. A person enters through
``products``, the sums over their visits of the products of 1, t, y and those terms. Once the
further terms are subtracted from y, six sums are left: of 1, t, t², y, ty and y². With
A = Λ′Λ, b = Λ′(y − Λα) and M = (σ² I + A Ψ)⁻¹, all that is needed is u = Λ′V⁻¹(y − Λα) = M b
and W = Λ′V⁻¹Λ = M A. Ψ is never inverted, so it may be singular.
"""

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, helper, kernel
from bids_sgimme.mixtures.kernel.softmax import BLOCK, LOG_2PI, NOBODY, normalise

#: Intercept, slope, Ψ₀₀, Ψ₀₁, Ψ₁₁ and σ² of a class.
Line = tuple[float, float, float, float, float, float]


@helper
def _line(theta: Floats) -> Line:
    a, b, c = theta[3], theta[4], theta[5]
    return theta[1], theta[2], a * a, a * b, b * b + c * c, np.exp(theta[6])


@helper
def _person(
    n: float, t: float, tt: float, y: float, ty: float, yy: float, line: Line
) -> tuple[float, float, float, float, float, float, float, float]:
    """Return |M⁻¹|, the squared residual that the density weighs, u, W, and σ⁴ times 2 ∂/∂σ²."""
    level, slope, p, q, r, noise = line
    b0, b1 = y - n * level - t * slope, ty - t * level - tt * slope
    m00, m01 = noise + n * p + t * q, n * q + t * r
    m10, m11 = t * p + tt * q, noise + t * q + tt * r
    det = m00 * m11 - m01 * m10
    scale = 1.0 / det
    u0, u1 = (m11 * b0 - m01 * b1) * scale, (m00 * b1 - m10 * b0) * scale
    w00, w01 = (m11 * n - m01 * t) * scale, (m11 * t - m01 * tt) * scale
    w11 = (m00 * tt - m10 * t) * scale
    e0, e1 = p * u0 + q * u1, q * u0 + r * u1
    distance = yy - level * (y + b0) - slope * (ty + b1) - b0 * e0 - b1 * e1
    excess = distance - noise * (e0 * u0 + e1 * u1 + n - p * w00 - 2 * q * w01 - r * w11)
    return det, distance, u0, u1, w00, w01, w11, excess


@helper
def _subtract_terms(products: Floats, first: int, width: int, theta: Floats, rest: Floats) -> None:
    """Write each column's product with what is left of y once the further terms are subtracted."""
    first = max(first, 0)  # tells the compiler that no index wraps around
    for a in range(len(products)):
        for i in range(width):
            rest[a, i] = products[a, 2, first + i]
        for b in range(3, len(products)):
            coefficient = theta[4 + b]
            for i in range(width):
                rest[a, i] -= coefficient * products[a, b, first + i]
    for b in range(3, len(products)):
        coefficient = theta[4 + b]
        for i in range(width):
            rest[2, i] -= coefficient * rest[b, i]


@helper
def _densities(
    products: Floats,
    rest: Floats,
    first: int,
    width: int,
    line: Line,
    log_weight: float,
    out: Floats,
    dets: Floats,
) -> None:
    first = max(first, 0)
    log_noise, half = np.log(line[5]), 0.5 / line[5]
    for i in range(width):
        at = first + i
        n, t, tt = products[0, 0, at], products[0, 1, at], products[1, 1, at]
        det, distance = _person(n, t, tt, rest[0, i], rest[1, i], rest[2, i], line)[:2]
        out[i] = log_weight + log_noise - 0.5 * n * (LOG_2PI + log_noise) - half * distance
        dets[i] = det
    # People seen at the same times are neighbours, and a block of them shares the logarithm.
    unlike = 0
    for i in range(width):
        unlike += dets[i] != dets[0]
    if unlike:
        for i in range(width):
            out[i] -= 0.5 * np.log(dets[i])
    else:
        half_log = 0.5 * np.log(dets[0])
        for i in range(width):
            out[i] -= half_log


@helper
def _add_totals(
    products: Floats, rest: Floats, first: int, width: int, line: Line, r: Floats, out: Floats
) -> None:
    """Add a block to a class's totals, and put people's own lines into ``rest``'s first rows."""
    first = max(first, 0)
    people = visits = g0 = g1 = h00 = h01 = h11 = s00 = s01 = s11 = noise = 0.0
    for i in range(width):
        at, share = first + i, r[i]
        n, t, tt = products[0, 0, at], products[0, 1, at], products[1, 1, at]
        found = _person(n, t, tt, rest[0, i], rest[1, i], rest[2, i], line)
        u0, u1, w00, w01, w11, excess = found[2:]
        people, visits, noise = people + share, visits + share * n, noise + share * excess
        g0, g1 = g0 + share * u0, g1 + share * u1
        h00, h01, h11 = h00 + share * w00, h01 + share * w01, h11 + share * w11
        s00, s01, s11 = s00 + share * u0 * u0, s01 + share * u0 * u1, s11 + share * u1 * u1
        rest[0, i] = line[0] + line[2] * u0 + line[3] * u1
        rest[1, i] = line[1] + line[3] * u0 + line[4] * u1
    totals = (people, g0, g1, h00, h01, h11, s00 - h00, s01 - h01, s11 - h11, visits, noise)
    for at in range(11):
        out[at] += totals[at]


@helper
def _add_term_totals(
    products: Floats, rest: Floats, first: int, width: int, r: Floats, out: Floats
) -> None:
    """Add, for each further term, σ² times its score, and a bound on σ² times its information."""
    first = max(first, 0)
    for a in range(3, len(products)):
        score = bound = 0.0
        for i in range(width):
            own = products[a, 0, first + i] * rest[0, i] + products[a, 1, first + i] * rest[1, i]
            score += r[i] * (rest[a, i] - own)
        for b in range(3, len(products)):
            for i in range(width):
                bound += r[i] * abs(products[a, b, first + i])
        out[a - 3, 0] += score
        out[a - 3, 1] += bound


@helper
def _score(
    theta: Floats, totals: Floats, n: int, share: float, score: Floats, update: Floats
) -> None:
    """Write one class's score, its weight, and its mean by generalised least squares."""
    g0, g1, h00, h01, h11 = totals[1], totals[2], totals[3], totals[4], totals[5]
    score[0], score[1], score[2] = totals[0] - n * share, g0, g1
    score[3] = totals[6] * theta[3] + totals[7] * theta[4]
    score[4] = totals[7] * theta[3] + totals[8] * theta[4]
    score[5] = totals[8] * theta[5]
    score[6] = 0.5 * totals[10] / np.exp(theta[6])
    det = h00 * h11 - h01 * h01
    scale = 1.0 / det if det > NOBODY * (h00 * h11 + NOBODY) else 0.0
    update[0] = np.log((totals[0] + NOBODY) / n)
    update[1] = theta[1] + (h11 * g0 - h01 * g1) * scale
    update[2] = theta[2] + (h00 * g1 - h01 * g0) * scale


@helper
def _move_variances(theta: Floats, slots: Ints, totals: Floats, k: int, update: Floats) -> None:
    """Take EM's step for one class's Ψ and σ², from all the classes that share them."""
    people, visits, s00, s01, s11, excess = NOBODY, NOBODY, 0.0, 0.0, 0.0, 0.0
    for other in range(len(slots)):
        size, g0, g1 = totals[other, 0] + NOBODY, totals[other, 1], totals[other, 2]
        if slots[other, 3] == slots[k, 3]:
            people += size
            s00 += totals[other, 6] - g0 * g0 / size
            s01 += totals[other, 7] - g0 * g1 / size
            s11 += totals[other, 8] - g1 * g1 / size
        if slots[other, 6] == slots[k, 6]:
            visits, excess = visits + totals[other, 9], excess + totals[other, 10]
    # The new Ψ is L (I + L′ S L / N) L′, so its factor is L times that of the middle.
    a, b, c = theta[3], theta[4], theta[5]
    first = np.sqrt(max(1 + (a * a * s00 + 2 * a * b * s01 + b * b * s11) / people, NOBODY))
    below = c * (a * s01 + b * s11) / people / first
    last = np.sqrt(max(1 + c * c * s11 / people - below * below, NOBODY))
    update[3], update[4], update[5] = a * first, b * first + c * below, c * last
    update[6] = np.log(np.exp(theta[6]) + excess / visits)


@kernel
def growth_step(
    products: Floats,
    slots: Ints,
    log_floor: float,
    theta: Floats,
    offsets: Floats,
    posteriors: Floats,
    loglik: Floats,
    update: Floats,
    score: Floats,
) -> None:
    """Take one step. The update moves each class's further terms on their own."""
    n, classes, n_terms = products.shape[2], len(slots), len(products) - 3
    work, rest = np.empty((classes + 2, BLOCK)), np.empty((classes, len(products), BLOCK))
    totals, term_totals = np.empty((classes, 11)), np.empty((classes, n_terms, 2))
    for s in range(len(theta)):
        whole, total = 0.0, 0.0
        for k in range(classes):
            whole += np.exp(theta[s, k, 0])
            total = total if theta[s, k, 6] >= log_floor else np.nan
            for at in range(11):
                totals[k, at] = 0.0
            for j in range(n_terms):
                term_totals[k, j, 0] = term_totals[k, j, 1] = 0.0
        for first in range(0, n if total == 0.0 else 0, BLOCK):
            width = min(BLOCK, n - first)
            for k in range(classes):
                line, log_weight = _line(theta[s, k]), theta[s, k, 0] - np.log(whole)
                _subtract_terms(products, first, width, theta[s, k], rest[k])
                _densities(products, rest[k], first, width, line, log_weight, work[k], work[-1])
            total += normalise(work, first, width, offsets, posteriors)
            for k in range(classes):
                _add_totals(products, rest[k], first, width, _line(theta[s, k]), work[k], totals[k])
                _add_term_totals(products, rest[k], first, width, work[k], term_totals[k])
        loglik[s] = total
        for k in range(classes):
            share = np.exp(theta[s, k, 0]) / whole
            _score(theta[s, k], totals[k], n, share, score[s, k], update[s, k])
            _move_variances(theta[s, k], slots, totals, k, update[s, k])
            for j in range(n_terms):
                slope, bound = term_totals[k, j, 0], term_totals[k, j, 1]
                score[s, k, 7 + j] = slope / np.exp(theta[s, k, 6])
                update[s, k, 7 + j] = theta[s, k, 7 + j] + slope / (bound + NOBODY)
