"""The split-half test: whether people differ in the same way in both halves of their series.

If everybody's series comes from one process and the halves are independent, the second halves
can be dealt to any people of the same stratum, so the permutation test is exact. Where
autocorrelation joins the halves, the null is moved up by what that adds to r.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bids_sgimme.compiled import Floats, Ints
from bids_sgimme.ergodicity.derivatives import Derivatives
from bids_sgimme.ergodicity.halves import (
    MIN_HALF,
    Stratum,
    choose_gap,
    fisher_z,
    is_flat,
    longest_half,
    stratify,
)
from bids_sgimme.ergodicity.leakage import leakage
from bids_sgimme.settings.ergodicity import Ergodicity

CELLS_AT_ONCE = 500_000


@dataclass(frozen=True)
class SplitHalf:
    """The outcome for some people."""

    left_out: dict[int, str]  #: position → reason
    strata: list[Stratum]
    r: float = math.nan
    p_value: float = math.nan
    #: Covariance of the halves' Fisher z, a pair of regions: the variance of lasting differences.
    stable_variance: float = math.nan
    null: Floats = field(default_factory=lambda: np.empty(0))

    @property
    def n_people(self) -> int:
        """Count the people compared."""
        return sum(len(stratum.people) for stratum in self.strata)

    def verdict(self, alpha: float) -> bool | None:
        """Say whether the people may share one process; None if no data could show otherwise."""
        orders = sum(math.lgamma(len(stratum.people) + 1) for stratum in self.strata)
        if math.isnan(self.p_value) or max(math.exp(-orders), 1 / (len(self.null) + 1)) > alpha:
            return None
        return self.p_value > alpha


def _permuted_traces(products: Floats, count: int, rng: np.random.Generator) -> Floats:
    size = len(products)
    traces, batch, rows = np.empty(count), CELLS_AT_ONCE // size, np.arange(size)
    for start in range(0, count, batch):
        orders = rng.permuted(np.broadcast_to(rows, (min(batch, count - start), size)), axis=1)
        traces[start : start + batch] = products.take(orders + size * rows).sum(axis=1)
    return traces


class Halves:
    """Everyone's halves, from which any of them can be tested."""

    def __init__(
        self, people: Sequence[Derivatives], settings: Ergodicity, tr: float | None = None
    ) -> None:
        span = (settings.glla_window - 1) * settings.glla_lag + 1
        gap = settings.split_half_gap
        self.gap = choose_gap(people, span, tr) if gap is None else gap
        self.people, self.permutations = people, settings.split_half_permutations
        self.lengths = np.array([longest_half(person.times, self.gap + span) for person in people])
        self.unusable = {
            k: why for k, half in enumerate(self.lengths) if (why := self._unusable(k, half))
        }
        usable = [k for k in range(len(people)) if k not in self.unusable]
        self.leakage = leakage([people[k] for k in usable], self.lengths[usable].tolist())

    def _unusable(self, person: int, half: int) -> str | None:
        if half < MIN_HALF:
            return (
                f"with {self.gap} time points between them its halves have {half} windows each, "
                f"and {MIN_HALF} are needed."
            )
        if is_flat(self.people[person].values, half):
            return "a region is constant over one of its halves."
        return None

    def _strata(self, members: Ints, sites: Ints) -> tuple[list[Stratum], dict[int, str]]:
        left_out = {k: self.unusable[k] for k in members.tolist() if k in self.unusable}
        strata = []
        for people, half in stratify(np.setdiff1d(members, list(left_out)), self.lengths, sites):
            cut = people[self.lengths[people] > half].tolist()
            flat = {k: why for k in cut if (why := self._unusable(k, half))}
            left_out |= flat
            kept = np.setdiff1d(people, list(flat))
            if len(kept) > 1:
                strata.append(Stratum(kept, half))
            elif len(kept):
                left_out[int(kept[0])] = "nobody else at its site has a series of similar length."
        return strata, left_out

    def test(self, members: Ints, sites: Ints, seed: int = 0) -> SplitHalf:
        """Test the people at positions ``members``; ``sites`` has a code for everyone."""
        strata, left_out = self._strata(members, sites)
        rng = np.random.default_rng([seed, 5])
        observed, null, squares, freedom = 0.0, np.zeros(self.permutations), np.zeros(2), 0
        for people, half in strata:
            values = [self.people[k].values for k in people]
            first = np.array([fisher_z(own[:half]) for own in values])
            last = np.array([fisher_z(own[-half:]) for own in values])
            first -= first.mean(axis=0)
            last -= last.mean(axis=0)
            products = first @ last.T
            observed += products.trace()
            null += _permuted_traces(products, self.permutations, rng)
            squares += np.vdot(first, first), np.vdot(last, last)
            freedom += first.size - first.shape[1]
        if not strata:
            return SplitHalf(left_out, strata)
        if squares.min() <= 1e-20 * freedom:  # people who are copies differ only by rounding
            return SplitHalf(left_out, strata, 0.0, 1.0, 0.0, np.zeros(self.permutations))
        scale = math.sqrt(squares.prod())
        r, null = float(observed / scale), null / scale + self.leakage
        p_value = float(1 + np.count_nonzero(null >= r - 1e-12)) / (self.permutations + 1)
        return SplitHalf(left_out, strata, r, p_value, float(observed / freedom), null)
