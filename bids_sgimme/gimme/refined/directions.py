"""Evidence of direction in BOLD, from its upward bursts (Hyvärinen and Smith 2013).

For standardised x and y with correlation ρ, and g(u) = log cosh max(u, 0), let m_xy = E[g(x) y].
If x → y then ρ (m_xy − m_yx) > 0. Under feedback the two are nearly equal, and each falls short
of what the regression on that variable predicts (after Sanchez-Romero et al. 2019).
"""

from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Flags, Floats
from bids_sgimme.core.statistics import fdr
from bids_sgimme.gimme.inputs.spectra import Spectrum
from bids_sgimme.gimme.refined.pooling import LEAST_SIZE, above_zero

#: The two-sided level of the test of a direction, and its one-sided level among calm people.
LEVEL, CALM_LEVEL = 0.01, 0.1
FALSE_DISCOVERIES = 0.05
#: The least asymmetry of an uncorrelated pair that is taken for feedback of opposite signs.
LEAST_ASYMMETRY = 0.03
#: A pair is two-way only if its asymmetry is under this share of its two shortfalls together.
BALANCE = 0.25


def skew_moments(spectrum: Spectrum) -> Floats:
    """Return ρ, m_ij and the shortfall m_ij − ρ m_ii of the series within its band, (3, p, p)."""
    values = spectrum.whitened(np.ones(len(spectrum.cosines)))[spectrum.present]
    values = (values - values.mean(axis=0)) / values.std(axis=0)
    bursts = np.logaddexp(upward := np.maximum(values, 0), -upward)
    correlation, moments = values.T @ values / len(values), bursts.T @ values / len(values)
    return np.stack([correlation, moments, moments - correlation * moments.diagonal()[:, None]])


class Arrows(NamedTuple):
    """What people's skew supports, with targets in rows."""

    supported: Flags  #: (p, p) both ways where there is feedback
    #: (p, p) pairs that depend on each other without correlating: one excites, the other inhibits
    opposed: Flags


def _level(p_values: Floats) -> float:
    """Lower the level to where it holds the false discovery rate among these two-sided tests."""
    if len(p_values) == 0:
        return LEVEL
    found = p_values[fdr(np.minimum(p_values, 1)) <= FALSE_DISCOVERIES]
    return min(float(found.max(initial=0.0)), LEVEL)


def skew_arrows(moments: Floats, calm: Flags, tested: Flags) -> Arrows:
    """Test people's moments (N, 3, p, p), allowing for the number of ``tested`` pairs (p, p).

    Head motion skews too, so a direction must also show among the ``calm`` people alone.
    """
    correlation = moments[:, 0].mean(axis=0)
    forward = moments[:, 1].swapaxes(1, 2) - moments[:, 1]
    size = np.abs(forward.mean(axis=0))
    forward *= np.sign(correlation)
    p_values = 2 * above_zero(forward)
    one_way = p_values <= _level(np.minimum(p_values, p_values.T)[np.triu(tested, 1)])
    if calm.sum() >= 3:
        one_way &= above_zero(forward[calm]) < CALM_LEVEL
    shortfall = np.add(moments[:, 2], moments[:, 2].swapaxes(1, 2), out=forward)
    shortfall *= -1
    two_way = (above_zero(shortfall) < LEVEL / 100) & (size < BALANCE * shortfall.mean(axis=0))
    two_way &= correlation > 0
    opposed = one_way & (np.abs(correlation) < LEAST_SIZE) & (size > LEAST_ASYMMETRY)
    opposed &= p_values < LEVEL / 25 / (size.size - len(size))
    return Arrows(one_way | two_way | opposed | opposed.T, opposed | opposed.T)
