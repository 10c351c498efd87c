"""Join a person's short runs, so that they are centred together.

Centring a run of L points by its own mean lowers an autoregression ρ by about (1 + ρ) / L
(Nickell, 1981), which for a day of six prompts is all of it.
"""

from dataclasses import replace

import numpy as np
from scipy.special import chdtri

from bids_sgimme.core.compiled import Floats
from bids_sgimme.core.series import Sample

#: A run with fewer time points is short.
SHORT = 40
#: This many people are enough to tell whether runs have baselines of their own.
MOST_JUDGED = 25


def _levels_differ(runs: list[Floats]) -> bool:
    """Say whether the runs' means differ far more than one autoregression would make them.

    Scans with their own baselines do. Joining them would turn those baselines into paths.
    """
    runs = [whole for run in runs if len(whole := run[np.isfinite(run).all(axis=1)]) > 2]
    if len(runs) < 2:
        return False
    lengths, means = np.array([len(run) for run in runs]), np.array([r.mean(axis=0) for r in runs])
    within = [run - mean for run, mean in zip(runs, means, strict=True)]
    power = sum((run**2).sum(axis=0) for run in within)
    if not (varies := np.asarray(power) > 0).any():
        return False
    lagged = sum((run[1:] * run[:-1]).sum(axis=0) for run in within)
    length = int(lengths.mean())
    rho = (np.asarray(lagged)[varies] / np.asarray(power)[varies] * (length + 2) + 1) / (length - 2)
    rho += 1 / length  # in doubt, join
    lags = np.arange(1, length)[:, None]
    # The share of the variance that is left in a mean of so many points.
    share = (1 + 2 * ((1 - lags / length) * np.clip(rho, 0, 0.9) ** lags).sum(axis=0)) / length
    expected = np.asarray(power)[varies] / lengths.sum() * share / (1 - share)
    degree = int(len(runs) > 5)  # a steady drift across the runs is a trend, and is removed as one
    design = np.vander(np.arange(len(runs)), degree + 1)
    spread = means[:, varies] - design @ np.linalg.lstsq(design, means[:, varies])[0]
    df = len(runs) - degree - 1
    ratios = (spread**2).sum(axis=0) / df / expected
    return bool(ratios.mean() > 2 + chdtri(df * len(ratios), 1e-3) / (df * len(ratios)))


def _is_short(run: Floats) -> bool:
    return bool(len(run) < SHORT or (~np.isnan(run).all(axis=1)).sum() < SHORT)


def _joined(runs: list[Floats], short: list[Floats], gap: int) -> list[Floats]:
    between = np.full((gap, short[0].shape[1]), np.nan)
    joined = np.concatenate([rows for part in short for rows in (between, part)][1:])
    return [joined, *(run for run in runs if not _is_short(run))]


def join_short_runs(sample: Sample, gap: int) -> Sample:
    """Make one run of each person's short ones, with ``gap`` missing rows between them.

    Whether runs have baselines of their own is decided once, by most of the people.
    """
    several = {k: list(filter(_is_short, own)) for k, own in enumerate(sample.runs) if len(own) > 1}
    short = {k: own for k, own in several.items() if len(own) > 1}
    judged = list(short.values())[:: len(short) // MOST_JUDGED + 1]
    if 2 * sum(map(_levels_differ, judged)) >= len(judged):
        return sample
    runs = [_joined(own, short[k], gap) if k in short else own for k, own in enumerate(sample.runs)]
    return replace(sample, runs=runs, spikes=None)
