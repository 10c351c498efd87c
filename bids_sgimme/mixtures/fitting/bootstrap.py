"""The bootstrap likelihood-ratio test of K profiles against K − 1."""

from dataclasses import dataclass, replace

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import UsageError
from bids_sgimme.core.statistics import permutation_p
from bids_sgimme.core.workers import Workers
from bids_sgimme.mixtures.fitting.search import NoFitError, search
from bids_sgimme.mixtures.profiles.indicators import Indicators
from bids_sgimme.mixtures.profiles.model import GaussianModel

#: Starts of each fit within the test.
STARTS = 100


@dataclass(frozen=True)
class BootstrapTest:
    """A likelihood ratio, and those of samples from the model with a class fewer."""

    statistic: float
    p_value: float
    simulated: Floats  #: NaN where a fit collapsed; such samples are not counted


def bootstrap_test(
    model: GaussianModel, n_replicates: int, n_starts: int, seed: int | None, pool: Workers
) -> BootstrapTest:
    """Test a model against the one with a class fewer.

    The data get the same search as each sample. A longer one would find higher maxima in the
    data than in the samples, and so reject too often.
    """
    if model.n_classes <= model.restrictions.fewest_classes or n_replicates < 1:
        raise UsageError("The test needs replicates, and a class that can be taken away.")
    starts, classes = min(n_starts, STARTS), model.n_classes

    def fitted(data: Indicators, count: int, seed: int | None) -> tuple[float, Floats]:
        fit = search(GaussianModel(data, count, model.structure, model.restrictions), starts, seed)
        return fit.loglik, fit.theta

    null = GaussianModel(model.data, classes - 1, model.structure, model.restrictions)
    loglik, theta = fitted(model.data, classes - 1, seed)
    statistic = max(2 * (fitted(model.data, classes, seed)[0] - loglik), 0.0)
    simulated = np.full(n_replicates, np.nan)
    seeds = np.random.SeedSequence(seed, spawn_key=(classes,)).generate_state(n_replicates)

    def task(replicates: Ints) -> None:
        for k in replicates:
            own = int(seeds[k])
            data = replace(model.data, z=null.simulate(theta, np.random.default_rng(own)))
            try:
                gain = fitted(data, classes, own)[0] - fitted(data, classes - 1, own)[0]
            except NoFitError:
                continue
            simulated[k] = max(2 * gain, 0.0)

    pool.run(task, np.arange(n_replicates), f"Testing {classes} profiles")
    p_value = permutation_p(statistic, simulated[np.isfinite(simulated)], tolerance=1e-6)
    return BootstrapTest(statistic, p_value, simulated)
