"""Derivatives by generalised local linear approximation (GLLA), within unbroken stretches."""

import functools
from typing import NamedTuple

import numpy as np

from bids_sgimme.core.compiled import Floats, Ints
from bids_sgimme.core.errors import DataError
from bids_sgimme.core.reasons import Named, Reason
from bids_sgimme.core.series import FLAT
from bids_sgimme.core.statistics import correlation_of
from bids_sgimme.settings.ergodicity import Ergodicity

MIN_WINDOWS = 10
#: Derivatives that correlate more than this are copies, up to the digits that a file keeps.
MAX_CORRELATION = 1 - 1e-9
#: Added to the times of each later run, so that no gap asked for is longer than a break.
RUN_BREAK = 1 << 32


class Derivatives(NamedTuple):
    """One person's usable windows, in order."""

    values: Floats  #: (window, region)
    times: Ints  #: where each window starts


@functools.lru_cache(maxsize=8)
def glla_weights(window: int = 5, lag: int = 1, step: float = 1.0) -> Floats:
    """Return the weights of a window's points for orders 0, 1 and 2, shape (window, 3)."""
    offsets = lag * step * (np.arange(window) - (window - 1) / 2)
    basis = np.column_stack([np.ones(window), offsets, offsets**2 / 2])
    weights = np.linalg.solve(basis.T @ basis, basis.T).T
    weights.flags.writeable = False
    return weights


def glla(run: Floats, weights: Floats, lag: int = 1) -> Floats:
    """Apply one order's weights along the first axis; NaN wherever a window spans a NaN."""
    span = (len(weights) - 1) * lag
    count = max(len(run) - span, 0)
    result = weights[0] * run[:count]
    for k in range(1, len(weights)):
        result += weights[k] * run[k * lag : k * lag + count]
    if lag > 1 and count:  # a window also spans the points that it steps over
        missing = np.cumsum(np.insert(np.isnan(run), 0, False, axis=0), axis=0)
        result[missing[span + 1 :] > missing[:count]] = np.nan
    return result


def _run_derivatives(
    run: Floats, weights: Floats, regions: list[str], settings: Ergodicity
) -> Derivatives:
    if np.isinf(run).any():
        region = regions[np.isinf(run).any(axis=0).argmax()]
        raise DataError(
            Reason(
                "an infinite value",
                "{name} has an infinite value. Use NaN for missing values.",
                name=Named(region),
            )
        )
    run = np.asfortranarray(run)  # NumPy reduces over time much faster this way
    values = glla(run, weights, settings.glla_lag)
    times = np.flatnonzero(~np.isnan(values).any(axis=1))
    if len(times) < len(values):
        values, run = values[times], run[~np.isnan(run).any(axis=1)]
    if len(times) < 2 or len(run) < 2:
        return Derivatives(values[:0], times[:0])
    mean, spread = run.mean(axis=0), run.std(axis=0, ddof=1)
    flat = values.std(axis=0) <= FLAT * (np.abs(mean) + spread)
    if flat.any():
        raise DataError(
            Reason(
                "a constant variable",
                "{name} is constant, or changes at a constant rate, so it has no correlations. "
                "Leave it out.",
                name=Named(regions[flat.argmax()]),
            )
        )
    if settings.scale_series and not settings.as_published:
        values = (values - mean * weights.sum()) / spread
    return Derivatives(values, times)


def person_derivatives(runs: list[Floats], regions: list[str], settings: Ergodicity) -> Derivatives:
    """Return a person's derivatives, or raise a ``DataError`` that says why there are none."""
    weights = glla_weights(settings.glla_window, settings.glla_lag)[:, settings.glla_order]
    parts = [_run_derivatives(run, weights, regions, settings) for run in runs]
    count = sum(len(part.times) for part in parts)
    if count < MIN_WINDOWS:
        for j, region in enumerate(regions):
            if any(map(len, runs)) and all(np.isnan(run[:, j]).all() for run in runs):
                raise DataError(
                    Reason(
                        "a variable without values",
                        "{name} has no values. Leave it out.",
                        name=Named(region),
                    )
                )
        span = (settings.glla_window - 1) * settings.glla_lag + 1
        raise DataError(
            Reason(
                "too few consecutive time points",
                "the series is too short: it has {count} windows of {span} uncensored time points "
                "in a row, and a network needs {least}. Use longer series or a shorter window.",
                count=count,
                span=span,
                least=MIN_WINDOWS,
            )
        )
    return Derivatives(
        np.concatenate([part.values for part in parts]),
        np.concatenate([part.times + k * RUN_BREAK for k, part in enumerate(parts)]),
    )


def pooled_correlation(people: list[Derivatives]) -> Floats:
    """Return the Pearson correlations of these people's stacked derivatives."""
    count = sum(len(person.values) for person in people)
    mean = np.sum([person.values.sum(axis=0) for person in people], axis=0) / count
    scatter = np.zeros((len(mean), len(mean)))
    for person in people:
        centred = person.values - mean
        scatter += centred.T @ centred
    return correlation_of(scatter)


def refuse_copies(correlation: Floats, regions: list[str]) -> None:
    """Raise a ``DataError`` if two regions carry one signal."""
    copies = np.abs(correlation) > MAX_CORRELATION
    if np.count_nonzero(copies) > len(regions):
        first, second = np.argwhere(np.triu(copies, 1))[0]
        raise DataError(
            Reason(
                "a copied variable",
                "{one} and {other} are copies. Leave one out.",
                one=Named(regions[first]),
                other=Named(regions[second]),
            )
        )
