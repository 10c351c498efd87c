"""The growth mixture: classes of straight lines, with each person's own times."""

import copy
from typing import Self

import numpy as np
from scipy.special import softmax

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.mixtures.fitting.model import MAX_CLASSES, Model, distinct_draws, numbered
from bids_sgimme.mixtures.fitting.optimize import Optima, accelerated_em, quasi_newton
from bids_sgimme.mixtures.fitting.search import NoFitError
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


class VisitSums:
    """Each person's six sums of standardised times and values, sorted so that order is moot."""

    def __init__(self, visits: Visits, like: "VisitSums | None" = None) -> None:
        times, values = np.sort(visits.time), np.sort(visits.y)
        self.scales: Floats = (
            like.scales
            if like
            else np.array([times.mean(), times.std(), values.mean(), values.std()])
        )
        t = (visits.time - self.scales[0]) / self.scales[1]
        y = (visits.y - self.scales[2]) / self.scales[3]
        terms = (np.ones(len(t)), t, t * t, y, t * y, y * y)
        sums = np.array([np.bincount(visits.person, term, len(visits.ids)) for term in terms])
        order = np.lexsort(sums[::-1])
        #: Each modelled person's position in ``visits.ids``.
        self.rows: Ints = order[sums[0, order] > 0]
        self.sums = np.ascontiguousarray(sums[:, self.rows])
        #: From the standardised intercept and slope to the user's, less the mean value.
        self.to_units = self.scales[3] * np.array(
            [[1, -self.scales[0] / self.scales[1]], [0, 1 / self.scales[1]]]
        )


def _individual_trajectories(sums: Floats) -> tuple[Floats, float]:
    """Return each person's line, shrunk a little to the common one, and the residual variance."""
    design, cross = sums[[0, 1, 1, 2]].T.reshape(-1, 2, 2), sums[3:5].T[:, :, None]
    common = np.linalg.lstsq(design.sum(axis=0), cross.sum(axis=0))[0]
    lines = common + np.linalg.solve(design + 0.2 * np.eye(2), cross - design @ common)
    n, t, tt, y, ty, yy = sums[:, sums[0] > 2]
    left = yy - y * y / n - (ty - t * y / n) ** 2 / np.maximum(tt - t * t / n, 1e-12)
    return lines[:, :, 0], float(left.sum() / (n - 2).sum()) if len(n) else 0.5


class GrowthModel(Model):
    """Entries: log weight, intercept, slope, the Cholesky factor of Ψ, and log σ²."""

    def __init__(self, data: VisitSums, n_classes: int, structure: str) -> None:
        self.data, self.structure = data, structure
        own_psi, own_noise = STRUCTURES[structure]
        self.random = own_psi is not None
        self._bind(data.sums)
        classes = np.arange(n_classes)[:, None]
        own = np.array([True, True, True, *[bool(own_psi)] * 3, own_noise])
        keys = np.arange(7) * n_classes + classes * own
        keys[:, 3:6] = keys[:, 3:6] if self.random else -1
        self.slots, self.kinds = numbered(keys), np.zeros(n_classes, int)
        self._check_room()
        floor = max(OWN_FLOOR * self._noise * own_noise, SHARED_FLOOR)
        self._log_floor = float(np.log(floor))

    def _bind(self, sums: Floats) -> None:
        self._sums, self.n = np.ascontiguousarray(sums), sums.shape[1]
        self.jacobian = -float(sums[0].sum() * np.log(self.data.scales[3]))
        lines, self._noise = _individual_trajectories(sums)
        self._lines = np.unique(lines, axis=0)

    def _check_room(self) -> None:
        counts, classes = self._sums[0], self.n_classes
        if self.random and counts.max() < 3:
            raise DataError(
                "Nobody has three visits, so people's own lines cannot be told from noise. "
                "Add visits, or use the structure lcga."
            )
        if self.random and self._noise < SHARED_FLOOR:
            raise DataError(
                "Everyone's values lie exactly on a straight line, so the residual variance "
                "collapses to 0. Check that the outcome was measured anew at each visit."
            )
        needed = 3 * classes if STRUCTURES[self.structure][0] else classes + 2 * self.random
        if len(self._lines) < needed or counts.sum() <= self.n_parameters:
            raise NoFitError(
                f"More classes than the data can hold: {classes} with the structure "
                f"{self.structure} need at least {needed} people who differ and "
                f"{self.n_parameters + 1} visits, and there are {len(self._lines)} and "
                f"{counts.sum():.0f}. Ask for fewer classes, or add people."
            )
        if classes > MAX_CLASSES:
            raise UsageError(f"The limit is {MAX_CLASSES} classes, not {classes}. Ask for fewer.")

    def _fill(self, *arrays: Floats) -> None:
        growth_step(self._sums, self.slots, self._log_floor, *arrays)

    def starts(self, rng: np.random.Generator, count: int) -> Floats:
        """Take means from random people's own lines, with a random part of their spread as Ψ."""
        theta = np.zeros((count, *self.slots.shape))
        theta[..., 1:3] = self._lines[distinct_draws(rng, len(self._lines), count, self.n_classes)]
        if self.random:
            factor = np.linalg.cholesky(np.cov(self._lines.T) + 1e-3 * np.eye(2))
            theta[..., 3:6] = factor[[0, 1, 1], [0, 0, 1]] * rng.uniform(0.3, 1, (count, 1, 1))
        theta[..., 6] = np.log(self._noise if self.random else 0.5)
        return theta

    def maximize(self, starts: Floats, most: int) -> Optima:
        """Maximise from each start: a few steps of EM, then BFGS."""
        near = accelerated_em(self.step, starts, _EM_STEPS, shares=False)
        spread = (self.slots.reshape(-1, 1) == np.arange(self.slots.max() + 1)).astype(float)

        def theta_at(points: Floats) -> Floats:
            return (points @ spread.T).reshape(-1, *self.slots.shape)

        def objective(points: Floats) -> tuple[Floats, Floats]:
            step = self.step(theta_at(points))
            return step.loglik, step.score.reshape(len(points), -1) @ spread

        points = near.theta.reshape(len(starts), -1)[:, spread.argmax(axis=0)]
        top = quasi_newton(objective, points, self.n, most)
        return top._replace(theta=theta_at(top.theta))

    def weights(self, theta: Floats) -> Floats:
        """Return the shares of the classes."""
        return softmax(theta[..., 0], axis=-1)

    def means(self, theta: Floats) -> Floats:
        """Return the standardised value at the mean time, and its change in one SD of time."""
        return theta[..., 1:3]

    def sizes(self, theta: Floats) -> Floats:
        """Return ones: the data are standardised, and weights and σ² are logarithms."""
        return np.ones(theta.shape)

    def subset(self, rows: Ints) -> Self:
        """Return the same model for some of the people."""
        part = copy.copy(self)
        part._bind(self._sums[:, rows])
        return part

    def on(self, data: VisitSums) -> Self:
        """Return the same model for other people, on the same scales."""
        other = copy.copy(self)
        other.data, other._sums, other.n = data, data.sums, len(data.rows)
        other.jacobian = -float(data.sums[0].sum() * np.log(data.scales[3]))
        return other

    def why_collapsed(self, theta: Floats) -> tuple[str, str]:
        """Name the cause and the remedy."""
        return "no residual variance was left in a class", (
            "This happens when its people lie exactly on straight lines, as at the floor or "
            "ceiling of a scale. Ask for fewer classes, or use the structure shared."
        )

    def in_units(self, theta: Floats) -> tuple[Floats, Floats, Floats]:
        """Return each class's (intercept at time 0, slope), Ψ and σ² in the user's units."""
        factors = np.zeros((len(theta), 2, 2))
        factors[:, [0, 1, 1], [0, 0, 1]] = theta[:, 3:6]
        factors = self.data.to_units @ factors
        means = self.means(theta) @ self.data.to_units.T + [self.data.scales[2], 0]
        noise = np.exp(theta[:, 6]) * self.data.scales[3] ** 2
        return means, factors @ factors.transpose(0, 2, 1), noise

    def from_units(self, weights: Floats, means: Floats, psi: Floats, noise: Floats) -> Floats:
        """Return the parameters that ``weights`` and ``in_units`` would turn into these."""
        back = np.linalg.inv(self.data.to_units)
        psi = back @ psi @ back.T
        a = np.sqrt(psi[:, 0, 0])
        b = psi[:, 0, 1] / (a + 1e-300)
        c = np.sqrt(np.maximum(psi[:, 1, 1] - b * b, 0))
        lines = (means - [self.data.scales[2], 0]) @ back.T
        log_noise = np.log(noise / self.data.scales[3] ** 2)
        return np.c_[np.log(weights + 1e-300), lines, a, b, c, log_noise]
