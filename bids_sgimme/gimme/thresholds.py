"""Critical values of the search's tests."""

from statistics import NormalDist


def z_above(probability: float) -> float:
    """Return the value that a standard normal exceeds with this probability."""
    return -NormalDist().inv_cdf(probability)


def chi2_above(probability: float) -> float:
    """Return the value that χ² with one degree of freedom exceeds with this probability."""
    return z_above(probability / 2) ** 2
