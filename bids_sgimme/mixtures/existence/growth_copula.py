"""A Gaussian copula of visits: a linear mixed model of the normal values behind their ranks.

A rating or a value at the floor only bounds its latent value. A fit to normal scores would make
people look more alike than they are, so the model is fitted by stochastic EM.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.mixtures.existence.copula import normal_scores

ITERATIONS = 100


class LatentGrowth:
    """One population, with a mean course in ``basis`` and random levels and slopes."""

    def __init__(self, person: Ints, time: Floats, basis: Floats, y: Floats) -> None:
        self._person, self._time = np.unique(person, return_inverse=True)[1], time
        self._basis, self._latent = basis, normal_scores(y)
        _, level, counts = np.unique(y, return_inverse=True, return_counts=True)
        edges = ndtri(np.r_[0, counts.cumsum()] / len(y))
        self._bounds = np.array([edges[level], edges[level + 1]])
        self._design = self._sums(1.0 + 0 * time, time, time, time**2).reshape(-1, 2, 2)
        self.course, self.psi, self.noise = np.zeros(len(y)), 0.3 * np.eye(2), 0.5

    def _sums(self, *columns: Floats) -> Floats:
        return np.column_stack([np.bincount(self._person, column) for column in columns])

    def _lines(self, effects: Floats) -> Floats:
        return effects[self._person, 0] + effects[self._person, 1] * self._time

    def _draw_effects(self, rng: np.random.Generator) -> Floats:
        """Draw levels and slopes given the latent values, by conditioning a prior draw."""
        prior = rng.multivariate_normal([0, 0], self.psi, len(self._design), method="eigh")
        left = self._latent - self.course - self._lines(prior)
        left -= rng.normal(0, self.noise, len(left))
        sums = self._sums(left, left * self._time)[:, :, None]
        solved = np.linalg.solve(self.noise**2 * np.eye(2) + self._design @ self.psi, sums)
        return prior + solved[:, :, 0] @ self.psi

    def fit(self, rng: np.random.Generator) -> None:
        """Alternate between drawing what is latent and estimating the model from it."""
        projection = np.linalg.pinv(self._basis)
        for _ in range(ITERATIONS):
            effects = self._draw_effects(rng)
            effects -= effects.mean(axis=0)
            lines = self._lines(effects)
            self.psi = effects.T @ effects / len(effects)
            self.course = self._basis @ (projection @ (self._latent - lines))
            mean = self.course + lines
            self.noise = max(float(np.std(self._latent - mean)), 1e-3)
            ranks = rng.uniform(*ndtr((self._bounds - mean) / self.noise)).clip(1e-12, 1 - 1e-12)
            self._latent = (mean + self.noise * ndtri(ranks)).clip(*self._bounds)

    def simulate(self, rng: np.random.Generator) -> Floats:
        """Draw a latent value for each visit."""
        effects = rng.multivariate_normal([0, 0], self.psi, len(self._design), method="eigh")
        return self.course + self._lines(effects) + rng.normal(0, self.noise, len(self._time))
