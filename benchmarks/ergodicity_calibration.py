"""How often the split-half test rejects, and how often clusters are reported, by known truth.

python -m benchmarks.ergodicity_calibration [level] [power] [nuisance] [coverage] [clusters]
"""

import sys
from collections import Counter
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.metrics import adjusted_rand_score

from bids_sgimme.ergodicity.estimator import DynamicEGA
from tests.ergodicity.designs import (
    SEED,
    People,
    Rng,
    alike,
    all_different,
    band_passed,
    chains,
    continuum,
    differs,
    fourier_filtered,
    groups,
    ragged,
    slightly_different,
    split_half,
    unrelated,
    with_global_signal,
    with_spikes,
)


def nuisance(samples: int = 100) -> None:
    """Set the verdict beside the plain test's."""
    designs = {
        "heavy tails": partial(alike, heavy=True),
        "0 to 10 spikes of 5 SD": lambda rng: with_spikes(rng, alike(rng), 5),
        "0 to 20 spikes of 8 SD": lambda rng: with_spikes(rng, alike(rng), 8, most=20),
        "0 to 10 common spikes of 5 SD": lambda rng: with_spikes(rng, alike(rng), 5, common=True),
        "the same, 6 regions": lambda rng: with_spikes(rng, chains(rng), 5, common=True),
        "global signal": lambda rng: with_global_signal(rng, alike(rng)),
        "uneven global signal": lambda rng: with_global_signal(rng, alike(rng), 0.5),
        "global signal, 6 regions": lambda rng: with_global_signal(rng, chains(rng)),
        "loadings differ slightly": slightly_different,
        "two groups of 5": partial(groups, sizes=(5, 5)),
        "one more path in half": partial(chains, extra=0.5),
        "two groups, global signal": lambda rng: with_global_signal(rng, groups(rng, (13, 12))),
    }
    for name, design in designs.items():
        rng, found, plain = np.random.default_rng([SEED, *name.encode()]), Counter(), 0
        for _ in range(samples):
            people = design(rng)
            found[split_half(people).differences] += 1
            plain += differs(people)
        ours = found["network"] + found["both"]
        print(f"{name}: {ours} of {samples} not ergodic, plain {plain}; {dict(found)}", flush=True)


def coverage(samples: int = 200) -> None:
    """The true share is taken from 1,500 people."""
    for sd in (0.05, 0.15):
        rng = np.random.default_rng([SEED, int(100 * sd)])
        truth = split_half(slightly_different(rng, 1500, sd)).overall.share
        found = [split_half(slightly_different(rng, sd=sd)).overall for _ in range(samples)]
        covered = np.mean([low <= truth <= high for low, high in (f.interval for f in found)])
        print(f"A stable share of {truth:.2f} is covered in {covered:.1%} of {samples}", flush=True)


def rate(name: str, trial: Callable[[Rng], bool], samples: int) -> None:
    rng = np.random.default_rng(list(name.encode()))
    share = np.mean([trial(rng) for _ in range(samples)])
    print(f"{name}: {share:.1%} of {samples:,} rejected", flush=True)


def level() -> None:
    designs = {
        "Gaussian": alike,
        "heavy-tailed": partial(alike, heavy=True),
        "band-passed, TR 2 s": partial(band_passed, tr=2.0),
        "band-passed, TR 0.8 s": partial(band_passed, tr=0.8, length=400),
        "Fourier-filtered": fourier_filtered,
        "unequal, censored, in runs": ragged,
        "8 people": partial(alike, people=8),
    }
    for name, design in designs.items():
        rate(name, lambda rng, design=design: differs(design(rng)), 2000)
    sites = np.repeat([0, 1], 12)
    rate("two sites that differ", lambda rng: differs(groups(rng, (12, 12)), sites), 2000)


def power() -> None:
    for sizes in ((5, 5), (13, 12), (22, 3)):
        rate(f"groups of {sizes}", lambda rng, sizes=sizes: differs(groups(rng, sizes)), 500)


def clusters(samples: int = 20) -> None:
    designs: dict[str, tuple[Callable[[Rng], People], tuple[int, ...]]] = {}
    for design in (alike, all_different, unrelated, continuum):
        for size in (30, 150):
            designs[f"{design.__name__}, {size}"] = partial(design, people=size), (size,)
    for sizes in ((6, 6), (15, 15), (24, 6), (10, 10, 10), (75, 75)):
        designs[f"groups of {sizes}"] = partial(groups, sizes=sizes), sizes
    for name, (design, sizes) in designs.items():
        rng, truth = np.random.default_rng(0), np.repeat(range(len(sizes)), sizes)
        models = [DynamicEGA().fit(design(rng)) for _ in range(samples)]
        right = sum(adjusted_rand_score(truth, model.labels_) > 0.9 for model in models)
        # The alternative gate: people differ, and the cut's modularity beats one cluster's.
        passed = sum(m.split_half_p_value_ <= 0.05 and m.modularity_ > -0.01 for m in models)
        print(f"{name}: right in {right} of {samples}; modularity divides {passed}", flush=True)


if __name__ == "__main__":
    for part in (level, power, nuisance, coverage, clusters):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
