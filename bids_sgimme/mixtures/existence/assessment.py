"""Test whether a mixture's classes exist, and choose their number by that test.

A mixture of normals also fits skew, floors, ratings and heavy tails better than one normal does,
so BIC cannot say. Classes exist if neighbouring ones have a gap between them that is deeper than
a flat density gives by chance, and deeper than the same model finds in one population with those
classes' own margins and dependence.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.mixtures.existence.copula import NullSampler
from bids_sgimme.mixtures.existence.gaps import Discriminant, gap_statistic
from bids_sgimme.mixtures.fitting.search import NoFitError
from bids_sgimme.mixtures.profiles.indicators import Indicators
from bids_sgimme.mixtures.profiles.model import GaussianModel

ALPHA = 0.05
#: A class with fewer members is a few outliers: it is not tested, and is no evidence.
MIN_MEMBERS = 5
#: Closer centres, in standard deviations within classes, leave no gap between them.
MIN_DISTANCE = 2.0
#: Gaps are tested together only if the weakest has this z: clear ones cannot vouch for it.
WEAKEST_Z = 0.5
#: A lesser optimum needs this z at every new gap, and gets this share of α among them all.
LESSER_Z, LESSER_SHARE = 2.0, 0.2
#: Larger samples are tested on this many people, drawn at random.
MAX_PEOPLE = 5000
#: Samples from the copula for each gap, and the starts and EM steps of the fit to each.
NULL_SAMPLES, NULL_STARTS, NULL_STEPS = 19, 8, 60


class Sample(Protocol):
    """People in a model's order, and how to simulate one population like some of them."""

    values: Floats  #: person × standardised variable, NaN where missing

    def one_population(self, people: Ints, labels: Ints, pairs: Ints) -> NullSampler:
        """Return a sampler like these people, with no gap between these pairs of their labels."""


class Candidate(NamedTuple):
    """A fitted mixture to test."""

    labels: Ints  #: each person's likeliest class, from 0
    structure: str  #: of the Gaussian mixture that divides the copula's samples in the same way
    rank: int = 0  #: of the local optimum, from the best


class Gap(NamedTuple):
    """How far apart two neighbouring classes are."""

    first: int  #: from 0, as in the candidate's labels
    second: int
    distance: float  #: Mahalanobis
    density_ratio: float
    z: float  #: against a flat density
    new: bool  #: whether both lie mostly within one class of those accepted before


@dataclass
class Existence:
    """The number of classes that the evidence supports, and the evidence for each number."""

    n_classes: int = 1
    rank: int = 0  #: of the local optimum whose classes those are
    p_values: dict[int, float] = field(default_factory=dict)
    gaps: dict[int, list[Gap]] = field(default_factory=dict)

    def table(self) -> pd.DataFrame:
        """Return a row for each pair of neighbouring classes of each model."""
        rows = [
            (count, gap.first + 1, gap.second + 1, gap.distance, gap.density_ratio, gap.z)
            for count, gaps in self.gaps.items()
            for gap in gaps
        ]
        names = ["n_classes", "class", "other", "mahalanobis", "density_ratio", "gap_z"]
        table = pd.DataFrame(rows, columns=names)
        return table.assign(gap_p=ndtr(-table["gap_z"].to_numpy(float)))


def find_gaps(values: Floats, labels: Ints, accepted: Ints | None = None) -> list[Gap]:
    """Return the gaps between neighbouring classes, the weakest first.

    ``accepted`` are the labels of fewer classes that are known to exist.
    """
    classes = np.flatnonzero(np.bincount(labels) >= MIN_MEMBERS)
    if len(classes) < 2:
        return []
    kept = np.isin(labels, classes)
    fit = Discriminant.fit(values[kept], np.searchsorted(classes, labels[kept]))
    accepted = np.zeros_like(labels) if accepted is None else accepted
    parents = np.array([np.bincount(accepted[labels == k]).argmax() for k in classes])
    distances, gaps = fit.distances(), []
    for a, b in fit.neighbours(parents):
        z, ratio = gap_statistic(fit.positions(a, b))
        z = z if distances[a, b] >= MIN_DISTANCE else min(z, 0.0)
        pair, new = (int(classes[a]), int(classes[b])), bool(parents[a] == parents[b])
        gaps.append(Gap(*pair, distance=float(distances[a, b]), density_ratio=ratio, z=z, new=new))
    return sorted(gaps, key=lambda gap: gap.z)


def _combined(gaps: list[Gap]) -> float:
    """Return Stouffer's z."""
    return sum(gap.z for gap in gaps) / len(gaps) ** 0.5


def _connected(gaps: list[Gap]) -> list[list[Gap]]:
    """Divide gaps into the sets that share classes."""
    groups: list[list[Gap]] = []
    for gap in gaps:
        joined = [g for g in groups if any({*gap[:2]} & {*other[:2]} for other in g)]
        groups = [g for g in groups if g not in joined] + [[gap, *itertools.chain(*joined)]]
    return groups


def _partition(
    values: Floats, count: int, structure: str, like: Discriminant | None, rng: np.random.Generator
) -> Ints | None:
    """Divide people by a Gaussian mixture; None if every start collapses.

    The search is a short one from random starts, or for the optimum nearest to ``like``.
    """
    varies = np.nan_to_num(np.fmax.reduce(values) - np.fmin.reduce(values)) > 0
    values = values[:, varies]
    n, size = values.shape
    if not size:
        return None
    data = Indicators(
        z=values,
        rows=np.arange(n),
        index=pd.RangeIndex(n),
        names=list(map(str, range(size))),
        centre=np.zeros(size),
        scale=np.ones(size),
        standardized=True,
    )
    try:
        model = GaussianModel(data, count, structure)
    except NoFitError:
        return None
    starts = model.starts(rng, NULL_STARTS if like is None else 1)
    if like is not None:
        model.means(starts)[0] = like.centres[:, varies]
        variances = like.within.diagonal()[varies]
        starts[0, :, 1 + size :] = np.diag(variances).ravel() if model.full else variances
    ends = model.maximize(starts, NULL_STEPS)
    if np.isnan(ends.loglik).all():
        return None
    return model.posteriors(ends.theta[np.nanargmax(ends.loglik)]).argmax(axis=1)


def _against_copula(
    sample: Sample, candidate: Candidate, gaps: list[Gap], rng: np.random.Generator
) -> float:
    """Return the z of connected gaps, against those of one population like their classes."""
    pairs = np.array([gap[:2] for gap in gaps])
    classes, people = np.unique(pairs), np.flatnonzero(np.isin(candidate.labels, pairs))
    draw, null = sample.one_population(people, candidate.labels[people], pairs), []
    like = None
    if candidate.rank:
        labels = np.searchsorted(classes, candidate.labels[people])
        like = Discriminant.fit(sample.values[people], labels)
    for _ in range(NULL_SAMPLES):
        drawn, jittered = draw(rng)
        found = _partition(drawn, len(classes), candidate.structure, like, rng)
        if found is None:
            found = _partition(jittered, len(classes), "pooled", like, rng)
        if found is not None and (own := find_gaps(jittered, found)):
            null.append(_combined(own))
    if len(null) < 3:  # the model finds nothing but outliers in one population
        return np.inf
    # A prediction interval: the statistic is close to normal, so a few samples are enough.
    spread = np.std(null, ddof=1) * (1 + 1 / len(null)) ** 0.5 + 1e-9
    return float(-ndtri(stdtr(len(null) - 1, (np.mean(null) - _combined(gaps)) / spread)))


def _p_value(
    sample: Sample, candidate: Candidate, gaps: list[Gap], rng: np.random.Generator
) -> float:
    """Test that there are none of these gaps, which are given weakest first.

    Each number of classes is one more chance of a false finding, so j gaps at once get α / j².
    """
    if not gaps:
        return 1.0
    z = _combined(gaps) if gaps[0].z > WEAKEST_Z else gaps[0].z
    if len(gaps) ** 2 * ndtr(-z) <= ALPHA:  # the copula can only weaken the evidence
        z = sum(
            min(_combined(group), _against_copula(sample, candidate, group, rng))
            * (len(group) / len(gaps)) ** 0.5
            for group in _connected(gaps)
        )
    return min(len(gaps) ** 2 * float(ndtr(-z)), 1.0)


def _test_model(
    sample: Sample, candidates: list[Candidate], accepted: Ints, rng: np.random.Generator
) -> tuple[int, list[Gap], float]:
    """Return the rank, gaps and p of the first optimum that passes, or else of the best."""

    def measure(candidate: Candidate) -> tuple[list[Gap], list[Gap]]:
        used = candidate.labels >= 0
        gaps = find_gaps(sample.values[used], candidate.labels[used], accepted[used])
        more = len(gaps) >= np.count_nonzero(np.bincount(accepted[used]) >= MIN_MEMBERS)
        return gaps, [gap for gap in gaps if gap.new and more]

    best, new = measure(candidates[0])
    p_best = _p_value(sample, candidates[0], new, rng)
    for candidate in candidates[1:] if p_best > ALPHA else ():
        gaps, new = measure(candidate)
        alpha = ALPHA * LESSER_SHARE / (len(candidates) - 1)
        if new and new[0].z >= LESSER_Z and ndtr(-_combined(new)) <= alpha:
            if (p_value := _p_value(sample, candidate, new, rng)) <= alpha:
                return candidate.rank, gaps, p_value * ALPHA / alpha
            break  # the copula is costly, and the optima that follow are much alike
    return 0, best, p_best


def assess_existence(
    sample: Sample, candidates: Mapping[int, Sequence[Candidate]], seed: int | None = 0
) -> Existence:
    """Go up through the numbers of classes, and accept each whose new gaps are significant.

    Parameters
    ----------
    sample : Sample
        The people's indicators, or their levels and slopes.
    candidates : dict
        For each number of classes above 1, the mixture's local optima, best first. The best can
        spend its classes on skew or on correlations, and miss gaps that a lesser one finds.
    seed : int, optional
        Seed of the copula's samples.
    """
    rng, n = np.random.default_rng(None if seed is None else [seed, 1]), len(sample.values)
    skipped, found, accepted = rng.permutation(n) >= MAX_PEOPLE, Existence(), np.zeros(n, int)
    for count in sorted(candidates):
        own = [c._replace(labels=np.where(skipped, -1, c.labels)) for c in candidates[count]]
        rank, found.gaps[count], found.p_values[count] = _test_model(sample, own, accepted, rng)
        if found.p_values[count] <= ALPHA:
            found.n_classes, found.rank, accepted = count, rank, own[rank].labels
    return found
