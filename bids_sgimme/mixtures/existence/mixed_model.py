"""Linear mixed models of one population's visits, on which the test of growth classes rests."""

import numpy as np
from scipy.special import ndtr, ndtri

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.mixtures.existence.copula import normal_scores

EM_ITERATIONS, STOCHASTIC_ITERATIONS = 30, 100


class RandomTerms:
    """The terms of time on which each person has random coefficients."""

    def __init__(self, person: Ints, terms: Floats) -> None:
        self.person, self.terms = np.unique(person, return_inverse=True)[1], terms
        self.size = terms.shape[1]
        self.gram = self.products(terms)

    def sums(self, values: Floats) -> Floats:
        """Return person × term sums of each term times the visits' values."""
        return np.column_stack([np.bincount(self.person, term * values) for term in self.terms.T])

    def products(self, columns: Floats) -> Floats:
        """Return person × term × column sums of products."""
        return np.stack([self.sums(column) for column in columns.T], axis=-1)

    def values(self, effects: Floats) -> Floats:
        """Return what person × term effects add to each visit."""
        return np.vecdot(self.terms, effects[self.person])

    def gain(self, psi: Floats, variance: float) -> Floats:
        """Return each person's matrix from ``sums`` of residuals to their predicted effects."""
        return psi @ np.linalg.inv(variance * np.eye(self.size) + self.gram @ psi)


class MixedModel:
    """A mean course in ``basis`` and random effects, fitted to standardised values by EM."""

    def __init__(self, random: RandomTerms, basis: Floats, y: Floats) -> None:
        self._random, cross = random, random.products(basis)
        psi, variance = 0.3 * np.eye(random.size), 0.5
        for _ in range(EM_ITERATIONS):
            self._gain = gain = random.gain(psi, variance)
            weighted = (gain @ cross).reshape(-1, basis.shape[1]).T
            information = basis.T @ basis - weighted @ cross.reshape(-1, basis.shape[1])
            score = basis.T @ y - weighted @ random.sums(y).ravel()
            self._course = basis @ np.linalg.lstsq(information, score)[0]
            effects = self.effects(y)
            left = y - self.fitted(y)
            psi = effects.T @ effects / len(effects) + variance * gain.mean(axis=0)
            variance = max((left @ left + variance * (gain * random.gram).sum()) / len(y), 1e-6)

    def effects(self, y: Floats) -> Floats:
        """Return the best linear unbiased predictions of people's effects, given any values."""
        return np.vecdot(self._gain, self._random.sums(y - self._course)[:, None])

    def fitted(self, y: Floats) -> Floats:
        """Return each person's own curve at their visits."""
        return self._course + self._random.values(self.effects(y))


class VisitCopula:
    """A Gaussian copula of visits: a mixed model of the normal values behind their ranks.

    A rating or a value at the floor only bounds its latent value. A fit to normal scores would
    make people look more alike than they are, so the model is fitted by stochastic EM.
    """

    def __init__(
        self, random: RandomTerms, basis: Floats, y: Floats, rng: np.random.Generator
    ) -> None:
        self._random, projection = random, np.linalg.pinv(basis)
        self._course, self._psi, self._sd = np.zeros(len(y)), 0.3 * np.eye(random.size), 0.5
        _, level, counts = np.unique(y, return_inverse=True, return_counts=True)
        edges = ndtri(np.r_[0, counts.cumsum()] / len(y))
        bounds, latent = np.array([edges[level], edges[level + 1]]), normal_scores(y)
        for _ in range(STOCHASTIC_ITERATIONS):
            effects = self._effects_given(latent, rng)
            effects -= effects.mean(axis=0)
            own = random.values(effects)
            self._psi = effects.T @ effects / len(effects)
            self._course = basis @ (projection @ (latent - own))
            mean = self._course + own
            self._sd = max(float(np.std(latent - mean)), 1e-3)
            ranks = rng.uniform(*ndtr((bounds - mean) / self._sd)).clip(1e-12, 1 - 1e-12)
            latent = (mean + self._sd * ndtri(ranks)).clip(*bounds)

    def _draw(self, rng: np.random.Generator) -> tuple[Floats, Floats]:
        """Draw everyone's effects, and the latent values that go with them."""
        random = self._random
        effects = rng.multivariate_normal(
            np.zeros(random.size), self._psi, len(random.gram), method="eigh"
        )
        return effects, rng.normal(self._course + random.values(effects), self._sd)

    def _effects_given(self, latent: Floats, rng: np.random.Generator) -> Floats:
        """Draw the effects given the latent values, by conditioning a draw from the prior."""
        prior, drawn = self._draw(rng)
        gain = self._random.gain(self._psi, self._sd**2)
        return prior + np.vecdot(gain, self._random.sums(latent - drawn)[:, None])

    def simulate(self, rng: np.random.Generator) -> Floats:
        """Draw a latent value for each visit."""
        return self._draw(rng)[1]
