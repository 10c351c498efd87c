"""Each person's level and slope about the course that everyone shares, which may be curved.

Where people are seen at different times, a curve gives them different straight lines. It is
taken out before the lines are searched for gaps.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.interpolate import BSpline

from bids_sgimme.compiled import Floats
from bids_sgimme.mixtures.copula import rating_step
from bids_sgimme.mixtures.lines import GrowthModel, Lines
from bids_sgimme.mixtures.search import search
from bids_sgimme.mixtures.visits import Visits

#: The shared course is a cubic spline with at most this many coefficients.
MAX_COEFFICIENTS = 8


class RandomEffects(NamedTuple):
    """In the order of a growth model's people."""

    values: Floats  #: person × (level, slope), standardised; NaN with too few visits
    curve_bic_gain: float  #: above 0 if the shared course is better described as curved


def _spline_basis(time: Floats) -> Floats:
    """Return visit × coefficient B-splines; with few distinct times, a mean for each."""
    distinct = np.unique(time)
    size = min(len(distinct), MAX_COEFFICIENTS)
    degree = min(size - 1, 3)
    knots = np.quantile(distinct, np.linspace(0, 1, size - degree + 1))
    return np.asarray(BSpline.design_matrix(time, np.pad(knots, degree, "edge"), degree).toarray())


class _OneClass:
    """The linear mixed model of some visits, in standardised units."""

    def __init__(self, visits: Visits, structure: str) -> None:
        self.data = data = Lines(visits)
        fit = search(GrowthModel(data, 1, structure), 1, 0)
        self.bic, theta = fit.bic, fit.theta[0]
        factor = np.array([[theta[3], 0], [theta[4], theta[5]]])
        psi = factor @ factor.T if structure != "lcga" else np.exp(theta[6]) * np.eye(2)
        self.t = (visits.time - data.scales[0]) / data.scales[1]
        self.person = np.argsort(data.rows)[np.searchsorted(np.sort(data.rows), visits.person)]
        design = data.sums[[0, 1, 1, 2]].T.reshape(-1, 2, 2)
        self.gain = psi @ np.linalg.inv(np.exp(theta[6]) * np.eye(2) + design @ psi)

    def effects(self, residuals: Floats) -> Floats:
        """Return the best linear unbiased predictions of people's levels and slopes."""
        sums = [np.bincount(self.person, residuals * weight) for weight in (1.0, self.t)]
        return np.vecdot(self.gain, np.column_stack(sums)[:, None])

    def course(self, basis: Floats, y: Floats) -> Floats:
        """Return the generalised least squares fit of ``basis`` to the visits' values."""
        weighted = np.empty_like(basis)
        for j, column in enumerate(basis.T):
            level, slope = self.effects(column)[self.person].T
            weighted[:, j] = column - level - slope * self.t
        return basis @ np.linalg.lstsq(weighted.T @ basis, weighted.T @ y)[0]


def random_effects(visits: Visits, seed: int | None = 0) -> RandomEffects:
    """Predict people's levels and slopes from one class with a flexible mean."""
    counts = np.bincount(visits.person)
    structure = "shared" if counts.max() > 2 else "lcga"
    straight, basis = _OneClass(visits, structure), _spline_basis(visits.time)
    curved = straight
    for _ in range(2):  # the first weights come from a model that mistakes the curve for noise
        residuals = visits.y - curved.course(basis, visits.y)
        curved = _OneClass(replace(visits, y=residuals), structure)
    gain = straight.bic - curved.bic - (basis.shape[1] - 2) * np.log(len(curved.gain))
    # Someone who always gives one rating could be anywhere within it.
    offsets = np.random.default_rng(seed).uniform(-0.5, 0.5, len(straight.gain))
    effects = curved.effects(residuals + rating_step(visits.y) * offsets[straight.person])
    values = np.empty_like(effects)
    values[straight.person] = effects[curved.person]
    seen = straight.data.sums[0]
    values[seen < min(3, np.median(seen))] = np.nan
    values = (values - np.nanmean(values, axis=0)) / (np.nanstd(values, axis=0) + 1e-100)
    return RandomEffects(values, float(gain))
