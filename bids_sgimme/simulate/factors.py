"""The dynamic factor model that Golino et al. simulate from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import scipy  # whose subpackages load on first use

from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.limits import check_size

BURN_IN = 200


@dataclass(frozen=True)
class FactorSample:
    """Series by participant id, and each person's group from 1.

    Parameters
    ----------
    series : dict of DataFrame
        Time × variable.
    groups : dict of int
        By participant id.
    """

    series: dict[str, pd.DataFrame]
    groups: dict[str, int]


def simulate_factors(
    n_people: int = 50,
    n_timepoints: int = 200,
    n_variables: int = 12,
    n_factors: int | Sequence[int] = 3,
    *,
    loading: float = 0.6,
    noise_sd: float = 0.25,
    autoregression: float = 0.8,
    shock_variance: float = 0.36,
    shock_covariance: float = 0.18,
    random_state: int | np.random.Generator | None = 0,
) -> FactorSample:
    """Simulate autoregressive factors, each measured by an equal block of the variables.

    Parameters
    ----------
    n_people, n_timepoints, n_variables : int
        The size of the sample.
    n_factors : int or list of int
        Several make as many equal groups of people, each with its own structure.
    loading, noise_sd : float
        A variable is its factor times ``loading``, plus noise.
    autoregression, shock_variance, shock_covariance : float
        Of the factors, and of their innovations.
    random_state : int or Generator, optional
        The seed.

    Returns
    -------
    FactorSample
        The series, and each person's group.
    """
    counts = np.atleast_1d(n_factors).tolist()
    check_size(n_people, n_variables)
    if not counts or any(count < 1 or n_variables % count for count in counts):
        raise UsageError(f"Each of n_factors must divide the {n_variables} variables evenly.")
    if n_people < len(counts) or n_timepoints < 1:
        raise UsageError("Give at least one person for each group, and one time point.")
    if not (abs(autoregression) < 1 and 0 <= shock_covariance < shock_variance and noise_sd >= 0):
        raise UsageError(
            "autoregression must be between -1 and 1, shock_covariance from 0 to below "
            "shock_variance, and noise_sd 0 or more."
        )
    rng = np.random.default_rng(random_state)
    names = pd.Index([f"V{k + 1}" for k in range(n_variables)])
    series, groups, length = {}, {}, BURN_IN + n_timepoints
    for person in range(n_people):
        group = person * len(counts) // n_people
        shocks = rng.normal(0, (shock_variance - shock_covariance) ** 0.5, (length, counts[group]))
        shocks += rng.normal(0, shock_covariance**0.5, (length, 1))
        factors = scipy.signal.lfilter([1], [1, -autoregression], shocks, axis=0)[BURN_IN:]
        signal = loading * np.repeat(factors, n_variables // counts[group], axis=1)
        name = f"sub-{person + 1:0{max(len(str(n_people)), 2)}}"
        series[name] = pd.DataFrame(signal + rng.normal(0, noise_sd, signal.shape), columns=names)
        groups[name] = group + 1
    return FactorSample(series, groups)
