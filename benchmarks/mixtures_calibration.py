"""Coverage of BCH, the three-step and pseudo-class draws, and the level of the bootstrap test."""

import argparse
import warnings

import numpy as np
import pandas as pd
from numpy.random import default_rng
from sklearn.base import clone

from bids_sgimme import GrowthMixture, LatentProfiles
from bids_sgimme.mixtures.fitting.bootstrap import highest_ratio, simulated_ratio
from bids_sgimme.simulate.classes import simulate_profiles, simulate_trajectories


def outside(half_gap: float, seed: int) -> dict[str, float]:
    """Take 120 people in two classes, whose outcome differs by 1; so does its log odds."""
    table = simulate_profiles(120, [[-half_gap] * 5, [half_gap] * 5], random_state=seed)
    truth, rng = table.pop("true_class").to_numpy(), np.random.default_rng([seed, 1])
    model = LatentProfiles(2, n_starts=10).fit(table)
    sign, noise = np.sign(model.means_[0].sum() - model.means_[1].sum()), rng.normal(size=(2, 120))
    y = truth + noise[0]
    rows = {name: model.compare(y, name).contrasts.iloc[0] for name in ("bch", "draws")}
    rows["three-step"] = model.regress(y, reference=2).coefficients.iloc[1]
    found = {"entropy": model.entropy_}
    for name, row in rows.items():
        found |= {
            name: sign * row["estimate"],
            f"{name} covers": row["lower"] < sign < row["upper"],
        }
    return found | {"bch false positives": model.compare(noise[1]).tests["p"][0] <= 0.05}


def bootstrap(seed: int) -> dict[str, bool]:
    """Say whether one class more is preferred than there are."""
    table = simulate_profiles(120, [[-0.7] * 5, [0.7] * 5], random_state=seed).iloc[:, :-1]
    long = simulate_trajectories(120, 1, random_state=seed)
    fits = {
        "3 profiles for 2": LatentProfiles(3, n_starts=10, random_state=seed).fit(table),
        "2 trajectories for 1": GrowthMixture(2, n_starts=5, random_state=seed).fit(long),
    }
    return {name: fit.bootstrap_test(19).p_value <= 0.05 for name, fit in fits.items()}


def short_search(samples: int) -> None:
    """Count the bootstrap samples whose full search passes the bound that the short one sets."""
    table = simulate_profiles(300).iloc[:, :-1]
    long = simulate_trajectories(200, 2, jitter=0.3)
    for name, data, model in (
        ("pooled profiles", table, LatentProfiles(n_starts=100)),
        ("free profiles", table, LatentProfiles(structure="free", n_starts=100)),
        ("full profiles", table, LatentProfiles(structure="free_full", n_starts=30)),
        ("spline trajectories", long, GrowthMixture(curve="spline", n_starts=30)),
    ):
        null, larger = (clone(model).set_params(n_classes=k).fit(data).solution_ for k in (3, 4))
        short, full = (
            np.array([simulated_ratio(null, larger, goal, default_rng(s)) for s in range(samples)])
            for goal in (np.inf, 0.0)
        )
        bounds = [highest_ratio(ratio, null.model, larger.model) for ratio in short]
        shares = full / bounds
        print(f"{name}: {np.sum(shares > 1)} of {samples}; at most {np.nanmax(shares):.2f} of it")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["coverage", "level", "search"])
    parser.add_argument("--replications", type=int, default=300)
    arguments = parser.parse_args()
    seeds = range(arguments.replications)
    warnings.filterwarnings("ignore", "The data may not hold")
    if "coverage" in arguments.parts:
        found = {gap: pd.DataFrame(outside(gap, s) for s in seeds).mean() for gap in (0.5, 0.7)}
        print(pd.DataFrame(found).rename_axis(columns="half gap, SD").round(3).to_string())
    if "level" in arguments.parts:
        print(pd.DataFrame(map(bootstrap, seeds)).mean().round(3).to_string())
    if "search" in arguments.parts:
        short_search(len(seeds) // 6)
