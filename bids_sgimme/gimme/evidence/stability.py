"""Repeat the search on resampled people and blocks of time, and on the halves of each scan."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # whose subpackages load on first use

from bids_sgimme.core.compiled import Codes, Flags, Floats, Ints
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.gimme.inputs.gaps import Gaps
from bids_sgimme.gimme.inputs.layout import Layout
from bids_sgimme.gimme.inputs.moments import Moments, measure_pairs
from bids_sgimme.gimme.inputs.observed import Observed, measure_rows
from bids_sgimme.gimme.inputs.rows import MIN_PAIRS, centred, is_estimable
from bids_sgimme.gimme.kernel.model import ABSENT, FIXED, FORCED
from bids_sgimme.gimme.search.stages import Stages
from bids_sgimme.settings.gimme import Gimme

#: The share of people, or of families, in a resample. They are drawn without replacement, since a
#: person drawn twice would be a subgroup of two.
PEOPLE_SHARE = 0.8
MIN_PEOPLE = 4

#: Gives the positions of the rows to take from a person, by their position and number of rows.
Draw = Callable[[int, int], Ints]
#: Searches some rows of some people; returns those who were usable, their labels and levels.
Repeat = Callable[[Ints, Draw], tuple[Ints, Ints, Codes]]


def default_resamples(n_people: int, n_regions: int) -> int:
    """Return 100, or down to 20 where each repeat is costly."""
    return int(np.clip(3e8 / (n_people * (n_regions**3 + n_people)), 20, 100))


def chosen_paths(level: Codes) -> Flags:
    """Mark the paths that a search freed."""
    return (level != ABSENT) & (level != FORCED) & (level != FIXED)


@dataclass(frozen=True)
class Original:
    """The search that is repeated, and the result that the repeats are set against."""

    repeat: Repeat
    n_pairs: Ints  #: (N,)
    factors: Floats  #: (N,) pairs per effective pair
    families: Ints  #: (N,) numbered from 0
    divided: bool  #: whether the subgroups are used
    labels: Ints  #: (N,) the subgroups if they are used, else the published search's partition
    given: bool  #: whether the user named the subgroups
    layout: Layout


@dataclass(frozen=True)
class PublishedRepeat:
    """Repeats the published search."""

    pairs: list[Floats]  #: each person's centred pairs in time order, (n, D)
    factors: Floats
    settings: Gimme
    layout: Layout
    seed: int
    divided: bool
    given: Ints | None

    def _observe(self, people: Ints, draw: Draw) -> tuple[Observed, Flags]:
        count, width = len(people), self.pairs[0].shape[1]
        sizes = np.empty(count, np.int64)
        moments = Moments(np.empty((count, width, width)), np.empty((count, width)), sizes)
        usable, gaps = np.zeros(count, bool), list[Gaps | None]([None] * count)
        for at, k in enumerate(people.tolist()):
            rows = draw(k, len(self.pairs[k]))
            pairs, sizes[at] = self.pairs[k].take(rows, axis=0), len(rows)
            if measure_pairs(pairs, moments.correlation[at], moments.sd[at]):
                usable[at] = True
            elif np.isnan(pairs).any() and is_estimable(pairs, self.layout):
                usable[at], gaps[at] = True, measure_rows(centred([pairs], width), moments, at)
        return Observed(self.layout, moments, gaps), usable

    def __call__(self, people: Ints, draw: Draw) -> tuple[Ints, Ints, Codes]:
        """Search on some pairs of some people; return who was usable, their labels and levels."""
        observed, usable = self._observe(people, draw)
        if not usable.any():
            return people[:0], people[:0], np.zeros((0, 1, 1), np.int8)
        if not usable.all():
            people, observed = people[usable], observed.subset(np.flatnonzero(usable))
        cohort = observed.cohort(observed.moments.n_pairs / self.factors[people], SERIAL)
        given = None if self.given is None else self.given[people]
        stages = Stages(cohort, self.factors[people], self.settings, self.seed, given)
        stages.run(self.divided)
        return people, stages.labels if self.divided else stages.partition.labels, cohort.level


@dataclass
class Tally:
    """Counts over resamples. Tallies of different resamples add up."""

    drawn: Ints  #: (N,) times that each person took part
    placed: Ints  #: (N, K) times that they fell in the match of each subgroup
    selected: Ints  #: (N, p, D) times that they had each path
    jaccard: Floats  #: (resamples, K) overlap of each subgroup with its match; NaN if not drawn


def block_resample(count: int, factor: float, rng: np.random.Generator) -> Ints:
    """Draw ``count`` positions in circular blocks, which are longer for smoother series."""
    length = min(math.ceil(max(count ** (1 / 3), 3 * factor)), max(count // 5, 1))
    starts = rng.integers(max(count, 1), size=-(-count // length))
    return (starts[:, None] + np.arange(length)).ravel()[:count] % max(count, 1)


def _blocks(factors: Floats, rng: np.random.Generator) -> Draw:
    return lambda k, count: block_resample(count, factors[k], rng)


def draw_families(families: Ints, rng: np.random.Generator) -> Ints:
    """Return the positions of the members of a random ``PEOPLE_SHARE`` of the families."""
    count = families.max() + 1
    drawn = np.zeros(count, bool)
    drawn[rng.permutation(count)[: math.ceil(PEOPLE_SHARE * count)]] = True
    return np.flatnonzero(drawn[families])


def match_subgroups(reference: Ints, found: Ints, size: int) -> tuple[Ints, Floats]:
    """Pair clusters with subgroups, one to one, for the greatest total Jaccard index.

    Return each person's matched subgroup, 0 if none, and each subgroup's index.
    """
    table = np.zeros((size + 1, found.max(initial=0) + 1))
    np.add.at(table, (np.maximum(reference, 0), np.maximum(found, 0)), 1)
    union = table.sum(axis=1, keepdims=True) + table.sum(axis=0) - table
    overlap = (table / np.maximum(union, 1))[1:, 1:]
    rows, columns = scipy.optimize.linear_sum_assignment(overlap, maximize=True)
    names, jaccard = np.zeros(table.shape[1], np.int64), np.zeros(size)
    names[columns + 1], jaccard[rows] = rows + 1, overlap[rows, columns]
    return names[np.maximum(found, 0)], np.where(table[1:].any(axis=1), jaccard, np.nan)


def resample(
    original: Original, shape: tuple[int, ...], repeats: Ints, seed: int, workers: Workers
) -> Tally:
    """Run the resamples with these numbers. Each depends only on its number and the seed."""
    count, size = len(original.labels), max(int(original.labels.max()), 1)
    tally = Tally(
        np.zeros(count, np.int64),
        np.zeros((count, size), np.int64),
        np.zeros(shape, np.int32),
        np.empty((len(repeats), size)),
    )
    lock = threading.Lock()

    def repeat(positions: Ints) -> None:
        for at in positions:
            rng = np.random.default_rng([seed, repeats[at]])
            people = draw_families(original.families, rng)
            people, labels, level = original.repeat(people, _blocks(original.factors, rng))
            matched, tally.jaccard[at] = match_subgroups(original.labels[people], labels, size)
            with lock:
                tally.drawn[people] += 1
                tally.placed[people[matched > 0], matched[matched > 0] - 1] += 1
                tally.selected[people] += chosen_paths(level)

    workers.run(repeat, np.arange(len(repeats)), "Resampling")
    return tally


@dataclass(frozen=True)
class Halves:
    """Agreement between searches on the first and on the second half of everyone's pairs."""

    n_people: int = 0
    adjusted_rand: float = np.nan  #: of the two partitions; NaN if neither divides anyone
    path_overlap: float = np.nan  #: Jaccard index of all the people's paths, without forced ones


def compare_halves(original: Original) -> Halves:
    """Search each half of the people who have enough pairs for two."""
    people = np.flatnonzero(original.n_pairs > 2 * MIN_PAIRS)
    if len(people) < MIN_PEOPLE:
        return Halves()
    # The pair in the middle is left out, so that the halves share no time point.
    early = original.repeat(people, lambda k, count: np.arange(count // 2))
    late = original.repeat(people, lambda k, count: np.arange(count // 2 + 1, count))
    both, a, b = np.intersect1d(early[0], late[0], return_indices=True)
    if len(both) < MIN_PEOPLE:
        return Halves()
    first, second = chosen_paths(early[2][a]), chosen_paths(late[2][b])
    either = (first | second).sum()
    divided = max(early[1].max(), late[1].max()) > 1 and not original.given
    return Halves(
        len(both),
        adjusted_rand(early[1][a], late[1][b]) if divided else np.nan,
        float((first & second).sum() / either) if either else np.nan,
    )
