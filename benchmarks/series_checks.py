"""How often the checks of the series find what is there, and what is not.

Run as ``python -m benchmarks.series_checks``. Real scans are used if the shared data are there.
"""

import itertools
import logging

import numpy as np
import pandas as pd

from benchmarks.diaries import noise
from bids_sgimme import read_series
from bids_sgimme.core.checks import check_series
from bids_sgimme.core.checks.joins import find_joins
from tests.core.test_checks import WALKS, with_walks
from tests.shared_data import SHARED

PEOPLE, SAMPLES = 12, 10


def found_joins(rng: np.random.Generator, level: float, scale: float, equal: bool) -> float:
    """Join three runs a person, each with its own baseline, and the second with its own scale."""
    lengths = [100 if equal else 96 + 2 * k for k in range(PEOPLE)]
    series = [
        np.vstack([noise(rng)[:length] * own + rng.normal(0, level, 4) for own in (1, scale, 1)])
        for length in lengths
    ]
    found = zip(find_joins(series), lengths, strict=True)
    return np.mean([any(abs(r - k * n) <= 3 for r in own) for own, n in found for k in (1, 2)])


def removes_course(rng: np.random.Generator, size: float, shared: bool) -> bool:
    """Add a straight course with this SD to 20 days of six prompts."""
    day, beep = np.divmod(np.arange(120), 6)
    course, tables = size * (beep - beep.mean())[:, None] / beep.std(), []
    for k in range(PEOPLE):
        values = noise(rng) + course * (1 if shared else rng.choice([-1, 1], 4))
        tables.append(pd.DataFrame(values).add_prefix("Q").assign(id=k, day=day, beep=beep))
    return bool(check_series(read_series(pd.concat(tables))).repairs)


def main() -> None:
    logging.disable(logging.WARNING)
    rng = np.random.default_rng(2024)
    for level, scale in ((0.5, 1), (1, 1), (2, 1), (0, 3)):
        shares = [
            np.mean([found_joins(rng, level, scale, equal) for _ in range(SAMPLES)])
            for equal in (True, False)
        ]
        print(f"Baselines of SD {level}, scale {scale}: {shares[0]:.0%}; unequal {shares[1]:.0%}")
    for walks, shape in itertools.product(WALKS, ((200, 4), (600, 20))):
        samples = ([with_walks(rng, shape, walks) for _ in range(PEOPLE)] for _ in range(SAMPLES))
        count = sum(bool(own) for sample in samples for own in find_joins(sample))
        print(f"Random walks {walks}, {shape}: {count} of {PEOPLE * SAMPLES} seem joined")
    for name in ("abide_cc200", "qtab_movie") if SHARED.exists() else ():
        paths = sorted((SHARED / "data" / name / "series").glob("*.npy"))
        scans = [np.load(path).astype(float) for path in paths]
        counts = [sum(map(bool, find_joins([s[:, :k] for s in scans]))) for k in (4, 10, None)]
        print(f"{name}: of {len(scans)} scans, with 4, 10 and all regions, {counts} seem joined")
    for size in (0, 0.2, 0.3, 0.5):
        shares = [
            np.mean([removes_course(rng, size, shared) for _ in range(2 * SAMPLES)])
            for shared in (True, False)
        ]
        print(
            f"A course of SD {size}: removed in {shares[0]:.0%}; if people's own, {shares[1]:.0%}"
        )


if __name__ == "__main__":
    main()
