"""How alike a person's halves are through autocorrelation alone.

No gap makes the halves independent after a Fourier filter, whose tails are long and which joins
a series' end to its start. For Gaussian series, sample covariances of two stretches correlate by
the sum of squared autocorrelations between the stretches, over the same sum within one.
"""

import math
from collections.abc import Sequence

import numpy as np
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.ergodicity.derivatives import RUN_BREAK, Derivatives

MAX_PEOPLE = 500
#: Filters leak less than this. More is a rhythm, such as a task's, that everyone has.
MAX_LEAKAGE = 0.05


def _positions(times: Ints) -> Ints:
    """Return the windows' times from 0, with each run straight after the last."""
    if times[-1] < RUN_BREAK:
        return times - times[0]
    steps = np.diff(times, prepend=times[0])
    return np.cumsum(np.where(steps > RUN_BREAK // 2, 1, steps))


def _lagged_sums(person: Derivatives, half: int, size: int) -> Floats:
    """Return [between, within] the halves × [summed products, pairs of windows] × lag."""
    positions, p = _positions(person.times), person.values.shape[1]
    filled = np.zeros((2, p + 1, size))
    for own, rows in zip(filled, (slice(half), slice(-half, None)), strict=True):
        values = person.values[rows] - person.values[rows].mean(axis=0)
        own[:p, positions[rows]] = (values / np.sqrt(np.vecdot(values.T, values.T) / half)).T
        own[p, positions[rows]] = 1
    first, last = scipy.fft.rfft(filled)
    spectra = np.array([first.conj() * last, (first.conj() * first + last.conj() * last) / 2])
    return scipy.fft.irfft(np.add.reduceat(spectra, [0, p], axis=1), size)


def leakage(people: Sequence[Derivatives], halves: Sequence[int]) -> float:
    """Return the split-half r that these people would show if they shared one process."""
    if len(people) < 2:
        return 0.0
    some = list(zip(people, halves, strict=True))[:: math.ceil(len(people) / MAX_PEOPLE)]
    size = scipy.fft.next_fast_len(
        max(int(_positions(own.times)[-1]) for own, _ in some) + 1, real=True
    )
    total, squares = np.zeros((2, 2, 2, size))
    for person, half in some:
        sums = _lagged_sums(person, half, size)
        total += sums
        squares += sums**2
    # Products of different people's sums estimate a squared autocorrelation without bias.
    products, pairs = np.moveaxis(total**2 - squares, 1, 0)
    squared = np.divide(products, pairs, out=np.zeros_like(pairs), where=pairs > 0.5)
    between, within = (total[:, 1] * squared).sum(axis=1)
    return float(np.clip(between / within, 0, MAX_LEAKAGE))
