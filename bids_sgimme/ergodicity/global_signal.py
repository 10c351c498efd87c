"""Tell differences in a signal common to all regions from differences in the network.

A common signal with loadings a and variance c turns correlations R into those of R + c a a′. As c
varies, people move along one curve, on which their mean correlation says where they are. What is
left after each half has been moved back to the group's point is the network's part.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Floats
from bids_sgimme.ergodicity.derivatives import MAX_CORRELATION
from bids_sgimme.ergodicity.networks import pairs

#: With fewer regions, hardly any network is left beside a common signal.
MIN_REGIONS = 4
#: A signal is common to all regions if no loading is below this share of the largest.
SMALLEST_LOADING = 0.4
#: Values of c: from taking away nearly all of a region's variance, to adding fifty times as much.
_STEPS = 100
_STRENGTHS = np.geomspace(0.02, 50, 2 * _STEPS + 1) - 1


class HalfPair(NamedTuple):
    """One stratum's Fisher z, person × pair of regions, in the first halves and in the last."""

    first: Floats
    last: Floats

    def centred(self) -> "HalfPair":
        """Return people's departures from the stratum's means."""
        return HalfPair(self.first - self.first.mean(axis=0), self.last - self.last.mean(axis=0))

    def mean_connectivity(self) -> "HalfPair":
        """Return each half's mean over all pairs, as one column."""
        return HalfPair(*(half.mean(axis=1, keepdims=True) for half in self))

    def correlations(self) -> Floats:
        """Return the stratum's typical correlation of each pair."""
        return np.tanh((self.first.mean(axis=0) + self.last.mean(axis=0)) / 2)


def fit_loadings(strata: Sequence[HalfPair], n_regions: int) -> Floats:
    """Return the loadings that best explain how each pair covaries with mean connectivity.

    A pair in one half is set against the mean in the other, so that only stable differences count.
    """
    slopes, typical = np.zeros((2, strata[0].first.shape[1]))
    for stratum in strata:
        first, last = stratum.centred()
        slopes += last.mean(axis=1) @ first + first.mean(axis=1) @ last
        typical += len(first) * stratum.correlations()
    typical /= sum(len(stratum.first) for stratum in strata)
    slopes /= np.linalg.norm(slopes) + 1e-300
    (j, k), stretch = pairs(n_regions), 1 / (1 - typical**2)

    def loss(loadings: Floats) -> tuple[float, Floats]:
        """Return minus the cosine between the slopes and dz/dc, and its gradient."""
        a, b = loadings[j], loadings[k]
        tangent = (a * b - typical * (a * a + b * b) / 2) * stretch
        length = np.linalg.norm(tangent)
        cosine = slopes @ tangent / length
        outer = (slopes - cosine * tangent / length) / length * stretch
        gradient = np.zeros(n_regions)
        gradient -= np.bincount(j, outer * (b - typical * a), n_regions)
        gradient -= np.bincount(k, outer * (a - typical * b), n_regions)
        return -float(cosine), gradient

    start, bounds = np.full(n_regions, 0.7), [(SMALLEST_LOADING, 1.0)] * n_regions
    loadings = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x
    return loadings / loadings.max()


def without_global_signal(stratum: HalfPair, loadings: Floats) -> HalfPair:
    """Return each half's departure from the point of the curve that has its mean connectivity."""
    (j, k), strengths = pairs(len(loadings)), _STRENGTHS[:, None]
    scale = np.sqrt(1 + strengths * loadings**2)
    curve = (stratum.correlations() + strengths * loadings[j] * loadings[k]) / scale[:, j]
    curve = np.arctanh((curve / scale[:, k]).clip(-MAX_CORRELATION, MAX_CORRELATION))
    # The curve is followed both ways from c = 0 for as long as its mean keeps rising.
    falls = np.flatnonzero(np.diff(curve.mean(axis=1)) <= 0)
    lower, upper = falls[falls < _STEPS - 1], falls[falls > _STEPS]
    curve = curve[lower.max(initial=-1) + 1 : upper.min(initial=len(curve)) + 1]
    means = curve.mean(axis=1)

    def residuals(half: Floats) -> Floats:
        place = np.interp(half.mean(axis=1), means, np.arange(len(means)))
        below = np.minimum(place.astype(int), len(means) - 2)
        share = (place - below)[:, None]
        return half - (1 - share) * curve[below] - share * curve[below + 1]

    return HalfPair(residuals(stratum.first), residuals(stratum.last))
