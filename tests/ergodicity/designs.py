"""Simulated people whose likeness is known, and the split-half test of them."""

from functools import partial

import numpy as np
from scipy.signal import butter, lfilter, sosfiltfilt

from bids_sgimme.core.series import as_sample
from bids_sgimme.core.spikes import censor_spikes
from bids_sgimme.ergodicity.derivatives import person_derivatives
from bids_sgimme.ergodicity.split_half import Halves, SplitHalf
from bids_sgimme.settings.ergodicity import Ergodicity

PEOPLE, LENGTH, REGIONS, BURN_IN = 25, 200, 12, 50
SEED = 2027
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


def chains(rng: Rng, people: int = PEOPLE, regions: int = 6, extra: float = 0.0) -> People:
    """Return a chain of paths, with an ``extra`` one in every second person."""
    found = []
    for person in range(people):
        paths = np.diag(np.full(regions - 1, 0.4), -1)
        paths[-1, 1] = extra * (person % 2)
        shocks = lfilter([1], [1, -0.5], rng.normal(size=(BURN_IN + LENGTH, regions)), axis=0)
        found.append([np.linalg.solve(np.eye(regions) - paths, shocks[BURN_IN:].T).T])
    return found


def slightly_different(rng: Rng, people: int = PEOPLE, sd: float = 0.04) -> People:
    return generate(rng, blocks(3) + rng.normal(0, sd, (people, 3, REGIONS)))


def with_spikes(
    rng: Rng, people: People, size: float, most: int = 10, common: bool = False
) -> People:
    """Give each person up to ``most`` spikes: ± ``size`` SD in all regions, or normal in each."""
    for (run,) in people:
        rows = rng.choice(len(run), rng.integers(most + 1), replace=False)
        shape = rng.normal(size=(len(rows), run.shape[1]))
        run[rows] += size * run.std() * (np.sign(shape[:, :1]) if common else shape)
    return people


def with_global_signal(rng: Rng, people: People, uneven: float = 0.0) -> People:
    """Add a signal as large as the regions' own, whose amplitude has an SD of 30%."""
    loadings = rng.uniform(1 - uneven, 1 + uneven, people[0][0].shape[1])
    for (run,) in people:
        signal = lfilter([0.6], [1, -0.8], rng.normal(size=BURN_IN + len(run)))[BURN_IN:]
        run += run.std() * rng.lognormal(0, 0.3) * np.outer(signal, loadings)
    return people


def split_half(people: People, sites: np.ndarray | None = None, screen: bool = True) -> SplitHalf:
    sample = as_sample(people)
    sample = censor_spikes(sample) if screen else sample
    derivatives = [person_derivatives(runs, sample.variables, SETTINGS) for runs in sample.runs]
    sites = np.zeros(len(people), int) if sites is None else sites
    seed = int(abs(np.nansum(people[0][0])) * 1e6)
    return Halves(derivatives, SETTINGS).test(np.arange(len(people)), sites, seed)


def rejects(people: People, sites: np.ndarray | None = None) -> bool:
    return split_half(people, sites).ergodic is False


def differs(people: People, sites: np.ndarray | None = None) -> bool:
    """The plain test, which neither censors spikes nor looks for a global signal."""
    return split_half(people, sites, screen=False).overall.p_value <= 0.05
