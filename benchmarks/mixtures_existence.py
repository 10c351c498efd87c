"""How often classes are reported in one population, and the right number among true classes.

python -m benchmarks.mixtures_existence [--samples 100] [--starts 20] [--only TEXT] [--real]
"""

import argparse
import time
from collections import Counter

import numpy as np
import pandas as pd

from benchmarks.common import SHARED
from benchmarks.mixtures_designs import PROFILES, TRAJECTORIES
from bids_sgimme.mixtures.comparison import TrajectoryComparison
from bids_sgimme.mixtures.framework import Exploration
from bids_sgimme.mixtures.visits import as_visits
from bids_sgimme.settings.mixtures import Growth, Profiles


def profiles(table, seed=0, **settings):
    steps = Exploration(table, Profiles(**settings), seed, {})
    steps.search()
    return steps.findings


def trajectories(long, seed=0, **settings):
    visits = as_visits(long, "participant_id", "time", "y")
    steps = TrajectoryComparison(visits, Growth(**settings), seed, {})
    steps.search()
    return steps.findings


def simulated(options):
    analyses = {
        "profiles": (PROFILES, profiles, {"max_profiles": 6, "profile_starts": options.starts}),
        "growth": (TRAJECTORIES, trajectories, {"growth_starts": options.starts}),
    }
    for kind, (designs, analyse, settings) in analyses.items():
        for name, (truth, design) in designs.items():
            if not any(text in f"{kind}, {name}" for text in options.only):
                continue
            rng, start = np.random.default_rng([options.seed, *name.encode()]), time.process_time()
            found = [analyse(design(rng), k, **settings).facts for k in range(options.samples)]
            ours, bic = (
                Counter(f[key] for f in found) for key in ("ClassesSupported", "ClassesByBIC")
            )
            print(
                f"{kind}, {name}: {truth} in {ours[truth]} of {options.samples}, by BIC in "
                f"{bic[truth]}; {dict(sorted(ours.items()))}; {time.process_time() - start:.0f} s",
                flush=True,
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--starts", type=int, default=10)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--only", nargs="+", default=[""])
    simulated(parser.parse_args())
