"""How often the guards err, and what they cost in power."""

import argparse

import numpy as np
import pandas as pd
from scipy import signal

from bids_sgimme import SGIMME
from bids_sgimme.simulate import simulate_sgimme
from tests.gimme.designs import band_pass, netsim, paper_samples, without_subgroups
from tests.gimme.scoring import found_paths, p_value, undirected

SEED = 100_000
NULL_SIZES = (25, 50, 75, 150)


def existence(count: int) -> None:
    print(f"Samples split at a nominal 5%, of {count} with {NULL_SIZES} people in turn")
    for kind in ("identical", "random", "gradient", "scaled", "lengths"):
        samples = (without_subgroups(kind, NULL_SIZES[k % 4], SEED + k) for k in range(count))
        print(f"  {kind}: {np.mean([p_value(s, k) <= 0.05 for k, s in enumerate(samples)]):.1%}")
    for changes in ({}, {"strength": 0.25}, {"pool": 8}, {"n_timepoints": 100}):
        samples = paper_samples(count // (45 if changes else 15), SEED, **changes)
        found = [p_value(sample.series) <= 0.05 for _, sample in samples]
        print(f"  true subgroups {changes or ''}: {np.mean(found):.1%} of {len(found)}")
    for most, few in ((90, 10), (50, 6), (20, 5)):
        samples = (
            simulate_sgimme(random_state=SEED + k, n_people=2 * most) for k in range(count // 5)
        )
        found = [p_value(list(s.series.values())[: most + few]) <= 0.05 for s in samples]
        print(f"  a subgroup of {few} beside {most}: {np.mean(found):.0%} of {len(found)}")
    for number in (1, 2):
        print(f"  NetSim sim{number}: p = {p_value(netsim(number)[0]):.2f}")


def false_paths(count: int) -> None:
    print(f"False paths a person in {count} samples of 25 × 10 independent AR(0.3) × 300")
    for seconds in (0.8, 2.0):
        rows = []
        for k in range(count):
            noise = np.random.default_rng(SEED + k).normal(size=(25, 300, 10))
            series = [band_pass(signal.lfilter([1], [1, -0.3], x, axis=0), seconds) for x in noise]
            models = [
                SGIMME(search="published", as_published=off).fit(series) for off in (True, False)
            ]
            people = models[1].participants_
            factor = (people["n_pairs"] / people["n_effective"]).median()
            rows.append([*(found_paths(model).sum() / 25 for model in models), factor])
        published, guarded, factor = np.mean(rows, axis=0)
        print(
            f"  TR {seconds}: {published:.1f} published, {guarded:.3f} guarded; factor {factor:.1f}"
        )


def unfiltered(replications: int) -> None:
    same = []
    for _, sample in paper_samples(replications, SEED):
        one, other = (
            SGIMME(search="published", as_published=off).fit(sample.series) for off in (True, False)
        )
        same += (found_paths(one) == found_paths(other)).all(axis=(1, 2)).tolist()
    print(f"Unfiltered: {np.mean(same):.1%} of {len(same)} people get the published paths")


def power(count: int) -> None:
    print(f"Filtered series with true paths, {count} samples of 50 people × 300 volumes")
    rows = []
    for k in range(count):
        sample = simulate_sgimme(random_state=SEED + k, n_timepoints=300)
        true = (sample.weights != 0) & ~np.tile(np.eye(10, dtype=bool), 2)
        apart = np.tile(~undirected(true[..., :10] | true[..., 10:]), 2)
        for seconds in (0.8, 2.0):
            series = [band_pass(table.to_numpy(), seconds) for table in sample.series.values()]
            for guard in (False, True):
                found = found_paths(SGIMME(search="published", as_published=not guard).fit(series))
                rows.append(
                    {
                        "TR": seconds,
                        "guard": guard,
                        "recall, %": 100 * found[true].mean(),
                        "false paths": (found & ~true).sum() / len(true),
                        "between unconnected regions": (found & apart).sum() / len(true),
                    }
                )
    print(pd.DataFrame(rows).groupby(["TR", "guard"]).mean().round(1).to_string())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=500)
    count = parser.parse_args().samples
    existence(count)
    false_paths(count // 25)
    unfiltered(count // 50)
    power(count // 25)


if __name__ == "__main__":
    main()
