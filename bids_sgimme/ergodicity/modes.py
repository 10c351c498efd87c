"""Do people fall apart into clumps, or only spread out? An excess-mass test of one mode."""

import numpy as np
from scipy.sparse.linalg import eigsh

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.excess_mass import excess_mass

SIMULATIONS = 999
#: Heights of the density of standardised places. A uniform density has 0.29.
LEVELS = 0.25 * 1.15 ** np.arange(-15, 17)
#: People along a curve pile up at its ends, so only a valley below these levels counts.
DEEP = LEVELS[:16]
MIN_PEOPLE = 6


def principal_coordinate(distances: Floats) -> Floats:
    """Return people's places on the first axis of classical scaling."""
    products = distances**2
    products -= products.mean(axis=0)
    products -= products.mean(axis=1)[:, None]
    products *= -0.5
    start = np.cos(np.arange(len(products)))
    return eigsh(products, 1, which="LA", v0=start)[1][:, 0]


def one_mode_p_value(distances: Floats, rng: np.random.Generator) -> float:
    """Test people's first principal coordinate against the flattest case of one mode."""
    if len(distances) < MIN_PEOPLE or distances.max() < 1e-6:
        return 1.0
    observed = excess_mass(principal_coordinate(distances)[None], DEEP)[0]
    null = excess_mass(rng.random((SIMULATIONS, len(distances))), LEVELS)
    return float(1 + np.count_nonzero(null >= observed)) / (SIMULATIONS + 1)
