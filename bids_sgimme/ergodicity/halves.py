"""Cut each person's derivatives into two halves that are comparable between people."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.series import FLAT
from bids_sgimme.core.statistics import correlation_of
from bids_sgimme.ergodicity.derivatives import (
    MAX_CORRELATION,
    RUN_BREAK,
    Derivatives,
)
from bids_sgimme.ergodicity.networks import pairs

MIN_GAP, MIN_GAP_SECONDS = 10, 20.0
#: The gap grows until the derivatives' mean autocorrelation stays below this.
MAX_AUTOCORRELATION = 0.1
MIN_HALF = 8
#: A stratum costs the square of its size in memory, and gains nothing from being larger.
MAX_STRATUM = 250
PEOPLE_FOR_AUTOCORRELATION = 100


class Stratum(NamedTuple):
    """People who are compared with each other, and the windows in each of their halves."""

    people: Ints
    half: int


def _mean_autocorrelation(people: Sequence[Derivatives], lags: int) -> Floats:
    """Average over regions and people, within each person's first run."""
    total = np.zeros(lags)
    for values, times in people:
        first = times < times[0] + RUN_BREAK // 2
        filled = np.zeros((times[first][-1] - times[0] + 1, values.shape[1]))
        filled[times[first] - times[0]] = (values[first] - values.mean(axis=0)) / values.std(axis=0)
        size = 1 << (len(filled) + lags).bit_length()
        spectrum = np.fft.rfft(filled, size, axis=0)
        total += np.fft.irfft((spectrum.real**2 + spectrum.imag**2).sum(axis=1), size)[:lags]
    return total / total[0]


def choose_gap(people: Sequence[Derivatives], span: int, tr: float | None) -> int:
    """Return the time points to leave between halves, for windows of ``span`` time points."""
    gap = max(MIN_GAP, math.ceil(MIN_GAP_SECONDS / tr - 1e-9) if tr else 0)
    some = people[:: math.ceil(len(people) / PEOPLE_FOR_AUTOCORRELATION)]
    lags = int(np.median([len(person.times) for person in some])) // 4 + 1
    lasting = np.flatnonzero(np.abs(_mean_autocorrelation(some, lags)) > MAX_AUTOCORRELATION)[-1]
    return max(gap, int(lasting) + 1 - span)


def longest_half(times: Ints, apart: int) -> int:
    """Return the largest h for which the first h windows start ``apart`` before the last h."""
    middle = len(times) // 2
    return int(np.count_nonzero(times[::-1][:middle] - times[:middle] >= apart))


def _by_length(people: Ints, halves: Ints) -> list[Stratum]:
    """Divide one site's people so as to keep most of (people − 1) × windows, summed over strata.

    A stratum is cut to its shortest half, and loses one person's worth to centring.
    """
    people = people[np.argsort(-halves[people], kind="stable")]
    lengths = halves[people]
    bounds = np.r_[0, np.flatnonzero(np.diff(lengths)) + 1, len(people)]
    kept, previous = np.zeros(len(bounds)), np.zeros(len(bounds), np.int64)
    for end in range(1, len(bounds)):
        totals = kept[:end] + (bounds[end] - bounds[:end] - 1) * lengths[bounds[end] - 1]
        previous[end], kept[end] = totals.argmax(), totals.max()
    strata, end = [], len(bounds) - 1
    while end:
        members = np.sort(people[bounds[previous[end]] : bounds[end]])
        # Interleaved, since neighbouring ids tend to be alike.
        parts = math.ceil(len(members) / MAX_STRATUM)
        strata += [Stratum(members[k::parts], int(halves[members].min())) for k in range(parts)]
        end = int(previous[end])
    return strata


def stratify(people: Ints, halves: Ints, sites: Ints) -> list[Stratum]:
    """Group ``people`` by site and similar length. ``halves`` and ``sites`` cover everyone."""
    by_site = defaultdict(list)
    for person in people.tolist():
        by_site[sites[person]].append(person)
    return [s for members in by_site.values() for s in _by_length(np.array(members), halves)]


def is_flat(values: Floats, half: int) -> bool:
    """Say whether some region is constant over the first or the last ``half`` windows."""
    least = FLAT * np.abs(values).max(axis=0)
    return any((np.ptp(part, axis=0) <= least).any() for part in (values[:half], values[-half:]))


def fisher_z(values: Floats) -> Floats:
    """Return atanh of each pair's correlation."""
    centred = values - values.mean(axis=0)
    correlation = correlation_of(centred.T @ centred)
    return np.arctanh(
        np.clip(correlation[pairs(len(correlation))], -MAX_CORRELATION, MAX_CORRELATION)
    )
