"""The bootstrap likelihood-ratio test of K classes against K − 1, stopped early where it can be."""

from dataclasses import dataclass

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.statistics import monte_carlo_p
from bids_sgimme.core.workers import Workers
from bids_sgimme.mixtures.fitting.model import Model
from bids_sgimme.mixtures.fitting.optimize import MAX_STEPS
from bids_sgimme.mixtures.fitting.search import Fit

ALPHA = 0.05
#: The first fits to a sample start from the null model that it was drawn from.
FIRST_STARTS, FIRST_STEPS = 8, 30
#: Random starts of both models, for a sample whose ratio may reach the data's.
RANDOM_STARTS = 100


@dataclass(frozen=True)
class BootstrapTest:
    """A likelihood ratio, and those of samples from the model with a class fewer."""

    statistic: float
    p_value: float
    #: Of the samples that counted. Those far below ``statistic`` come from a short search.
    simulated: Floats


def _highest(model: Model, starts: Floats, steps: int) -> float:
    return float(np.fmax.reduce(model.maximize(starts, steps).loglik))


def highest_ratio(short: float, small: Model, large: Model) -> float:
    """Return a generous bound on the ratio of a full search, given that of the short one."""
    return 2 * max(short, 0) + 4 * (large.n_parameters - small.n_parameters)


def simulated_ratio(null: Fit, larger: Fit, observed: float, rng: np.random.Generator) -> float:
    """Draw a sample from the null and return its likelihood ratio; NaN if a model collapses.

    The p value needs only to know whether the ratio reaches ``observed``. A short search settles
    that for a sample that is far below it, and every other sample gets a full one.
    """
    data = null.model.simulate(null.theta, rng)
    small, large = null.model.on(data), larger.model.on(data)
    near = small.maximize(null.theta[None], FIRST_STEPS)
    added = large.starts_from(near.theta[0], rng, FIRST_STARTS)
    ratio = 2 * (_highest(large, added, FIRST_STEPS) - near.loglik[0])
    if highest_ratio(ratio, small, large) < observed:
        return max(ratio, 0.0)
    count = min(larger.n_starts, RANDOM_STARTS)
    others = small.starts(rng, count if small.n_classes > 1 else 1)
    lower = _highest(small, np.concatenate([null.theta[None], others]), MAX_STEPS)
    upper = _highest(large, np.concatenate([added, large.starts(rng, count)]), MAX_STEPS)
    return float(np.maximum(2 * (upper - lower), 0.0))


def bootstrap_test(
    null: Fit, larger: Fit, n_replicates: int, seed: int | None, pool: Workers
) -> BootstrapTest:
    """Test a fit against the one with a class fewer.

    Drawing stops once so many samples have reached the data's ratio that the test cannot reject,
    and p is then their share of the samples drawn (Besag and Clifford, 1991).
    """
    classes = larger.model.n_classes
    observed = max(2 * (larger.modes[0].loglik - null.modes[0].loglik), 0.0)
    enough, tie = max(int(ALPHA * (n_replicates + 1)), 5), observed - 1e-6
    simulated = np.full(n_replicates, np.nan)
    seeds = np.random.SeedSequence(seed, spawn_key=(classes,)).spawn(n_replicates)

    def task(replicates: Ints) -> None:
        for k in replicates:
            if np.count_nonzero(simulated[:k] >= tie) < enough:
                rng = np.random.default_rng(seeds[k])
                simulated[k] = simulated_ratio(null, larger, observed, rng)

    pool.run(task, np.arange(n_replicates), f"Testing {classes} classes")
    simulated = simulated[np.isfinite(simulated)]
    reached = np.flatnonzero(simulated >= tie)
    if len(reached) >= enough:  # threads may have drawn further than one would
        simulated = simulated[: reached[enough - 1] + 1]
        return BootstrapTest(observed, enough / len(simulated), simulated)
    p_value = monte_carlo_p(len(reached), len(simulated)) if len(simulated) else np.nan
    return BootstrapTest(observed, p_value, simulated)
