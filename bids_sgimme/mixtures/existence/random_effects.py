"""Each person's level and slope about the course that everyone shares, which may be curved.

Where people are seen at different times, a curve gives them different straight lines. It is
taken out before the lines are searched for gaps.
"""

import itertools
from contextlib import suppress
from dataclasses import replace

import numpy as np
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.series import FLAT
from bids_sgimme.mixtures.existence.copula import NullSampler, fill_gap, rating_step
from bids_sgimme.mixtures.existence.growth_copula import LatentGrowth
from bids_sgimme.mixtures.fitting.search import search
from bids_sgimme.mixtures.growth.model import GrowthModel, VisitSums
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


class _OneClass:
    """The linear mixed model of some visits. People are in the order of ``visits.ids``."""

    def __init__(self, visits: Visits) -> None:
        self.data = data = VisitSums(visits)
        try:
            fit = search(GrowthModel(data, 1, "shared"), 1, 0)
        except DataError:  # people's own lines cannot be told from noise
            fit = search(GrowthModel(data, 1, "lcga"), 1, 0)
        self.bic, theta = fit.bic, fit.theta[0]
        self.person, self.t = visits.person, (visits.time - data.scales[0]) / data.scales[1]
        factor = np.array([[theta[3], 0], [theta[4], theta[5]]])
        ratio = factor @ factor.T / np.exp(theta[6]) if factor.any() else np.eye(2)
        design = np.zeros((len(visits.ids), 2, 2))
        design[data.rows] = data.sums[[0, 1, 1, 2]].T.reshape(-1, 2, 2)
        self._gain = ratio @ np.linalg.inv(np.eye(2) + design @ ratio)

    def effects(self, residuals: Floats) -> Floats:
        """Return the best linear unbiased predictions of people's levels and slopes."""
        sums = [np.bincount(self.person, residuals * by, len(self._gain)) for by in (1.0, self.t)]
        return np.vecdot(self._gain, np.column_stack(sums)[:, None])

    def course(self, basis: Floats, y: Floats) -> Floats:
        """Return the generalised least squares fit of ``basis`` to the visits' values."""
        weighted = np.empty_like(basis)
        for j, column in enumerate(basis.T):
            level, slope = self.effects(column)[self.person].T
            weighted[:, j] = column - level - slope * self.t
        return basis @ np.linalg.lstsq(weighted.T @ basis, weighted.T @ y)[0]


def _fit_course(visits: Visits, basis: Floats) -> tuple[_OneClass, Floats, float]:
    """Return the model about a flexible mean, that mean at each visit, and its gain in BIC."""
    model = straight = _OneClass(visits)
    for _ in range(2):  # the first weights come from a model that mistakes the curve for noise
        course = model.course(basis, visits.y)
        if np.std(visits.y - course) > FLAT * np.std(visits.y):
            with suppress(DataError):  # too little may be left about the course
                model = _OneClass(replace(visits, y=visits.y - course))
    penalty = (basis.shape[1] - 2) * np.log(len(model.data.rows))
    return model, course, float(straight.bic - model.bic - penalty)


class RandomEffects:
    """People's predicted levels and slopes, in a growth model's order, to search for gaps."""

    def __init__(self, visits: Visits, seed: int | None) -> None:
        self._visits, self._step = visits, rating_step(visits.y)
        self._basis, self._seed = _spline_basis(visits.time), seed
        #: ``curve_bic_gain`` is above 0 if the shared course is better described as curved.
        self._model, self._course, self.curve_bic_gain = _fit_course(visits, self._basis)
        data = VisitSums(visits)
        self._rows, self._informative = data.rows, data.sums[0] >= min(3, np.median(data.sums[0]))
        self.values = self._standardised(visits.y, np.random.default_rng(seed))[1]

    def _standardised(self, y: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Return the effects behind these values, as they are and with ratings spread out."""
        # Someone who always gives one rating could be anywhere within it.
        offsets = np.zeros(len(self._visits.ids))
        offsets[self._rows] = self._step * rng.uniform(-0.5, 0.5, len(self._rows))
        both = np.array(
            [self._model.effects(y - self._course + by) for by in (0, offsets[self._visits.person])]
        )[:, self._rows]
        both[:, ~self._informative] = np.nan
        both = (both - np.nanmean(both[1], axis=0)) / (np.nanstd(both[1], axis=0) + 1e-100)
        return both[0], both[1]

    def one_population(self, people: Ints, labels: Ints, pairs: Ints) -> NullSampler:
        """Return a Gaussian copula of these people's visits.

        Latent normal values follow one mixed model, and the values keep their own distribution,
        less any gap between these pairs of classes, early or late.
        """
        visits, label = self._visits, np.full(len(self._visits.ids), -1)
        label[self._rows[people]] = labels
        own = label[visits.person] >= 0
        y, label = visits.y[own], label[visits.person[own]]
        latent = LatentGrowth(visits.person[own], self._model.t[own], self._basis[own], y)
        latent.fit(np.random.default_rng(self._seed))
        margin, time = np.sort(y), visits.time[own]
        early, late = np.quantile(time, [1 / 3, 2 / 3])
        for pair, when in itertools.product(pairs, (time <= early, time >= late)):
            sides = [y[when & (label == k)] for k in pair]
            if all(map(len, sides)):
                fill_gap(margin, np.array([values.mean() for values in sides]), self._step)
        kept = people[self._informative[people]]

        def draw(rng: np.random.Generator) -> tuple[Floats, Floats]:
            drawn = visits.y.copy()
            drawn[np.flatnonzero(own)[np.argsort(latent.simulate(rng))]] = margin
            plain, jittered = self._standardised(drawn, rng)
            return plain[kept], jittered[kept]

        return draw
