"""Critical values of the search's tests."""

from statistics import NormalDist

import numpy as np
from scipy.special import erfc

from bids_sgimme.core.compiled import Floats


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
    from scipy.stats import false_discovery_control  # slow to import

    lowest = np.full(len(values), np.inf)
    for k, row in enumerate(values):
        if len(tests := row[row > 0]):
            accepted = false_discovery_control(erfc(np.sqrt(tests / 2))) <= alpha
            lowest[k] = tests[accepted].min(initial=np.inf)
    return lowest
