"""Directions in BOLD, from its upward bursts (Hyvärinen and Smith 2013).

Let x and y be standardised, with the correlation ρ. If y = ρx + e with an independent e, a burst
in x shows in y more than one in y shows in x. Other things cause that asymmetry too, so the
model's further predictions are checked.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.special import stdtr

from bids_sgimme.core.compiled import Flags, Floats, Ints
from bids_sgimme.core.statistics import fdr
from bids_sgimme.gimme.inputs.spectra import Spectrum
from bids_sgimme.gimme.refined.pooling import CHECK_T, DIRECTION_LEVEL, family_means, t_values

#: Weaker correlations than this are easily left by an indirect route.
MIN_CORRELATION = 0.25
#: The least share of the skew that the model predicts in the target, which must be found there.
MIN_SKEW_SHARE = 0.85


class Moments(NamedTuple):
    """Those of some arrows x → y without their other sources, each of shape (people, arrows)."""

    rho: Floats
    asymmetry: Floats
    own_asymmetry: Floats  #: once the other regions' common signal is regressed out too
    xxx: Floats
    xxy: Floats
    xyy: Floats
    k22: Floats  #: the fourth cross-cumulant of x, x, y and y
    k31: Floats  #: the mean of those of x, x, x, y and of x, y, y, y


def _mean_product(one: Floats, other: Floats) -> Floats:
    return np.asarray(np.einsum("it,it->i", one, other) / one.shape[1])


def _standardised(series: Floats) -> Floats:
    series = series - series.mean(axis=1, keepdims=True)
    return np.asarray(series / np.sqrt(np.maximum(_mean_product(series, series), 1e-30))[:, None])


def _in_band(spectrum: Spectrum) -> Floats:
    """Return a person's standardised series (p, T) within the band."""
    values = spectrum.whitened(np.ones(len(spectrum.cosines)))[spectrum.present]
    return _standardised(np.ascontiguousarray(values.T))


def _bursts(series: Floats) -> Floats:
    """Return g(u) = log cosh max(u, 0), which outliers sway less than they do a square."""
    return np.asarray(np.log(np.cosh(np.clip(series, 0, 50))))


def _asymmetry(x: Floats, y: Floats) -> Floats:
    return _mean_product(_bursts(x), y) - _mean_product(_bursts(y), x)


def _moments(x: Floats, y: Floats, others: Floats) -> Moments:
    """Return one person's moments, from standardised series (arrows, T)."""
    own = (_standardised(u - _mean_product(u, others)[:, None] * others) for u in (x, y))
    xx, yy, rho = x * x, y * y, _mean_product(x, y)
    return Moments(
        rho,
        _asymmetry(x, y),
        _asymmetry(*own),
        _mean_product(xx, x),
        _mean_product(xx, y),
        _mean_product(x, yy),
        _mean_product(xx, yy) - 1 - 2 * rho**2,
        _mean_product(x * y, xx + yy) / 2 - 3 * rho,
    )


def _no_hidden_cause(m: Moments) -> Flags:
    """The model has E[xy²] = ρ E[x²y]. A cause of both regions makes the first larger."""
    return t_values(m.xyy - m.rho * m.xxy) < CHECK_T


def _not_symmetric(m: Moments) -> Flags:
    """It has E[x²y] = ρ E[x³]. Coupling both ways, with unequal skew, makes the first smaller."""
    return t_values(MIN_SKEW_SHARE * m.rho * m.xxx - m.xxy) < CHECK_T


def _steady(m: Moments) -> Flags:
    """A coupling that comes and goes reverses the asymmetry, and makes the squares correlate."""
    return (t_values(m.k22) < CHECK_T) | (t_values(m.k22 - m.k31) < CHECK_T)


def _not_global(m: Moments) -> Flags:
    """A global signal, or head motion, loses its effect when it is regressed out."""
    return t_values(m.own_asymmetry) > CHECK_T


def _not_motion(m: Moments, motion: Floats) -> Flags:
    """An effect of head motion goes with the people who are known to have moved most."""
    known = motion[~np.isnan(motion)]
    moved = motion > (np.median(known) if len(known) else np.inf)
    return t_values(m.asymmetry[~moved]) > CHECK_T


def _passes_checks(m: Moments, motion: Floats) -> Flags:
    own_model = _no_hidden_cause(m) & _not_symmetric(m) & _steady(m)
    return own_model & _not_global(m) & _not_motion(m, motion)


def _without_sources(correlation: Floats, sources: Flags, regions: Ints) -> csr_array:
    """Return the weights (arrows, p) that leave of each region what its ``sources`` do not tell."""
    weights = np.eye(len(correlation))[regions]
    for row, own, region in zip(weights, sources, regions, strict=True):
        row[own] = -np.linalg.lstsq(correlation[np.ix_(own, own)], correlation[own, region])[0]
    return csr_array(weights)


def _arrow_moments(
    spectra: Sequence[Spectrum], correlation: Floats, arrows: Flags, y: Ints, x: Ints, sign: Floats
) -> Floats:
    """Return the moments (people, kinds, arrows) of some arrows x → y, with y times ``sign``.

    A source of both regions would pass for a hidden cause. So whatever ``arrows`` (p, p) lead to
    either region from a third is regressed out first, which leaves a true arrow's model exact.
    """
    sources, each = arrows[x] | arrows[y], np.arange(len(x))
    sources[each, x] = sources[each, y] = False
    of_x, of_y = (_without_sources(correlation, sources, own) for own in (x, y))
    loadings, moments = np.linalg.eigh(correlation)[1][:, -1], []
    for series in map(_in_band, spectra):
        weighted = loadings[:, None] * series
        # Of two regions alone, only rounding is left, which standardising must not raise.
        others = (weighted.sum(axis=0) - weighted[x] - weighted[y]) * (len(series) > 2)
        parts = (of_x @ series, sign[:, None] * (of_y @ series), others)
        moments.append(_moments(*map(_standardised, parts)))
    return np.array(moments)


def _by_holders(holders: Flags) -> list[tuple[Flags, Flags]]:
    """Group the columns of (people, pairs) that are alike; return each one's people and pairs."""
    kinds = np.unique(holders[:, holders.any(axis=0)], axis=1).T
    return [(people, (holders == people[:, None]).all(axis=0)) for people in kinds]


def skew_arrows(
    spectra: Sequence[Spectrum], shared: Flags, families: Ints, motion: Floats
) -> Flags:
    """Return the arrows (p, p), with targets in rows, that people's skew supports.

    Each pair is tested among the people who share it, as ``shared`` (N, p, p) says. ``motion`` is
    NaN where it is not known.
    """
    first, second = np.nonzero(np.triu(shared.any(axis=0)))
    (rho, asymmetry), mean = np.empty((2, len(spectra), len(first))), np.zeros(shared.shape[1:])
    for k, series in enumerate(map(_in_band, spectra)):
        correlation, bursts = series @ series.T / series.shape[1], _bursts(series)
        mean += correlation / len(spectra)
        rho[k], asymmetry[k] = (
            correlation[first, second],
            _mean_product(bursts[first], series[second]),
        )
        asymmetry[k] -= _mean_product(bursts[second], series[first])
    holders, (t, size, degrees) = shared[:, first, second] & (rho != 0), np.zeros((3, len(first)))
    for people, pairs in _by_holders(holders):
        own = family_means(asymmetry[people][:, pairs], families[people])
        size[pairs], degrees[pairs] = rho[people][:, pairs].mean(axis=0), len(own) - 1
        t[pairs] = t_values(own) * np.sign(size[pairs])
    found = fdr(2 * stdtr(np.maximum(degrees, 1), -np.abs(t))) <= DIRECTION_LEVEL
    y, x = np.where(t > 0, [second, first], [first, second])
    likely, arrows = np.zeros((2, *mean.shape), bool)
    likely[y, x] = found
    if (found := found & (np.abs(size) > MIN_CORRELATION)).any():
        y, x = y[found], x[found]
        values = _arrow_moments(spectra, mean, likely, y, x, np.sign(size[found]))
        for people, pairs in _by_holders(holders[:, found]):
            own = family_means(values[people][:, :, pairs], families[people])
            moments = Moments(*own.swapaxes(0, 1))
            own_motion = family_means(motion[people], families[people])
            arrows[y[pairs], x[pairs]] = _passes_checks(moments, own_motion)
    return arrows
