"""Each person's own curve about the course that everyone shares, to search for gaps.

Where people are seen at different times, one shared curve would give them different lines. It is
therefore taken out first. What is left is a level, a slope and, if classes are curved, the bends.
"""

import itertools

import numpy as np
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.mixtures.existence.copula import NullSampler, fill_gap, rating_step
from bids_sgimme.mixtures.existence.mixed_model import MixedModel, RandomTerms, VisitCopula
from bids_sgimme.mixtures.growth.model import GrowthData
from bids_sgimme.mixtures.growth.visits import Visits

#: The shared course is a cubic spline with at most this many coefficients.
MAX_COEFFICIENTS = 8


def _spline_basis(time: Floats) -> Floats:
    """Return visit × coefficient B-splines; with few distinct times, a mean for each."""
    distinct = np.unique(time)
    size = min(len(distinct), MAX_COEFFICIENTS)
    degree = min(size - 1, 3)
    knots = np.quantile(distinct, np.linspace(0, 1, size - degree + 1))
    return np.asarray(
        scipy.interpolate.BSpline.design_matrix(
            time, np.pad(knots, degree, "edge"), degree
        ).toarray()
    )


class RandomEffects:
    """People's predicted coefficients of a growth model's curve, in that model's order."""

    def __init__(self, visits: Visits, data: GrowthData, seed: int | None) -> None:
        self._data, self._seed = data, seed
        self._step, self._basis = rating_step(visits.y) / data.scale, _spline_basis(visits.time)
        self._model = MixedModel(RandomTerms(data.person, data.design), self._basis, data.y)
        counts = np.bincount(data.person)
        self._informative = counts >= min(3, np.median(counts))
        self.values = self._standardised(data.y, np.random.default_rng(seed))[1]

    def summaries(self) -> Floats:
        """Return everyone's effects, and their own curve's value at their first and last visit."""
        data, fitted = self._data, self._model.fitted(self._data.y)
        first = np.unique(data.person, return_index=True)[1]
        last = first + np.bincount(data.person) - 1
        return np.c_[self._model.effects(data.y), fitted[first], fitted[last]]

    def _standardised(self, y: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the effects behind these values, as they are and with ratings spread out."""
        # Someone who always gives one rating could be anywhere within it.
        offsets = self._step * rng.uniform(-0.5, 0.5, len(self._informative))[self._data.person]
        both = np.array([self._model.effects(y), self._model.effects(y + offsets)])
        both[:, ~self._informative] = np.nan
        both = (both - np.nanmean(both[1], axis=0)) / (np.nanstd(both[1], axis=0) + 1e-100)
        return both[0], both[1]

    def one_population(self, people: Ints, labels: Ints, pairs: Ints) -> NullSampler:
        """Return a Gaussian copula of these people's visits.

        Latent normal values follow one mixed model, and the values keep their own distribution,
        less any gap between these pairs of classes, early, midway or late.
        """
        own, data = np.isin(self._data.person, people), self._data.subset(people)
        rng, random = np.random.default_rng(self._seed), RandomTerms(data.person, data.design)
        copula = VisitCopula(random, self._basis[own], data.y, rng)
        margin, time, label = np.sort(data.y), data.design[:, 1], labels[data.person]
        thirds = itertools.pairwise(np.quantile(time, [0, 1 / 3, 2 / 3, 1]))
        for pair, (start, end) in itertools.product(pairs, thirds):
            sides = [data.y[(start <= time) & (time <= end) & (label == k)] for k in pair]
            if all(map(len, sides)):
                fill_gap(margin, np.array([values.mean() for values in sides]), self._step)
        kept = people[self._informative[people]]

        def draw(rng: np.random.Generator) -> tuple[Floats, Floats]:
            drawn = self._data.y.copy()
            drawn[np.flatnonzero(own)[np.argsort(copula.simulate(rng))]] = margin
            plain, jittered = self._standardised(drawn, rng)
            return plain[kept], jittered[kept]

        return draw
