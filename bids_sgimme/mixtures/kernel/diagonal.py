"""Gaussian classes with independent indicators. Entries: weight, J means, J variances."""

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints, helper, kernel
from bids_sgimme.mixtures.kernel.softmax import BLOCK, LOG_2PI, NOBODY, normalise


@helper
def _polynomial(theta: Floats, floors: Floats, terms: Floats, constants: Floats) -> bool:
    """Write each indicator's log density as a + b x + c x², unless a class has collapsed."""
    classes, size = len(theta), len(floors)
    whole = 0.0
    for k in range(classes):
        whole += theta[k, 0]
    for k in range(classes):
        constants[k] = np.log(theta[k, 0] / whole + 1e-300)
        for j in range(size):
            mean, variance = theta[k, 1 + j], theta[k, 1 + size + j]
            if not variance >= floors[j]:
                return False
            if k == 0 or variance != theta[k - 1, 1 + size + j]:
                terms[k, j, 3] = LOG_2PI + np.log(variance)
            else:
                terms[k, j, 3] = terms[k - 1, j, 3]
            terms[k, j, 0] = -0.5 * (terms[k, j, 3] + mean * mean / variance)
            terms[k, j, 1] = mean / variance
            terms[k, j, 2] = -0.5 / variance
    return True


@helper
def _densities(
    x: Floats, seen: Floats, first: int, width: int, terms: Floats, constants: Floats, work: Floats
) -> None:
    first = max(first, 0)  # tells the compiler that no index wraps around
    for k in range(len(terms)):
        constant = constants[k]
        for j in range(len(x) - len(seen)):
            constant += terms[k, j, 0]
        for i in range(width):
            work[k, i] = constant
        for j in range(len(x)):
            b, c = terms[k, j, 1], terms[k, j, 2]
            for i in range(width):
                work[k, i] += x[j, first + i] * (b + c * x[j, first + i])
        for j in range(len(seen)):
            a = terms[k, j, 0]
            for i in range(width):
                work[k, i] += a * seen[j, first + i]


@helper
def _add_moments(
    x: Floats, seen: Floats, first: int, width: int, work: Floats, moments: Floats, sizes: Floats
) -> None:
    first = max(first, 0)
    for k in range(len(sizes)):
        people = 0.0
        for i in range(width):
            people += work[k, i]
        sizes[k] += people
        for j in range(len(x)):
            count, total, squares = people, 0.0, 0.0
            for i in range(width):
                part = work[k, i] * x[j, first + i]
                total += part
                squares += part * x[j, first + i]
            if len(seen):
                count = 0.0
                for i in range(width):
                    count += work[k, i] * seen[j, first + i]
            moments[k, j, 0] += count
            moments[k, j, 1] += total
            moments[k, j, 2] += squares


@helper
def _maximise(
    theta: Floats, slots: Ints, moments: Floats, sums: Floats, update: Floats, score: Floats
) -> None:
    """Update the means, then the variances, pooling the entries that share a slot."""
    classes, size = moments.shape[:2]
    for slot in range(len(sums)):
        sums[slot, 0] = sums[slot, 1] = 0.0
    for first in (1, 1 + size):
        for k in range(classes):
            for j in range(size):
                count, total, squares = moments[k, j, 0], moments[k, j, 1], moments[k, j, 2]
                mean, precision = theta[k, 1 + j], 1.0 / theta[k, 1 + size + j]
                if first == 1:
                    above, below = total * precision, count * precision
                    score[k, 1 + j] = above - below * mean
                    spread = squares - mean * (2 * total - count * mean)
                    score[k, 1 + size + j] = 0.5 * precision * (spread * precision - count)
                else:
                    mean = update[k, 1 + j]
                    above, below = squares - mean * (2 * total - count * mean), count
                if slots[k, first + j] >= 0:
                    sums[slots[k, first + j], 0] += above
                    sums[slots[k, first + j], 1] += below
        for k in range(classes):
            for at in range(first, first + size):
                slot = slots[k, at]
                moves = slot >= 0 and sums[slot, 1] > NOBODY
                update[k, at] = sums[slot, 0] / sums[slot, 1] if moves else theta[k, at]


@kernel
def diagonal_step(
    x: Floats,
    seen: Floats,
    slots: Ints,
    floors: Floats,
    theta: Floats,
    offsets: Floats,
    posteriors: Floats,
    loglik: Floats,
    update: Floats,
    score: Floats,
) -> None:
    """Take one step. ``x`` is indicator × person, 0 where missing; ``seen`` is empty if none is."""
    (size, n), classes = x.shape, len(slots)
    work, sums = np.empty((classes + 2, BLOCK)), np.empty((slots.size, 2))
    terms, moments = np.empty((classes, size, 4)), np.empty((classes, size, 3))
    constants, sizes = np.empty(classes), np.empty(classes)
    for s in range(len(theta)):
        if not _polynomial(theta[s], floors, terms, constants):
            loglik[s] = np.nan
            continue
        for k in range(classes):
            sizes[k] = 0.0
            for j in range(size):
                moments[k, j, 0] = moments[k, j, 1] = moments[k, j, 2] = 0.0
        loglik[s] = 0.0
        for first in range(0, n, BLOCK):
            width = min(BLOCK, n - first)
            _densities(x, seen, first, width, terms, constants, work)
            loglik[s] += normalise(work, first, width, offsets, posteriors)
            _add_moments(x, seen, first, width, work, moments, sizes)
        _maximise(theta[s], slots, moments, sums, update[s], score[s])
        for k in range(classes):
            update[s, k, 0] = sizes[k] / n
            score[s, k, 0] = (sizes[k] - n * np.exp(constants[k])) / (theta[s, k, 0] + 1e-300)
