"""Directions in BOLD, from its upward bursts (Hyvärinen and Smith 2013).

Let x and y be standardised, with the correlation ρ. If y = ρx + e with an independent e, a burst
in x shows in y more than one in y shows in x. Other things cause that asymmetry too, so the
model's further predictions are checked.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.statistics import fdr
from bids_sgimme.gimme.inputs.spectra import Spectrum
from bids_sgimme.gimme.refined.pooling import CHECK_T, DIRECTION_LEVEL, t_values

#: Weaker correlations than this are easily left by an indirect route.
MIN_CORRELATION = 0.25
#: The least share of a correlation that remains without the other regions' common signal.
MIN_OWN_SHARE = 1 / 3
#: The least share of the skew that the model predicts in the target, which must be found there.
MIN_SKEW_SHARE = 0.85


class Moments(NamedTuple):
    """The moments of some pairs (x, y), each of shape (people, pairs)."""

    rho: Floats
    asymmetry: Floats
    own_rho: Floats  #: once the other regions' common signal is regressed out
    own_asymmetry: Floats
    xxx: Floats
    xxy: Floats
    xyy: Floats
    yyy: Floats
    k22: Floats  #: the fourth cross-cumulant of x, x, y and y
    k31: Floats  #: the mean of those of x, x, x, y and of x, y, y, y


def _standardised(values: Floats) -> Floats:
    values = values - values.mean(axis=0)
    return np.asarray(values / np.sqrt(np.maximum(_mean_product(values, values), 1e-30)))


def _mean_product(one: Floats, other: Floats) -> Floats:
    return np.asarray(np.einsum("ti,ti->i", one, other) / len(one))


def _asymmetry(x: Floats, y: Floats) -> Floats:
    """Return E[g(x) y − g(y) x] with g(u) = log cosh max(u, 0), which outliers sway little."""
    bursts_x, bursts_y = (np.log(np.cosh(np.clip(u, 0, 50))) for u in (x, y))
    return _mean_product(bursts_x, y) - _mean_product(bursts_y, x)


def _moments(spectrum: Spectrum, first: Ints, second: Ints, loadings: Floats) -> Moments:
    """Return one person's moments, from their series within the band."""
    values = spectrum.whitened(np.ones(len(spectrum.cosines)))[spectrum.present]
    values = _standardised(values)
    x, y = values[:, first], values[:, second]
    others = (values @ loadings)[:, None] - loadings[first] * x - loadings[second] * y
    # Of two regions alone, only rounding is left, which standardising must not raise.
    others = _standardised(others) if values.shape[1] > 2 else np.zeros_like(x)
    own_x, own_y = (_standardised(u - _mean_product(u, others) * others) for u in (x, y))
    xx, yy, rho = x * x, y * y, _mean_product(x, y)
    return Moments(
        rho,
        _asymmetry(x, y),
        _mean_product(own_x, own_y),
        _asymmetry(own_x, own_y),
        _mean_product(xx, x),
        _mean_product(xx, y),
        _mean_product(x, yy),
        _mean_product(yy, y),
        _mean_product(xx, yy) - 1 - 2 * rho**2,
        _mean_product(x * y, xx + yy) / 2 - 3 * rho,
    )


def _oriented(m: Moments) -> Moments:
    """Call the likelier source x, and negate y where the pair's correlation is negative."""
    sign = np.sign(m.rho.mean(axis=0))
    way = np.where(sign * m.asymmetry.mean(axis=0) > 0, 1, -1)
    cubes = np.array([m.xxx, m.xxy, m.xyy, m.yyy])
    cubes = np.where(way > 0, cubes, cubes[::-1])
    return Moments(
        sign * m.rho,
        sign * way * m.asymmetry,
        sign * m.own_rho,
        sign * way * m.own_asymmetry,
        cubes[0],
        sign * cubes[1],
        cubes[2],
        sign * cubes[3],
        m.k22,
        sign * m.k31,
    )


def _strong(m: Moments) -> Flags:
    return np.asarray(m.rho.mean(axis=0) > MIN_CORRELATION)


def _no_hidden_cause(m: Moments) -> Flags:
    """The model has E[xy²] = ρ E[x²y]. A cause of both regions makes the first larger."""
    return t_values(m.xyy - m.rho * m.xxy) < CHECK_T


def _not_symmetric(m: Moments) -> Flags:
    """It has E[x²y] = ρ E[x³]. Coupling both ways, with unequal skew, makes the first smaller."""
    shortfall = t_values(MIN_SKEW_SHARE * m.rho * m.xxx - m.xxy)
    return np.asarray((shortfall < CHECK_T) | (m.xxx.mean(axis=0) < 0))


def _steady(m: Moments) -> Flags:
    """A coupling that comes and goes reverses the asymmetry, and makes the squares correlate."""
    return np.asarray((t_values(m.k22) < CHECK_T) | ((m.k22 - m.k31).mean(axis=0) < 0))


def _not_global(m: Moments) -> Flags:
    """A global signal, or head motion, loses its effect when it is regressed out."""
    remains = m.own_rho.mean(axis=0) > MIN_OWN_SHARE * m.rho.mean(axis=0)
    return np.asarray(remains & (t_values(m.own_asymmetry) > CHECK_T))


def _passes_checks(m: Moments) -> Flags:
    return _strong(m) & _no_hidden_cause(m) & _not_symmetric(m) & _steady(m) & _not_global(m)


def skew_arrows(
    spectra: Sequence[Spectrum], shared: Flags, correlation: Floats, motion: Floats | None
) -> Flags:
    """Return the arrows (p, p), with targets in rows, that people's skew supports.

    Each pair is tested among the people who share it, as ``shared`` (N, p, p) says.
    ``correlation`` is everyone's mean, whose first component weights the common signal. If
    people's ``motion`` is known, an arrow must also show in the half who moved least.
    """
    first, second = np.nonzero(np.triu(shared.any(axis=0)))
    loadings = np.linalg.eigh(correlation)[1][:, -1]
    values = np.array([_moments(own, first, second, loadings) for own in spectra])
    holders = shared[:, first, second] & (values[:, 0] != 0)
    t, passing = np.zeros(len(first)), np.zeros(len(first), bool)
    for people in np.unique(holders[:, holders.any(axis=0)], axis=1).T:
        pairs = (holders == people[:, None]).all(axis=0)
        moments = Moments(*values[people][:, :, pairs].swapaxes(0, 1))
        t[pairs] = t_values(moments.asymmetry) * np.sign(moments.rho.mean(axis=0))
        moments = _oriented(moments)
        passing[pairs] = _passes_checks(moments)
        if motion is not None:
            still = motion[people] <= np.median(motion[people])
            passing[pairs] &= t_values(moments.asymmetry[still]) > CHECK_T
    degrees = np.maximum(holders.sum(axis=0) - 1, 1)
    passing &= fdr(2 * stdtr(degrees, -np.abs(t))) <= DIRECTION_LEVEL
    arrows = np.zeros(correlation.shape, bool)
    arrows[second, first], arrows[first, second] = passing & (t > 0), passing & (t < 0)
    return arrows
