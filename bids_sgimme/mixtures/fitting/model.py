"""What every family of mixtures provides, and what follows from it."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.reasons import Reason
from bids_sgimme.mixtures.fitting.optimize import Optima, Step, inverse_information

MAX_CLASSES = 50
MAX_ROWS = 2_000_000
#: Past this many parameters, the information matrix is too large to compute.
MAX_PARAMETERS = 3000
#: A class with fewer expected members than this is empty.
EMPTY = 0.5

_NONE = np.empty((0, 0))


def numbered(keys: Ints) -> Ints:
    """Renumber slots from 0 without gaps; negative ones become -1."""
    slots = np.full(keys.shape, -1)
    slots[keys >= 0] = np.unique(keys[keys >= 0], return_inverse=True)[1]
    return slots


def distinct_draws(rng: np.random.Generator, n: int, count: int, size: int) -> Ints:
    """Return ``count`` random sets of ``size`` different numbers below ``n``."""
    drawn = rng.integers(n - np.arange(size), size=(count, size))
    for k in range(size - 2, -1, -1):
        drawn[:, k + 1 :] += drawn[:, k + 1 :] >= drawn[:, k, None]
    return drawn


class Model(ABC):
    """A mixture with a number of classes, bound to standardised data.

    Its parameters, ``theta``, are class × entry: first the weight, then the means.
    """

    n: int
    #: For each entry, the parameter that it is; -1 if fixed. The weights count as K.
    slots: Ints
    #: Classes of one kind are exchangeable: they have the same restrictions.
    kinds: Ints
    #: Added to the log-likelihood of the standardised data, it gives that of the user's.
    jacobian: float

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.slots)

    @property
    def n_parameters(self) -> int:
        """The number of free parameters."""
        return int(self.slots.max())

    @abstractmethod
    def _fill(self, *arrays: Floats) -> None:
        """Call the kernel with theta, offsets, posteriors and the three results."""

    @abstractmethod
    def starts(self, rng: np.random.Generator, count: int) -> Floats:
        """Draw random starts."""

    @abstractmethod
    def maximize(self, starts: Floats, most: int) -> Optima:
        """Maximise from each start, in at most about ``most`` steps."""

    @abstractmethod
    def weights(self, theta: Floats) -> Floats:
        """Return the shares of the classes, for one ``theta`` or many."""

    @abstractmethod
    def means(self, theta: Floats) -> Floats:
        """Return the class means in standard deviations, for one ``theta`` or many."""

    @abstractmethod
    def sizes(self, theta: Floats) -> Floats:
        """Return how large a change is natural for each entry."""

    @abstractmethod
    def subset(self, rows: Ints) -> Self:
        """Return the same model for some of the people, given in rising order."""

    @abstractmethod
    def on(self, data: Any) -> Self:
        """Return the same model for other data, on the same scales."""

    @abstractmethod
    def simulate(self, theta: Floats, rng: np.random.Generator) -> Any:
        """Draw data for ``on``: as many people, with the same missing values or visit times."""

    @abstractmethod
    def why_collapsed(self, theta: Floats) -> tuple[Reason, Reason]:
        """Return the cause and the advice, given where the collapsed starts ended."""

    def tied(self, theta: Floats) -> Floats:
        """Give the entries that are one parameter the value of the first, in many ``theta``."""
        slots, first = np.unique(self.slots, return_index=True)
        values = theta.reshape(len(theta), -1)[:, first[np.searchsorted(slots, self.slots)]]
        return np.where(self.slots >= 0, values, theta)

    def starts_from(self, fewer: Floats, rng: np.random.Generator, count: int) -> Floats:
        """Draw starts that add a random class to a fit with one class fewer."""
        theta = self.starts(rng, count)
        theta[:, :-1] = fewer
        return self.tied(theta)

    def step(self, theta: Floats, offsets: Floats = _NONE, posteriors: Floats = _NONE) -> Step:
        """Pass over the data once for each of many ``theta``."""
        theta = np.ascontiguousarray(theta)
        step = Step(np.empty(len(theta)), theta.copy(), np.zeros(theta.shape))
        self._fill(theta, offsets, posteriors, *step)
        return step

    def posteriors(self, theta: Floats) -> Floats:
        """Return person × class probabilities."""
        found = np.empty((self.n_classes, self.n))
        self.step(theta[None], posteriors=found)
        return found.T

    def empty(self, theta: Floats) -> Flags:
        """Say which classes have lost their members."""
        return self.n * self.weights(theta) < EMPTY

    def covariance(self, theta: Floats) -> Floats:
        """Return class × entry × entry covariances of the estimates; NaN where there is none."""
        held = np.zeros(self.slots.shape, bool)
        held[self.weights(theta).argmax(), 0] = True
        around = FreeParameters(self, theta, held)
        if around.size > MAX_PARAMETERS:
            return np.broadcast_to(np.nan, (*theta.shape, theta.shape[1]))

        def objective(points: Floats) -> tuple[Floats, Floats]:
            step = self.step(around.theta(points))
            return step.loglik, around.gradient(step.score)

        inverse = inverse_information(objective, np.zeros(around.size))
        inverse = np.pad(inverse, (0, 1), constant_values=np.nan)
        blocks = inverse[around.slots[:, :, None], around.slots[:, None, :]]
        return blocks * around.units[:, :, None] * around.units[:, None, :]


class FreeParameters:
    """The free parameters as a plain vector: 0 at ``centre``, and of natural size 1."""

    def __init__(self, model: Model, centre: Floats, held: Flags) -> None:
        alive = np.isin(model.slots, model.slots[~model.empty(centre)])
        self.slots = numbered(np.where(held | ~alive, -1, model.slots))
        self.size = int(self.slots.max()) + 1
        self.centre = centre
        smallest = np.full(self.size + 1, np.inf)
        np.minimum.at(smallest, self.slots, model.sizes(centre))
        self.units = np.where(self.slots >= 0, smallest[self.slots], 0.0)

    def theta(self, points: Floats) -> Floats:
        """Return the parameters at many points."""
        return self.centre + points[:, self.slots] * self.units

    def gradient(self, score: Floats) -> Floats:
        """Return the gradients at many points, from the scores of the entries."""
        total = np.zeros((self.size + 1, len(score)))
        np.add.at(total, self.slots, np.moveaxis(score * self.units, 0, -1))
        return total[:-1].T
