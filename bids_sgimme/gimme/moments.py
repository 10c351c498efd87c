"""Each person's lag-0/lag-1 correlations: all that a fit needs of their data."""

from dataclasses import dataclass

import numpy as np

from bids_sgimme.compiled import Floats, Ints, kernel
from bids_sgimme.series import Sample
from bids_sgimme.workers import Workers

MIN_PAIRS = 30
#: Variation below this share of a series' size is rounding error.
FLAT = 1e-11
#: Series that correlate more than this are copies, up to the digits that a file keeps.
COPY = 1 - 1e-7


@dataclass(frozen=True)
class Moments:
    """Statistics of z = (y_t, y_(t-1)) over the usable pairs, for N people and p variables."""

    correlation: Floats  #: (N, 2p, 2p)
    sd: Floats  #: (N, 2p)
    n_pairs: Ints  #: (N,)

    def subset(self, people: Ints) -> "Moments":
        """Return the people at these positions."""
        return Moments(self.correlation[people], self.sd[people], self.n_pairs[people])


@kernel
def centred_pairs(run: Floats) -> Floats:
    """Return a run's (y_t, y_(t-1)) rows that have no missing value, centred, transposed."""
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
    # A lone pair is all zeros once centred.
    pairs = np.empty((2 * p, count if count > 1 else 0))
    for j in range(2 * p if count > 1 else 0):
        lag, variable = divmod(j, p)
        mean = spread = 0.0
        for k in range(count):
            pairs[j, k] = run[times[k] - lag, variable]
            mean += pairs[j, k]
        mean /= count
        for k in range(count):
            pairs[j, k] -= mean
            spread += pairs[j, k] ** 2
        if spread <= count * (FLAT * mean) ** 2:
            for k in range(count):
                pairs[j, k] = 0.0
    return pairs


@kernel
def correlate(pairs: Floats, correlation: Floats, sd: Floats) -> bool:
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


@kernel
def _flat_row(pairs: Floats) -> int:
    """Return the first row that is all zeros in a run long enough to tell, or -1."""
    for j in range(len(pairs) if pairs.shape[1] >= 10 else 0):
        for value in pairs[j]:
            if value != 0.0:
                break
        else:
            return j
    return -1


def _diagnose(runs: list[Floats], names: list[str], correlation: Floats, n_pairs: int) -> str:
    """Say why a person cannot be modelled."""
    p = len(names)
    values = np.concatenate([np.empty((0, p)), *runs])
    empty = np.isnan(values).all(axis=0)
    if empty.any() and not empty.all():
        return f"region {names[empty.argmax()]} has no values. Leave the region or the person out."
    if np.isinf(values).any():
        name = names[np.isinf(values).any(axis=0).argmax()]
        return f"region {name} holds an infinite value. Mark it as missing."
    if n_pairs < MIN_PAIRS:
        return (
            f"too few time points: {n_pairs} usable pairs of consecutive ones, of {len(values)} "
            f"rows; at least {MIN_PAIRS} are needed. Supply a longer or less censored series."
        )
    flat = [row for run in runs if (row := _flat_row(centred_pairs(run))) >= 0]
    flat += list(np.flatnonzero(np.isnan(correlation).sum(axis=1) == 2 * p - 1))
    if flat:
        return f"region {names[flat[0] % p]} is constant. Leave the region or the person out."
    copies = np.argwhere(np.triu(~(np.abs(correlation) < COPY), 1))
    first, second = copies[0]
    if first % p == second % p:
        return (
            f"column {names[first % p]} follows exactly from its previous value, as a time or "
            "row counter does. Leave the column out."
        )
    shift = "" if first // p == second // p else ", shifted by one time point"
    return (
        f"region {names[second % p]} duplicates region {names[first % p]}{shift}. "
        "Leave one of them out."
    )


def compute_moments(sample: Sample, workers: Workers) -> tuple[Moments, dict[int, str]]:
    """Return everyone's moments, and the reason for each person who cannot be modelled."""
    count, width = len(sample.ids), 2 * len(sample.variables)
    moments = Moments(
        np.empty((count, width, width)), np.empty((count, width)), np.zeros(count, np.int64)
    )
    reasons = {}

    def measure(people: Ints) -> None:
        for k in people.tolist():
            runs = [centred_pairs(run) for run in sample.runs[k]] or [np.empty((width, 0))]
            pairs = runs[0] if len(runs) == 1 else np.concatenate(runs, axis=1)
            moments.n_pairs[k] = n_pairs = pairs.shape[1]
            usable = correlate(pairs, moments.correlation[k], moments.sd[k])
            if len(runs) > 1:
                usable &= all(_flat_row(run) < 0 for run in runs)
            if not usable or n_pairs < MIN_PAIRS:
                reasons[k] = _diagnose(
                    sample.runs[k], sample.variables, moments.correlation[k], n_pairs
                )

    # Calls this short would only pass the interpreter lock back and forth between threads.
    (workers if width > 60 else Workers()).run(measure, np.arange(count))
    return moments, dict(sorted(reasons.items()))
