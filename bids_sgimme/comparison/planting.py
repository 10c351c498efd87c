"""Find what a sample could have shown, by planting paths in its series, or effects in its test."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence

import numpy as np

from bids_sgimme.comparison.contrasts import Design
from bids_sgimme.comparison.inference import POWER, extremes
from bids_sgimme.comparison.permutation import (
    Scheme,
    null_regressors,
    p_values,
    random_keys,
    schemes,
)
from bids_sgimme.comparison.sandwich import Sandwich, estimate
from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.partitions import adjusted_rand
from bids_sgimme.core.series import Sample
from bids_sgimme.gimme.description import Description
from bids_sgimme.gimme.subgroups import find_subgroups

#: People enough to tell how far a path moves a strength.
CALIBRATION_PEOPLE = 20
#: The weights tried for subgroups, the paths that set them apart, and the trials of each weight.
WEIGHTS = (0.2, 0.3, 0.4, 0.5, 0.7, 1.0, 1.5)
PATHS, PATH_SETS, HALVINGS = 3, 2, 5
#: Subgroups are found if the test says so and the labels have this adjusted Rand index.
RECOVERED = 0.5
#: A larger sample is represented by this many, and would show no less.
MAX_PEOPLE = 300


def plant(runs: Sequence[Floats], pairs: Ints, weight: float) -> list[Floats]:
    """Add to each target ``weight`` times its source, both standardised.

    ``pairs`` has a row of (source, target) positions for each path.
    """
    planted = []
    for run in runs:
        known, (sources, targets) = np.isfinite(run), pairs.T
        counts = np.maximum(known.sum(axis=0), 1)
        centred = np.where(known, run - np.nansum(run, axis=0) / counts, 0)
        sd = np.sqrt((centred**2).sum(axis=0) / counts)
        planted.append(run.copy())
        scale = weight * sd[targets] / np.where(sd[sources] > 0, sd[sources], 1)
        planted[-1][:, targets] += scale * centred[:, sources]
    return planted


def _disjoint_pairs(n_regions: int, count: int, rng: np.random.Generator) -> Ints:
    return rng.permutation(n_regions)[: 2 * min(count, n_regions // 2)].reshape(-1, 2)


def _with_paths(description: Description, sample: Sample, pairs: Ints, weight: float) -> Floats:
    runs = [plant(own, pairs, weight) for own in sample.runs]
    return description.transform(Sample(sample.ids, sample.variables, runs)).to_numpy()


def path_weight(description: Description, sample: Sample, effect: float, seed: int) -> float:
    """Return the weight of a path that, when planted, moves its connection by ``effect``."""
    if not np.isfinite(effect):
        return np.nan
    rng, p = np.random.default_rng([seed, 3]), len(sample.variables)
    sample = sample.subset(rng.permutation(len(sample.ids))[:CALIBRATION_PEOPLE].tolist())
    pairs, weight = _disjoint_pairs(p, 10, rng), min(effect, 1.0)
    low, high = np.sort(pairs, axis=1).T
    at = low * (2 * p - low - 1) // 2 + high - low - 1
    change = _with_paths(description, sample, pairs, weight) - description.transform(sample)
    moved = float(change.iloc[:, at].mean(axis=None))
    return effect * weight / moved if moved > 0 else np.nan


def _smallest_p(statistics: Floats, null: Floats) -> Floats:
    return np.asarray(np.minimum(*map(p_values, statistics, null)))


def planted_power(
    design: Design,
    measures: Floats,
    effects: Sequence[tuple[int, float]],
    *,
    n_draws: int,
    seed: int,
    alpha: float = 0.05,
) -> list[tuple[float, float]]:
    """Return the power of a design of one contrast, for each (number of measures, effect on them).

    That is the power of the test of the whole family, and the chance that a given one of those
    measures survives family-wise correction. Each permutation of the (scan, measure) values
    serves as a study without effects, and planting δ in it adds δ / se to t.
    """
    (contrast,) = design.contrasts
    sandwich, estimates = Sandwich(contrast), estimate(contrast, measures, alpha)

    def statistics(scheme: Scheme, keys: Floats) -> Floats:
        weights = sandwich.weights(null_regressors(contrast, scheme, keys))
        return np.hstack([*sandwich.statistics(weights, estimates)])

    draws = [
        np.vstack([statistics(own, keys) for keys in random_keys(design, n_draws, seed)])
        for own in schemes(design)
    ]
    nulls, se = list(map(extremes, draws)), estimates.table.dropna(subset="t")["se"].to_numpy()
    critical = max(np.quantile(null[0], 1 - alpha) for null in nulls)
    rng, rows, found = np.random.default_rng([seed, 6]), np.arange(n_draws)[:, None], []
    for count, effect in effects:
        shifted = rng.integers(len(se), size=(n_draws, 1)) + np.arange(count)
        chosen, t = rng.permutation(len(se))[shifted % len(se)], draws[0].copy()
        t[rows, chosen] += rng.choice([-effect, effect], chosen.shape) / se[chosen]
        planted = extremes(t)
        p = [p_values(-_smallest_p(planted, null), -_smallest_p(null, null)) for null in nulls]
        survives = np.abs(t[rows, chosen]) > critical
        found.append((float(np.mean(np.max(p, axis=0) <= alpha)), float(survives.mean())))
    return found


def _trials(
    description: Description, sample: Sample, plain: Floats, weight: float, alpha: float, seed: int
) -> Iterator[bool]:
    """Yield whether paths of this weight, planted in a random half, lead to that half."""
    rng = np.random.default_rng([seed, 4])
    for _ in range(PATH_SETS):
        pairs = _disjoint_pairs(len(sample.variables), PATHS, rng)
        planted = _with_paths(description, sample, pairs, weight)
        usable = np.isfinite(plain + planted).all(axis=1)
        for _ in range(HALVINGS):
            half = rng.permutation(usable.sum()) % 2
            mixed = np.where(half[:, None], planted[usable], plain[usable])
            test, labels = find_subgroups(mixed, alpha, seed)
            yield test.supported and adjusted_rand(half, labels) >= RECOVERED


def _is_found(trials: Iterator[bool]) -> bool:
    """Say whether ``POWER`` of the trials succeed, running no more than it takes to tell."""
    total = PATH_SETS * HALVINGS
    needed, hits = round(POWER * total), 0
    for done, hit in enumerate(trials, 1):
        hits += hit
        if hits >= needed or hits + total - done < needed:
            break
    return hits >= needed


def detectable_subgroups(
    description: Description,
    sample: Sample,
    strengths: Floats,
    *,
    alpha: float = 0.05,
    seed: int = 0,
) -> float | None:
    """Return the least of ``WEIGHTS`` at which paths planted in half of the people are found.

    That is, the test of subgroups says yes and gives those halves, in eight of ten trials.
    None means that not even the largest is. ``strengths`` are what ``transform`` gives them.
    """
    chosen = np.sort(np.random.default_rng([seed, 5]).permutation(len(sample.ids))[:MAX_PEOPLE])
    sample, plain = sample.subset(chosen.tolist()), strengths[chosen]
    at = bisect_left(
        WEIGHTS, True, key=lambda w: _is_found(_trials(description, sample, plain, w, alpha, seed))
    )
    return WEIGHTS[at] if at < len(WEIGHTS) else None
