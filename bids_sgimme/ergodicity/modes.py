"""Do people fall apart into clumps, or only spread out? An excess-mass test of one mode."""

import numpy as np
from scipy.sparse.linalg import eigsh

from bids_sgimme.compiled import Floats, kernel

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


@kernel
def _excess_masses(samples: Floats, levels: Floats) -> Floats:
    """For each sorted row: the most that two intervals gain over one, at any level.

    An interval is worth the people in it, less the level times its length.
    """
    count, size = samples.shape
    masses, state = np.empty(count), np.empty((4, len(levels)))
    for row in range(count):
        for k in range(len(levels)):
            state[0, k] = state[1, k] = state[2, k] = state[3, k] = 0.0
        for person in range(size):
            step = size * (samples[row, person] - samples[row, max(person - 1, 0)])
            for k in range(len(levels)):
                # The best worth of one interval and of two: ending here, and anywhere so far.
                one = 1.0 + max(state[0, k] - levels[k] * step, 0.0)
                two = 1.0 + max(state[2, k] - levels[k] * step, state[1, k])
                state[0, k], state[1, k] = one, max(state[1, k], one)
                state[2, k], state[3, k] = two, max(state[3, k], two)
        masses[row] = 0.0
        for k in range(len(levels)):
            masses[row] = max(masses[row], (state[3, k] - state[1, k]) / size)
    return masses


def excess_mass(samples: Floats, levels: Floats = LEVELS) -> Floats:
    """Return the statistic of each row. It depends on neither location nor scale."""
    return _excess_masses(np.sort(samples) / samples.std(axis=1, keepdims=True), levels)


def one_mode_p_value(distances: Floats, rng: np.random.Generator) -> float:
    """Test people's first principal coordinate against the flattest case of one mode."""
    if len(distances) < MIN_PEOPLE or distances.max() < 1e-6:
        return 1.0
    observed = excess_mass(principal_coordinate(distances)[None], DEEP)[0]
    null = excess_mass(rng.random((SIMULATIONS, len(distances))))
    return float(1 + np.count_nonzero(null >= observed)) / (SIMULATIONS + 1)
