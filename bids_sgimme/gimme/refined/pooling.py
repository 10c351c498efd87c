"""What people's own estimates say together about a path: random-effects tests."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtri, stdtr

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.families import has_relatives
from bids_sgimme.gimme.search.thresholds import chi2_above
from bids_sgimme.settings.gimme import Gimme

#: The least partial correlation of a shared path. With enough people, smaller ones turn up
#: between all variables, through measurement error and the mixing of unlike people.
MIN_SIZE = 0.1
#: The prior degrees of freedom of the moderated t test.
PRIOR_DEGREES = 10
#: A person's own paths are tested as if their n values were n² / (n + SMALL_SAMPLE).
SMALL_SAMPLE = 25.0
#: The level of the tests of a shared path's direction, across people.
DIRECTION_LEVEL = 0.01
#: The t across people at which a check of that direction's model decides.
CHECK_T = 2.0
#: The spread of people's estimates is measured on at most this many cells.
MAX_NULL_CELLS = 2000


def family_means(values: Floats, families: Ints) -> Floats:
    """Average relatives' ``values`` (N, ...), since they are alike and count as one in a test.

    A value of exactly 0 is one that the person does not have.
    """
    if not has_relatives(families):
        return values
    codes, flat = np.unique(families, return_inverse=True)[1], values.reshape(len(values), -1)
    members = csr_array((np.ones(len(codes)), (codes, np.arange(len(codes)))))
    means = members @ flat / np.maximum(members @ (flat != 0), 1)
    return np.asarray(means).reshape(len(means), *values.shape[1:])


def t_values(values: Floats) -> Floats:
    """Return the t of the mean along the first axis; 0 with fewer than three people."""
    count = len(values)
    if count < 3:
        return np.zeros(values.shape[1:])
    error = np.maximum(values.std(axis=0, ddof=1), 1e-12) / np.sqrt(count)
    return np.asarray(values.mean(axis=0) / error)


def person_weights(n: Floats) -> Floats:
    """Return the inverse variances of people's estimates, if they truly differ by ``MIN_SIZE``."""
    return 1 / (1 / n + MIN_SIZE**2)


def mean_correlation(correlations: Floats, n: Floats) -> Floats:
    """Return the weighted mean of people's matrices."""
    weights = person_weights(n)
    return np.tensordot(weights / weights.sum(), correlations, 1)


def own_values(n: Floats) -> Floats:
    """Return the number of values that the tests of a person's own paths assume."""
    return n**2 / (n + SMALL_SAMPLE)


def z_values(partial: Floats, n: Floats) -> Floats:
    """Return Fisher's z of correlations (N, cells), over its standard error."""
    return np.asarray(np.arctanh(0.999 * partial) * np.sqrt(own_values(n))[:, None])


def null_spread(partial: Floats, n: Floats) -> float:
    """Return the robust SD of people's z about each cell's median, and at least 1.

    An own path must stand out from the other people's estimates, as under Efron's empirical null.
    Of many cells (N, cells), evenly spaced ones in the order of their means are taken.
    """
    if (step := -(-partial.shape[1] // MAX_NULL_CELLS)) == 0:
        return 1.0
    if step > 1:
        partial = partial[:, np.argsort(np.abs(partial.sum(axis=0)))[::step]]
    z = np.sort(z_values(partial, n), axis=0)
    deviations = np.abs(z - (z[len(z) // 2] + z[(len(z) - 1) // 2]) / 2).ravel()
    return max(float(np.partition(deviations, z.size // 2)[z.size // 2]) / 0.6745, 1.0)


def may_exceed(partial: Floats, least: float) -> Flags:
    """Mark the cells in which half of the people (N, ...) lie beyond ``least``, on one side."""
    masks = (partial > least, partial < -least, partial != 0)
    above, below, seen = (np.add.reduce(mask, 0, np.int32) for mask in masks)
    return np.asarray(2 * np.maximum(above, below) >= np.maximum(seen, 1))


def _quantile(ordered: Floats, counts: Ints, share: float) -> Floats:
    """Return a quantile of each sorted column's first ``counts`` values."""
    last, cells = np.maximum(counts - 1, 0), np.arange(len(counts))
    below = (share * last).astype(int)
    low, high = ordered[below, cells], ordered[np.minimum(below + 1, last), cells]
    return np.asarray(low + (share * last - below) * (high - low))


def _weights(partial: Floats, n: Floats) -> Floats:
    """Return people's shares in each cell's mean. Exactly 0 is a constant item's, and has none."""
    weights = person_weights(n)[:, None] * (partial != 0)
    return np.asarray(weights / np.maximum(weights.sum(axis=0), 1e-300))


def moderated_test(partial: Floats, n: Floats, families: Ints) -> tuple[Floats, Floats]:
    """Return the weighted means of correlations (N, cells), and their two-sided p values.

    The t test is moderated (Smyth, 2004). Its prior variance is the median cell's, and at least
    that of sampling from ``n`` values.
    """
    partial, n = family_means(partial, families), family_means(n, families)
    weights = _weights(partial, n)
    mean = (weights * partial).sum(axis=0)
    people = 1 / np.maximum((weights**2).sum(axis=0), 1 / len(partial))
    squares = people * (weights * (partial - mean) ** 2).sum(axis=0)
    degrees = PRIOR_DEGREES + people - 1
    typical = np.median(squares / np.maximum(people - 1, 1)) if len(squares) else 0.0
    prior = np.maximum((1 / n) @ weights, typical)
    variance = np.maximum((PRIOR_DEGREES * prior + squares) / degrees, 1e-300)
    return mean, 2 * stdtr(degrees, -np.abs(mean) / np.sqrt(variance / people))


@dataclass(frozen=True)
class Criteria:
    """The thresholds of a search."""

    settings: Gimme
    candidates: int  #: the number of tests that α is divided by

    @property
    def level(self) -> float:
        """The level of each test."""
        return self.settings.alpha / self.candidates

    @property
    def critical(self) -> float:
        """The χ² of that level."""
        return chi2_above(self.level)

    def test_shared(
        self, partial: Floats, n: Floats, families: Ints, in_subgroup: bool, least: float = MIN_SIZE
    ) -> tuple[Flags, Floats]:
        """Say which cells of ``partial`` (N, cells) these people share, and give each one's size.

        The size is the absolute median. A value of exactly 0 is that of a constant item, and does
        not count.
        """
        seen, (mean, p_values) = partial != 0, moderated_test(partial, n, families)
        counts, sampling = seen.sum(axis=0), (1 / n) @ _weights(partial, n)
        ordered = np.sort(np.where(seen, partial * np.sign(mean), 1.0), axis=0)
        cutoff = self.settings.subgroup_cutoff if in_subgroup else self.settings.group_cutoff
        lacking = min(max(1 - cutoff, 0.02), 0.5)
        low, median, high = (_quantile(ordered, counts, share) for share in (lacking, 0.5, 0.75))
        # If that share lacked the path, their quantile would be near zero however strong the rest.
        general = low > high / 3 + ndtri(lacking) * np.sqrt(sampling)
        size = np.where(counts > 0, np.maximum(median, 0), 0.0)
        return (p_values < self.level) & general & (size > least), size
