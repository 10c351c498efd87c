"""What people's own estimates say together about a path: random-effects tests."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from bids_sgimme.core.compiled import Flags, Floats

#: The least partial correlation of a shared path. With enough people, smaller ones turn up
#: between all regions, through measurement noise and the mixing of unlike people.
LEAST_SIZE = 0.1
#: People's variance is steadied by this many made-up people, who vary by sampling alone.
PRIOR_PEOPLE = 10


def above_zero(values: Floats) -> Floats:
    """Return the one-sided p value of a mean above zero, by a t test along the first axis."""
    count = len(values)
    if count < 3:
        return np.ones(values.shape[1:])
    error = np.maximum(values.std(axis=0, ddof=1), 1e-12) / np.sqrt(count)
    return np.asarray(stdtr(count - 1, -values.mean(axis=0) / error))


def fisher_z(partial: Floats) -> Floats:
    """Return Fisher's z, which stays finite."""
    return np.asarray(np.arctanh(0.999 * partial))


def empirical_null(partial: Floats, n: Floats) -> tuple[Floats, float]:
    """Return each cell's median z among people (N, cells), and the robust SD about these.

    Single precision is plenty for that, and is sorted several times faster.
    """
    z = fisher_z(partial.T.astype(np.float32, order="C"))
    z *= np.sqrt(n).astype(np.float32)
    z.sort()
    centre = _quantile(z.T, 0.5)
    z -= centre[:, None]
    deviations = np.abs(z, out=z).ravel()
    deviations.partition(z.size // 2)
    return centre.astype(float), float(deviations[z.size // 2]) / 0.6745


def may_exceed(partial: Floats, least: Floats) -> Flags:
    """Mark the cells in which half of the people (N, p, 2p) lie beyond ``least``, on one side."""
    above, below = (np.add.reduce(own, 0, np.int32) for own in (partial > least, partial < -least))
    return np.asarray(np.maximum(above, below) >= len(partial) / 2)


class Pooled(NamedTuple):
    """The evidence of some people on each cell."""

    size: Floats  #: the absolute median partial correlation
    significant: Flags  #: whether the mean differs from zero
    general: Flags  #: whether no more people seem to lack the path than the cutoff allows


def pool_evidence(partial: Floats, n: Floats, level: float, cutoff: float) -> Pooled:
    """Test partial correlations (N, cells) from ``n`` values each, two-sided at this level."""
    count, sampling = len(n), float(np.mean(1 / n))
    mean = partial.mean(axis=0)
    squares = ((partial - mean) ** 2).sum(axis=0)
    degrees = PRIOR_PEOPLE + count - 1
    variance = np.maximum((PRIOR_PEOPLE * sampling + squares) / degrees, sampling / 2)
    significant = np.abs(mean) > -stdtrit(degrees, level / 2) * np.sqrt(variance / count)
    ordered = np.sort(partial * np.sign(mean), axis=0)
    share = min(max(1 - cutoff, 0.02), 0.5)
    low, median, high = (_quantile(ordered, q) for q in (share, 0.5, 0.75))
    # If that share lacked the path, their quantile would be near zero however strong the rest.
    general = low > high / 3 + ndtri(share) * np.sqrt(sampling)
    return Pooled(np.maximum(median, 0), significant, general)


def _quantile(ordered: Floats, share: float) -> Floats:
    below, part = divmod(share * (len(ordered) - 1), 1)
    above = min(int(below) + 1, len(ordered) - 1)
    return np.asarray((1 - part) * ordered[int(below)] + part * ordered[above])
