"""The shapes that a class's mean can have over time."""

from contextlib import suppress

import numpy as np

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Named, Reason

#: The terms of each curve. It needs as many clearly different times as it has terms.
TERMS = {
    "linear": ("intercept", "slope"),
    "quadratic": ("intercept", "slope", "quadratic"),
    "spline": ("intercept", "slope", "spline_1", "spline_2"),
}


def spline_knots(times: Floats) -> Floats:
    """Return the first and last time, and between them the tertiles of the distinct times."""
    # A difference of two ages has rounding errors, which make no new time.
    distinct = np.unique((times - times.min()) / np.ptp(times)).round(9)
    return times.min() + np.ptp(times) * np.quantile(np.unique(distinct), [0, 1 / 3, 2 / 3, 1])


class Curve:
    """A basis of functions of time that is orthonormal over the fitted visits.

    The spline is a natural cubic one with 3 degrees of freedom.
    """

    def __init__(self, name: str, times: Floats) -> None:
        self.name, self.terms, times = name, TERMS[name], np.sort(times)
        self._centre, self._scale, self._knots = times.mean(), times.std(), spline_knots(times)
        raw = self._raw(times)[0]
        products = raw.T @ raw / len(times)
        if np.linalg.eigvalsh(products)[0] < 1e-10:
            raise DataError(
                Reason(
                    "too few distinct times",
                    "A {name} curve needs visits at {size} different times. Use a simpler curve.",
                    name=Named(name),
                    size=len(self.terms),
                )
            )
        self._orthonormal = np.linalg.inv(np.linalg.cholesky(products)).T

    def _raw(self, times: Floats) -> tuple[Floats, Floats]:
        """Return the terms of standardised time, and their derivatives."""
        t = (times[:, None] - self._centre) / self._scale
        if self.name != "spline":
            powers = np.arange(len(self.terms))
            return t**powers, powers * t ** (powers - 1).clip(0)
        knots = (self._knots - self._centre) / self._scale
        beyond = (t - knots).clip(0)

        def bends(pieces: Floats) -> Floats:  # Hastie, Tibshirani and Friedman, equation 5.4
            ratios = (pieces[:, :-1] - pieces[:, -1:]) / (knots[-1] - knots[:-1])
            return ratios[:, :-1] - ratios[:, -1:]

        ones = np.ones_like(t)
        return np.c_[ones, t, bends(beyond**3)], np.c_[0 * ones, ones, bends(3 * beyond**2)]

    def basis(self, times: Floats) -> Floats:
        """Return time × term values. The first two columns are 1 and standardised time."""
        return self._raw(times)[0] @ self._orthonormal

    @property
    def to_units(self) -> Floats:
        """The matrix that takes coefficients to the level and slope at time 0, and the bends."""
        level, slope = self._raw(np.zeros(1))
        bends = np.eye(len(self.terms))[2:] / self._scale**2
        return np.r_[level, slope / self._scale, bends] @ self._orthonormal


def possible_curves(times: Floats) -> list[str]:
    """Return the curves that these times can determine."""
    found = []
    for name in TERMS:
        with suppress(DataError):
            found.append(Curve(name, times).name)
    return found
