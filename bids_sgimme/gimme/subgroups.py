"""Whether there are subgroups, how many, and who is in which: all from people's strengths."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.families import has_relatives
from bids_sgimme.core.statistics import column_means
from bids_sgimme.gimme.evidence.existence import (
    SubgroupTest,
    find_gap,
    leading_components,
)

MAX_SUBGROUPS = 12
#: Beyond the first two, a subgroup needs this many people, and a squared distance from every
#: other that is this share of the largest one.
FEWEST, NEAREST = 3, 0.15
#: A gap is put down to noise if attenuation explains this share of the change in correlations.
ATTENUATION = 0.5


class Quality(NamedTuple):
    """What tells a gap in the quality of the data from one in the networks."""

    correlations: Floats  #: (N, p, p) or (N, p, 2p), as measured
    #: Returns (N,) as ``Recording`` does. That is costly, and needed only where there is a gap.
    abruptness: Callable[[], Floats]

    def subset(self, people: Ints) -> "Quality":
        """Return the people at these positions."""
        return Quality(self.correlations[people], lambda: self.abruptness()[people])


def _centres(points: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Return the mean and the size of each class, numbered from 0."""
    members = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
    sizes = members.sum(axis=1)
    return members @ points / np.maximum(sizes, 1)[:, None], sizes


def _k_means(points: Floats, labels: Ints) -> tuple[Ints, float]:
    """Run Lloyd's algorithm; return the classes and their sum of squares."""
    for _ in range(20):
        centres, _ = _centres(points, labels)
        distances = (centres**2).sum(axis=1) - 2 * points @ centres.T
        before, labels = labels, distances.argmin(axis=1)
        if (labels == before).all():
            break
    return labels, float(distances.min(axis=1).sum())


def _with_one_more(points: Floats, labels: Ints) -> Ints:
    """Halve the class whose halving gains most, and let everyone settle."""
    trials = []
    for label in range(labels.max() + 1):
        members = np.flatnonzero(labels == label)
        if len(members) > 1:
            centred = points[members] - points[members].mean(axis=0)
            axis = np.linalg.eigh(centred.T @ centred)[1][:, -1]
            split = labels.copy()
            split[members[centred @ axis > 0]] = labels.max() + 1
            trials.append(_k_means(points, split))
    return min(trials, key=lambda trial: trial[1])[0] if trials else labels


def _all_apart(points: Floats, labels: Ints) -> bool:
    """Say whether every two classes are further apart than the halves of a flat cloud would be.

    Those lie √12 of their own standard deviations apart, and further by chance in small samples.
    """
    centres, sizes = _centres(points, labels)
    if sizes.min() < FEWEST:
        return False
    deviations, distances = points - centres[labels], []
    for one, other in zip(*np.triu_indices(len(sizes), 1), strict=True):
        line, count = centres[one] - centres[other], sizes[one] + sizes[other]
        along = deviations[(labels == one) | (labels == other)] @ line
        distances.append(line @ line)
        if distances[-1] < (np.sqrt(12) + 6 / np.sqrt(count)) * np.sqrt(
            along @ along / (count - 2)
        ):
            return False
    return bool(min(distances) >= NEAREST * max(distances))


def _finest_partition(components: Floats, halves: Ints) -> Ints:
    """Return the most classes that are all apart; K classes span the first K − 1 components."""
    best = labels = halves
    for size in range(2, components.shape[1] + 1):
        labels = _with_one_more(components[:, :size], labels)
        if labels.max() > best.max() and _all_apart(components[:, :size], labels):
            best = labels
    return best


@dataclass(frozen=True, eq=False)
class Classifier:
    """Linear discriminants of the subgroups, which are numbered from 1."""

    weights: Floats  #: (K, connections)
    intercepts: Floats  #: (K,)

    @classmethod
    def fit(cls, strengths: Floats, labels: Ints) -> Self:
        """Learn from people with a label above 0. Nobody is measured along their own strengths."""
        named = labels > 0
        if not named.any() or labels.max() < 2:
            return cls(np.zeros((1, strengths.shape[1])), np.zeros(1))
        mean, labels = strengths[named].mean(axis=0), labels[named] - 1
        centred = strengths[named] - mean
        centres, sizes = _centres(centred, labels)
        places, everyone = centred @ centres.T, np.arange(len(labels))
        others = sizes[labels] * places[everyone, labels] - (centred**2).sum(axis=1)
        alone = sizes[labels] == 1
        places[everyone[~alone], labels[~alone]] = others[~alone] / (sizes[labels[~alone]] - 1)
        contrasts = np.eye(len(sizes))[1:] - np.eye(len(sizes))[0]
        places = places @ contrasts.T
        means, _ = _centres(places, labels)
        scatter = (places - means[labels]).T @ (places - means[labels])
        scatter += (1e-6 * places.var() + 1e-30) * np.eye(len(scatter))
        # Leaving oneself out of a class without substance moves one away from it.
        telling = np.trace(contrasts @ means) > 0
        slopes = telling * np.linalg.solve(scatter / max(len(labels) - len(sizes), 1), means.T).T
        weights = slopes @ contrasts @ centres
        intercepts = np.log(np.maximum(sizes, 1e-300)) - (slopes * means).sum(axis=1) / 2
        return cls(weights, intercepts - weights @ mean)

    def probabilities(self, strengths: Floats) -> Floats:
        """Return each person's probability of each subgroup, shape (N, K)."""
        return np.asarray(softmax(strengths @ self.weights.T + self.intercepts, axis=1))

    def to_dict(self) -> dict[str, Any]:
        """Return the state as JSON takes it."""
        return {"Weights": self.weights.tolist(), "Intercepts": self.intercepts.tolist()}

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Self:
        """Restore what ``to_dict`` gave."""
        return cls(np.array(state["Weights"], float), np.array(state["Intercepts"], float))


def _attenuated_share(correlations: Floats, side: Flags) -> float:
    """Return how much of the difference between two sides is r_ij → s_i s_j r_ij in all regions."""
    p, width = correlations.shape[1:]
    one, other = correlations[side], correlations[~side]
    counted = ~np.eye(p, width, dtype=bool)
    change = (one.mean(axis=0) - other.mean(axis=0)) * counted
    middle = (one.mean(axis=0) + other.mean(axis=0)) / 2 * counted
    chance = (one.var(axis=0) / len(one) + other.var(axis=0) / len(other)).sum()
    # Least squares for change_ij = (u_i + u_j) middle_ij.
    squares, products = (m.reshape(p, -1, p).sum(axis=1) for m in (middle**2, middle * change))
    normal = squares + squares.T + np.diag(squares.sum(axis=0) + squares.sum(axis=1))
    pull = products.sum(axis=0) + products.sum(axis=1)
    losses = np.linalg.lstsq(normal, pull)[0]
    common = pull.sum() / max(normal.sum(), 1e-300)
    if np.quantile(losses * np.sign(common), 0.25) < abs(common) / 2:
        return 0.0
    return float(losses @ pull / max((change**2).sum() - chance, losses @ pull, 1e-300))


def _cause(quality: Quality, side: Flags) -> str | None:
    """Name the fault of the data that explains why two sides differ, if one does."""
    calm, abrupt = sorted((quality.abruptness()[own] for own in (side, ~side)), key=np.median)
    if np.quantile(abrupt, 0.2) > 2 * np.quantile(calm, 0.8):
        return "spikes"
    return "noise" if _attenuated_share(quality.correlations, side) > ATTENUATION else None


def _numbered(labels: Ints) -> Ints:
    """Number classes from 1, largest first."""
    _, first, codes, sizes = np.unique(labels, True, True, True)
    return np.argsort(np.lexsort((first, -sizes)))[codes] + 1


def partition(strengths: Floats) -> Ints:
    """Divide people into two subgroups or more, without asking whether any exist."""
    components = leading_components(strengths, MAX_SUBGROUPS - 1, weakest=NEAREST / 2)
    _, side = find_gap(components, alpha=0.05, seed=None)
    return _numbered(_finest_partition(components, side.astype(np.int64)))


def find_subgroups(
    strengths: Floats,
    alpha: float = 0.05,
    seed: int = 0,
    quality: Quality | None = None,
    families: Ints | None = None,
) -> tuple[SubgroupTest, Ints]:
    """Test for subgroups; return the verdict, and labels from 1, which are all 1 without any.

    ``strengths`` has a row for each person, where NaN counts as the mean. A gap that ``quality``
    explains is named in the verdict and closed, and the test is run on what remains. Relatives are
    alike, so only the first of each family is tested, and the others are assigned afterwards.
    """
    if np.isnan(strengths).any():
        strengths = np.nan_to_num(strengths - column_means(strengths))
    if families is not None and has_relatives(families):
        first = np.sort(np.unique(families, return_index=True)[1])
        test, tested = find_subgroups(
            strengths[first], alpha, seed, quality and quality.subset(first)
        )
        labels = (
            Classifier.fit(strengths[first], tested).probabilities(strengths).argmax(axis=1) + 1
        )
        labels[first] = tested
        return test, _numbered(labels)
    cause = None
    for last in (False, False, True):
        components = leading_components(strengths, MAX_SUBGROUPS - 1, weakest=NEAREST / 2)
        test, side = find_gap(components, alpha, seed)
        if not test.supported:
            break
        found = None if quality is None else _cause(quality, side)
        if found is None:
            labels = _finest_partition(components, side.astype(np.int64))
            return replace(test, cause=cause), _numbered(labels)
        cause = cause or found
        if not last:
            strengths = _without(strengths, side)
    return replace(test, supported=False, cause=cause), np.ones(len(strengths), np.int64)


def _without(strengths: Floats, side: Flags) -> Floats:
    """Remove the direction in which two sides differ."""
    line = strengths[side].mean(axis=0) - strengths[~side].mean(axis=0)
    return np.asarray(strengths - np.outer(strengths @ line, line / (line @ line)))
