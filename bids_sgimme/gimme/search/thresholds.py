"""Critical values of the search's tests."""

from statistics import NormalDist

import numpy as np
from scipy.special import erfc

from bids_sgimme.compiled import Floats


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
    ordered = -np.sort(-values, axis=1)
    tests = np.maximum((ordered > 0).sum(axis=1, keepdims=True), 1)
    bounds = alpha * np.arange(1, values.shape[1] + 1) / tests
    accepted = (ordered > 0) & (erfc(np.sqrt(ordered / 2)) <= bounds)
    return np.where(accepted, ordered, np.inf).min(axis=1, initial=np.inf)
