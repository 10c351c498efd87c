"""Gaussian mixtures of a table's rows: latent profiles, and finite mixtures of visits."""

import copy
from dataclasses import replace
from typing import Self

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import OptionError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.mixtures.fitting.model import MAX_CLASSES, Model, distinct_draws, numbered
from bids_sgimme.mixtures.fitting.optimize import MAX_STEPS, Optima, accelerated_em
from bids_sgimme.mixtures.fitting.search import NoFitError
from bids_sgimme.mixtures.kernel.diagonal import diagonal_step
from bids_sgimme.mixtures.kernel.full import full_step
from bids_sgimme.mixtures.kernel.softmax import BLOCK
from bids_sgimme.mixtures.profiles.indicators import Indicators
from bids_sgimme.mixtures.profiles.restrictions import Restrictions

#: The shape of each structure's covariance, and whether the classes share it.
STRUCTURES = {
    "shared_spherical": ("spherical", True),
    "free_spherical": ("spherical", False),
    "pooled": ("diagonal", True),
    "free": ("diagonal", False),
    "shared_full": ("full", True),
    "free_full": ("full", False),
}
#: A class's own variance has collapsed below this share of the total. A shared variance
#: cannot shrink onto a few people, so it is only kept from reaching 0.
OWN_FLOOR, SHARED_FLOOR = 1e-3, 1e-8
MAX_CORRELATED = 40
UNRESTRICTED = Restrictions()


class GaussianModel(Model):
    """Entries: the weight, J means, then J variances or J × J covariances."""

    def __init__(
        self,
        data: Indicators,
        n_classes: int,
        structure: str,
        restrictions: Restrictions = UNRESTRICTED,
    ) -> None:
        self.structure, self.restrictions, self.size = structure, restrictions, len(data.names)
        self.shape, self.shared = STRUCTURES[structure]
        self.full = self.shape == "full"
        self._bind(data)
        self._check_room(n_classes)
        self._restrict(n_classes)
        n_values = int(np.isfinite(data.z).sum())
        if self.n_parameters > n_values:
            raise NoFitError(
                Reason(
                    "too few values",
                    "{count} classes need {size} parameters, more than the data's {n} values can "
                    "hold. Ask for fewer classes, or a simpler structure.",
                    count=n_classes,
                    size=self.n_parameters,
                    n=n_values,
                )
            )
        self.total = np.nanvar(data.z, axis=0)
        self.floors = (SHARED_FLOOR if self.shared else OWN_FLOOR) * self.total
        if self.full:
            self._measure_covariance(n_classes)
        else:
            self.floors = np.fmin(self.floors, np.fmin.reduce(self.variances(self.fixed)) / 2)

    def _bind(self, data: Indicators) -> None:
        self.data, self.n = data, len(data.z)
        gaps = np.isnan(data.z)
        self.jacobian = -float((~gaps).sum(axis=0) @ np.log(data.unit))
        changes = 1 + np.flatnonzero((gaps[1:] != gaps[:-1]).any(axis=1))
        self._edges = np.unique(np.r_[np.arange(0, self.n, BLOCK), changes, self.n])

    def _check_room(self, n_classes: int) -> None:
        spread = self.size if self.full else 1
        needed = n_classes + (spread if self.shared else n_classes * spread)
        if len(self.data.distinct) < needed:
            raise NoFitError(
                Reason(
                    "too few people",
                    "More classes than the data can hold: {count} with the structure {structure} "
                    "need at least {needed} people who differ, and there are {n}. Ask for fewer "
                    "classes, or add people.",
                    count=n_classes,
                    structure=Named(self.structure),
                    needed=needed,
                    n=len(self.data.distinct),
                )
            )
        if n_classes > MAX_CLASSES:
            raise OptionError(
                f"The limit is {MAX_CLASSES} classes, not {n_classes}. Ask for fewer."
            )
        if self.full and self.size > MAX_CORRELATED:
            raise NoFitError(
                Reason(
                    "too many indicators",
                    "The structure {structure} takes at most {most} indicators, not {size}. Choose "
                    "fewer, or the structure pooled or free.",
                    structure=Named(self.structure),
                    most=MAX_CORRELATED,
                    size=self.size,
                )
            )

    def _restrict(self, n_classes: int) -> None:
        """Set the slots, the fixed values (NaN where free) and the kinds of classes."""
        data, size = self.data, self.size
        means, mean_keys = self.restrictions.means(data.names, n_classes)
        variances = self.restrictions.variances(data.names, n_classes) / data.unit**2
        if np.isfinite(variances).any() and self.full:
            raise OptionError("Variances can be fixed only with the structure pooled or free.")
        keys = np.zeros(size, np.int64) if self.shape == "spherical" else np.arange(size)
        if self.full:
            cells = np.arange(size * size).reshape(size, size)
            keys, variances = np.minimum(cells, cells.T).ravel(), variances.repeat(size, axis=1)
        classes = np.arange(n_classes)[:, None]
        keys = means.size + keys + classes * (0 if self.shared else len(keys))
        self.fixed = np.c_[np.full(n_classes, np.nan), (means - data.origin) / data.unit, variances]
        keys = np.c_[classes, n_classes + mean_keys, n_classes + keys]
        self.slots = numbered(np.where(np.isnan(self.fixed), keys, -1))
        # Classes are exchangeable if they have the same fixed values and the same ties.
        tied = np.bincount(mean_keys.ravel())[mean_keys] > 1
        marks = np.c_[np.where(tied, mean_keys, -1), np.nan_to_num(self.fixed, nan=1e300)]
        self.kinds = np.unique(marks, axis=0, return_inverse=True)[1].ravel()
        self._plain = not (tied.any() or np.isfinite(means).any())

    def _measure_covariance(self, n_classes: int) -> None:
        """Find the total covariance, and from it each indicator's variance given the others."""
        data, size = self.data, self.size
        seen = np.isfinite(data.z).astype(float)
        if len(apart := np.argwhere(seen.T @ seen == 0)):
            raise NoFitError(
                Reason(
                    "two indicators were never measured together",
                    "Nobody has both {first} and {second}, so their covariance is unknown. Use the "
                    "structure pooled or free.",
                    first=Named(data.names[apart[0, 0]]),
                    second=Named(data.names[apart[0, 1]]),
                )
            )
        if n_classes == 1 and not self.restrictions:
            self.covariance_of_all, self.floors = np.diag(self.total), SHARED_FLOOR * self.total
            return
        single = GaussianModel(data, 1, "shared_full")
        end = single.maximize(np.r_[1.0, np.zeros(size), np.diag(self.total).ravel()][None, None])
        if np.isnan(end.loglik[0]):
            cause, advice = single.why_collapsed(end.theta)
            raise NoFitError(
                Reason(
                    "the model collapsed",
                    "Even one class collapsed: {cause}. {advice}",
                    cause=cause,
                    advice=advice,
                )
            )
        self.covariance_of_all = single.covariances(end.theta)[0, 0]
        self.floors /= self.total * np.diag(np.linalg.inv(self.covariance_of_all))

    def _fill(self, *arrays: Floats) -> None:
        x, seen = self.data.columns
        if self.full:
            full_step(x, seen, self._edges, self._plain, self.slots, self.floors, *arrays)
        else:
            diagonal_step(x, seen, self.slots, self.floors, *arrays)

    def starts(self, rng: np.random.Generator, count: int) -> Floats:
        """Take means from distinct random rows, with the total variances and equal weights."""
        rows, classes, size = self.data.distinct, self.n_classes, self.size
        theta = np.empty((count, *self.slots.shape))
        theta[..., 0] = 1 / classes
        theta[..., 1 : 1 + size] = rows[distinct_draws(rng, len(rows), count, classes)]
        theta[..., 1 + size :] = np.diag(self.total).ravel() if self.full else self.total
        if self.full:
            # Classes that lie along the main axis are found from the diagonal, others from here.
            theta[1::2, :, 1 + size :] = self.covariance_of_all.ravel()
        elif self.shape == "spherical":
            theta[..., 1 + size :] = self.total.mean()
        return np.where(self.slots >= 0, self.tied(theta), self.fixed)

    def maximize(self, starts: Floats, most: int = MAX_STEPS) -> Optima:
        """Maximise from each start."""
        return accelerated_em(self.step, starts, most)

    def weights(self, theta: Floats) -> Floats:
        """Return the shares of the classes."""
        return theta[..., 0] / theta[..., 0].sum(axis=-1, keepdims=True)

    def means(self, theta: Floats) -> Floats:
        """Return the means, as z-scores."""
        return theta[..., 1 : 1 + self.size]

    def variances(self, theta: Floats) -> Floats:
        """Return the variances within classes, of z-scores."""
        return theta[..., 1 + self.size :: self.size + 1 if self.full else 1]

    def covariances(self, theta: Floats) -> Floats:
        """Return the covariance matrices within classes, of z-scores."""
        if self.full:
            return theta[..., 1 + self.size :].reshape(*theta.shape[:-1], self.size, self.size)
        return self.variances(theta)[..., None] * np.eye(self.size)

    def sizes(self, theta: Floats) -> Floats:
        """Return the weights, the standard deviations and their products."""
        sd = np.sqrt(self.variances(theta))
        products = (sd[:, :, None] * sd[:, None, :]).reshape(len(sd), -1) if self.full else sd**2
        return np.c_[theta[:, 0], sd, products]

    def on(self, data: Indicators) -> Self:
        """Return the same model for other people, on the same scale."""
        other = copy.copy(self)
        other._bind(data)
        return other

    def subset(self, rows: Ints) -> Self:
        """Return the same model for some of the people."""
        return self.on(self.data.subset(rows))

    def why_collapsed(self, theta: Floats) -> tuple[Reason, Reason]:
        """Name the indicator whose variance vanished most often."""
        left = self.variances(theta) / self.floors
        if self.full and not (left < 1).any():
            values, vectors = np.linalg.eigh(np.nan_to_num(self.covariances(theta)))
            left = (np.abs(values[..., :1]) + 1e-12) / (np.abs(vectors[..., 0]) + 1e-9)
        name = self.data.names[np.bincount(left.min(axis=1).argmin(axis=1)).argmax()]
        return Reason("no variance of {name} was left in a class", name=Named(name)), Reason(
            "This happens when a class holds too few people, or when an indicator has few distinct "
            "values or follows from the other indicators. Ask for fewer classes, leave {name} out, "
            "or use the structure pooled.",
            name=Named(name),
        )

    def simulate(self, theta: Floats, rng: np.random.Generator) -> Indicators:
        """Draw z-scores for as many people as the data have, with the same gaps."""
        classes = rng.choice(self.n_classes, self.n, p=self.weights(theta))
        z = rng.standard_normal(self.data.z.shape)
        for k, factor in enumerate(np.linalg.cholesky(self.covariances(theta))):
            z[classes == k] = self.means(theta)[k] + z[classes == k] @ factor.T
        return replace(self.data, z=np.where(np.isnan(self.data.z), np.nan, z))
