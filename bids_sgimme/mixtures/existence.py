"""Test whether a mixture's classes exist, and choose their number by that test.

A mixture of normals also fits skew, floors, ratings and heavy tails better than one normal does,
so BIC cannot say. Classes exist if neighbouring ones have a gap between them that is deeper than
a flat density gives by chance, and deeper than the same model finds in one population with those
classes' own margins and dependence.
"""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri, stdtr

from bids_sgimme.compiled import Floats, Ints
from bids_sgimme.mixtures.copula import NullSampler
from bids_sgimme.mixtures.gaussian import GaussianModel
from bids_sgimme.mixtures.indicators import Indicators
from bids_sgimme.mixtures.search import NoFitError
from bids_sgimme.mixtures.separation import Discriminant, gap_statistic

ALPHA = 0.05
#: A class with fewer members is a few outliers: it is not tested, and is no evidence.
MIN_MEMBERS = 5
#: Closer centres, in standard deviations within classes, leave no gap between them.
MIN_DISTANCE = 2.0
#: Gaps are tested together only if the weakest has this z: clear ones cannot vouch for it.
WEAKEST_Z = 0.5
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


class Gap(NamedTuple):
    """How far apart two neighbouring classes are."""

    first: int  #: from 0, as in the candidate's labels
    second: int
    distance: float  #: Mahalanobis
    density_ratio: float
    z: float  #: against a flat density


@dataclass
class Existence:
    """The number of classes that the evidence supports, and the evidence for each number."""

    n_classes: int = 1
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


def find_gaps(values: Floats, labels: Ints) -> list[Gap]:
    """Return the gaps between neighbouring classes, the weakest first."""
    classes = np.flatnonzero(np.bincount(labels) >= MIN_MEMBERS)
    if len(classes) < 2:
        return []
    kept = np.isin(labels, classes)
    fit = Discriminant.fit(values[kept], np.searchsorted(classes, labels[kept]))
    distances, gaps = fit.distances(), []
    for a, b in fit.neighbours():
        z, ratio = gap_statistic(fit.positions(a, b))
        z = z if distances[a, b] >= MIN_DISTANCE else min(z, 0.0)
        gaps.append(Gap(int(classes[a]), int(classes[b]), float(distances[a, b]), ratio, z))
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


def _partition(values: Floats, count: int, structure: str, rng: np.random.Generator) -> Ints | None:
    """Divide people by a short search for a Gaussian mixture; None if every start collapses."""
    n, size = values.shape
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
    ends = model.maximize(model.starts(rng, NULL_STARTS), NULL_STEPS)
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
    for _ in range(NULL_SAMPLES):
        drawn, jittered = draw(rng)
        found = _partition(drawn, len(classes), candidate.structure, rng)
        if found is None:
            found = _partition(jittered, len(classes), "pooled", rng)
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
    """Test that there are none of these gaps, which are given weakest first."""
    if not gaps:
        return 1.0
    z = _combined(gaps) if gaps[0].z > WEAKEST_Z else gaps[0].z
    if ndtr(-z) <= ALPHA:  # the copula can only weaken the evidence
        z = sum(
            min(_combined(group), _against_copula(sample, candidate, group, rng))
            * (len(group) / len(gaps)) ** 0.5
            for group in _connected(gaps)
        )
    return float(ndtr(-z))


def assess_existence(
    sample: Sample, candidates: Mapping[int, Candidate], seed: int | None = 0
) -> Existence:
    """Go up through the numbers of classes, and accept each whose further gaps are significant.

    Parameters
    ----------
    sample : Sample
        The people's indicators, or their levels and slopes.
    candidates : dict
        The fitted mixture for each number of classes above 1.
    seed : int, optional
        Seed of the copula's samples.
    """
    rng, n = np.random.default_rng(None if seed is None else [seed, 1]), len(sample.values)
    skipped, found, n_known = rng.permutation(n) >= MAX_PEOPLE, Existence(), 0
    for count in sorted(candidates):
        labels, structure = candidates[count]
        candidate = Candidate(np.where(skipped, -1, labels), structure)
        found.gaps[count] = gaps = find_gaps(sample.values[~skipped], labels[~skipped])
        # The clearest gaps are accounted for by the classes that are already accepted.
        further = gaps[: max(len(gaps) - n_known, 0)]
        found.p_values[count] = _p_value(sample, candidate, further, rng)
        if found.p_values[count] <= ALPHA:
            found.n_classes, n_known = count, len(gaps)
    return found
