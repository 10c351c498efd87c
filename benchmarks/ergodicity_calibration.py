"""How often the split-half test rejects, and how often clusters are reported, by known truth.

python -m benchmarks.ergodicity_calibration [level] [power] [clusters]
"""

import sys
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.signal import butter, lfilter, sosfiltfilt
from sklearn.metrics import adjusted_rand_score

from bids_sgimme.ergodicity.derivatives import person_derivatives
from bids_sgimme.ergodicity.estimator import DynamicEGA
from bids_sgimme.ergodicity.split_half import Halves
from bids_sgimme.settings.ergodicity import Ergodicity

PEOPLE, LENGTH, REGIONS, BURN_IN = 25, 200, 12, 50
#: A permutation test has the same level with few permutations as with many.
SETTINGS = Ergodicity(split_half_permutations=199)

Rng = np.random.Generator
People = list[list[np.ndarray]]


def blocks(factors: int) -> np.ndarray:
    return 0.6 * np.repeat(np.eye(factors), REGIONS // factors, axis=1)


def generate(rng: Rng, loadings: np.ndarray, length: int = LENGTH, heavy: bool = False) -> People:
    """Return a run for each of ``loadings`` (person, factor, region); AR(0.8) factors."""
    draw = partial(rng.standard_t, 3) if heavy else rng.standard_normal
    shocks = 0.6 * draw((len(loadings), BURN_IN + length, loadings.shape[1]))
    signal = lfilter([1], [1, -0.8], shocks, axis=1)[:, BURN_IN:] @ loadings
    return [[run] for run in signal + 0.25 * draw(signal.shape)]


def alike(rng: Rng, people: int = PEOPLE, **options: int) -> People:
    return generate(rng, np.array([blocks(3)] * people), **options)


def band_passed(rng: Rng, tr: float, length: int = LENGTH) -> People:
    band = butter(2, [0.01, 0.08], "bandpass", fs=1 / tr, output="sos")
    return [list(runs) for runs in sosfiltfilt(band, np.array(alike(rng, length=length)), axis=2)]


def fourier_filtered(rng: Rng, people: int = PEOPLE) -> People:
    spectra, hertz = np.fft.rfft(alike(rng, people), axis=2), np.fft.rfftfreq(LENGTH, 2.0)
    spectra[:, :, (hertz < 0.01) | (hertz > 0.08)] = 0
    return [list(runs) for runs in np.fft.irfft(spectra, axis=2)]


def ragged(rng: Rng) -> People:
    """Cut each person to a length and censoring of their own, half of them into two runs."""
    people = []
    for (run,) in alike(rng, length=300):
        run[rng.random(300) < rng.uniform(0, 0.12)] = np.nan
        people.append(np.array_split(run[: rng.integers(120, 300)], rng.integers(1, 3)))
    return people


def groups(rng: Rng, sizes: tuple[int, ...], factors: tuple[int, ...] = (3, 2, 4)) -> People:
    return [
        person
        for size, count in zip(sizes, factors, strict=False)
        for person in generate(rng, np.array([blocks(count)] * size))
    ]


def all_different(rng: Rng, people: int) -> People:
    return generate(rng, blocks(3) + rng.normal(0, 0.25, (people, 3, REGIONS)))


def unrelated(rng: Rng, people: int) -> People:
    return generate(rng, np.array([rng.permutation(blocks(3), axis=1) for _ in range(people)]))


def continuum(rng: Rng, people: int) -> People:
    """Place people evenly between two structures."""
    share = rng.random((people, 1, 1))
    return generate(rng, share * blocks(3) + (1 - share) * np.roll(blocks(3), 2, axis=1))


def rejects(people: People, sites: np.ndarray | None = None) -> bool:
    names = [str(k) for k in range(REGIONS)]
    halves = Halves([person_derivatives(runs, names, SETTINGS) for runs in people], SETTINGS)
    sites = np.zeros(len(people), int) if sites is None else sites
    seed = int(abs(np.nansum(people[0][0])) * 1e6)
    return halves.test(np.arange(len(people)), sites, seed).verdict(0.05) is False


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
        rate(name, lambda rng, design=design: rejects(design(rng)), 2000)
    sites = np.repeat([0, 1], 12)
    rate("two sites that differ", lambda rng: rejects(groups(rng, (12, 12)), sites), 2000)


def power() -> None:
    for sizes in ((5, 5), (13, 12), (22, 3)):
        rate(f"groups of {sizes}", lambda rng, sizes=sizes: rejects(groups(rng, sizes)), 500)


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
    for part in (level, power, clusters):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
