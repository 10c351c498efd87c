"""How far estimated classes are from the true ones, as Kullback-Leibler divergence."""

from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

from bids_sgimme.core.compiled import Floats, Ints


class Density(NamedTuple):
    """A Gaussian mixture: K weights, K × J means and K × J × J covariances."""

    weights: Floats
    means: Floats
    covariances: Floats

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        """Return ``count`` points."""
        sizes = rng.multinomial(count, self.weights)
        parts = zip(self.means, self.covariances, sizes, strict=True)
        return np.concatenate([rng.multivariate_normal(*part) for part in parts])

    def log_density(self, points: Floats) -> Floats:
        """Return the log density at each point."""
        terms = []
        for weight, mean, covariance in zip(*self, strict=True):
            factor = np.linalg.cholesky(covariance)
            z = (points - mean) @ np.linalg.inv(factor).T
            scale = np.log(weight + 1e-300) - np.log(np.sqrt(2 * np.pi) * np.diag(factor)).sum()
            terms.append(scale - 0.5 * np.einsum("ij,ij->i", z, z))
        return logsumexp(terms, axis=0)


def density_of_groups(points: Floats, labels: Ints) -> Density | None:
    """Return each group's share, mean and covariance; None if a group is too small for that."""
    groups = [points[labels == label] for label in np.unique(labels)]
    if min(map(len, groups)) <= points.shape[1]:
        return None
    return Density(
        np.array([len(group) / len(points) for group in groups]),
        np.array([group.mean(axis=0) for group in groups]),
        np.array([np.cov(group.T) for group in groups]),
    )


def divergence(
    truth: Density, estimates: list[Density | None], draws: int, rng: np.random.Generator
) -> list[tuple[float, float]]:
    """Return KL(truth ‖ estimate) by Monte Carlo, with its standard error, for each estimate."""
    points = truth.draw(draws, rng)
    own = truth.log_density(points)
    ratios = [own - (np.nan if each is None else each.log_density(points)) for each in estimates]
    return [(float(ratio.mean()), float(ratio.std() / np.sqrt(draws))) for ratio in ratios]
