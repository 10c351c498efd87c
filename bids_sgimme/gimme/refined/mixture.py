"""Cluster people by the signed paths that they hold, with a mixture of Bernoulli templates.

In each class a path is either as common as in the whole sample, or nearly everyone's, or nearly
nobody's. Those three states are summed out, so a class must differ in whole paths to be kept.
"""

import itertools

import numpy as np
from scipy.special import gammaln

from bids_sgimme.compiled import Flags, Floats, Ints

#: The prior of the three states, and the rates of the last two.
PRIOR = np.log([0.9, 0.05, 0.05])[:, None, None]
HIGH, LOW = 0.92, 0.03


def _compact(labels: Ints) -> Ints:
    return np.unique(labels, return_inverse=True)[1]


class _Mixture:
    def __init__(self, marks: Flags) -> None:
        share = marks.mean(axis=0)
        varied = (marks.sum(axis=0) > 1) & (share < 1)
        self.marks, share = marks[:, varied].astype(float), share[varied]
        self.rates = np.stack([share, np.maximum(share, HIGH), np.minimum(share, LOW)])[:, None]
        self.yes, self.no = np.log(self.rates), np.log1p(-self.rates)

    def _evidence(self, labels: Ints) -> tuple[Floats, Floats, Floats]:
        """Return the classes' sizes, and each cell's posterior rate and log marginal likelihood."""
        members = labels == np.arange(labels.max() + 1)[:, None]
        sizes, counts = members.sum(axis=1), members @ self.marks
        joint = PRIOR + counts * self.yes + (sizes[:, None] - counts) * self.no
        top = joint.max(axis=0)
        weights = np.exp(joint - top)
        total = weights.sum(axis=0)
        return sizes, (weights * self.rates).sum(axis=0) / total, top + np.log(total)

    def score(self, labels: Ints) -> float:
        """Return the log joint probability, with a Chinese restaurant prior on the partition."""
        sizes, _, cells = self._evidence(labels)
        return float(cells.sum() + gammaln(sizes).sum())

    def settle(self, labels: Ints) -> Ints:
        """Move everyone to their likeliest class until nobody moves."""
        for _ in range(10):
            sizes, rates, _ = self._evidence(labels)
            absent = np.log1p(-rates)
            fit = self.marks @ (np.log(rates) - absent).T + absent.sum(axis=1) + np.log(sizes)
            before, labels = labels, _compact(fit.argmax(axis=1))
            if (labels == before).all():
                break
        return labels

    def halves(self, labels: Ints, label: int) -> Ints:
        """Split a class across the direction in which its members' paths covary most."""
        members = np.flatnonzero(labels == label)
        centred = self.marks[members] - self.marks[members].mean(axis=0)
        own = (centred**2).sum(axis=0)
        direction = (centred.T @ centred[:, own.argmax()]) if own.size else own
        for _ in range(6):
            direction = centred.T @ (centred @ direction) - 0.9 * own * direction
            direction /= max(np.abs(direction).max(initial=0), 1e-300)
        split = labels.copy()
        split[members[centred @ direction > 0]] = labels.max() + 1
        return _compact(split)

    def best_from(self, labels: Ints) -> tuple[float, Ints]:
        """Split and merge classes while that raises the score."""
        labels = self.settle(labels)
        score = self.score(labels)
        while True:
            classes = range(labels.max() + 1)
            trials = [self.settle(self.halves(labels, label)) for label in classes]
            trials += [
                _compact(np.where(labels == b, a, labels))
                for a, b in itertools.combinations(classes, 2)
            ]
            scores = [self.score(trial) for trial in trials]
            if max(scores) <= score + 1e-6:
                return score, labels
            score, labels = max(scores), trials[int(np.argmax(scores))]


def cluster_paths(marks: Flags, start: Ints) -> Ints:
    """Return classes from 1, largest first, searched from ``start`` and from a single class."""
    mixture = _Mixture(marks)
    found = [mixture.best_from(first) for first in (_compact(start), np.zeros_like(start))]
    labels = mixture.settle(max(found, key=lambda pair: round(pair[0], 6))[1])
    _, first, sizes = np.unique(labels, return_index=True, return_counts=True)
    return np.argsort(np.lexsort((first, -sizes)))[labels] + 1
