"""Power that is planned from 60 people of ABIDE, beside that measured in samples of the others.

python -m benchmarks.plan [sizes] [lengths]

A fresh sample is described anew and tested as a study would be, adjusted for site, motion and
length. In half of its people either the strengths are shifted, or paths are planted in the series
that move their own connections as far in the first pilot. The three pilots share nobody.
"""

import argparse

import numpy as np
import pandas as pd

from benchmarks.common import SHARED
from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.design import design_of
from bids_sgimme.comparison.inference import infer
from bids_sgimme.comparison.planting import path_weight, plant
from bids_sgimme.core.series import Sample
from bids_sgimme.gimme.description import Description, split_half_reliability
from bids_sgimme.gimme.inputs.layout import build_layout
from bids_sgimme.gimme.model.design import Design
from bids_sgimme.plan.pilot import Pilot, expected_reliability
from bids_sgimme.plan.power import power_table
from bids_sgimme.settings.model import Modelling

FOLDER = SHARED / "data" / "abide_cc200" / "series"
PEOPLE = pd.read_csv(FOLDER / "participants.tsv", sep="\t", index_col="participant_id")
SERIES = {name: np.load(FOLDER / f"{name}.npy").astype(float) for name in PEOPLE.index}
PEOPLE["usable_length"] = [len(own) for own in SERIES.values()]
COVARIATES = ["site", "mean_fd", "usable_length"]
REGIONS = [f"R{k}" for k in range(47)]
DESIGN = Design(build_layout(REGIONS, Modelling()), lagged=False)
PILOT_PEOPLE, PILOTS = 60, 3


def sample_of(ids: pd.Index, share: float = 1.0) -> Sample:
    runs = [[SERIES[name][: round(share * len(SERIES[name]))]] for name in ids]
    return Sample(list(ids), REGIONS, runs)


def described(sample: Sample) -> tuple[Description, np.ndarray]:
    description, people = Description.fit(DESIGN, sample)
    return description, description.estimates(people).strengths


def reliability_of(description: Description, sample: Sample) -> np.ndarray:
    return split_half_reliability(*description.half_strengths(sample))


def study(sample: Sample, shifts: list, paths: list, rng: np.random.Generator) -> list[bool]:
    """Say whether one fresh sample finds each shift, and then each set of paths."""
    group = np.arange(len(sample.ids)) % 2
    description, plain = described(sample)
    families = []
    for count, effect in shifts:
        change = np.zeros(plain.shape[1])
        change[rng.choice(len(change), count, False)] = rng.choice([-effect, effect], count)
        families.append(plain + np.outer(group, change))
    for count, weight in paths:
        pairs = rng.permutation(len(REGIONS))[: 2 * count].reshape(-1, 2)
        half = sample.subset(np.flatnonzero(group).tolist())
        half = Sample(half.ids, REGIONS, [plant(own, pairs, weight) for own in half.runs])
        families.append(plain.copy())
        families[-1][group == 1] = description.transform(half).to_numpy()
    table = PEOPLE.loc[sample.ids, COVARIATES].assign(group=group)
    design = design_of(table, Question("group"), Adjustment())
    found = infer(design, dict(enumerate(families)), n_permutations=249, seed=rng.integers(2**31))
    return [own.omnibus_p <= 0.05 for own in found.values()]


def compare(options: argparse.Namespace, size: int, effects: list, length: float = 1.0) -> None:
    """Plan from pilots whose scans are cut to 1 / ``length``, for whole scans."""
    rng = np.random.default_rng([options.seed, size])
    order = PEOPLE.index[rng.permutation(len(PEOPLE))]
    table, others = (
        pd.DataFrame(effects, columns=["connections", "effect"]),
        order[PILOTS * PILOT_PEOPLE :],
    )
    for k in reversed(range(PILOTS)):
        ids = order[k * PILOT_PEOPLE : (k + 1) * PILOT_PEOPLE]
        description, strengths = described(sample := sample_of(ids, 1 / length))
        reliability = reliability_of(description, sample)
        connections = description.connections.assign(reliability=reliability)
        pilot = Pilot.of(strengths, connections, PEOPLE.loc[ids, COVARIATES])
        in_sd = [(count, effect / pilot.typical_sd) for count, effect in effects]
        table.insert(2, f"plan {k + 1}", power_table(pilot, [size], [length], in_sd)["power"])
    paths = [(count, path_weight(description, sample, effect, 0)) for count, effect in effects[:2]]
    fresh = (others[rng.choice(len(others), size, False)] for _ in range(options.samples))
    found = np.mean([study(sample_of(own), effects, paths, rng) for own in fresh], axis=0)
    table["shifted"], table["paths"] = found[: len(effects)], pd.Series(found[len(effects) :])
    print(f"\n{size} people, with scans {length:g} times as long as the pilots'")
    print(table.round(2).to_string(index=False), flush=True)
    if length != 1:
        whole = sample_of(others)
        measured = np.median(reliability_of(described(whole)[0], whole))
        low, high = expected_reliability(np.median(reliability), length)
        print(f"Reliability: planned {low:.2f} to {high:.2f}, measured {measured:.2f}")


def sizes(options: argparse.Namespace) -> None:
    compare(options, 60, [(1, 0.25), (10, 0.15), (50, 0.09)])
    compare(options, 120, [(1, 0.14), (10, 0.09), (50, 0.05)])
    compare(options, 240, [(1, 0.09), (10, 0.055), (50, 0.035)])


def lengths(options: argparse.Namespace) -> None:
    compare(options, 120, [(1, 0.12), (10, 0.08), (50, 0.045)], length=2)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (sizes, lengths)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--samples", type=int, default=200, help="fresh ones, for each figure")
    parser.add_argument("--seed", type=int, default=2027)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
