"""Each person's lag-0/lag-1 correlations: all that a fit needs of their data."""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints, helper, kernel
from bids_sgimme.core.reasons import Reason
from bids_sgimme.core.series import FLAT, Sample
from bids_sgimme.core.workers import Workers
from bids_sgimme.gimme.inputs.layout import build_layout
from bids_sgimme.gimme.inputs.rows import COPY, MIN_PAIRS, problem_of
from bids_sgimme.settings.model import Modelling


class Moments(NamedTuple):
    """Statistics of N people's D columns; by default those are z = (y_t, y_(t-1))."""

    correlation: Floats  #: (N, D, D)
    sd: Floats  #: (N, D)
    n_pairs: Ints  #: (N,)

    def subset(self, people: Ints) -> "Moments":
        """Return the people at these positions."""
        return Moments(self.correlation[people], self.sd[people], self.n_pairs[people])


@helper
def _centre_pairs(run: Floats, pairs: Floats, filled: int, flat: Flags) -> int:
    """Append a run's whole (y_t, y_(t-1)) pairs as centred columns; return the new count.

    Marks in ``flat`` the variables that are constant over a run long enough to tell.
    """
    length, p = run.shape
    times = np.empty(length, np.int64)
    count, previous = 0, False
    for t in range(length):
        whole = True
        for j in range(p):
            whole &= not np.isnan(run[t, j])
        times[count] = t
        count += whole and previous
        previous = whole
    if count < 2:  # a lone pair is all zeros once centred
        return filled
    for j in range(2 * p):
        lag, variable = divmod(j, p)
        row = pairs[j, filled : filled + count]
        mean = spread = 0.0
        for k in range(count):
            row[k] = run[times[k] - lag, variable]
            mean += row[k]
        mean /= count
        for k in range(count):
            row[k] -= mean
            spread += row[k] ** 2
        flat[variable] |= count >= 10 and spread <= count * (FLAT * mean) ** 2
    return filled + count


@helper
def centred_pairs(values: Floats, bounds: Ints) -> tuple[Floats, Flags]:
    """Return the pairs of the runs ``values[bounds[r] : bounds[r + 1]]``, shape (2p, n).

    Also says which variables are constant in some run.
    """
    p = values.shape[1]
    pairs, flat = np.empty((2 * p, bounds[-1] - bounds[0])), np.zeros(p, np.bool_)
    count = 0 * p
    for r in range(len(bounds) - 1):
        count = _centre_pairs(values[bounds[r] : bounds[r + 1]], pairs, count, flat)
    kept = np.empty((2 * p, count))
    for j in range(2 * p):
        for k in range(count):
            kept[j, k] = pairs[j, k]
    return kept, flat


@helper
def _correlate(pairs: Floats, correlation: Floats, sd: Floats) -> bool:
    """Fill the correlations and SDs of centred rows; say whether all are fit to model."""
    width, count = pairs.shape
    usable = True
    for a in range(width):
        for b in range(a, -1, -1):
            total = 0.0
            for k in range(count):
                total += pairs[a, k] * pairs[b, k]
            if a == b:
                sd[a] = np.sqrt(total / count)
                correlation[a, a] = 1.0
            else:
                correlation[a, b] = correlation[b, a] = total / (count * sd[a] * sd[b])
                usable &= abs(correlation[a, b]) < COPY
    return usable


def measure_pairs(pairs: Floats, correlation: Floats, sd: Floats) -> bool:
    """Do the same for pairs as rows (n, D), which are centred in place unless any is NaN."""
    means = np.full(len(pairs), 1 / len(pairs)) @ pairs
    if np.isnan(means.sum()):
        return False
    pairs -= means
    np.matmul(pairs.T, pairs, out=correlation)
    return _scale(correlation, sd, len(pairs))


@kernel
def _scale(products: Floats, sd: Floats, count: int) -> bool:
    """Turn sums of products into correlations and SDs; say whether all are fit to model."""
    for a in range(len(sd)):
        sd[a] = np.sqrt(products[a, a] / count)
    sound = 0
    for a in range(len(sd)):
        for b in range(len(sd)):
            products[a, b] /= count * (sd[a] * sd[b])
            sound += abs(products[a, b]) < COPY
        products[a, a] = 1.0
    return sound == len(sd) * (len(sd) - 1)


@kernel
def _measure(
    values: Floats, bounds: Ints, first_run: Ints, people: Ints, moments: Moments, usable: Flags
) -> None:
    for at, k in enumerate(people):
        pairs, flat = centred_pairs(values, bounds[first_run[at] : first_run[at + 1] + 1])
        moments.n_pairs[k] = pairs.shape[1]
        usable[k] = _correlate(pairs, moments.correlation[k], moments.sd[k])
        for constant in flat:
            usable[k] &= not constant


def joined(runs: list[Floats], p: int) -> tuple[Floats, Ints]:
    """Return runs one below the other, and where each starts and the last ends."""
    bounds = np.cumsum([0, *map(len, runs)])
    return np.concatenate([np.empty((0, p)), *runs], out=np.empty((bounds[-1], p))), bounds


def batched(sample: Sample, people: Ints) -> tuple[Floats, Ints, Ints, Ints]:
    """Return these people's runs as ``joined`` does, then each one's first run, and the people."""
    own = [sample.runs[k] for k in people.tolist()]
    values, bounds = joined([run for runs in own for run in runs], len(sample.variables))
    return values, bounds, np.cumsum([0, *map(len, own)]), people


def compute_moments(sample: Sample, workers: Workers) -> tuple[Moments, dict[int, str]]:
    """Return everyone's moments, and the reason for each person who cannot be modelled."""
    count, width = len(sample.ids), 2 * len(sample.variables)
    moments = Moments(
        np.empty((count, width, width)), np.empty((count, width)), np.zeros(count, np.int64)
    )
    usable = np.zeros(count, bool)

    def measure(people: Ints) -> None:
        _measure(*batched(sample, people), moments, usable)

    workers.run(measure, np.arange(count))
    reasons = {}
    for k in np.flatnonzero(~usable | (moments.n_pairs < MIN_PAIRS)).tolist():
        layout = build_layout(sample.variables, Modelling())
        problem = problem_of(sample.runs[k], sample.variables, layout)
        reasons[k] = problem or Reason(
            "values of an extreme size",
            "its values are too large or too small to multiply. Rescale them.",
        )
    return moments, reasons
