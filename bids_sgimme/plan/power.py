"""The power to compare two groups, by the number of people and the length of their series."""

import itertools
from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bids_sgimme.comparison.contrasts import Question
from bids_sgimme.comparison.covariates import Adjustment
from bids_sgimme.comparison.design import design_of
from bids_sgimme.comparison.inference import POWER
from bids_sgimme.comparison.planting import planted_power
from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError, UsageError
from bids_sgimme.core.workers import SERIAL, Workers
from bids_sgimme.plan.pilot import Pilot

#: Permutations of each simulated sample. Each serves as one study.
DRAWS = 250
#: Each figure rests on as many samples as hold about this many values, within these bounds.
VALUES, MIN_SAMPLES, MAX_SAMPLES = 2_000_000, 2, 10
#: People times connections of one simulated sample.
MAX_VALUES = 130_000_000
SCENARIO = ["length", "n_connections", "d"]


def _simulated_power(
    pilot: Pilot,
    size: int,
    length: float,
    effects: list[tuple[int, float]],
    alpha: float,
    seed: int,
) -> Floats:
    """Return the (effect, test) power of one size and length, over several simulated samples."""
    rng = np.random.default_rng([seed, size])
    found = np.zeros(
        (np.clip(VALUES // (size * len(pilot.sd)), MIN_SAMPLES, MAX_SAMPLES), len(effects), 2)
    )
    for own in found:
        table, values = pilot.draw(size, length, rng)
        table["group"] = rng.permutation(size) % 2
        with suppress(DataError):  # with too few people for the sites, nothing can be found
            design = design_of(table, Question("group"), Adjustment())
            draws = {"n_draws": DRAWS, "seed": int(rng.integers(2**31))}
            own[:] = planted_power(design, values, effects, alpha=alpha, **draws)
    return found.mean(axis=0)


def power_table(
    pilot: Pilot,
    people: Sequence[int],
    lengths: Sequence[float],
    effects: Sequence[tuple[int, float]],
    *,
    alpha: float = 0.05,
    seed: int = 0,
    workers: Workers = SERIAL,
) -> pd.DataFrame:
    """Return the power for two equal groups, for each (number of connections, d) of ``effects``.

    d is in the pilot's standard deviations, so an effect stays the same as series get longer.
    """
    if max(people) * len(pilot.sd) > MAX_VALUES:
        raise UsageError(
            f"With {len(pilot.sd):,} connections, at most {MAX_VALUES // len(pilot.sd):,} people "
            "can be planned for. Give fewer with --sample-sizes."
        )
    cells = list(itertools.product(lengths, people))
    planted = [(count, d * pilot.typical_sd) for count, d in effects]
    power = np.empty((len(cells), len(effects), 2))

    def task(items: Ints) -> None:
        for at in items:
            length, size = cells[at]
            power[at] = _simulated_power(pilot, size, length, planted, alpha, seed)

    workers.run(task, np.arange(len(cells)), "Simulating studies")
    rows = [
        (length, count, d, d * pilot.typical_sd, size, *power[at, k])
        for at, (length, size) in enumerate(cells)
        for k, (count, d) in enumerate(effects)
    ]
    columns = [*SCENARIO, "effect", "n_people", "power", "power_connection"]
    return pd.DataFrame(rows, columns=columns).sort_values(columns[:5], ignore_index=True)


def _people_needed(sizes: "pd.Series", power: "pd.Series") -> float:
    """Interpolate where the power rises to ``POWER`` for good.

    Its normal quantile is nearly linear in the root of the sample size.
    """
    enough = power.to_numpy() >= POWER
    if not enough[-1]:
        return np.nan
    if enough.all():
        return float(sizes.iloc[0])
    below = np.flatnonzero(~enough)[-1]
    ends = slice(below, below + 2)
    root = np.interp(
        ndtri(POWER), ndtri(power.iloc[ends].clip(1e-4, 1 - 1e-4)), np.sqrt(sizes.iloc[ends])
    )
    return float(2 * np.ceil(root**2 / 2 - 1e-9))


def needed_table(power: pd.DataFrame) -> pd.DataFrame:
    """Return the people that each scenario needs; none where the largest sample is too small."""
    rows = [
        (*key, *(_people_needed(own["n_people"], own[k]) for k in ("power", "power_connection")))
        for key, own in power.groupby(SCENARIO)
    ]
    names = ["n_people", "n_people_connection"]
    return pd.DataFrame(rows, columns=[*SCENARIO, *names]).astype(dict.fromkeys(names, "Int64"))
