"""How often classes are reported in one population, and the right number among true classes.

python -m benchmarks.mixtures_existence [simulated] [public] [paper]

The simulations use fewer starts and classes than the commands do, to be quick.
"""

import argparse
import itertools
import time
from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.common import SHARED
from bids_sgimme.mixtures.findings import Findings
from bids_sgimme.mixtures.growth.analysis import GrowthAnalysis
from bids_sgimme.mixtures.growth.visits import as_visits
from bids_sgimme.mixtures.profiles.analysis import ProfileAnalysis
from bids_sgimme.settings.mixtures import Growth, Profiles
from bids_sgimme.simulate.classes import DIRECTIONS, simulate_trajectories
from tests.mixtures.designs import PROFILES, TRAJECTORIES

STANDARDS = ("ClassesSupported", "ClassesByBIC")


def profiles(table: Any, seed: int = 0, **settings: Any) -> Findings:
    return ProfileAnalysis(table, Profiles(**settings), seed, {}).search()


def trajectories(long: pd.DataFrame, seed: int = 0, **settings: Any) -> Findings:
    visits = as_visits(long, "participant_id", "time", "y")
    return GrowthAnalysis(visits, Growth(**settings), seed, {}).search()


def simulated(options: argparse.Namespace) -> None:
    analyses = {
        "profiles": (PROFILES, profiles, {"max_profiles": 5, "profile_starts": options.starts}),
        "growth": (TRAJECTORIES, trajectories, {"max_trajectories": 4, "growth_starts": 5}),
    }
    for kind, (designs, analyse, settings) in analyses.items():
        for name, (truth, design) in designs.items():
            if not any(text in f"{kind}, {name}" for text in options.only):
                continue
            rng, start = np.random.default_rng([options.seed, *name.encode()]), time.process_time()
            found = [analyse(design(rng), k, **settings).facts for k in range(options.samples)]
            ours, bic = (Counter(f[key] for f in found) for key in STANDARDS)
            print(
                f"{kind}, {name}: {truth} in {ours[truth]} of {options.samples}, by BIC in "
                f"{bic[truth]}; {dict(sorted(ours.items()))}; {time.process_time() - start:.0f} s",
                flush=True,
            )


def show(name: str, found: Findings) -> None:
    facts = found.facts
    p_value = "" if facts["ExistenceP"] is None else f", p = {facts['ExistenceP']:.2g}"
    sizes = found.model.classes_["n"].tolist()
    print(f"{name}: {facts['ClassesByBIC']} by BIC; {sizes}{p_value}", flush=True)


def public(options: argparse.Namespace) -> None:
    """The sets of the shared folder. Those of R packages need the package rdata."""
    for path in sorted((SHARED / "reference" / "mixtures").glob("*.tsv")):
        table = pd.read_csv(path, sep="\t").rename(columns={"id": "participant_id"})
        if path.name.startswith("lpa"):
            indicators = table.filter(regex=r"^(x\d|glucose|insulin|sspg)$")
            show(path.stem, profiles(indicators, profile_starts=100))
        else:
            show(path.stem, trajectories(table, growth_starts=20))
    import rdata

    def read(name: str) -> pd.DataFrame:
        table = rdata.read_rda(SHARED / "data" / "growth" / f"{name}.rda")[name]
        return table.rename(columns=str)

    show("pisaUSA15", profiles(read("pisaUSA15").astype(float), profile_starts=11))
    for name, *columns in (
        ("Orthodont", "Subject", "age", "distance"),
        ("data_hlme", "ID", "Time", "Y"),
        ("paquid", "ID", "age", "MMSE"),
        ("paquid", "ID", "age", "CESD"),
    ):
        long = read(name)[columns].set_axis(["participant_id", "time", "y"], axis=1)
        show(f"{name}, {columns[2]}", trajectories(long, growth_starts=20))


def paper(options: argparse.Namespace) -> None:
    """The cells of Martin and von Oertzen (2015), four samples for each direction."""
    for distance, people, classes in itertools.product((1.5, 3), (300, 1200), (2, 3)):
        found = [
            trajectories(
                simulate_trajectories(people, classes, distance, differ, random_state=seed),
                max_trajectories=4,
                growth_starts=3,
            ).facts
            for seed, differ in enumerate(4 * list(DIRECTIONS))
        ]
        ours, bic = (sum(f[key] == classes for f in found) for key in STANDARDS)
        more = sum(f["ClassesSupported"] > classes for f in found)
        print(f"D {distance}, N {people}, K {classes}: {ours} of 12, BIC {bic}; too many {more}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (simulated, public, paper)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--samples", type=int, default=100)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--starts", type=int, default=20, help="of each profile model")
    parser.add_argument("--only", nargs="+", default=[""], help="designs whose names hold this")
    options = parser.parse_args()
    for name in options.parts:
        parts[name](options)
