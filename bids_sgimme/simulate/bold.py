"""BOLD series with known networks: neural drive, a haemodynamic response, and scanner noise."""

from typing import Any

import numpy as np
import scipy  # whose subpackages load on first use
from scipy.special import gammaln

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.limits import check_size
from bids_sgimme.settings.gimme import Simulation
from bids_sgimme.simulate.networks import SimulatedSample, draw_networks, named_series

#: Steps of the neural simulation per volume, and the length of a response in seconds.
STEPS, RESPONSE = 4, 32.0
#: The mean length of a burst, and the mean time from one to the next, in seconds.
BURST, INTERVAL = 2.5, 12.5
USUAL: dict[str, Any] = {
    "strength": 0.4,
    "n_timepoints": 300,
    "subgroup_paths": 3,
    "individual_paths": 0,
}


def _drive(shape: tuple[int, int], step: float, bursts: bool, rng: np.random.Generator) -> Floats:
    """Return input that decays as a burst does, from sparse upward or from Gaussian impulses."""
    impulses = rng.poisson(step / INTERVAL, shape) if bursts else rng.normal(size=shape)
    return np.asarray(scipy.signal.lfilter([1.0], [1.0, -np.exp(-step / BURST)], impulses, axis=0))


def _responses(delays: Floats, step: float) -> Floats:
    """Return the canonical difference of two gamma densities, shifted for each region."""
    times = np.maximum(np.arange(0, RESPONSE, step)[:, None] - delays, 1e-9)
    peak, undershoot = (np.exp((k - 1) * np.log(times) - times - gammaln(k)) for k in (6, 16))
    return np.asarray(peak - undershoot / 6)


def simulate_bold(
    *,
    tr: float = 2.0,
    bursts: bool = True,
    delay_sd: float = 0.5,
    noise: tuple[float, float] = (0.2, 0.6),
    random_state: int | None = 0,
    **design: Any,
) -> SimulatedSample:
    """Simulate resting BOLD whose regions differ in their haemodynamic delay and their noise.

    Neural influence is far quicker than a volume, so every true path is at lag 0.

    Parameters
    ----------
    tr : float
        Seconds between volumes.
    bursts : bool
        Drive each region by upward bursts. If False the drive is Gaussian, and holds no evidence
        of direction.
    delay_sd : float
        The standard deviation of the regions' delays, in seconds. Everyone shares these delays,
        and departs from them by half as much.
    noise : pair of float
        The range of the regions' white noise, as a share of the signal's standard deviation.
    random_state : int
        Seed of the networks and the series.
    **design
        As for ``simulate_sgimme``, but ``strength`` is 0.4, ``n_timepoints`` 300,
        ``subgroup_paths`` 3 and ``individual_paths`` 0 by default.

    Returns
    -------
    SimulatedSample
        ``series``, and the true ``labels`` and ``paths``.
    """
    if not (0 < tr < RESPONSE / 4 and delay_sd >= 0 and 0 <= noise[0] <= noise[1]):
        raise UsageError("Give a tr below 8 s, a delay_sd of 0 or more, and noise as (low, high).")
    settings, rng = Simulation(**USUAL | design), np.random.default_rng(random_state)
    check_size(settings.n_people, settings.n_regions)
    labels, weights, levels = draw_networks(settings, rng, lagged=False)
    p, step = settings.n_regions, tr / STEPS
    delays, noises = rng.normal(0, delay_sd, p), rng.uniform(*noise, p)
    people, burn_in = [], int(2 * RESPONSE / step)
    for own in weights:
        drive = _drive((burn_in + STEPS * settings.n_timepoints, p), step, bursts, rng)
        neural = np.linalg.solve(np.eye(p) - own[:, :p], drive.T).T
        responses = _responses(delays + rng.normal(0, delay_sd / 2, p), step)
        bold = scipy.signal.fftconvolve(neural, responses, axes=0)[burn_in : len(drive) : STEPS]
        bold = (bold - bold.mean(axis=0)) / bold.std(axis=0)
        people.append(bold + noises * rng.normal(size=bold.shape))
    return SimulatedSample(named_series(np.array(people)), labels, weights, levels)
