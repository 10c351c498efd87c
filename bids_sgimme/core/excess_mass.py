"""Müller and Sawitzki's excess mass of two modes over one, for subgroups and for clusters."""

import numpy as np

from bids_sgimme.core.compiled import Floats, kernel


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


def excess_mass(samples: Floats, levels: Floats) -> Floats:
    """Return the statistic of each row. ``levels`` are densities per standard deviation."""
    return _excess_masses(np.sort(samples) / samples.std(axis=1, keepdims=True), levels)
