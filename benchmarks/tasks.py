"""False findings and power with task events, which are made up and planted in real resting scans.

python -m benchmarks.tasks [modulation] [conditions] [SAMPLES]
"""

import sys
import warnings
from collections import Counter

import numpy as np
import pandas as pd

from bids_sgimme import compare_conditions, estimate_modulation, remove_responses
from bids_sgimme.comparison.measures import compare_measures
from tests.gimme.designs import abide_cc200, cni
from tests.tasks.designs import any_events, response, unusual_response

PEOPLE, REGIONS, PERMUTATIONS = 40, 11, 499


def draw(scans: list[np.ndarray], length: int, rng: np.random.Generator) -> np.ndarray:
    """Return standardised (person, time, region) of some people and regions."""
    long = [scan for scan in scans if len(scan) >= length]
    regions = rng.choice(long[0].shape[1], REGIONS, replace=False)
    series = np.array(
        [long[k][:length, regions] for k in rng.choice(len(long), PEOPLE, False)], float
    )
    return (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)


def abide_at_two_seconds() -> list[np.ndarray]:
    scans, people = abide_cc200()
    return [scan for scan, tr in zip(scans, people["tr"], strict=True) if tr == 2]


def with_responses(
    series: np.ndarray, events: pd.DataFrame, times: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Add to three regions a response of 2 SD, of one unusual shape."""
    series = series.copy()
    series[:, :, :3] += 2 * unusual_response(events, times, rng)[:, None]
    return series


def modulation(samples: int) -> None:
    for name, scans, length, tr in (
        ("CNI", cni(), 156, 2.5),
        ("ABIDE", abide_at_two_seconds(), 170, 2.0),
    ):
        rng, times, counts = np.random.default_rng(0), tr * np.arange(length), Counter()
        for _ in range(samples):
            series, events = draw(scans, length, rng), any_events(tr * length, rng)
            modulated = series.copy()
            modulated[:, :, 1] += 0.3 * response(events, times) * series[:, :, 0]
            for truth, own in (
                ("made-up events", series),
                ("responses alone", with_responses(series, events, times, rng)),
                ("modulation", modulated),
            ):
                changes = estimate_modulation(own, "go", events, tr=tr, signal="bold")
                test = compare_measures(changes, n_permutations=PERMUTATIONS)
                whole, single = test.omnibus_p <= 0.05, test.table["q"] <= 0.05
                counts[f"{truth}, whole network"] += whole
                counts[f"{truth}, some connection"] += single.any()
                counts[f"{truth}, either"] += whole or single.any()
                counts[f"{truth}, the planted connection"] += single.iloc[0]
        for what, count in counts.items():
            print(f"{name}, {what}: {count / samples:.1%} of {samples}", flush=True)


def conditions(samples: int) -> None:
    """One half of each scan, chosen at random, is the task; the other is rest."""
    rng, scans, times, counts = (
        np.random.default_rng(0),
        abide_at_two_seconds(),
        2.0 * np.arange(118),
        Counter(),
    )
    for _ in range(samples):
        halves = draw(scans, 236, rng).reshape(PEOPLE, 2, 118, REGIONS)
        turned, events = rng.integers(2, size=PEOPLE), any_events(236, rng)
        rest, task = (halves[np.arange(PEOPLE), k] for k in (turned, 1 - turned))
        task = with_responses(task, events, times, rng)
        for how, own in (("left in", task), ("removed", remove_responses(task, events, 2.0))):
            test = compare_conditions(
                {"rest": rest, "task": own}, signal="bold", n_permutations=PERMUTATIONS
            )
            whole, single = test.omnibus_p <= 0.05, (test.connections["q"] <= 0.05).any()
            counts[f"{how}, whole network"] += whole
            counts[f"{how}, some connection"] += single
            counts[f"{how}, either"] += whole or single
    for what, count in counts.items():
        print(f"Task against rest, responses {what}: {count / samples:.1%} of {samples}")


if __name__ == "__main__":
    warnings.simplefilter("ignore", UserWarning)
    parts = [part for part in (modulation, conditions) if part.__name__ in sys.argv]
    for part in parts or (modulation, conditions):
        part(next((int(word) for word in sys.argv if word.isdigit()), 200))
