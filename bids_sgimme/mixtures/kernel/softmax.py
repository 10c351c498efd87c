"""From log densities to posteriors, for one block of people."""

import numpy as np

from bids_sgimme.core.compiled import Floats, helper

#: People in a block. The product of their sums, each at most K, must not overflow.
BLOCK = 128
#: A class with fewer expected people than this keeps its parameters.
NOBODY = 1e-9
LOG_2PI = float(np.log(2 * np.pi))


@helper
def normalise(work: Floats, first: int, width: int, offsets: Floats, posteriors: Floats) -> float:
    """Turn log joint densities into posteriors in place, and return the log-likelihood.

    ``work`` has a row per class and two spare rows. The library's exponential does not
    vectorise, so exp(x) is a Taylor series of x/128, squared seven times: right to 1e-13.
    """
    classes = len(work) - 2
    top, total = classes, classes + 1
    for i in range(width):
        work[top, i] = -1e300
        work[total, i] = 0.0
    for k in range(classes):
        if offsets.shape[1]:
            for i in range(width):
                work[k, i] += offsets[k, first + i]
        for i in range(width):
            work[top, i] = work[k, i] if work[k, i] > work[top, i] else work[top, i]
    for k in range(classes):
        for i in range(width):
            x = (work[k, i] - work[top, i]) * (1 / 128)
            y = 1 / 720 + x * (1 / 5040 + x * (1 / 40320 + x * (1 / 362880)))
            y = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * y)))))
            for _ in range(7):
                y *= y
            y = 0.0 if x < -50 / 128 else y
            work[k, i] = y
            work[total, i] += y
    peaks, product = 0.0, 1.0
    for i in range(width):
        peaks += work[top, i]
        product *= work[total, i]
    for i in range(width):
        work[total, i] = 1.0 / work[total, i]
    for k in range(classes):
        for i in range(width):
            work[k, i] *= work[total, i]
        if posteriors.shape[1]:
            for i in range(width):
                posteriors[k, first + i] = work[k, i]
    return peaks + np.log(product)
