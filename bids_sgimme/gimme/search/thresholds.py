"""Critical values of the search's tests, and the choice between paths that tie."""

from dataclasses import dataclass, field
from statistics import NormalDist

import numpy as np
from scipy.special import erfc

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.statistics import fdr

#: Values within this share of each other differ by rounding alone, and the first is taken.
ROUNDING = 1e-6


def z_above(probability: float) -> float:
    """Return the value that a standard normal exceeds with this probability."""
    return -NormalDist().inv_cdf(probability)


def chi2_above(probability: float) -> float:
    """Return the value that χ² with one degree of freedom exceeds with this probability."""
    return z_above(probability / 2) ** 2


def fdr_threshold(values: Floats, alpha: float) -> Floats:
    """Return, per row of χ² values, the lowest that Benjamini and Hochberg's rule accepts.

    Zeros are no tests. A row without a discovery gets infinity.
    """
    lowest = np.full(len(values), np.inf)
    for k, row in enumerate(values):
        if len(tests := row[row > 0]):
            accepted = fdr(erfc(np.sqrt(tests / 2))) <= alpha
            lowest[k] = tests[accepted].min(initial=np.inf)
    return lowest


@dataclass
class Ties:
    """Takes a search through each combination of its ties, one combination a pass."""

    tolerance: float
    #: For each tie met so far, the choice and the number of options.
    trail: list[list[int]] = field(default_factory=list)
    met: int = 0

    def choose(self, options: int) -> int:
        """Return which of the tied paths this pass takes."""
        if options < 2:
            return 0
        if self.met == len(self.trail):
            self.trail.append([0, options])
        self.met += 1
        return min(self.trail[self.met - 1][0], options - 1)

    def advance(self) -> bool:
        """Prepare the next pass; say whether there is one."""
        del self.trail[self.met :]
        self.met = 0
        while self.trail and self.trail[-1][0] + 1 == self.trail[-1][1]:
            self.trail.pop()
        if self.trail:
            self.trail[-1][0] += 1
        return bool(self.trail)
