"""The split-half test: whether people differ in the same way in both halves of their series.

If everybody's series comes from one process and the halves are independent, the second halves
are exchangeable among the people of a stratum, so the permutation test is exact. Where
autocorrelation joins the halves, the null is moved up by what that adds to r.

The same test of mean connectivity, and of what is left beside it, says whether people differ in a
global signal or in their networks. Only the latter counts against ergodicity.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bids_sgimme.core.compiled import Ints
from bids_sgimme.core.reasons import Reason
from bids_sgimme.ergodicity.derivatives import Derivatives
from bids_sgimme.ergodicity.global_signal import (
    MIN_REGIONS,
    HalfPair,
    fit_loadings,
    without_global_signal,
)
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
from bids_sgimme.ergodicity.repeatability import Repeatability, repeatability
from bids_sgimme.settings.ergodicity import Ergodicity

#: Networks that differ also move mean connectivity. So a global signal must explain this share
#: of the stable variance to be named as one source of the differences, and as the only one.
PARTLY_GLOBAL, ONLY_GLOBAL = 0.2, 0.85


@dataclass(frozen=True)
class SplitHalf:
    """The outcome for some people."""

    left_out: dict[int, str]  #: position → reason
    strata: list[Stratum]
    alpha: float
    overall: Repeatability = field(default_factory=Repeatability)  #: of all correlations
    global_signal: Repeatability = field(default_factory=Repeatability)  #: of their mean
    network: Repeatability = field(default_factory=Repeatability)  #: of what that leaves
    log_orders: float = 0.0  #: the logarithm of the number of possible permutations

    @property
    def n_people(self) -> int:
        """Count the people compared."""
        return sum(len(stratum.people) for stratum in self.strata)

    @property
    def decisive(self) -> Repeatability:
        """The test behind the verdict: the network's, if only a global signal differs."""
        only_global = self._global_share >= ONLY_GLOBAL and self.network.p_value > self.alpha
        return self.network if only_global else self.overall

    @property
    def _global_share(self) -> float:
        """The share of the stable variance that a global signal explains; 0 without evidence."""
        found = self.overall.p_value <= self.alpha and self.global_signal.p_value <= self.alpha
        total = self.overall.stable_variance
        return 1 - self.network.stable_variance / total if found and total > 0 else 0.0

    @property
    def ergodic(self) -> bool | None:
        """Whether the people may share one network; None if no data could show otherwise."""
        test = self.decisive
        smallest = max(math.exp(-self.log_orders), 1 / (len(test.null) + 1))
        return (
            None if math.isnan(test.p_value) or smallest > self.alpha else test.p_value > self.alpha
        )

    @property
    def differences(self) -> str | None:
        """What people differ in: "none", "global signal", "network" or "both"."""
        if self.ergodic is None:
            return None
        if self._global_share >= PARTLY_GLOBAL:
            return "global signal" if self.ergodic else "both"
        return "none" if self.ergodic else "network"


def _log_orders(families: Ints) -> float:
    """Count the ways to exchange families of one size, and to shuffle each one's members."""
    sizes = np.unique_counts(families).counts
    return sum(math.lgamma(count + 1) for count in (*sizes, *np.bincount(sizes)))


class Halves:
    """Everyone's halves, from which any of them can be tested."""

    def __init__(
        self,
        people: Sequence[Derivatives],
        settings: Ergodicity,
        tr: float | None = None,
        families: Ints | None = None,
    ) -> None:
        self.families = np.arange(len(people)) if families is None else families
        span = (settings.glla_window - 1) * settings.glla_lag + 1
        gap = settings.split_half_gap
        self.gap = choose_gap(people, span, tr) if gap is None else gap
        self.people, self.permutations = people, settings.split_half_permutations
        self.alpha = settings.alpha
        self.lengths = np.array([longest_half(person.times, self.gap + span) for person in people])
        self.unusable = {
            k: why for k, half in enumerate(self.lengths) if (why := self._unusable(k, half))
        }
        usable = [k for k in range(len(people)) if k not in self.unusable]
        self.leakage = leakage([people[k] for k in usable], self.lengths[usable].tolist())

    def _unusable(self, person: int, half: int) -> str | None:
        if half < MIN_HALF:
            return Reason(
                "halves that are too short",
                "with {gap} time points between them its halves have {half} windows each, "
                "and {least} are needed.",
                gap=self.gap,
                half=half,
                least=MIN_HALF,
            )
        if is_flat(self.people[person].values, half):
            return Reason("a constant variable", "a variable is constant over one of its halves.")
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
                left_out[int(kept[0])] = Reason(
                    "nobody to be compared with",
                    "nobody else at its site has a series of similar length.",
                )
        return strata, left_out

    def test(self, members: Ints, sites: Ints, seed: int = 0) -> SplitHalf:
        """Test the people at positions ``members``; ``sites`` has a code for everyone."""
        strata, left_out = self._strata(members, sites)
        if not strata:
            return SplitHalf(left_out, strata, self.alpha)
        halves = [self._connectivity(stratum) for stratum in strata]
        parts, n_regions = {"overall": halves}, self.people[0].values.shape[1]
        if n_regions >= MIN_REGIONS:
            loadings = fit_loadings(halves, n_regions)
            parts["global_signal"] = [own.mean_connectivity() for own in halves]
            parts["network"] = [without_global_signal(own, loadings) for own in halves]
        rng = np.random.default_rng([seed, 5])
        families = [self.families[stratum.people] for stratum in strata]
        tests = {
            name: repeatability(part, families, self.permutations, self.leakage, rng)
            for name, part in parts.items()
        }
        log_orders = sum(map(_log_orders, families))
        return SplitHalf(left_out, strata, self.alpha, log_orders=log_orders, **tests)

    def _connectivity(self, stratum: Stratum) -> HalfPair:
        values = [self.people[k].values for k in stratum.people]
        return HalfPair(
            first=np.array([fisher_z(own[: stratum.half]) for own in values]),
            last=np.array([fisher_z(own[-stratum.half :]) for own in values]),
        )
