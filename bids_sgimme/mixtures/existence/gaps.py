"""Measure whether people are scarcer between two classes than within them.

People are projected on the discriminant axis of two classes, and counted in windows about either
centre and about the midpoint. In one population 1 / density is convex along the axis, whether
the density is normal, flat, skewed or as heavy-tailed as Cauchy's. So the count at the midpoint
is at least the harmonic mean of the other two, and a smaller count is a gap between classes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.sparse.csgraph import minimum_spanning_tree

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.statistics import column_means

#: Half the width of a cosine window, as a share of the distance between the centres.
HALF_WIDTH = 0.25
#: The variance of a count in such a window over its mean, ∫K² / ∫K.
_DISPERSION = np.pi / 4
#: People whose missing values multiply the variance of their position by more are not counted.
MAX_VARIANCE_RATIO = 2.0


def gap_statistic(positions: Floats) -> tuple[float, float]:
    """Return z for a gap, and the density at the midpoint over the centres' harmonic mean.

    The centres are at 0 and 1. For a flat density z is standard normal: the counts go through
    Anscombe's transformation, and the harmonic mean's variance is the delta method's.
    """
    offsets = (positions[:, None] - [0.0, 0.5, 1.0]) / HALF_WIDTH
    counts = np.cos(np.pi / 2 * offsets.clip(-1, 1)).sum(axis=0) + 3 / 8 * _DISPERSION
    centres, middle = counts[::2], counts[1]
    harmonic = 2 / (1 / centres).sum()
    variance = _DISPERSION * (1 + ((harmonic / centres) ** 3).sum() / 4)
    return float(2 * (harmonic**0.5 - middle**0.5) / variance**0.5), float(middle / harmonic)


@dataclass(frozen=True)
class Discriminant:
    """Linear discriminant analysis of classes numbered from 0. NaN is missing."""

    values: Floats  #: person × variable, standardised
    centres: Floats  #: class × variable
    within: Floats  #: the pooled covariance within classes
    precision: Floats

    @classmethod
    def fit(cls, values: Floats, labels: Ints) -> Self:
        """Estimate the centres, and a covariance that is shrunk a little to its diagonal."""
        centres = np.array([column_means(values[labels == k]) for k in range(labels.max() + 1)])
        residuals = np.nan_to_num(values - centres[labels])
        counts = np.sqrt(np.maximum(np.isfinite(values).sum(axis=0), 1))
        within = residuals.T @ residuals / np.outer(counts, counts)
        shrinkage = values.shape[1] / sum(values.shape)
        within = (1 - shrinkage) * within + np.diag(shrinkage * within.diagonal() + 1e-9)
        return cls(values, centres, within, np.linalg.inv(within))

    def distances(self) -> Floats:
        """Return the Mahalanobis distances between the centres."""
        steps = self.centres[:, None] - self.centres
        return np.sqrt(np.vecdot(steps @ self.precision, steps))

    def neighbours(self, parents: Ints) -> list[tuple[int, int]]:
        """Return the minimum spanning tree's K − 1 pairs, joining those of one parent first."""
        lengths = self.distances() + 1
        lengths += lengths.max() * (parents[:, None] != parents)
        tree = minimum_spanning_tree(np.triu(lengths, 1))
        return sorted(
            (int(min(pair)), int(max(pair))) for pair in zip(*tree.nonzero(), strict=True)
        )

    def positions(self, first: int, second: int) -> Floats:
        """Return people's places on the axis from one centre (0) to the other (1)."""
        step = self.centres[second] - self.centres[first]
        axis = self.precision @ step
        weights = np.isfinite(self.values) * axis
        offsets, scale = np.nan_to_num(self.values - self.centres[first]), weights @ step
        variance = np.vecdot(weights @ self.within, weights) * (axis @ step)
        known = (scale > 0) & (variance <= MAX_VARIANCE_RATIO * scale**2)
        positions = offsets[known] @ axis / scale[known]
        across = np.nan_to_num(self.values[known] - self.centres[first] - np.outer(positions, step))
        return positions[self._clear_of_others(across, first, second)]

    def _clear_of_others(self, across: Floats, first: int, second: int) -> Flags:
        """Say who would be nearest to one of the two classes anywhere between their centres.

        This depends only on ``across``, the offsets from the axis. To take the two classes'
        members instead would let a third class bite a gap out of one population.
        """
        clear = np.ones(len(across), bool)
        others = np.delete(self.centres, [first, second], axis=0)
        for share in (0.0, 0.5, 1.0) if len(others) else ():
            point = (1 - share) * self.centres[first] + share * self.centres[second]
            own, away = self.centres[second if share > 0.5 else first] - point, others - point
            margin = np.vecdot(away @ self.precision, away) - own @ self.precision @ own
            clear &= (2 * across @ (self.precision @ away.T) < margin).all(axis=1)
        return clear
