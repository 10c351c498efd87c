"""Coverage of BCH, the three-step and pseudo-class draws, and the level of the bootstrap test."""

import argparse
import warnings

import numpy as np
import pandas as pd

from bids_sgimme.mixtures.profiles.estimator import LatentProfiles
from bids_sgimme.simulate.classes import simulate_profiles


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


def bootstrap(seed: int) -> bool:
    """Say whether three classes are preferred where there are two."""
    table = simulate_profiles(120, [[-0.7] * 5, [0.7] * 5], random_state=seed).iloc[:, :-1]
    return (
        LatentProfiles(3, n_starts=10, random_state=seed).fit(table).bootstrap_test(19).p_value
        <= 0.05
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=300)
    seeds = range(parser.parse_args().replications)
    warnings.filterwarnings("ignore", "The data may not hold")
    found = {gap: pd.DataFrame(outside(gap, s) for s in seeds).mean() for gap in (0.5, 0.7)}
    print(pd.DataFrame(found).rename_axis(columns="half gap, SD").round(3).to_string())
    print(f"The bootstrap test rejects at 5% in {np.mean([*map(bootstrap, seeds)]):.1%}")
