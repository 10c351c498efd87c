"""The growth mixture: classes of mean curves, with each person's own times, level and slope."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import softmax

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.mixtures.fitting.model import MAX_CLASSES, Model, distinct_draws, numbered
from bids_sgimme.mixtures.fitting.optimize import Optima, accelerated_em, quasi_newton
from bids_sgimme.mixtures.fitting.search import NoFitError
from bids_sgimme.mixtures.growth.curves import Curve
from bids_sgimme.mixtures.growth.visits import Visits
from bids_sgimme.mixtures.kernel.growth import growth_step

#: Whether each class has its own Ψ (None: there is none), and its own residual variance.
STRUCTURES = {
    "shared": (False, False),
    "free": (True, True),
    "free_random": (True, False),
    "lcga": (None, False),
}
#: A class's own residual variance has collapsed below this share of the one about people's
#: own lines; a shared one, below this share of the total variance.
OWN_FLOOR, SHARED_FLOOR = 1e-3, 1e-9
#: EM slows down where Ψ is nearly singular, so BFGS takes over after this many steps.
_EM_STEPS = 30
#: The entries before the curve's further terms and the covariates.
_FIRST_TERM = 7


@dataclass(frozen=True)
class GrowthData:
    """Standardised visits. People are sorted by their data, so that no result depends on order."""

    curve: Curve
    centre: float  #: value = centre + scale × y
    scale: float
    rows: Ints  #: each person's position in ``visits.ids``
    person: Ints  #: each visit's position in ``rows``
    y: Floats
    design: Floats  #: visit × term: the curve's basis, then any covariates

    @classmethod
    def of(cls, visits: Visits, curve: str) -> "GrowthData":
        """Standardise the visits that a model is fitted to."""
        values, nobody = np.sort(visits.y), np.empty(0, int)
        scales = Curve(curve, visits.time), values.mean(), values.std()
        return cls(*scales, nobody, nobody, values, values).rescaled(visits)

    def rescaled(self, visits: Visits) -> Self:
        """Return other visits on these scales."""
        y, design = (visits.y - self.centre) / self.scale, self.curve.basis(visits.time)
        t = design[:, 1]
        terms = (y * y, t * y, y, t * t, t, np.ones(len(t)))
        sums = [np.bincount(visits.person, term, len(visits.ids)) for term in terms]
        order = np.lexsort(sums)
        rows, places = order[sums[-1][order] > 0], np.empty(len(order), int)
        places[rows] = np.arange(len(rows))
        return replace(self, rows=rows, person=places[visits.person], y=y, design=design)

    def subset(self, people: Ints) -> Self:
        """Return some of the people, given in rising order."""
        kept = np.isin(self.person, people)
        person = np.searchsorted(people, self.person[kept])
        rows, y, design = self.rows[people], self.y[kept], self.design[kept]
        return replace(self, rows=rows, person=person, y=y, design=design)

    def with_covariates(self, covariates: Floats) -> Self:
        """Add terms by which person × covariate values act on the level, and on the slope."""
        own = covariates[self.person]
        return replace(self, design=np.c_[self.design, own, own * self.design[:, 1:2]])

    @cached_property
    def products(self) -> Floats:
        """Column × column × person sums of products of 1, t, y and the further terms."""
        columns = np.insert(self.design.T, 2, self.y, axis=0)
        found = np.empty((len(columns), len(columns), len(self.rows)))
        for a, b in zip(*np.triu_indices(len(columns)), strict=True):
            found[a, b] = found[b, a] = np.bincount(self.person, columns[a] * columns[b])
        found[0, 0] = np.bincount(self.person)
        return found

    @cached_property
    def own_curves(self) -> Floats:
        """The distinct curves of single people, each shrunk a little to the common one."""
        terms = np.delete(np.arange(len(self.curve.terms) + 1), 2)
        gram, cross = self.products[np.ix_(terms, terms)].T, self.products[terms, 2].T[:, :, None]
        common = np.linalg.lstsq(gram.sum(axis=0), cross.sum(axis=0))[0]
        ridge = np.diag(np.where(terms < 2, 0.2, 1.0))
        curves = common + np.linalg.solve(gram + ridge, cross - gram @ common)
        return np.unique(curves[:, :, 0], axis=0)

    @cached_property
    def noise(self) -> float:
        """The variance of visits about people's own straight lines."""
        (n, t, y), (_, tt, ty), (_, _, yy) = self.products[:3, :3, self.products[0, 0] > 2]
        left = yy - y * y / n - (ty - t * y / n) ** 2 / np.maximum(tt - t * t / n, 1e-12)
        return float(left.sum() / (n - 2).sum()) if len(n) else 0.5


class GrowthModel(Model):
    """Entries: log weight, intercept, slope, the Cholesky factor of Ψ, log σ², further terms.

    Each class has its own curve. The classes share the effects of covariates.
    """

    def __init__(self, data: GrowthData, n_classes: int, structure: str) -> None:
        self.structure = structure
        own_psi, own_noise = STRUCTURES[structure]
        self.random = own_psi is not None
        self._bind(data)
        n_terms = len(data.curve.terms)
        entries = np.arange(_FIRST_TERM + data.design.shape[1] - 2)
        #: The entries that hold the curve's coefficients.
        self.curve_entries = np.r_[1, 2, _FIRST_TERM : _FIRST_TERM + n_terms - 2]
        own = np.isin(entries, [0, *self.curve_entries])
        own[3:6], own[6] = bool(own_psi), own_noise
        keys = entries * n_classes + np.arange(n_classes)[:, None] * own
        if not self.random:
            keys[:, 3:6] = -1
        self.slots, self.kinds = numbered(keys), np.zeros(n_classes, int)
        self._check_room()
        floor = OWN_FLOOR * data.noise if own_noise else 0.0
        self._log_floor = float(np.log(max(floor, SHARED_FLOOR)))

    def _bind(self, data: GrowthData) -> None:
        self.data, self.n = data, len(data.rows)
        self.jacobian = -float(len(data.y) * np.log(data.scale))

    def _check_room(self) -> None:
        data, classes = self.data, self.n_classes
        if self.random and data.products[0, 0].max() < 3:
            raise DataError(
                Reason(
                    "nobody has three visits",
                    "Nobody has three visits, so people's own lines cannot be told from noise. "
                    "Add visits, or use the structure lcga.",
                )
            )
        if self.random and data.noise < SHARED_FLOOR:
            raise DataError(
                Reason(
                    "the values lie exactly on straight lines",
                    "Everyone's values lie exactly on a straight line, so the residual variance "
                    "collapses to 0. Check that the outcome was measured anew at each visit.",
                )
            )
        needed = classes + 2 if self.random else classes
        needed = 3 * classes if STRUCTURES[self.structure][0] else needed
        if len(data.own_curves) < needed or len(data.y) <= self.n_parameters:
            raise NoFitError(
                Reason(
                    "too few people or visits",
                    "More classes than the data can hold: {count} with the structure {structure} "
                    "need at least {needed} people who differ and {size} visits, and there are "
                    "{people} and {visits}. Ask for fewer classes, or add people.",
                    count=classes,
                    structure=Named(self.structure),
                    needed=needed,
                    size=self.n_parameters + 1,
                    people=len(data.own_curves),
                    visits=len(data.y),
                )
            )
        if classes > MAX_CLASSES:
            raise UsageError(f"The limit is {MAX_CLASSES} classes, not {classes}. Ask for fewer.")

    def _fill(self, *arrays: Floats) -> None:
        growth_step(self.data.products, self.slots, self._log_floor, *arrays)

    def starts(self, rng: np.random.Generator, count: int) -> Floats:
        """Take means from random people's own curves, with a random part of their spread as Ψ."""
        theta, curves = np.zeros((count, *self.slots.shape)), self.data.own_curves
        theta[..., 0] = -np.log(self.n_classes)
        chosen = distinct_draws(rng, len(curves), count, self.n_classes)
        theta[..., self.curve_entries] = curves[chosen]
        if self.random:
            factor = np.linalg.cholesky(np.cov(curves[:, :2].T) + 1e-3 * np.eye(2))
            theta[..., 3:6] = factor[[0, 1, 1], [0, 0, 1]] * rng.uniform(0.3, 1, (count, 1, 1))
        theta[..., 6] = np.log(self.data.noise if self.random else 0.5)
        return theta

    def maximize(self, starts: Floats, most: int) -> Optima:
        """Maximise from each start: a few steps of EM, then BFGS."""
        near = accelerated_em(self.step, starts, min(_EM_STEPS, most // 2), shares=False)
        spread = (self.slots.reshape(-1, 1) == np.arange(self.slots.max() + 1)).astype(float)

        def theta_at(points: Floats) -> Floats:
            return (points @ spread.T).reshape(-1, *self.slots.shape)

        def objective(points: Floats) -> tuple[Floats, Floats]:
            step = self.step(theta_at(points))
            return step.loglik, step.score.reshape(len(points), -1) @ spread

        points = near.theta.reshape(len(starts), -1)[:, spread.argmax(axis=0)]
        information = self._information(near.theta).reshape(len(starts), -1) @ spread
        top = quasi_newton(objective, points, information, most)
        return top._replace(theta=theta_at(top.theta))

    def _information(self, theta: Floats) -> Floats:
        """Return roughly how much each entry would be informed if people's classes were known."""
        visits = len(self.data.y) / self.n
        noise = np.exp(theta[..., 6]) / visits
        level, slope = theta[..., 3] ** 2 + noise, theta[..., 4] ** 2 + theta[..., 5] ** 2 + noise
        variances = np.repeat(noise[..., None], theta.shape[-1], axis=-1)
        variances[..., [1, 3]], variances[..., [2, 4, 5]] = level[..., None], slope[..., None]
        variances[..., 0], variances[..., 6] = 1, 2 / visits
        return (self.n * self.weights(theta)[..., None] + 1) / variances

    def weights(self, theta: Floats) -> Floats:
        """Return the shares of the classes."""
        return softmax(theta[..., 0], axis=-1)

    def means(self, theta: Floats) -> Floats:
        """Return the coefficients of the curve's orthonormal basis, for standardised values."""
        return theta[..., self.curve_entries]

    def sizes(self, theta: Floats) -> Floats:
        """Return ones: the data are standardised, and weights and σ² are logarithms."""
        return np.ones(theta.shape)

    def on(self, data: GrowthData) -> Self:
        """Return the same model for other people, on the same scales."""
        other = copy.copy(self)
        other._bind(data)
        return other

    def subset(self, rows: Ints) -> Self:
        """Return the same model for some of the people."""
        return self.on(self.data.subset(rows))

    def simulate(self, theta: Floats, rng: np.random.Generator) -> GrowthData:
        """Draw new people, and their values at the data's own times."""
        data, people = self.data, theta[rng.choice(self.n_classes, self.n, p=self.weights(theta))]
        curves = self.means(people)
        curves[:, :2] += np.vecdot(_factors(people), rng.standard_normal((self.n, 1, 2)))
        noise = rng.normal(0, np.exp(people[data.person, 6] / 2))
        return replace(data, y=np.vecdot(data.design, curves[data.person]) + noise)

    def why_collapsed(self, theta: Floats) -> tuple[Reason, Reason]:
        """Name the cause and the remedy."""
        return Reason("no residual variance was left in a class"), Reason(
            "This happens when its people lie exactly on their curves, as at the floor or "
            "ceiling of a scale. Ask for fewer classes, or use the structure shared."
        )

    @property
    def to_units(self) -> Floats:
        """The matrix that takes ``means`` to the user's coefficients, less the mean value."""
        return self.data.scale * self.data.curve.to_units

    def in_units(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each class's coefficients, Ψ and σ² in the user's units, about time 0."""
        factors = self.to_units[:2, :2] @ _factors(theta)
        means = self.means(theta) @ self.to_units.T
        means[:, 0] += self.data.centre
        return means, factors @ factors.mT, np.exp(theta[:, 6]) * self.data.scale**2

    def from_units(self, weights: Floats, means: Floats, psi: Floats, noise: Floats) -> Floats:
        """Return the parameters that ``weights`` and ``in_units`` would turn into these."""
        back = np.linalg.inv(self.to_units)
        psi = back[:2, :2] @ psi @ back[:2, :2].T
        a = np.sqrt(psi[:, 0, 0])
        b = psi[:, 0, 1] / (a + 1e-300)
        c = np.sqrt(np.maximum(psi[:, 1, 1] - b * b, 0))
        curves = means @ back.T - self.data.centre * back[:, 0]
        log_noise = np.log(noise / self.data.scale**2)
        return np.c_[np.log(weights + 1e-300), curves[:, :2], a, b, c, log_noise, curves[:, 2:]]


def _factors(theta: Floats) -> Floats:
    """Return each row's Cholesky factor of Ψ."""
    factors = np.zeros((len(theta), 2, 2))
    factors[:, [0, 1, 1], [0, 0, 1]] = theta[:, 3:6]
    return factors
